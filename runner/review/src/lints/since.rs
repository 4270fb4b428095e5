//! States and arguments that the oldest saltern a project allows does not have.

use saltern_contract::{FIRST_RELEASE, Signature};
use saltern_model::{Code, CompiledState, Diagnostic};
use saltern_modules::parse_range;
use semver::Version;

use crate::clients::edges;

pub(super) fn oldest_in(range: &str) -> Option<Version> {
    let range = parse_range(range).ok()?;
    let points = range.comparators.iter().flat_map(edges).chain([FIRST_RELEASE]);
    points.filter(|version| *version >= FIRST_RELEASE && range.matches(version)).min()
}

pub(super) fn check(
    state: &CompiledState,
    signature: &Signature,
    oldest: &Version,
) -> Vec<Diagnostic> {
    let arguments = state.args.iter().filter_map(|(key, argument)| {
        Some((key, &signature.parameter(key)?.since, &argument.position))
    });
    let used = [(&state.function, &signature.since, &state.function_position)]
        .into_iter()
        .chain(arguments);
    let too_new = used.filter(|(_, since, _)| *since > oldest).map(|(name, since, position)| {
        Diagnostic::error(
            Code::NewerThanDeclared,
            format!("`{name}` was added in saltern {since}, and saltern.yaml allows {oldest}"),
        )
        .at(position)
        .hint(format!("write `saltern: \">={since}\"` in saltern.yaml"))
    });
    too_new.collect()
}

#[cfg(test)]
mod tests {
    use saltern_contract::{Kind, Parameter};
    use saltern_model::{Argument, Position};

    use super::*;

    #[test]
    fn an_argument_newer_than_the_oldest_allowed_runner_is_found() {
        let newer =
            Parameter { since: Version::new(0, 3, 0), ..Parameter::new("newer", Kind::Any, "") };
        let signature = Signature::new("").with(newer);
        let argument = Argument { value: true.into(), position: Position::new("a.sls", 3) };
        let mut state = CompiledState::lone("f.g", &Position::new("a.sls", 1));
        state.args.insert("newer".into(), argument);
        let lines = |range| -> Vec<_> {
            let findings = check(&state, &signature, &oldest_in(range).unwrap());
            findings.into_iter().map(|found| found.position.unwrap().line).collect()
        };
        assert_eq!(lines("<1"), [3]);
        assert!(lines(">0.2, <1").is_empty());
    }
}
