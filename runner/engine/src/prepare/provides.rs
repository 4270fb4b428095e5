//! The programs that a state says it leaves at some version, so that modules can be chosen ahead.

use saltern_contract::Args;
use saltern_model::{CompiledState, Diagnostic, Value};
use saltern_modules::program::version_in;
use semver::Version;

pub(super) fn declared(args: &Args, findings: &mut Vec<Diagnostic>) -> Vec<(String, Version)> {
    let read = |(program, version): (&Value, &Value)| {
        let found = pair(program, version);
        if found.is_none() {
            let error =
                args.invalid("provides", format!("`{version}` is not a version of {program}"));
            findings.push(error.hint("write `provides: {kubeadm: 1.31.2}`"));
        }
        found
    };
    args.map("provides").into_iter().flatten().filter_map(read).collect()
}

/// A package that is pinned to a version is taken to bring the program of its name.
pub(super) fn of_packages(state: &CompiledState) -> Vec<(String, Version)> {
    if state.function != "pkg.installed" {
        return Vec::new();
    }
    let argument = |key| state.args.get(key).map(|argument| &argument.value);
    let listed =
        argument("pkgs").into_iter().flat_map(Value::items).filter_map(Value::as_map).flatten();
    let single = argument("version").map(|version| (&state.name.value, version));
    listed.chain(single).filter_map(|(name, version)| pair(name, version)).collect()
}

fn pair(program: &Value, version: &Value) -> Option<(String, Version)> {
    Some((program.to_string(), version_in(&version.scalar_text()?)?))
}
