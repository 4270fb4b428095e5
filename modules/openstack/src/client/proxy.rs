//! Which proxy a request goes through. The variables are read as the `openstack` client reads them.

use std::fmt;

use hyper_util::client::proxy::matcher::Matcher;
use url::{Position, Url};

use crate::CloudError;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// It prints without its password.
pub(super) struct Proxy {
    pub url: Url,
    variable: String,
}

impl fmt::Display for Proxy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place = &self.url[Position::BeforeHost..Position::AfterPort];
        write!(out, "the proxy {place} of {}", self.variable)
    }
}

pub(super) fn for_url(url: &Url) -> Result<Option<Proxy>, CloudError> {
    choose(url, &|name| std::env::var(name).ok())
}

fn choose(url: &Url, read: &dyn Fn(&str) -> Option<String>) -> Result<Option<Proxy>, CloudError> {
    // The lower-case spelling wins, even if it is empty.
    let setting = |stem: &str| {
        let names = [format!("{stem}_proxy"), format!("{}_PROXY", stem.to_uppercase())];
        let found = names.into_iter().find_map(|name| Some((read(&name)?, name)));
        found.filter(|(value, _)| !value.is_empty())
    };
    let Some((value, variable)) = setting(url.scheme()).or_else(|| setting("all")) else {
        return Ok(None);
    };
    if setting("no").is_some_and(|(list, _)| is_exempt(url, &list)) {
        return Ok(None);
    }
    let value = if value.contains("://") { value } else { format!("http://{value}") };
    match Url::parse(&value) {
        Ok(url) if SCHEMES.contains(&url.scheme()) && url.has_host() => {
            Ok(Some(Proxy { url, variable }))
        }
        _ => Err(CloudError::invalid(format!(
            "{variable} is not the URL of an HTTP or SOCKS proxy; correct or unset it"
        ))),
    }
}

fn is_exempt(url: &Url, list: &str) -> bool {
    // The matcher knows names, addresses and ranges, but not `host:port`, nor `*` for an address.
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let hosts: Vec<_> =
        list.split(',').map(str::trim).map(|it| it.strip_suffix(&port).unwrap_or(it)).collect();
    let matcher = Matcher::builder().all("http://proxy.invalid").no(hosts.join(",")).build();
    hosts.contains(&"*") || url.as_str().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let read = |name: &str| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned());
        let proxy = choose(&url.parse().unwrap(), &read).map_err(|error| error.message)?;
        Ok(proxy.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn the_schemes_own_variable_wins_and_lower_case_first() {
        let set =
            [("ALL_PROXY", "socks5h://c:3"), ("HTTPS_PROXY", "b:2"), ("https_proxy", "me:pw@a:1")];
        assert_eq!(
            chosen("https://x.test", &set).unwrap().unwrap(),
            "the proxy a:1 of https_proxy"
        );
        assert_eq!(chosen("http://x.test", &set).unwrap().unwrap(), "the proxy c:3 of ALL_PROXY");
        assert_eq!(
            chosen("https://x.test", &[("https_proxy", ""), ("HTTPS_PROXY", "b")]),
            Ok(None)
        );
        assert!(
            !chosen("http://x.test", &[("http_proxy", "ftp://me:pw@a")])
                .unwrap_err()
                .contains("pw")
        );
    }

    #[test]
    fn no_proxy_takes_names_ranges_and_ports() {
        let is_direct =
            |url, list| chosen(url, &[("ALL_PROXY", "p:1"), ("NO_PROXY", list)]) == Ok(None);
        assert!(is_direct("https://a.x.test:5000/v3", "other, .x.test"));
        assert!(is_direct("https://a.x.test:5000/v3", "a.x.test:5000"));
        assert!(is_direct("https://192.0.2.7", "192.0.2.0/24"));
        assert!(is_direct("https://192.0.2.7", "*"));
        assert!(!is_direct("https://a.x.test:8774", "a.x.test:5000,192.0.2.0/24"));
    }
}
