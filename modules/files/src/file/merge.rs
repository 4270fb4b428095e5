//! Merging data into a file whose other entries stay as they were written. Reading and writing them
//! again would not do: `0644`, `on` and `1.10` mean other things to the file's own reader.

use saltern_model::{Map, Value, YamlStyle};

pub fn without_spelling(value: &Value) -> Value {
    match value {
        Value::Int(number) => number.value.into(),
        Value::Float(number) => number.value.into(),
        Value::List(items) => Value::list(items.iter().map(without_spelling)),
        Value::Map(map) => {
            Value::map(map.iter().map(|(key, it)| (key.clone(), without_spelling(it))))
        }
        other => other.clone(),
    }
}

/// Each value that is not a map, under its keys joined by colons.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let below = |(key, item): (&Value, _)| match Value::as_map(item) {
        Some(_) => {
            leaves(item).into_iter().map(|(path, it)| (format!("{key}:{path}"), it)).collect()
        }
        None => vec![(key.to_string(), item)],
    };
    value.as_map().into_iter().flatten().flat_map(below).collect()
}

/// With each number's spelling.
pub fn load_json(text: &str) -> Result<Value, String> {
    let mut value: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let unescaped = text.replace(r"\\", "").replace(r#"\""#, "");
    let outside_strings = unescaped.split('"').step_by(2);
    let words = outside_strings.flat_map(|part| part.split(|it: char| ",:[]{}".contains(it)));
    let is_number = |word: &&str| word.starts_with(|it: char| it == '-' || it.is_ascii_digit());
    spell(&mut value, &mut words.map(str::trim).filter(is_number));
    Ok(value)
}

fn spell<'a>(value: &mut Value, numbers: &mut impl Iterator<Item = &'a str>) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| spell(item, numbers)),
        Value::Map(map) => map.values_mut().for_each(|item| spell(item, numbers)),
        Value::Int(_) | Value::Float(_) => {
            // A key that is given twice puts the two out of step.
            let is_it =
                |word: &&str| serde_json::from_str::<Value>(word).is_ok_and(|it| it == *value);
            if let Some(word) = numbers.next().filter(is_it) {
                *value = std::mem::take(value).spelled(word);
            }
        }
        _ => {}
    }
}

pub struct YamlMerge {
    pub load: fn(&str) -> Result<Value, String>,
    pub style: YamlStyle,
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn has_data(line: &str) -> bool {
    let text = line.trim();
    !text.is_empty()
        && !text.starts_with('#')
        && !["---", "..."].iter().any(|it| line.starts_with(it))
}

impl YamlMerge {
    /// `text` holds `old`, and the result `merged`.
    pub fn file(&self, text: &str, old: &Value, merged: &Value) -> Result<String, String> {
        let (mark, body) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
        let lines: Vec<_> = body.lines().collect();
        let ending = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let new =
            old.as_map().zip(merged.as_map()).and_then(|(old, new)| self.block(&lines, old, new));
        let new = new.unwrap_or_else(|| self.dump(merged.clone(), 0));
        let new = format!("{mark}{}{ending}", new.join(ending));
        match (self.load)(&new).as_ref() == Ok(merged) {
            true => Ok(new),
            false => {
                Err("an entry that would change has a YAML anchor that other entries refer to"
                    .into())
            }
        }
    }

    fn dump(&self, value: Value, indent: usize) -> Vec<String> {
        let indented =
            |line: &str| if line.is_empty() { String::new() } else { " ".repeat(indent) + line };
        self.style.dump(&value).lines().map(indented).collect()
    }

    /// The key that starts on this line, as it is read and as it is written.
    fn key<'a>(&self, line: &'a str) -> Option<(Value, &'a str)> {
        let is_end = |at: &usize| {
            line.get(at + 1..).is_some_and(|it| it.is_empty() || it.starts_with([' ', '\t']))
        };
        line.match_indices(':').map(|(at, _)| at).filter(is_end).find_map(|at| {
            let written = line.get(..=at)?;
            let entry = (self.load)(written.trim_start()).ok()?;
            Some((entry.as_map()?.keys().next()?.clone(), written))
        })
    }

    /// None if the lines are not a map in block style.
    fn block(&self, lines: &[&str], old: &Map, new: &Map) -> Option<Vec<String>> {
        let first = lines.iter().find(|line| has_data(line))?;
        let indent = Some(depth(first)).filter(|_| !first.trim_start().starts_with('{'))?;
        let starts_entry = |line: &str| {
            let text = line.trim();
            has_data(line) && depth(line) == indent && text != "-" && !text.starts_with("- ")
        };
        let (mut result, mut seen, mut end) = (Vec::new(), Vec::new(), 0);
        for entry in lines.chunk_by(|_, next| !starts_entry(next)) {
            // Comments that stand no deeper than the key are about what follows.
            let is_own =
                |line: &&str| has_data(line) || (depth(line) > indent && !line.trim().is_empty());
            let (own, after) =
                entry.split_at(entry.iter().rposition(is_own).map_or(0, |at| at + 1));
            let key = own.first().filter(|line| starts_entry(line)).and_then(|line| self.key(line));
            match key.as_ref().and_then(|(key, written)| Some((key, *written, new.get(key)?))) {
                Some((key, written, value)) if old.get(key) != Some(value) => {
                    result.extend(self.entry(own, written, old.get(key)?, value, indent)?);
                }
                _ => result.extend(own.iter().map(ToString::to_string)),
            }
            seen.extend(key.map(|(key, _)| key));
            end = result.len();
            result.extend(after.iter().map(ToString::to_string));
        }
        let added =
            new.iter().filter(|(key, value)| !seen.contains(key) && old.get(*key) != Some(value));
        let added: Map = added.map(|(key, value)| (key.clone(), value.clone())).collect();
        if !added.is_empty() {
            result.splice(end..end, self.dump(added.into(), indent));
        }
        Some(result)
    }

    fn entry(
        &self,
        lines: &[&str],
        key: &str,
        old: &Value,
        new: &Value,
        indent: usize,
    ) -> Option<Vec<String>> {
        let (head, body) = lines.split_first()?;
        let rest = head.get(key.len()..)?.trim();
        let maps = old
            .as_map()
            .zip(new.as_map())
            .filter(|_| rest.is_empty() || rest.starts_with(['#', '&']));
        if let Some(inner) = maps.and_then(|(old, new)| self.block(body, old, new)) {
            return Some([vec![head.to_string()], inner].concat());
        }
        let mut lines = self.dump(Value::map([("k", new.clone())]), indent);
        let first = lines.first_mut()?;
        *first = format!("{key}{}", first.trim_start().strip_prefix("k:")?);
        Some(lines)
    }
}
