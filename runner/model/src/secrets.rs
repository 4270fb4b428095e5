//! Values that must not appear in any output, diff or record.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Bound;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Value;
use crate::dump::{JsonStyle, double_quoted};

pub const MASK: &str = "********";

/// A secret shorter than this is masked only as a whole word, or little else would be left.
const SHORT: usize = 4;

/// Clones share one set, so a secret that one host's pillar brings is masked for all.
/// The second part has the lists that spell a secret in pieces too short to be masked alone.
/// The third is the sum of the hashes of the first.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<BTreeSet<String>>>, Arc<RwLock<Vec<Value>>>, Arc<AtomicU64>);

impl Secrets {
    /// Each line counts alone too, because a diff puts a mark between the lines. So do the usual
    /// encodings: base64, and the quoting of JSON, YAML and a shell.
    pub fn add(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| !line.is_empty());
        let quoted = |line: &str| {
            let json = |ascii| JsonStyle { ascii, ..JsonStyle::default() }.dump(&line.into());
            let [plain, ascii, yaml] =
                [json(false), json(true), double_quoted(line, false)].map(|quoted| {
                    let inside = quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                    inside.unwrap_or(line).to_owned()
                });
            [
                line.to_owned(),
                plain,
                ascii,
                yaml,
                line.replace('\'', r"'\''"),
                line.replace('\'', "''"),
            ]
        };
        let encoded = Some(BASE64_STANDARD.encode(secret)).filter(|_| secret.len() >= SHORT);
        // A message may quote a word in small letters. A short one may well be an ordinary word.
        let small = Some(secret.trim().to_lowercase()).filter(|it| it.len() >= 2 * SHORT);
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for form in lines.flat_map(quoted).chain(encoded).chain(small) {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&form);
            if known.insert(form) {
                self.2.fetch_add(hash, Ordering::Relaxed);
            }
        }
    }

    /// It changes with each new secret.
    pub fn fingerprint(&self) -> u64 {
        self.2.load(Ordering::Relaxed)
    }

    /// Every text and number in it.
    pub fn add_value(&self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::List(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Map(map) => map.values().for_each(|item| self.add_value(item)),
            scalar => self.add(&scalar.to_string()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    /// `real` was computed from secrets, and `control` in the same way from their masks. Wherever
    /// the two differ, `real` tells of a secret. `printed` is `real` as a template would show it.
    pub fn add_derived(&self, real: &Value, control: &Value, printed: impl FnOnce() -> String) {
        let control = text_lines(control);
        let harmless: BTreeSet<_> = control.iter().cloned().collect();
        if real.as_str().is_none() && self.add_pieces(real, &harmless) {
            self.add(&printed());
        }
        let real = text_lines(real);
        let derived =
            real.iter().enumerate().filter(|(_, line)| !harmless.contains(&self.mask(line)));
        let derived = derived.map(|(index, line)| match control.get(index) {
            Some(other) if real.len() == control.len() => without_shared_words(line, other),
            _ => line.trim(),
        });
        let derived: Vec<_> = derived.filter(|part| part.len() >= SHORT).collect();
        derived.into_iter().for_each(|part| self.add(part));
    }

    /// Says whether `real` is such a list, or a map with one.
    fn add_pieces(&self, real: &Value, harmless: &BTreeSet<String>) -> bool {
        let is_telling = |it: &String| it.len() < SHORT && !harmless.contains(it);
        let inner = match real {
            _ if text_lines(real).into_iter().filter(is_telling).count() < 2 => return false,
            Value::List(items) => items.iter().collect(),
            Value::Map(map) => map.values().collect(),
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|item| _ = self.add_pieces(item, harmless));
        let mut lists = self.1.write().unwrap_or_else(PoisonError::into_inner);
        if real.as_list().is_some() && !lists.contains(real) {
            lists.push(real.clone());
            self.add(&real.to_string());
        }
        true
    }

    /// A diff that brings a secret also takes the old one out, which nothing here knows.
    pub fn mask(&self, text: &str) -> String {
        let masked = self.mask_known(text);
        let brings_one = |line: &str| line.starts_with('+') && line.contains(MASK);
        if masked == text || !text.starts_with("--- ") || !masked.lines().skip(2).any(brings_one) {
            return masked;
        }
        let lines = masked.split_inclusive('\n').enumerate();
        lines
            .map(|(index, line)| {
                if index > 0 && line.starts_with('-') { format!("-{MASK}\n") } else { line.into() }
            })
            .collect()
    }

    fn mask_known(&self, text: &str) -> String {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let starts = text.char_indices().map(|(start, _)| start).take_while(|_| !known.is_empty());
        let spans = starts.filter_map(|start| {
            let ends = prefixes(&known, &text[start..]).map(|secret| start + secret.len());
            let mut ends = ends
                .filter(|end| end - start >= SHORT || stands_alone(&text[..start], &text[*end..]));
            Some((start, ends.next()?))
        });
        let (mut masked, mut copied) = (String::new(), 0);
        for (start, end) in spans {
            if start >= copied {
                masked.push_str(&text[copied..start]);
                masked.push_str(MASK);
            }
            copied = copied.max(end);
        }
        masked + &text[copied..]
    }

    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::List(_)
                if self.1.read().unwrap_or_else(PoisonError::into_inner).contains(value) =>
            {
                Value::list([MASK])
            }
            Value::List(items) => Value::list(items.iter().map(|item| self.mask_value(item))),
            Value::Map(map) => Value::map(
                map.iter().map(|(key, item)| (self.mask_value(key), self.mask_value(item))),
            ),
            scalar => {
                let text = scalar.to_string();
                let masked = self.mask(&text);
                if masked == text { scalar.clone() } else { masked.into() }
            }
        }
    }
}

/// Those of `known` that `text` starts with, the longest first. It costs a search of the set for
/// each, and not a pass over it.
fn prefixes<'a>(known: &'a BTreeSet<String>, mut text: &'a str) -> impl Iterator<Item = &'a str> {
    std::iter::from_fn(move || {
        loop {
            let before =
                known.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let shared =
                before.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
            let is_prefix = shared == before.len();
            text = &text[..text.floor_char_boundary(shared.checked_sub(is_prefix.into())?)];
            if is_prefix {
                return Some(before.as_str());
            }
        }
    })
}

fn text_lines(value: &Value) -> Vec<String> {
    match value {
        Value::Text(text) => text.lines().map(String::from).collect(),
        Value::List(items) => items.iter().flat_map(text_lines).collect(),
        Value::Map(map) => {
            map.iter().flat_map(|(key, item)| [key, item]).flat_map(text_lines).collect()
        }
        _ => Vec::new(),
    }
}

/// `line` less the words that start and end `other` too.
fn without_shared_words<'a>(mut line: &'a str, mut other: &str) -> &'a str {
    while let Some(((_, rest), (_, its_rest))) =
        line.split_once(' ').zip(other.split_once(' ')).filter(|(one, two)| one.0 == two.0)
    {
        (line, other) = (rest, its_rest);
    }
    while let Some(((rest, _), (its_rest, _))) =
        line.rsplit_once(' ').zip(other.rsplit_once(' ')).filter(|(one, two)| one.1 == two.1)
    {
        (line, other) = (rest, its_rest);
    }
    line
}

fn stands_alone(before: &str, after: &str) -> bool {
    !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_and_multi_line_secrets_leave_nothing_behind() {
        let secrets = Secrets::default();
        secrets.add("abcd\nwxyz\n");
        secrets.add("cdef");
        assert_eq!(secrets.mask("+abcdef\n+wxyz!"), "+********\n+********!");
    }
}
