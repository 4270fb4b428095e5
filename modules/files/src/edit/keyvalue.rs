//! `file.keyvalue`

use saltern_contract::{Args, Context, Kind, Prepared, StateSpec};
use saltern_model::Value;

use super::lines::Lines;
use super::{IfNotFound, TextEdit};
use crate::arguments;

pub fn spec() -> StateSpec {
    let signature = arguments::on_path("Sets keys in a file of `key=value` lines.")
        .optional("key", Kind::Text, "One key.")
        .optional("value", Kind::Text, "Its value.")
        .optional("key_values", Kind::Map, "Several keys and their values.")
        .default("separator", Kind::Text, "=", "The separator between a key and its value.")
        .default(
            "count",
            Kind::Int,
            1,
            "How many lines to keep for each key; the rest are removed. -1 keeps all.",
        )
        .optional(
            "uncomment",
            Kind::Text,
            "Comment characters that may precede a key. They are removed.",
        )
        .flag("key_ignore_case", false, "Ignore case when matching keys.")
        .flag("value_ignore_case", false, "Ignore case when comparing values.")
        .flag("ignore_if_missing", false, "Succeed if there is no such file.")
        .flag("create_if_missing", false, "Create the file if it is missing.")
        .unsupported(&["search_only"]);
    StateSpec::new(arguments::show_changes(IfNotFound::declare(signature)), prepare)
}

fn prepare(args: &Args, _: &Context) -> Prepared {
    arguments::at_most_one(args, &["key", "key_values"])?;
    let pair = |(key, value): (&Value, &Value)| (key.to_string(), value.to_string());
    let several = args.map("key_values").into_iter().flatten();
    let pairs: Vec<_> =
        args.get("key").zip(args.get("value")).into_iter().chain(several).map(pair).collect();
    if pairs.is_empty() {
        let message = "file.keyvalue needs `key` and `value`, or `key_values`";
        return Err(arguments::missing(args, "key_values", message).into());
    }
    let settings = Settings {
        separator: args.required_text("separator").into(),
        count: args.int("count").and_then(|count| count.try_into().ok()),
        uncomment: args.text("uncomment").unwrap_or(" \t").into(),
        key_ignore_case: args.flag("key_ignore_case"),
        value_ignore_case: args.flag("value_ignore_case"),
    };
    let (if_not_found, create) = (IfNotFound::read(args)?, args.flag("create_if_missing"));
    let parts: Vec<_> =
        pairs.iter().map(|(key, value)| (format!("the key `{key}`"), value.into())).collect();
    let edit = TextEdit::new(args, move |old| {
        let mut lines = Lines::parse(old);
        let if_not_found = if create && old.is_empty() { IfNotFound::End } else { if_not_found };
        for (key, value) in &pairs {
            let is_wanting = settings.set(&mut lines, key, value);
            if let Some(index) = if_not_found.index(&lines).filter(|_| is_wanting) {
                lines.add(index, [format!("{key}{}{value}", settings.separator)]);
            }
        }
        Ok(lines.to_string())
    })?;
    Ok(Box::new(edit.creating(create).setting(parts)))
}

struct Settings {
    separator: String,
    /// `None` for no limit.
    count: Option<usize>,
    uncomment: String,
    key_ignore_case: bool,
    value_ignore_case: bool,
}

impl Settings {
    /// Returns whether the key still needs a line.
    fn set(&self, lines: &mut Lines, key: &str, value: &str) -> bool {
        let mut kept = 0;
        lines.retain_mut(|line| {
            let bare = line.text.trim_start_matches(|it| self.uncomment.contains(it));
            let Some((found_key, found_value)) = bare.split_once(&self.separator) else {
                return true;
            };
            let is_comment = bare.len() < line.text.len();
            let has_room = self.count.is_some_and(|count| kept < count);
            if !same(found_key, key, self.key_ignore_case) || is_comment && !has_room {
                return true;
            }
            if !has_room && self.count.is_some() {
                return false;
            }
            kept += 1;
            if is_comment || !same(found_value.trim(), value.trim(), self.value_ignore_case) {
                line.text = format!("{found_key}{}{value}", self.separator);
            }
            true
        });
        kept == 0 && self.count != Some(0)
    }
}

fn same(one: &str, other: &str, ignore_case: bool) -> bool {
    one == other || ignore_case && one.to_lowercase() == other.to_lowercase()
}
