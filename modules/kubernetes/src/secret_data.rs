//! Keeping the values of a Secret out of a state's arguments as they are shown.

use saltern_model::Value;

/// Wherever the values came from.
pub fn hide(arguments: &mut Value) {
    hide_below(arguments, false);
}

fn hide_below(value: &mut Value, in_secret: bool) {
    let in_secret = in_secret || value.get("kind").and_then(Value::as_str) == Some("Secret");
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| hide_below(item, in_secret)),
        Value::Map(map) => {
            for (key, item) in map {
                match key.as_str() {
                    Some("data" | "stringData") if in_secret => *item = "(hidden)".into(),
                    _ => hide_below(item, in_secret),
                }
            }
        }
        _ => {}
    }
}
