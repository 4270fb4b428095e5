//! `file.comment` and `file.uncomment`

use saltern_contract::{Args, Context, Kind, Prepared, Signature, StateSpec};
use saltern_model::{Diagnostic, Pattern, PatternFlags};

use super::lines::Lines;
use super::{TextEdit, declare_backup};
use crate::arguments;

fn signature(about: &str) -> Signature {
    let signature = arguments::on_path(about)
        .required(
            "regex",
            Kind::Text,
            "A regular expression for the start of the line, without the comment character.",
        )
        .default("char", Kind::Text, "#", "What starts a comment.");
    arguments::utf8_only(declare_backup(signature))
}

pub fn comment() -> StateSpec {
    let signature = signature("Turns the lines that match into comments.").flag(
        "ignore_missing",
        false,
        "Succeed if no line matches, commented or not.",
    );
    StateSpec::new(signature, prepare_comment)
}

pub fn uncomment() -> StateSpec {
    StateSpec::new(signature("Turns the comments that match back into lines."), prepare_uncomment)
}

/// `regex`, with `lead` in place of its `^`.
fn pattern(args: &Args, lead: &str) -> Result<Pattern, Diagnostic> {
    let written = args.required_text("regex");
    arguments::pattern(args, "regex", written, PatternFlags::default())?;
    let (flags, body) = Pattern::split_flags(written);
    let whole = format!("{flags}{lead}(?:{})", body.trim_start_matches('^'));
    arguments::pattern(args, "regex", &whole, PatternFlags::default())
}

fn prepare_comment(args: &Args, _: &Context) -> Prepared {
    let mark = args.required_text("char").to_owned();
    let escaped = Pattern::escape(&mark);
    let pending = pattern(args, &format!(r"^(?!\s*{escaped})"))?;
    let done = pattern(args, &format!(r"{escaped}[ \t]*"))?;
    toggle(args, pending, done, move |line| format!("{mark}{line}"))
}

fn prepare_uncomment(args: &Args, _: &Context) -> Prepared {
    let mark = args.required_text("char").to_owned();
    let pending = pattern(args, &format!(r"^{}\s*", Pattern::escape(&mark)))?;
    let done = pattern(args, r"^[ \t]*")?;
    toggle(args, pending, done, move |line| line.trim_start_matches(|it| mark.contains(it)).into())
}

/// Changes each line that `pending` matches. With none, some line must match `done`.
fn toggle(
    args: &Args,
    pending: Pattern,
    done: Pattern,
    change: impl Fn(&str) -> String + Send + Sync + 'static,
) -> Prepared {
    let (regex, may_be_missing) =
        (args.required_text("regex").to_owned(), args.flag_if_declared("ignore_missing"));
    Ok(Box::new(TextEdit::new(args, move |old| {
        let (mut lines, mut is_found) = (Lines::parse(old), may_be_missing);
        for line in lines.iter_mut() {
            let text = line.as_read();
            if pending.is_in(&text)? {
                (line.text, is_found) = (change(&line.text), true);
            }
            is_found = is_found || done.is_in(&text)?;
        }
        if is_found {
            Ok(lines.to_string())
        } else {
            Err(format!("no line matches `{regex}`, commented or not"))
        }
    })?))
}
