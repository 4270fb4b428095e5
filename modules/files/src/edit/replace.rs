//! `file.replace`

use saltern_contract::{Args, Context, Kind, Prepared, Signature, StateSpec};
use saltern_model::Replacement;

use super::lines::{Lines, split};
use super::{IfNotFound, TextEdit, declare_backup};
use crate::arguments;

pub const ABOUT: &str = "Replaces what a regular expression matches in a file.";

pub fn spec() -> StateSpec {
    StateSpec::new(declare(arguments::on_path(ABOUT)), prepare)
}

pub fn declare(signature: Signature) -> Signature {
    let signature = signature
        .required("pattern", Kind::Text, "In Python's syntax.")
        .required("repl", Kind::Text, r"The replacement, with `\1` or `\g<name>` for groups.")
        .default("count", Kind::Int, 0, "How many matches to replace; 0 is all.")
        .default(
            "flags",
            Kind::Any,
            8,
            "Flags of Python's `re`, by name or number; 8 is MULTILINE.",
        )
        .optional("bufsize", Kind::Any, "Has no effect: the whole file is always read.");
    let signature = IfNotFound::declare(signature)
        .optional(
            "not_found_content",
            Kind::Text,
            "What to add if nothing matches, instead of `repl`.",
        )
        .flag("ignore_if_missing", false, "Succeed if there is no such file.")
        .flag("backslash_literal", false, "Treat backslashes in `repl` as literal.");
    arguments::utf8_only(arguments::show_changes(declare_backup(signature)))
}

pub fn prepare(args: &Args, _: &Context) -> Prepared {
    let (written, repl) = (args.required_text("pattern"), args.required_text("repl"));
    let pattern = arguments::pattern(args, "pattern", written, arguments::pattern_flags(args)?)?;
    let replacement = match args.flag("backslash_literal") {
        true => Replacement::literal(repl),
        false => Replacement::new(repl, &pattern).map_err(|message| {
            args.invalid("repl", message)
                .hint("double the backslash, or set `backslash_literal: true`")
        })?,
    };
    let count = args.int("count").and_then(|count| count.try_into().ok()).unwrap_or(0);
    let addition = args.text("not_found_content").unwrap_or(repl).to_owned();
    let if_not_found = IfNotFound::read(args)?;
    Ok(Box::new(TextEdit::new(args, move |old| {
        let (new, matches) = pattern.replace(old, &replacement, count)?;
        if matches > 0 {
            return Ok(new);
        }
        let (mut lines, added) = (Lines::parse(old), split(&addition));
        let is_there =
            lines.windows(added.len()).any(|run| run.iter().map(|it| &it.text).eq(&added));
        if let Some(index) = if_not_found.index(&lines).filter(|_| !is_there) {
            lines.add(index, added);
        }
        Ok(lines.to_string())
    })?))
}
