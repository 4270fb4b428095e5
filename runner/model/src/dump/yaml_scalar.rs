//! Which quotes a YAML scalar needs.

use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::{Number, Value, YamlStyle};

/// What YAML 1.1 reads as something else than text.
static TYPED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        "|~|null|Null|NULL|<<|=",
        "yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
        "[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)",
        r"([-+]?[0-9][0-9_]*\.|\.[0-9])[0-9_]*([eE][-+][0-9]+)?",
        r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        "[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{4}(-[0-9]{1,2}){2}([Tt]| +)[0-9]{1,2}(:[0-9]{2}){2}.*",
    ];
    Regex::new(&format!("^({})$", forms.join("|"))).ok()
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quotes {
    None,
    Single,
    Double,
}

/// The text of anything but a list or a map, escaped for the quotes that it needs.
pub(super) fn spell(value: &Value, in_flow: bool, style: &YamlStyle) -> (String, Quotes) {
    let plain = match value {
        Value::Text(text) => return spell_text(text, in_flow, style.unicode),
        Value::Int(Number { spelling: Some(written), .. })
        | Value::Float(Number { spelling: Some(written), .. })
            if style.keep_spelling =>
        {
            written.to_string()
        }
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.value.to_string(),
        Value::Float(number) => match Value::from(number.value).to_string() {
            digits if digits.contains('.') => digits,
            other => other.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan"),
        },
        _ => "null".into(),
    };
    (plain, Quotes::None)
}

fn spell_text(text: &str, in_flow: bool, unicode: bool) -> (String, Quotes) {
    let is_printable = |character| match character {
        ' '..='~' => true,
        '\u{2028}' | '\u{2029}' | '\u{feff}' => false,
        '\u{a0}'..='\u{fffd}' => unicode,
        _ => false,
    };
    let fits_single = text.chars().all(|character| character == '\n' || is_printable(character));
    if !fits_single || text.contains(" \n") || text.contains("\n ") {
        let escape = |character| escaped(character, is_printable(character));
        return (text.chars().map(escape).collect(), Quotes::Double);
    }
    let is_typed = TYPED.as_ref().and_then(|typed| typed.is_match(text).ok()).unwrap_or(true);
    if is_typed || has_syntax(text, in_flow) {
        return (text.replace('\'', "''"), Quotes::Single);
    }
    (text.into(), Quotes::None)
}

fn has_syntax(text: &str, in_flow: bool) -> bool {
    let spaced = format!("{text} ");
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| spaced.starts_with(start))
        || ["\n", ": ", " #"].iter().any(|inner| spaced.contains(inner))
        || text.ends_with(' ')
        || in_flow && text.contains([',', '?', '[', ']', '{', '}', ':'])
}

fn escaped(character: char, is_printable: bool) -> String {
    let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\NLP".chars());
    let name = named.into_iter().find(|(special, _)| *special == character);
    match (name, u32::from(character)) {
        (Some((_, name)), _) => format!("\\{name}"),
        _ if is_printable => character.into(),
        (_, 0xa0) => "\\_".into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}

/// Text as one line in YAML's double quotes.
pub fn double_quoted(text: &str, unicode: bool) -> String {
    let is_printable = |c: char| !c.is_control() && (unicode || c.is_ascii());
    format!("\"{}\"", text.chars().map(|c| escaped(c, is_printable(c))).collect::<String>())
}
