//! Values that must not appear in any output, diff or record.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Value;

const MASK: &str = "********";

/// A secret shorter than this is masked only as a whole word, or little else would be left.
const SHORT: usize = 4;

/// Clones share one set, so a secret that one host's pillar brings is masked for all.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<BTreeSet<String>>>);

impl Secrets {
    /// Each line counts alone too, because a diff puts a mark between the lines. So do the usual
    /// encodings: base64, and the quoting of JSON and of a shell.
    pub fn add(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| !line.is_empty());
        let quoted = |line: &str| {
            let json = serde_json::Value::from(line).to_string();
            let inside = json
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
                .unwrap_or(line)
                .to_owned();
            [line.to_owned(), inside, line.replace('\'', r"'\''"), line.replace('\'', "''")]
        };
        let encoded = Some(BASE64_STANDARD.encode(secret)).filter(|_| secret.len() >= SHORT);
        self.0
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(lines.flat_map(quoted).chain(encoded));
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

    pub fn mask(&self, text: &str) -> String {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut spans: Vec<_> = known
            .iter()
            .flat_map(|secret| text.match_indices(secret.as_str()))
            .map(|(start, found)| (start, start + found.len()))
            .filter(|(start, end)| {
                end - start >= SHORT || stands_alone(&text[..*start], &text[*end..])
            })
            .collect();
        spans.sort_unstable();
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
