//! Data as text: an outline in the manner of YAML, with numbers as they were spelled.

use saltern_engine::{Answers, Report};
use saltern_model::Value;

use super::text::{BOLD, RED, harmless, indent, paint};

pub(super) fn describe(report: &Report<Answers>) -> String {
    let mut text = String::new();
    for (id, host) in &report.hosts {
        text += &format!("{}:\n", paint(BOLD, id));
        if let Some(error) = &host.error {
            text += &indent(&format!("{} {}", paint(RED, "failed:"), harmless(error)), 2);
        }
        for value in host.body.values().filter(|_| host.error.is_none()) {
            text +=
                &indent(&harmless(&value.as_str().map_or_else(|| outline(value), String::from)), 2);
        }
    }
    text
}

pub(super) fn outline(value: &Value) -> String {
    match value {
        Value::Map(map) if !map.is_empty() => {
            map.iter().map(|(key, item)| entry(&scalar(key), item)).collect()
        }
        Value::List(items) if !items.is_empty() => items.iter().map(list_item).collect(),
        Value::Text(text) if text.contains('\n') => format!("|\n{}", indent(text, 2)),
        other => scalar(other) + "\n",
    }
}

pub(super) fn entry(key: &str, value: &Value) -> String {
    let is_nested = matches!(value, Value::Map(_) | Value::List(_)) && value.is_truthy();
    if is_nested {
        format!("{key}:\n{}", indent(&outline(value), 2))
    } else {
        format!("{key}: {}", outline(value))
    }
}

fn list_item(item: &Value) -> String {
    format!("- {}", indent(&outline(item), 2).trim_start())
}

fn scalar(value: &Value) -> String {
    let misleads = |text: &str| {
        text.is_empty()
            || text != text.trim()
            || text.contains(": ")
            || text.contains(" #")
            || text.starts_with(['*', '&', '[', '{', '#', '"', '\''])
            || text.parse::<f64>().is_ok()
            || ["true", "false", "yes", "no", "on", "off", "null"]
                .contains(&text.to_lowercase().as_str())
    };
    match value {
        Value::Text(text) if !misleads(text) => text.clone(),
        Value::Int(_) | Value::Float(_) => value.to_string(),
        other => other.to_json().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_data_reads_as_yaml() {
        let data: Value =
            serde_json::from_str(r#"{"a": [{"b": "1.30", "c": []}], "d": "x\ny"}"#).unwrap();
        assert_eq!(outline(&data), "a:\n  - b: \"1.30\"\n    c: []\nd: |\n  x\n  y\n");
    }
}
