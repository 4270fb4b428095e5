//! The values of `--pillar` and `--target`.

use std::path::{Path, PathBuf};

use saltern_model::{Code, Diagnostic, Value};

use super::{missing, read_data_if_present, read_if_present};

/// A flag's path is the shell's, unless only the project has it.
pub(super) fn path_in(path: &Path, folder: &Path) -> PathBuf {
    if !path.exists() && folder.join(path).exists() { folder.join(path) } else { path.into() }
}

fn named_file(text: &str, folder: &Path) -> Option<PathBuf> {
    Some(path_in(Path::new(text.strip_prefix('@')?), folder))
}

/// `@FILE`, `a:b=value`, or a map.
pub fn parse_pillar(text: &str, folder: &Path) -> Result<Value, Diagnostic> {
    if let Some(file) = named_file(text, folder) {
        return pillar_file(&file);
    }
    let is_key = |key: &str| {
        key.split(':').all(|part| {
            !part.is_empty() && part.chars().all(|it| it.is_alphanumeric() || "_-./".contains(it))
        })
    };
    let Some((key, written)) = text.split_once('=').filter(|(key, _)| is_key(key)) else {
        return inline_map(text);
    };
    if key.contains('.') && !key.contains(':') {
        let error = Diagnostic::error(
            Code::InvalidSetting,
            format!("in --pillar, a dot does not separate the keys of `{key}`"),
        );
        return Err(error.hint(format!(
            "write {}=VALUE; for one key with a dot in it, give a JSON map",
            key.replace('.', ":")
        )));
    }
    // YAML would drop a `#` with what follows it, and make a map of `a: b`.
    let value = saltern_playbook::load_yaml(written).ok().filter(|value| match value {
        Value::List(_) | Value::Map(_) => written.starts_with(['[', '{']),
        Value::Text(_) => written.starts_with(['"', '\'']),
        Value::Null => written == "null",
        _ => !written.contains([' ', ':']),
    });
    let value = value.unwrap_or_else(|| written.into());
    Ok(key.rsplit(':').fold(value, |inner, key| Value::map([(key, inner)])))
}

fn pillar_file(file: &Path) -> Result<Value, Diagnostic> {
    let invalid = |what: &str| {
        Diagnostic::error(
            Code::InvalidSetting,
            format!("the --pillar file `{}` {what}", file.display()),
        )
    };
    match read_data_if_present(file)?.ok_or_else(|| missing(file))? {
        data if data.traverse("sops:mac", ":").is_some() => {
            Err(invalid("is encrypted").hint("put it in the pillar root, where it is decrypted"))
        }
        data @ Value::Map(_) => Ok(data),
        other => {
            Err(invalid(&format!("holds {}", other.kind())).hint("write a map of keys to values"))
        }
    }
}

/// It is read as YAML where that agrees with JSON, to keep `1.30` so.
fn inline_map(text: &str) -> Result<Value, Diagnostic> {
    let as_json = serde_json::from_str::<Value>(text);
    match (saltern_playbook::load_yaml(text), as_json) {
        (Ok(yaml), Ok(json)) if yaml == json && json.as_map().is_some() => Ok(yaml),
        (_, Ok(map @ Value::Map(_))) | (Ok(map @ Value::Map(_)), Err(_)) => Ok(map),
        // The text is not repeated, since it may hold a secret.
        (_, other) => {
            let cause = other
                .map_or_else(|error| error.to_string(), |value| format!("it is {}", value.kind()));
            Err(Diagnostic::error(
                Code::InvalidSetting,
                format!("--pillar is not a JSON map: {cause}"),
            )
            .hint(r#"write --pillar key=value, --pillar @FILE or --pillar '{"key": "value"}'"#))
        }
    }
}

/// A compound target, and the hosts that it lists by name. Besides a compound target, `text` may
/// be `a,b`, or `@FILE` with a host a line.
pub fn parse_target(text: &str, folder: &Path) -> Result<(String, Vec<String>), Diagnostic> {
    let list = match named_file(text, folder) {
        Some(file) => read_if_present(&file)?.ok_or_else(|| missing(&file))?,
        None if !text.contains('@')
            && items(text).nth(1).is_some()
            && items(text).all(|it| !it.contains(' ')) =>
        {
            text.into()
        }
        None => return Ok((text.into(), Vec::new())),
    };
    let lines = list.lines().filter_map(|line| line.split('#').next());
    let words = lines.flat_map(items).flat_map(str::split_whitespace).map(String::from);
    let (mut parts, names): (Vec<_>, Vec<_>) = words.partition(|it| it.contains(['*', '?', '[']));
    parts.extend((!names.is_empty()).then(|| format!("L@{}", names.join(","))));
    if parts.is_empty() {
        let error =
            Diagnostic::error(Code::BadTarget, format!("the target `{text}` lists no host"));
        return Err(error.hint("list the hosts' ids, one a line or with commas between them"));
    }
    Ok((parts.join(" or "), names))
}

/// A comma inside a glob's brackets separates nothing.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let separates = move |letter| {
        is_inside = letter == '[' || is_inside && letter != ']';
        letter == ',' && !is_inside
    };
    list.split(separates).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_pillar(text: &str) -> Result<Value, Diagnostic> {
        super::parse_pillar(text, Path::new(""))
    }

    fn parse_target(text: &str) -> Result<(String, Vec<String>), Diagnostic> {
        super::parse_target(text, Path::new(""))
    }

    #[test]
    fn a_value_keeps_what_was_typed() {
        for (text, json) in [
            ("a:b=8080", r#"{"a":{"b":8080}}"#),
            ("a=x=y # z", r#"{"a":"x=y # z"}"#),
            ("a=b: c", r#"{"a":"b: c"}"#),
            ("a=12:30", r#"{"a":"12:30"}"#),
            ("a=", r#"{"a":""}"#),
            ("a='1'", r#"{"a":"1"}"#),
            ("a=[1, true]", r#"{"a":[1,true]}"#),
            (r#"{"a": "b=c"}"#, r#"{"a":"b=c"}"#),
        ] {
            assert_eq!(parse_pillar(text).unwrap().to_json().to_string(), json, "{text}");
        }
        assert_eq!(parse_pillar("v=1.30").unwrap().get("v").unwrap().to_string(), "1.30");
    }

    #[test]
    fn only_a_plain_list_is_rewritten() {
        assert_eq!(
            parse_target("a, b[1,2],c").unwrap(),
            ("b[1,2] or L@a,c".into(), vec!["a".into(), "c".into()])
        );
        for text in ["L@a,b", "web[1,2]", "E@a{1,2}", "web1"] {
            assert_eq!(parse_target(text).unwrap(), (text.into(), Vec::new()));
        }
    }
}
