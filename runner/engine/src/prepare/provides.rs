//! The programs that a state says it leaves at some version, so that modules can be chosen ahead.

use saltern_contract::{Args, StateSpec};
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

/// What the state's module says of it.
pub(super) fn implied(state: &CompiledState, spec: &StateSpec) -> Vec<(String, Version)> {
    (spec.provides)(state).iter().filter_map(|(name, version)| pair(name, version)).collect()
}

fn pair(program: &Value, version: &Value) -> Option<(String, Version)> {
    Some((program.to_string(), version_in(&version.scalar_text()?)?))
}
