//! Lookups of what a file holds.

use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_contract::files::{decode, unified_diff};
use saltern_contract::{Args, Facts, FunctionSpec, Halt, Kind, Observed, Parameter, Signature};
use saltern_model::{Pattern, PatternFlags};

use super::{Named, lookup, not_there, on_path};
use crate::arguments;
use crate::source::{Algorithm, Checksum};

pub fn all() -> Vec<Named> {
    let text = |about| on_path(about).required("text", Kind::Text, "What to look for.");
    let search = on_path("Whether a regular expression matches in a file.")
        .required("pattern", Kind::Text, "In Python's syntax.")
        .default("flags", Kind::Any, 8, "Flags of Python's `re`; 8 is MULTILINE.")
        .optional("bufsize", Kind::Any, "Has no effect: the whole file is always read.")
        .flag("ignore_if_missing", false, "Answer false if there is no such file.")
        .flag("multiline", false, "Add MULTILINE to the flags.");
    let contains_regex = on_path("Whether a regular expression matches in any line of a file.")
        .required("regex", Kind::Text, "In Python's syntax.")
        .default("lchar", Kind::Text, "", "Characters to ignore at the start of each line.");
    let check_hash = on_path("Whether a file has this checksum.").required(
        "file_hash",
        Kind::Text,
        "Such as `sha256=HEX`.",
    );
    let get_diff = Signature::new("The unified diff of two files on the host.")
        .with(Parameter {
            required: true,
            ..Parameter::new("path", Kind::Text, "The old one.").alias("file1")
        })
        .required("file2", Kind::Text, "The new one.");
    vec![
        (
            "read",
            lookup(on_path("A file's text.").unsupported(&["binary"]), |path, _, facts| {
                read(path, facts)
            }),
        ),
        ("contains", lookup(text("Whether a file exists and has this text."), contains)),
        ("search", lookup(search, search_in)),
        ("contains_regex", lookup(contains_regex, matches_a_line)),
        ("get_hash", hash()),
        ("get_sum", hash()),
        ("check_hash", lookup(check_hash, has_hash)),
        ("get_diff", lookup(get_diff, diff)),
    ]
}

/// The functions of that module that read a host's file.
pub fn hashutil() -> saltern_contract::Module {
    let on = |about, name| {
        Signature::new(about).with(Parameter {
            required: true,
            ..Parameter::new("path", Kind::Text, "A path on the host.").alias(name)
        })
    };
    let forms = Kind::one_of(&Algorithm::ALL.map(Algorithm::name));
    let digest =
        on("A file's checksum, in hex.", "infile").default("checksum", forms, "md5", "Which.");
    let base64 = lookup(on("A file in Base64, as lines.", "fname"), |path, _, facts| {
        let bytes = facts.files().read(path)?.ok_or_else(|| not_there(path))?;
        Ok(bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect::<String>())
    });
    saltern_contract::Module::built_in(
        "hashutil",
        "Checksums of a host's files. For checksums of text, see Templates.",
    )
    .function(
        "digest_file",
        lookup(digest, |path, args, facts| sum(path, args.required_text("checksum"), facts)),
    )
    .function("base64_encodefile", base64)
}

fn sum(path: &str, algorithm: &str, facts: &Facts) -> Observed<String> {
    let sum = Algorithm::named(algorithm).map(|it| it.of_file(facts, &facts.files(), path));
    sum.transpose()?.flatten().ok_or_else(|| not_there(path))
}

fn text_of(path: &str, facts: &Facts) -> Observed<Option<String>> {
    Ok(facts.files().read(path)?.map(|bytes| decode(&bytes)))
}

fn read(path: &str, facts: &Facts) -> Observed<String> {
    text_of(path, facts)?.ok_or_else(|| not_there(path))
}

fn contains(path: &str, args: &Args, facts: &Facts) -> Observed<bool> {
    Ok(text_of(path, facts)?.is_some_and(|text| text.contains(args.required_text("text").trim())))
}

fn search_in(path: &str, args: &Args, facts: &Facts) -> Observed<bool> {
    let mut flags = arguments::pattern_flags(args).map_err(|error| Halt::refuse(error.message))?;
    flags.multiline |= args.flag("multiline");
    let pattern = Pattern::new(args.required_text("pattern"), flags).map_err(Halt::refuse)?;
    match text_of(path, facts)? {
        Some(text) => pattern.is_in(&text).map_err(Halt::refuse),
        None if args.flag("ignore_if_missing") => Ok(false),
        None => Err(not_there(path)),
    }
}

fn matches_a_line(path: &str, args: &Args, facts: &Facts) -> Observed<bool> {
    let pattern =
        Pattern::new(args.required_text("regex"), PatternFlags::default()).map_err(Halt::refuse)?;
    let (text, ignored) = (text_of(path, facts)?.unwrap_or_default(), args.required_text("lchar"));
    let mut lines = text.lines().map(|line| line.trim_start_matches(|it| ignored.contains(it)));
    lines.try_fold(false, |found, line| Ok(found || pattern.is_in(line).map_err(Halt::refuse)?))
}

fn hash() -> FunctionSpec {
    let forms = Kind::one_of(&Algorithm::ALL.map(Algorithm::name));
    let signature =
        on_path("A file's checksum, in hex.").default("form", forms, "sha256", "Which.");
    lookup(signature, |path, args, facts| sum(path, args.required_text("form"), facts))
}

fn has_hash(path: &str, args: &Args, facts: &Facts) -> Observed<bool> {
    let given = args.required_text("file_hash");
    let checksum = Checksum::parse(given)
        .ok_or_else(|| Halt::refuse(format!("`{given}` is not a checksum")))?;
    checksum.is_of(facts, &facts.files(), path)
}

fn diff(path: &str, args: &Args, facts: &Facts) -> Observed<String> {
    let bytes = |path| facts.files().read(path)?.ok_or_else(|| not_there(path));
    let (old, new) = (bytes(path)?, bytes(args.required_text("file2"))?);
    Ok(if old == new { String::new() } else { unified_diff(path, Some(&old), &new) })
}
