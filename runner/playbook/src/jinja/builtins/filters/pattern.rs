//! Filters with Python's regular expressions.

use minijinja::Value;
use saltern_model::{Pattern, PatternFlags, Replacement, glob_matches};

use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome, check_bytes};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python, none};

pub const FILTERS: &[Builtin] = &[
    builtin(
        "regex_search|regex_match(txt, rgx, ignorecase=False, multiline=False)",
        "The groups of the first match, anywhere or at the start; else `None`.",
        groups,
    ),
    builtin(
        "regex_replace(txt, rgx, val, ignorecase=False, multiline=False)",
        "With every match replaced; `\\\\1` is its first group.",
        replace,
    ),
    builtin("regex_escape(value)", "A pattern that matches exactly this.", |_, args| {
        let mut escaped = String::new();
        for character in args.text("value")?.chars() {
            let is_special = "()[]{}?*+-|^$\\.&~# \t\n\r".contains(character);
            escaped.extend(is_special.then_some('\\').into_iter().chain([character]));
        }
        Ok(escaped.into())
    }),
    builtin(
        "check_whitelist_blacklist(value, whitelist=None, blacklist=None)",
        "Whether globs or patterns allow it.",
        |_, args| {
            let allowed = !args.flag("whitelist")? || is_listed(args, "whitelist")?;
            Ok((allowed && !(args.flag("blacklist")? && is_listed(args, "blacklist")?)).into())
        },
    ),
];

fn pattern(args: &Args) -> Outcome<Pattern> {
    let (ignore_case, multiline) = (args.flag("ignorecase")?, args.flag("multiline")?);
    let flags = PatternFlags { ignore_case, multiline, ..Default::default() };
    Pattern::new(&args.text("rgx")?, flags).map_err(Fault::invalid)
}

pub fn starts(args: &Args) -> Outcome<bool> {
    pattern(args)?.starts(&args.text("txt")?).map_err(Fault::invalid)
}

fn groups(_: &mut Step, args: &Args) -> Outcome {
    if args.called() == "regex_match" && !starts(args)? {
        return Ok(none());
    }
    let text = args.text("txt")?;
    let groups = pattern(args)?.groups(&text).map_err(Fault::invalid)?;
    let tuple = |groups: &[Option<&str>]| values::tuple(groups.iter().copied().map(Value::from));
    Ok(match &groups[..] {
        [] => none(),
        [_whole] => tuple(&groups),
        [_, inner @ ..] => tuple(inner),
    })
}

fn replace(_: &mut Step, args: &Args) -> Outcome {
    let (pattern, text, written) = (pattern(args)?, args.text("txt")?, args.text("val")?);
    let run = |with: &Replacement| pattern.replace(&text, with, 0).map_err(Fault::invalid);
    // Only a result that could be huge is measured before it is made.
    if check_bytes(text.len().saturating_mul(written.len())).is_err() {
        let (rest, matches) = run(&Replacement::literal(""))?;
        let copied = (text.len() - rest.len()).saturating_mul(written.matches('\\').count());
        check_bytes(matches.saturating_mul(written.len()).saturating_add(copied))?;
    }
    Ok(run(&Replacement::new(&written, &pattern).map_err(Fault::invalid)?)?.0.into())
}

fn is_listed(args: &Args, list: &str) -> Outcome<bool> {
    let (value, list) = (args.text("value")?, args.get(list));
    for entry in list.list().map_or_else(|| vec![list.clone()], |list| list.snapshot()) {
        let entry = entry.text()?;
        let whole = Pattern::new(&format!("(?:{entry})\\Z"), PatternFlags::default());
        if glob_matches(&entry, &value) || whole.is_ok_and(|it| it.starts(&value) == Ok(true)) {
            return Ok(true);
        }
    }
    Ok(false)
}
