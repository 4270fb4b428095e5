//! Text for a terminal. What users and hosts wrote passes through here, and stays text.

use std::fmt::Write;
use std::io;

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// CI systems obey what follows this, anywhere in a line.
const LOG_COMMAND: &str = "##[";

/// Control characters, and those that reorder text, which could disguise a diff.
fn drives_terminal(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

fn escaped(text: &str, escape: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if drives_terminal(character) {
            let _ = escape(&mut safe, character);
        } else {
            safe.push(character);
        }
    }
    safe
}

pub fn harmless(text: &str) -> String {
    let safe = escaped(text, |safe, character| write!(safe, "{}", character.escape_default()));
    if !safe.contains("::") && !safe.contains(LOG_COMMAND) {
        return safe;
    }
    let line = |line: &str| match is_workflow_command(line) {
        true => line.replacen("::", r"\::", 1),
        false => line.into(),
    };
    safe.split_inclusive('\n').map(line).collect::<String>().replace(LOG_COMMAND, r"##\[")
}

/// GitHub Actions obeys such a line in a job's output. An IPv6 address is none.
fn is_workflow_command(line: &str) -> bool {
    let name = line.trim_start().strip_prefix("::").and_then(|rest| rest.split([' ', ':']).next());
    name.is_some_and(|name| name.contains(|it: char| it.is_alphabetic() && !it.is_ascii_hexdigit()))
}

/// JSON allows some of those characters bare.
pub fn harmless_json(json: &str) -> String {
    let safe = escaped(json, |safe, character| write!(safe, "\\u{:04x}", u32::from(character)));
    if safe.contains(LOG_COMMAND) { safe.replace(LOG_COMMAND, r"##\u005b") } else { safe }
}

/// [`harmless_json`] for a serializer, which never cuts a character in two.
pub struct HarmlessJson<W>(pub W);

impl<W: io::Write> io::Write for HarmlessJson<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.0.write_all(harmless_json(&String::from_utf8_lossy(piece)).as_bytes())?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The colour is dropped on the way out unless a terminal is there.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", harmless(text))
}

/// The first line, cut to fit beside other things.
pub fn brief(text: &str, most: usize) -> String {
    let text = text.trim_end();
    let start: String = text.lines().next().unwrap_or_default().chars().take(most).collect();
    harmless(&start) + if start.len() < text.len() { " …" } else { "" }
}

pub fn indent(text: &str, spaces: usize) -> String {
    text.lines().fold(String::new(), |all, line| all + &" ".repeat(spaces) + line + "\n")
}

/// "1 host", "2 hosts"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn some_hosts<S: AsRef<str>>(hosts: &[S]) -> String {
    const SHOWN: usize = 6;
    let names: Vec<_> = hosts.iter().take(SHOWN).map(|host| harmless(host.as_ref())).collect();
    match hosts.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_cannot_drive_the_terminal() {
        assert_eq!(harmless("a\u{1b}[2J\r\u{9b}é\n"), "a\\u{1b}[2J\\r\\u{9b}é\n");
        assert_eq!(harmless_json("\"\u{9b}\""), "\"\\u009b\"");
    }
}
