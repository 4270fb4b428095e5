//! `acl.present` and `acl.absent`. `setfacl --test` says what would change.

use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Signature,
};
use saltern_model::{Diagnostic, Value};

use crate::script::{action, asked, words};

pub fn module() -> Module {
    let rule = Rule { check, needs: |_| Vec::new(), decide };
    let types = ["user", "group", "mask", "other"]
        .map(|it| [it.into(), format!("default:{it}"), format!("d:{it}")]);
    let signature = |about| {
        Signature::new(about)
            .required("name", Kind::Path, "The file or folder; the id, by default.")
            .required("acl_type", Kind::OneOf(types.concat()), "The type of ACL entry.")
            .default("acl_name", Kind::Text, "", "The user or group. Empty means the owner.")
            .flag("recurse", false, "Also all that is under the folder.")
    };
    let present = signature("Keeps an entry in a file's ACL.")
        .required("perms", Kind::Text, "Such as `rwx` or `rX`.")
        .unsupported(&["force"]);
    let absent = signature("Removes an entry from a file's ACL.").without_effect(&["perms"]);
    Module::built_in("acl", "POSIX access control lists. The host needs setfacl.")
        .state("present", rule.state(present))
        .state("absent", rule.state(absent))
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    let is_odd =
        |key: &&str| args.text_if_declared(key).is_some_and(|it| it.contains([':', ',', '\n']));
    ["acl_name", "perms"].into_iter().find(is_odd).map_or(Ok(()), |key| {
        Err(args
            .invalid(
                key,
                format!("`{key}` must be a single value, with no colon, comma or line break"),
            )
            .hint("write a state for each entry"))
    })
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (path, perms) = (args.name(), args.text_if_declared("perms"));
    let parts =
        [args.required_text("acl_type"), args.required_text("acl_name")].into_iter().chain(perms);
    let entry = parts.collect::<Vec<_>>().join(":");
    if facts.files().target(path)?.is_none() {
        return Err(Halt::refuse(format!("{path} does not exist; make it first")));
    }
    let verb = if perms.is_some() { "-m" } else { "-x" };
    let options =
        words(args.flag("recurse").then_some("-R").into_iter().chain([verb, &entry, "--", path]));
    // A line ends so where neither the ACL nor the default one would change.
    let script = format!(
        "all=$(setfacl --test {options})\nprintf '%s\\n' \"$all\" | grep -v ': \\*,\\*$' || :"
    );
    let question = asked(format!("read the ACL of {path}"), &script);
    let differing = question.text(facts)?;
    if differing.as_deref() == Some("") {
        return Ok(Decision::done("the ACL is already correct"));
    }
    let lines: Vec<_> = differing.iter().flat_map(|it| it.lines()).map(String::from).collect();
    let script = action(format!("set the ACL of {path}"), &format!("setfacl {options}"));
    Ok(Change::new("would change the ACL", "changed the ACL")
        .change(if perms.is_some() { "set" } else { "removed" }, entry)
        .change("paths", lines.len().max(1))
        .change("new", Value::list(lines.into_iter().take(20)))
        .action(script)
        .then_confirm()
        .into())
}
