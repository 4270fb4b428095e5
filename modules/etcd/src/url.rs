//! A client or peer URL, parsed.

use std::fmt;
use std::net::IpAddr;

use ::url::Host;
use saltern_contract::Args;
use saltern_model::Diagnostic;

/// Spellings of one URL are equal. It prints as etcd wants it: IPv6 in brackets, no last slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub is_secure: bool,
    host: Host,
    pub port: u16,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let url = ::url::Url::parse(text).ok()?;
        let is_secure = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        // From the text, since the parser drops a scheme's default port and any path hides it.
        let port = text.trim_end_matches('/').rsplit_once(':')?.1.parse().ok()?;
        let is_bare = url.path() == "/" && url.username().is_empty();
        let is_bare = is_bare && url.query().is_none() && url.fragment().is_none();
        is_bare.then_some(Self { is_secure, host: url.host()?.to_owned(), port })
    }

    pub fn from_argument(args: &Args, key: &str, text: &str) -> Result<Self, Diagnostic> {
        Self::parse(text).ok_or_else(|| {
            let port = if key == "endpoints" { 2379 } else { 2380 };
            args.invalid(key, format!("{text:?} is not an etcd URL")).hint(format!(
                "write it as https://192.0.2.1:{port} or https://[2001:db8::1]:{port}: \
                 a scheme, a port, no path, and IPv6 in brackets"
            ))
        })
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.to_canonical()),
        }
    }

    /// A name, or an address without brackets.
    pub fn host(&self) -> String {
        self.address().map_or_else(|| self.host.to_string(), |address| address.to_string())
    }

    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}://{}", if self.is_secure { "https" } else { "http" }, self.authority())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_written_in_one_form() {
        for (given, written) in [
            ("https://[2001:DB8:0:0::A]:2380/", "https://[2001:db8::a]:2380"),
            ("https://CP1.test:443", "https://cp1.test:443"),
        ] {
            assert_eq!(Url::parse(given).unwrap().to_string(), written);
        }
    }

    #[test]
    fn what_etcd_would_reject_or_misread_is_no_url() {
        let texts = ["https://2001:db8::a:2380", "https://[::1]", "cp1:2379", "http://a:1/v3", ""];
        for text in texts {
            assert_eq!(Url::parse(text), None, "{text}");
        }
    }
}
