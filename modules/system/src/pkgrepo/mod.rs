//! `pkgrepo.*`: the repositories of apt and dnf. The form of the name says which is meant.

mod apt;
mod dnf;
mod key;
mod renewal;
mod rewritten;
mod source_line;
mod sources;
mod stanza;

pub use renewal::Renewed;
pub use rewritten::Rewrite;

use saltern_contract::files::{Edit, Files, join};
use saltern_contract::{
    Args, Change, Decision, Kind, Module, Observed, Parameter, Signature, StateSpec,
};

use crate::common::{draft_lines, read_lines};

pub fn module() -> Module {
    let named = |about| {
        Signature::new(about).optional(
            "name",
            Kind::Text,
            "apt's `deb ...` line, or dnf's repository id.",
        )
    };
    let texts = || Kind::list_of(Kind::Text);
    let managed = named("Sets up a package repository.")
        .optional(
            "file",
            Kind::Path,
            "The file that holds it; for apt a `.list` or `.sources` file. By default, the one that has it now.",
        )
        .optional("enabled", Kind::Bool, "Whether it is used; true by default.")
        .optional("disabled", Kind::Bool, "The opposite of `enabled`.")
        .optional("humanname", Kind::Text, "dnf's `name`. apt has no such thing.")
        .optional("comments", texts(), "Comments to go with it.")
        .flag("clean_file", false, "Remove all else from `file`.")
        .with(Parameter {
            default: Some(true.into()),
            ..Parameter::new("refresh", Kind::Bool, "Try the repository before a change, and refresh apt's index after it.")
                .alias("refresh_db")
        })
        .optional("dist", Kind::Text, "apt: overrides the line's suite.")
        .optional("comps", texts(), "apt: overrides the line's components.")
        .optional("architectures", texts(), "apt: the `arch` option.")
        .optional("signedby", Kind::Path, "apt: the `signed-by` option.")
        .optional(
            "key_url",
            Kind::Text,
            "apt: the signing key, from `salt://`, a URL or a path on the host.",
        )
        .optional("key_text", Kind::Text, "apt: the signing key itself.")
        .flag(
            "aptkey",
            true,
            "apt-key is never used: the key goes to `signed-by`, or else to trusted.gpg.d.",
        )
        .flag("allow_insecure_key", true, "Whether `key_url` may be plain http.")
        .optional("baseurl", texts(), "dnf: where the packages are.")
        .optional("gpgkey", texts(), "dnf: the URLs of its signing keys.")
        .optional("gpgcheck", Kind::Bool, "dnf: whether to check signatures. apt always does.")
        .extra("dnf: any other setting of a repository, such as `mirrorlist` or `exclude`.")
        .unsupported(&["ppa", "ppa_auth", "copr", "keyid", "keyserver", "consolidate"]);
    let absent = named("Removes a package repository.")
        .unsupported(&["ppa", "ppa_auth", "copr", "keyid", "keyid_ppa"])
        .without_effect(&[
            "humanname",
            "comments",
            "enabled",
            "key_url",
            "aptkey",
            "baseurl",
            "mirrorlist",
            "gpgkey",
            "gpgcheck",
        ]);
    Module::built_in("pkgrepo", "Package repositories, for apt and dnf.")
        .state(
            "managed",
            StateSpec::new(managed, |args, context| match is_for_apt(args) {
                true => apt::managed(args, context),
                false => dnf::prepare(args, true),
            }),
        )
        .state("rewritten", rewritten::rewritten())
        .state("key_renewed", renewal::key_renewed())
        .state(
            "absent",
            StateSpec::new(absent, |args, _| match is_for_apt(args) {
                true => apt::absent(args),
                false => dnf::prepare(args, false),
            }),
        )
}

fn is_for_apt(args: &Args) -> bool {
    matches!(args.name().split_whitespace().next(), Some("deb" | "deb-src"))
}

fn is_enabled(args: &Args) -> bool {
    !args.flag_if_declared("disabled")
        && (args.get_if_declared("enabled").is_none() || args.flag_if_declared("enabled"))
}

/// The files in `folder` with these endings, and any `others`, each with its lines.
fn read_all(
    files: &Files,
    folder: &str,
    endings: &[&str],
    others: &[&str],
) -> Observed<Vec<(String, Vec<String>)>> {
    let names =
        files.list(folder)?.into_iter().filter(|name| endings.iter().any(|it| name.ends_with(it)));
    let mut paths: Vec<_> = names.map(|name| join(folder, &name)).collect();
    paths.extend(others.iter().map(|path| (*path).to_owned()));
    paths.sort();
    paths.dedup();
    Files::together(paths.into_iter().map(|path| Ok((path.clone(), read_lines(files, &path)?))))
}

/// Drafts each file's new lines, and returns the diff. A file of `folder` that is left with no
/// lines is removed.
fn draft_all(
    files: &mut Files,
    folder: &str,
    wanted: Vec<(String, Vec<String>)>,
) -> Observed<String> {
    let mut diffs = String::new();
    for (path, lines) in wanted {
        let mut edit = Edit { makedirs: true, ..Edit::new(&path) };
        edit.attributes.mode = files.target(&path)?.is_none().then_some(0o644);
        let Some(diff) = draft_lines(files, &edit, &lines)? else { continue };
        diffs += &diff;
        if lines.iter().all(|line| line.trim().is_empty()) && path.starts_with(folder) {
            files.remove(&path)?;
        }
    }
    Ok(diffs)
}

fn new_change(present: bool) -> Change {
    match present {
        true => Change::new("would set up the repository", "set up the repository"),
        false => Change::new("would remove the repository", "removed the repository"),
    }
}

fn done(present: bool) -> Decision {
    Decision::done(if present { "already set up" } else { "already absent" })
}
