//! The shell functions by which a script of module API 2 answers without writing JSON.

use serde_json::{Value, json};

/// Each call prints this, its name, its number of arguments and those, all ended by NUL.
const MARK: &str = "saltern-answer";

const HELPERS: [&str; 7] =
    ["answer", "answer_bool", "answer_int", "answer_item", "answer_key", "compare", "comment"];

/// All on the script's first line, so that the shell's messages keep their line numbers.
pub(super) fn with_helpers(api: u32, script: String) -> String {
    let define = |name| format!(r#"{name}() {{ printf '%s\000' {MARK} {name} $# "$@"; }}; "#);
    let helpers = HELPERS.iter().filter(|_| api >= 2).map(define);
    helpers.chain([script]).collect()
}

/// None if the script has called no helper. The error follows the script's name.
pub(super) fn read(output: &[u8]) -> Option<Result<Value, String>> {
    let text = saltern_model::decode(output);
    text.contains(&format!("{MARK}\0")).then(|| build(text.split_terminator('\0')))
}

fn build<'a>(mut fields: impl Iterator<Item = &'a str>) -> Result<Value, String> {
    let mut answer = Value::Null;
    while let Some(mark) = fields.next() {
        if mark != MARK {
            return Err("prints beside its answer; send other output to standard error".into());
        }
        let (helper, count) =
            (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
        let arguments: Vec<_> = fields.by_ref().take(count.parse().unwrap_or(0)).collect();
        if answer.is_null() {
            answer = match helper {
                "answer_item" => json!([]),
                "answer_key" | "compare" | "comment" => json!({}),
                _ => Value::Null,
            };
        }
        match (helper, arguments.as_slice(), &mut answer) {
            ("answer", [text], Value::Null) => answer = json!(text),
            ("answer_bool", [word @ ("true" | "false")], Value::Null) => {
                answer = json!(*word == "true")
            }
            ("answer_int", [digits], Value::Null)
                if let Ok(number) = digits.trim().parse::<i64>() =>
            {
                answer = json!(number)
            }
            ("answer_item", items, Value::Array(list)) => {
                list.extend(items.iter().map(|it| json!(it)))
            }
            ("answer_key", [key, text], Value::Object(map)) => {
                drop(map.insert((*key).into(), json!(text)))
            }
            ("comment", [text], Value::Object(map)) => {
                drop(map.insert("comment".into(), json!(text)))
            }
            ("compare", [key, old, new], Value::Object(map)) => {
                let change = (old != new).then(|| ((*key).into(), json!({"old": old, "new": new})));
                let changes = map.entry("changes").or_insert(json!({})).as_object_mut();
                changes.into_iter().for_each(|changes| changes.extend(change.clone()));
            }
            _ => {
                return Err(format!(
                    "calls `{helper}` with the wrong arguments, or after another answer"
                ));
            }
        }
    }
    Ok(answer)
}
