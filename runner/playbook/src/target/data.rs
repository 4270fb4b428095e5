//! `roles:web` against grains or pillar.

use saltern_model::{Map, Value, glob_matches};

use super::{Fault, anchored};

/// Matching recurses once for each.
const MAX_PARTS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Clone, Debug)]
pub(super) struct DataPattern {
    text: String,
    delimiter: String,
    comparison: Comparison,
}

impl DataPattern {
    pub fn new(text: &str, delimiter: char, comparison: Comparison) -> Result<Self, Fault> {
        let Some((_, wanted)) = text.split_once(delimiter) else {
            let hint = format!("write `{text}{delimiter}VALUE`, or `{text}{delimiter}*` for any");
            return Err(Fault::new(format!("`{text}` names a key but no value"), hint));
        };
        if text.split(delimiter).count() > MAX_PARTS {
            let problem = format!("a key and its value have more than {MAX_PARTS} parts");
            return Err(Fault::new(problem, "choose another delimiter, as in `G|@key|a:b`"));
        }
        if comparison == Comparison::Regex {
            anchored(wanted.trim_start_matches("*:"), "i")?;
        }
        Ok(Self { text: text.into(), delimiter: delimiter.into(), comparison })
    }

    pub fn matches(&self, data: &Value) -> bool {
        self.any_split(data, &self.text)
    }

    /// A value may hold the delimiter too, so each one is tried as the end of the key.
    fn any_split(&self, data: &Value, text: &str) -> bool {
        text.match_indices(&self.delimiter).any(|(at, delimiter)| {
            let (key, wanted) = (&text[..at], &text[at + delimiter.len()..]);
            let found = if key == "*" { Some(data) } else { data.traverse(key, delimiter) };
            let wanted = if key == "*" { text } else { wanted };
            match found {
                Some(Value::List(items)) => items.iter().any(|item| self.holds(item, wanted)),
                Some(value) => self.holds(value, wanted),
                None => false,
            }
        })
    }

    fn holds(&self, value: &Value, wanted: &str) -> bool {
        let Value::Map(map) = value else { return self.compare(value, wanted) };
        let below_any_key = wanted.starts_with(&format!("*{}", self.delimiter));
        let wanted = if below_any_key { &wanted[1 + self.delimiter.len()..] } else { wanted };
        (wanted == "*" && !map.is_empty())
            || map.keys().any(|key| self.compare(key, wanted))
            || self.any_split(value, wanted)
            || (below_any_key && self.any_value_holds(map, wanted))
    }

    fn any_value_holds(&self, map: &Map, wanted: &str) -> bool {
        map.values().flat_map(Value::items).any(|item| self.holds(item, wanted))
    }

    /// Case never counts.
    fn compare(&self, value: &Value, wanted: &str) -> bool {
        let found = value.to_string().to_lowercase();
        match self.comparison {
            Comparison::Glob => glob_matches(&wanted.to_lowercase(), &found),
            Comparison::Exact => wanted.to_lowercase() == found,
            Comparison::Regex => {
                anchored(wanted, "i").is_ok_and(|regex| regex.is_match(&found).unwrap_or(false))
            }
        }
    }
}
