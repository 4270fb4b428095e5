//! `log.*`, `hashutil.*` and other functions that make text.

use minijinja::Value;

use crate::jinja::builtins::filters::{digest, format_date, wrap};
use crate::jinja::builtins::methods::padded;
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::session::Step;

const BASE64_LINE: usize = 76;

pub const FUNCTIONS: &[Builtin] = &[
    builtin(
        "log.debug|log.info|log.warning|log.error|log.critical|log.exception(message)",
        "Writes a line to the `-v` log.",
        |step, args| {
            let (message, level) = (args.text("message")?, args.called());
            tracing::debug!("{}: {level}: {message}", step.session.position(step.site));
            Ok(true.into())
        },
    ),
    builtin("status.time(format=None)", "The time on the runner's clock.", |_, args| {
        format_date(
            None,
            args.optional_text("format")?.as_deref().unwrap_or("%A, %d. %B %Y %I:%M%p"),
        )
    }),
    builtin("hashutil.digest(instr, checksum='md5')", "A digest, in hexadecimal.", |_, args| {
        digest::digest(&args.text("checksum")?, &args.text("instr")?)
    }),
    builtin(
        "hashutil.md5_digest|hashutil.sha256_digest|hashutil.sha512_digest(instr)",
        "This digest, in hexadecimal.",
        |_, args| {
            let algorithm = args.called().split(['.', '_']).nth(1).unwrap_or_default();
            digest::digest(algorithm, &args.text("instr")?)
        },
    ),
    builtin("hashutil.base64_b64encode(instr)", "In Base64.", |_, args| digest::encode(args)),
    builtin("hashutil.base64_encodestring(instr)", "In Base64, as lines.", |_, args| {
        let lines = wrap(&digest::base64(args)?, BASE64_LINE, (true, false)).into_iter();
        Ok(lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect::<String>().into())
    }),
    builtin(
        "hashutil.base64_b64decode|hashutil.base64_decodestring(instr)",
        "The text in Base64.",
        |_, args| digest::decode(args),
    ),
    builtin(
        "hashutil.hmac_signature(string, shared_secret, challenge_hmac)",
        "Checks a Base64 HMAC-SHA256.",
        |_, args| digest::verify(args),
    ),
    builtin(
        "slsutil.boolstr(value, true='true', false='false')",
        "One of two words.",
        |_, args| Ok(args.get(if args.flag("value")? { "true" } else { "false" }).clone()),
    ),
    builtin(
        "slsutil.banner(width=72, commentchar='#', borderchar='#', blockstart=None, \
         blockend=None, title=None, text=None, newline=False)",
        "A boxed comment that says that the file is managed.",
        banner,
    ),
];

fn banner(_: &mut Step, args: &Args) -> Outcome {
    // Salt's own words, so that a file that Salt wrote does not change.
    const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
    const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file \
                        may be overwritten automatically and without warning.";
    let (width, comment) = (args.size("width")?, args.text("commentchar")?);
    let (left, right) = (comment.trim_end(), comment.trim());
    let inner = width.checked_sub(left.len() + right.len() + 2).filter(|inner| *inner > 0);
    let inner = inner.ok_or_else(|| Fault::invalid("the width leaves no room for text"))?;
    let border: String = args.text("borderchar")?.chars().take(1).collect();
    let border = format!("{comment}{}{right}", border.repeat(inner + 2));
    let spacer =
        format!("{comment}{}{comment}", " ".repeat(width.saturating_sub(comment.len() * 2)));
    let boxed = |name: &str, default: &str, method: &str| -> Outcome<Vec<String>> {
        let lines =
            wrap(args.optional_text(name)?.as_deref().unwrap_or(default), inner, (true, true));
        let line =
            |line: &String| Ok(format!("{left} {} {right}", padded(line, inner, " ", method)?));
        lines.iter().map(line).collect()
    };
    let mut lines = Vec::from_iter(args.optional_text("blockstart")?.map(String::from));
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(boxed("title", TITLE, "center")?.into_iter().chain([spacer]));
    lines.extend(boxed("text", TEXT, "ljust")?.into_iter().chain([border]));
    lines.extend(args.optional_text("blockend")?.map(String::from));
    Ok(Value::from(lines.join("\n") + if args.flag("newline")? { "\n" } else { "" }))
}
