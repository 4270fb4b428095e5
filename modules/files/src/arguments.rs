//! Arguments that many file states share, and checks that a signature cannot express.

use saltern_contract::{Args, Kind, Signature};
use saltern_model::{Code, Diagnostic, Pattern, PatternFlags, Value};

pub const WINDOWS: [&str; 5] =
    ["win_owner", "win_perms", "win_deny_perms", "win_inheritance", "win_perms_reset"];

/// The signature of a state whose `name` is a path.
pub fn on_path(about: &str) -> Signature {
    Signature::new(about).optional("name", Kind::Text, "The path on the host; the id, by default.")
}

pub fn makedirs(signature: Signature) -> Signature {
    signature.flag("makedirs", false, "Create missing parent folders.")
}

pub fn show_changes(signature: Signature) -> Signature {
    signature.flag("show_changes", true, "Show a diff. Turn it off for secrets.")
}

pub fn utf8_only(signature: Signature) -> Signature {
    let spellings = Kind::one_of(&["utf-8", "utf8", "UTF-8"]);
    signature.optional("encoding", spellings, "Only UTF-8.").unsupported(&["encoding_errors"])
}

/// An absolute path, or one that starts in a home folder, less any final slash.
pub fn path(args: &Args, key: &str) -> Result<String, Diagnostic> {
    let path = args.required_text(key);
    if !path.starts_with(['/', '~']) || path.contains('\0') {
        let hint = match key {
            "name" => "start it with `/`; with no `name`, the state's id is the path",
            _ => "start it with `/`",
        };
        return Err(args.invalid(key, format!("`{path}` is not an absolute path")).hint(hint));
    }
    Ok(Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/").into())
}

/// Refuses more than one of `keys`. One that is false or empty does not count.
pub fn at_most_one(args: &Args, keys: &[&str]) -> Result<(), Diagnostic> {
    let mut given = keys.iter().filter(|key| args.flag(key));
    match (given.next(), given.next()) {
        (Some(one), Some(other)) => Err(args
            .invalid(other, format!("`{one}` and `{other}` cannot be used together"))
            .hint("keep one of them")),
        _ => Ok(()),
    }
}

pub fn missing(args: &Args, key: &str, message: &str) -> Diagnostic {
    let error = Diagnostic::error(Code::MissingArgument, message).at(args.position(key));
    error.hint(format!("add `{key}`"))
}

pub fn mode_if_declared(args: &Args, key: &str) -> Option<u32> {
    args.get_if_declared(key).and_then(|_| args.mode(key))
}

/// A mode, or `keep` for that of the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Given(Option<u32>),
    OfSource,
}

pub fn mode_or_keep(args: &Args, key: &str) -> Result<Mode, Diagnostic> {
    let Some(text) = args.text(key) else { return Ok(Mode::Given(None)) };
    if text.eq_ignore_ascii_case("keep") {
        return Ok(Mode::OfSource);
    }
    let digits = Kind::Mode.coerce(&text.into());
    let mode = digits.and_then(|digits| u32::from_str_radix(digits.as_str()?, 8).ok());
    mode.map(|mode| Mode::Given(Some(mode))).ok_or_else(|| {
        let error = args.invalid(key, format!("`{text}` is not a mode"));
        error.hint("write octal digits such as '0644', or `keep`")
    })
}

/// `written` comes from the argument `key`, where any error is shown.
pub fn pattern(
    args: &Args,
    key: &str,
    written: &str,
    flags: PatternFlags,
) -> Result<Pattern, Diagnostic> {
    Pattern::new(written, flags).map_err(|message| {
        args.invalid(key, message)
            .hint("use Python's syntax; escape a literal `(` or `[` with a backslash")
    })
}

/// `flags`: a number, or names from Python's `re`.
pub fn pattern_flags(args: &Args) -> Result<PatternFlags, Diagnostic> {
    let bits_of = |flag: &Value| match flag.to_string().to_uppercase().as_str() {
        "I" | "IGNORECASE" => Ok(2),
        "M" | "MULTILINE" => Ok(8),
        "S" | "DOTALL" => Ok(16),
        "X" | "VERBOSE" => Ok(64),
        "A" | "ASCII" | "L" | "LOCALE" | "U" | "UNICODE" => Ok(0),
        other => other.parse::<u32>().map_err(|_| {
            let error = args.invalid("flags", format!("`{flag}` is not a flag of Python's `re`"));
            error.hint("use IGNORECASE, MULTILINE, DOTALL or VERBOSE")
        }),
    };
    let mut flags = args.list("flags").iter().map(bits_of);
    let bits = flags.try_fold(0, |all, bits| bits.map(|bits| all | bits))?;
    Ok(PatternFlags {
        ignore_case: bits & 2 != 0,
        multiline: bits & 8 != 0,
        dot_all: bits & 16 != 0,
        verbose: bits & 64 != 0,
    })
}
