//! What a match is replaced with: text, `\1`, `\g<name>` and Python's escapes.

use std::str::Chars;

use fancy_regex::Captures;

use super::Pattern;
use super::syntax::octal;

const MOST_GROWTH_MIB: usize = 32;

#[derive(Clone, Debug)]
pub struct Replacement(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Group(usize),
}

impl Replacement {
    /// With no escapes at all.
    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    pub fn new(written: &str, pattern: &Pattern) -> Result<Self, String> {
        let (mut parts, mut rest) = (Vec::new(), written);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let mut after = escaped.chars();
            parts.extend([Part::Text(plain.into()), escape(&mut after, pattern)?]);
            rest = after.as_str();
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }

    /// `original` is the length of the text that is searched.
    pub(super) fn expand(
        &self,
        groups: &Captures<str>,
        out: &mut String,
        original: usize,
    ) -> Result<(), String> {
        for part in &self.0 {
            *out += match part {
                Part::Text(text) => text,
                Part::Group(index) => groups.get(*index).map_or("", |found| found.as_str()),
            };
            if out.len() > original + (MOST_GROWTH_MIB << 20) {
                return Err(format!(
                    "the replacements add more than {MOST_GROWTH_MIB} MiB; check that the pattern matches only what it should"
                ));
            }
        }
        Ok(())
    }
}

fn escape(rest: &mut Chars, pattern: &Pattern) -> Result<Part, String> {
    let text = rest.as_str();
    let first = rest.next().ok_or(r"the replacement ends in a lone `\`")?;
    let is_octal = |digits: &str| digits.chars().all(|digit| digit.is_digit(8));
    let character = match first {
        'g' => {
            let named = rest.as_str().strip_prefix('<').and_then(|named| named.split_once('>'));
            let (name, after) = named.ok_or(r"`\g` must be followed by `<name>`")?;
            *rest = after.chars();
            return group(name, pattern);
        }
        _ if first == '0' || text.get(..3).is_some_and(is_octal) => {
            octal(first.to_digit(8).unwrap_or_default(), rest)
        }
        '1'..='9' => {
            let digits = text.chars().take(2).take_while(char::is_ascii_digit).count();
            *rest = text[digits..].chars();
            return group(&text[..digits], pattern);
        }
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        '\\' => '\\',
        _ if first.is_ascii_alphabetic() => {
            return Err(format!(r"`\{first}` means nothing in a replacement"));
        }
        _ => return Ok(Part::Text(format!("\\{first}"))),
    };
    Ok(Part::Text(character.into()))
}

fn group(name: &str, pattern: &Pattern) -> Result<Part, String> {
    let by_name = || pattern.regex.capture_names().position(|known| known == Some(name));
    let index = name.parse().ok().filter(|index| *index < pattern.regex.captures_len());
    index.or_else(by_name).map(Part::Group).ok_or(format!("the pattern has no group `{name}`"))
}
