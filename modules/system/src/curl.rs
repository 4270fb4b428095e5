//! Requests from the host. Their settings reach curl on its standard input, since a URL or a
//! header may hold a secret.

use saltern_transport::quote;

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// `options` are ours; `settings` are curl's long options with the author's values.
pub fn command(options: &str, settings: &[(&str, String)]) -> String {
    let line = |(name, value): &(&str, String)| {
        let escapes = [("\\", "\\\\"), ("\"", "\\\""), ("\n", "\\n"), ("\r", "\\r")];
        let value = escapes.iter().fold(value.clone(), |text, (from, to)| text.replace(from, to));
        format!("{name} = \"{value}\"\n")
    };
    let settings: String = settings.iter().map(line).collect();
    format!("printf %s {} | curl -q -gsSL --connect-timeout 30 {options} -K -", quote(&settings))
}

/// Prints what is at `url`, and fails on an error status.
pub fn download(url: &str) -> String {
    command("-f", &[("url", url.into())])
}
