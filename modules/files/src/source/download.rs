//! URLs, which the host fetches with curl or wget.

use std::fmt;

use saltern_contract::files::{decode, sha256};
use saltern_contract::{Args, Facts, Failure, Halt, HostQuestion, Observed};
use saltern_transport::{Output, Request, quote};

use super::Checksum;

#[derive(Clone)]
pub struct Download {
    url: String,
    verify_ssl: bool,
}

/// With no password and no query, where tokens live.
impl fmt::Display for Download {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let rest = rest.split('?').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        write!(out, "{scheme}://{}{path}", authority.rsplit('@').next().unwrap_or_default())
    }
}

/// Questions are told apart by this text, and messages may show it.
impl fmt::Debug for Download {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self} {:.16} {}", sha256(self.url.as_bytes()), self.verify_ssl)
    }
}

/// curl's long options, for its standard input: a URL or a header may hold a secret.
pub fn curl_settings(settings: &[(&str, String)]) -> String {
    let line = |(name, value): &(&str, String)| {
        let escapes = [("\\", "\\\\"), ("\"", "\\\""), ("\n", "\\n"), ("\r", "\\r")];
        let value = escapes.iter().fold(value.clone(), |text, (from, to)| text.replace(from, to));
        format!("{name} = \"{value}\"\n")
    };
    settings.iter().map(line).collect()
}

impl Download {
    /// `None` if this is no URL.
    pub fn new(url: &str, args: &Args) -> Option<Self> {
        let is_url = ["http://", "https://", "ftp://"].iter().any(|start| url.starts_with(start));
        let verify_ssl = args.get_if_declared("verify_ssl").is_none_or(|verify| verify.is_truthy());
        (is_url && !url.contains(char::is_control))
            .then(|| Self { url: url.replace(' ', "%20"), verify_ssl })
    }

    /// One shell command that prints what is at the URL, and fails on an error status.
    pub fn command(&self) -> String {
        format!("(\n{}download\n)", self.definition())
    }

    /// Defines the shell function `download`.
    pub fn definition(&self) -> String {
        format!(
            "url={} shown={} curl_settings={} insecure={}\n{}",
            quote(&self.url),
            quote(&self.to_string()),
            quote(&curl_settings(&[("url", self.url.clone())])),
            if self.verify_ssl { "" } else { "1" },
            include_str!("download.sh"),
        )
    }

    /// Fills the file `"$new"`, and fails unless it then has this checksum.
    pub fn save_script(&self, expected: &Checksum) -> String {
        format!(
            r#"{definition}
download >"$new" && sum=$({algorithm}sum <"$new") || exit 1
[ "${{sum%% *}}" = {hex} ] || {{
  printf 'the checksum of %s is %s, not {expected}\n' "$shown" "${{sum%% *}}" >&2; exit 1
}}"#,
            definition = self.definition(),
            algorithm = expected.algorithm.name(),
            hex = expected.hex,
        )
    }

    /// What a shell command prints when it is given the download.
    pub fn piped(&self, facts: &Facts, into: &str) -> Observed<String> {
        Ok(facts.host(&Piped { download: self.clone(), into: into.into() })?.to_string())
    }

    pub fn checksum(&self, facts: &Facts) -> Observed<Checksum> {
        let said = self.piped(facts, "sha256sum")?;
        Checksum::first_in(&said).ok_or_else(|| Halt::refuse("sha256sum gave no checksum"))
    }
}

#[derive(Clone, Debug)]
struct Piped {
    download: Download,
    into: String,
}

impl HostQuestion for Piped {
    type Answer = String;

    fn name(&self) -> Option<String> {
        let asked = sha256(format!("{} {}", self.download.url, self.into).as_bytes());
        Some(format!("download {} {asked:.8}", self.download))
    }

    fn script(&self) -> String {
        // A pipe hides its first command's status, so that leaves by another way.
        let pipe = format!("{{ download || echo failed >&3; }} | (\n{}\n) >&4", self.into);
        format!(
            "{}{{ failed=$({{ {pipe}; }} 3>&1); }} 4>&1 && [ -z \"$failed\" ]",
            self.download.definition()
        )
    }

    /// With no deadline: a download may be long, and ends by itself if it stalls.
    fn request(&self) -> Request {
        Request::new(self.script())
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        if output.succeeded() {
            Ok(decode(&output.stdout))
        } else {
            Err(Failure::new(output.error_text()))
        }
    }
}
