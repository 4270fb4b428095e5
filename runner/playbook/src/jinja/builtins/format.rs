//! `'%s' % x` and `'{}'.format(x)`. We pick each field's value, and minijinja pads and rounds it.

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};

use crate::jinja::fault::{Fault, Outcome, check_bytes};
use crate::jinja::runtime::item;
use crate::jinja::values::{Number, Python, repr};

pub fn percent(pattern: &str, given: &Value) -> Outcome<String> {
    let tuple = given.list().filter(|list| list.is_tuple).map(|tuple| tuple.snapshot());
    let mut values = tuple.unwrap_or_else(|| vec![given.clone()]).into_iter();
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some((plain, field)) = rest.split_once('%') {
        out.push_str(plain);
        let keyed = field.strip_prefix('(').and_then(|field| field.split_once(')'));
        let field = keyed.map_or(field, |(_, field)| field);
        let after = field.trim_start_matches(|c: char| c.is_ascii_digit() || "#-+ .".contains(c));
        let (flags, mut letters) = (&field[..field.len() - after.len()], after.chars());
        let letter = letters.next().ok_or_else(|| Fault::invalid("the format ends in `%`"))?;
        rest = letters.as_str();
        let value = match keyed {
            _ if letter == '%' => {
                out.push('%');
                continue;
            }
            Some((key, _)) => item(given, &key.into(), &"the format's values".into())?,
            None => values.next().ok_or_else(|| Fault::invalid("the format lacks a value"))?,
        };
        out += &percent_field(flags, letter, &value)?;
        check_bytes(out.len())?;
    }
    if values.next().is_some() && given.dict().is_none() {
        return Err(Fault::invalid("the format has fewer fields than values"));
    }
    Ok(out + rest)
}

fn percent_field(flags: &str, letter: char, value: &Value) -> Outcome<String> {
    let number =
        || Number::of(value).ok_or_else(|| value.is_not(&format!("a number for %{letter}")));
    let (letter, value): (char, Value) = match letter {
        's' => ('s', value.text()?.into()),
        'r' | 'a' => ('s', repr(value)?.into()),
        'd' | 'i' | 'u' => ('d', Number::Int(number()?.whole()).into()),
        'c' if value.as_str().is_some() => ('s', value.clone()),
        other => (other, number()?.into()),
    };
    pad(FormatStyle::Printf, &format!("%{flags}{letter}"), value)
}

fn pad(style: FormatStyle, field: &str, value: Value) -> Outcome<String> {
    for digits in field.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        check_bytes(digits.parse().unwrap_or(usize::MAX))?;
    }
    Ok(format(style, field, &[value])?)
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a IndexMap<String, Value>,
    next: usize,
}

pub fn braces(
    pattern: &str,
    positional: &[Value],
    named: &IndexMap<String, Value>,
) -> Outcome<String> {
    Fields { positional, named, next: 0 }.fill(pattern, true)
}

impl Fields<'_> {
    fn fill(&mut self, mut rest: &str, is_outer: bool) -> Outcome<String> {
        let mut out = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            out.push_str(&rest[..start]);
            rest = &rest[start..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                out.push_str(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let end = closing_brace(rest, is_outer)
                .ok_or_else(|| Fault::invalid("the format has a lone brace; double it"))?;
            out += &self.field(&rest[1..end])?;
            check_bytes(out.len())?;
            rest = &rest[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str) -> Outcome<String> {
        let (name, layout) = field.split_once(':').unwrap_or((field, ""));
        let (name, conversion) = name.split_once('!').unwrap_or((name, ""));
        let value = self.value(name)?;
        let layout = self.fill(layout, false)?;
        let value = match (conversion, Number::of(&value)) {
            ("r" | "a", _) => repr(&value)?.into(),
            ("", Some(number)) if !layout.is_empty() => number.into(),
            _ => value.text()?.into(),
        };
        pad(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value)
    }

    /// For a name such as `0.ports[1]`.
    fn value(&mut self, name: &str) -> Outcome {
        let mut parts = name.split(['.', '[']).map(|part| part.trim_end_matches(']'));
        let first = parts.next().unwrap_or_default();
        let automatic = first.is_empty().then_some(self.next);
        self.next += usize::from(first.is_empty());
        let found = match automatic.or_else(|| first.parse().ok()) {
            Some(index) => self.positional.get(index),
            None => self.named.get(first),
        };
        let found = found.ok_or_else(|| Fault::invalid(format!("no value for `{{{name}}}`")))?;
        parts.try_fold(found.clone(), |value, part| {
            let key = part.parse::<i64>().map_or_else(|_| part.into(), Value::from);
            item(&value, &key, &name.into())
        })
    }
}

/// Where the field at the start of `text` ends. Only an outer one may hold fields itself.
fn closing_brace(text: &str, is_outer: bool) -> Option<usize> {
    let mut depth = 0;
    for (offset, brace) in text.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        match depth {
            0 => return Some(offset),
            1 => {}
            2 if is_outer => {}
            _ => return None,
        }
    }
    None
}
