//! Python's `json.dumps`.

use super::entries;
use crate::Value;
use crate::value::json_key;

#[derive(Clone, Debug)]
pub struct JsonStyle {
    /// `None` for one line.
    pub indent: Option<usize>,
    pub sort_keys: bool,
    /// Whether other characters than ASCII are escaped.
    pub ascii: bool,
    /// Between items, and after a key.
    pub separators: Option<(String, String)>,
    /// Whether `1.30` stays as it was written. Each spelling must be one that JSON has.
    pub keep_spelling: bool,
}

impl Default for JsonStyle {
    fn default() -> Self {
        Self { indent: None, sort_keys: false, ascii: true, separators: None, keep_spelling: false }
    }
}

impl JsonStyle {
    pub fn dump(&self, value: &Value) -> String {
        self.at_depth(value, 0)
    }

    fn at_depth(&self, value: &Value, depth: usize) -> String {
        let inner = |item| self.at_depth(item, depth + 1);
        match value {
            Value::Null | Value::Bool(_) => json_key(value),
            Value::Int(_) | Value::Float(_)
                if self.keep_spelling && value.as_float().is_some_and(f64::is_finite) =>
            {
                value.to_string()
            }
            Value::Int(number) => number.value.to_string(),
            Value::Float(number) => Value::from(number.value)
                .to_string()
                .replace("inf", "Infinity")
                .replace("nan", "NaN"),
            Value::Text(text) => self.quoted(text),
            Value::List(items) => {
                format!("[{}]", self.joined(items.iter().map(inner).collect(), depth))
            }
            Value::Map(map) => {
                let colon = self.separators.as_ref().map_or(": ", |(_, colon)| colon);
                let pair =
                    |(key, item)| format!("{}{colon}{}", self.quoted(&json_key(key)), inner(item));
                let pairs = entries(map, self.sort_keys).into_iter().map(pair).collect();
                format!("{{{}}}", self.joined(pairs, depth))
            }
        }
    }

    fn joined(&self, items: Vec<String>, depth: usize) -> String {
        let usual = if self.indent.is_some() { "," } else { ", " };
        let comma = self.separators.as_ref().map_or(usual, |(comma, _)| comma);
        let Some(indent) = self.indent.filter(|_| !items.is_empty()) else {
            return items.join(comma);
        };
        let line = |depth: usize| format!("\n{}", " ".repeat(indent.min(64) * depth));
        format!(
            "{}{}{}",
            line(depth + 1),
            items.join(&format!("{comma}{}", line(depth + 1))),
            line(depth)
        )
    }

    fn quoted(&self, text: &str) -> String {
        let mut out = String::new();
        for character in serde_json::Value::from(text).to_string().chars() {
            if character <= '~' || !self.ascii {
                out.push(character);
            } else {
                out.extend(
                    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
                );
            }
        }
        out
    }
}
