//! Values that must not appear in any output, diff or record.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use crate::Value;

const MASK: &str = "********";

/// Clones share one set, so a secret that one host's pillar brings is masked for all.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<BTreeSet<String>>>);

impl Secrets {
    /// Each line counts alone too, because a diff puts a mark between the lines.
    pub fn add(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| !line.is_empty());
        self.0.write().unwrap_or_else(PoisonError::into_inner).extend(lines.map(String::from));
    }

    pub fn mask(&self, text: &str) -> String {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut spans: Vec<_> = known
            .iter()
            .flat_map(|secret| text.match_indices(secret.as_str()))
            .map(|(start, found)| (start, start + found.len()))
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
