//! The serializers `configparser` and `keyvalue`.

use saltern_contract::Args;
use saltern_model::{Code, Diagnostic, Map, Value};

/// None for another serializer.
pub fn text(args: &Args, data: &Value) -> Result<Option<String>, Diagnostic> {
    let name = args.required_text("serializer");
    if !matches!(name, "configparser" | "keyvalue") {
        return Ok(None);
    }
    let lacking = |key: &str, what: String, hint| {
        let message = format!("saltern does not implement `{what}` for `{name}`");
        Diagnostic::error(Code::UnsupportedArgument, message).at(args.position(key)).hint(hint)
    };
    if args.flag("merge_if_exists") {
        return Err(lacking(
            "merge_if_exists",
            "merge_if_exists".into(),
            "use ini.options_present or file.keyvalue",
        ));
    }
    let mut separator = String::from("=");
    for (key, value) in args.list("serializer_opts").iter().filter_map(Value::as_map).flatten() {
        match (name, key.as_str()) {
            ("keyvalue", Some("separator")) => separator = value.to_string(),
            _ => return Err(lacking("serializer_opts", key.to_string(), "remove it")),
        }
    }
    let entries = |data: &Value| -> Result<Map, Diagnostic> {
        let unfit = || {
            args.invalid("dataset", format!("`{name}` needs a map here, not {}", data.kind()))
                .hint("write `key: value`")
        };
        data.as_map().cloned().ok_or_else(unfit)
    };
    let mut text = String::new();
    let mut all = entries(data)?;
    if name == "keyvalue" {
        text.extend(all.iter().map(|(key, value)| format!("{key}{separator}{value}\n")));
        return Ok(Some(text));
    }
    all.sort_by_cached_key(|section, _| section.as_str() != Some("DEFAULT"));
    for (section, options) in &all {
        text += &format!("[{section}]\n");
        for (key, value) in entries(options)? {
            text += &format!(
                "{} = {}\n",
                key.to_string().to_lowercase(),
                value.to_string().replace('\n', "\n\t")
            );
        }
        text += "\n";
    }
    Ok(Some(text + "\n"))
}
