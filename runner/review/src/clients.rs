//! The versions of client programs that a project declares, as sets to render under.

use saltern_engine::{Project, Versions};
use saltern_model::{Diagnostic, Value};
use saltern_modules::parse_range;
use saltern_modules::program::version_in;
use semver::{Comparator, Version};

/// One program is varied at a time. An empty set leaves it to the saved facts.
pub(crate) fn to_try(project: &Project, has_facts: bool) -> Result<Vec<Versions>, Diagnostic> {
    let mut samples = Vec::new();
    for (program, declared) in &project.settings.clients {
        let each = declared.items().iter().map(|written| samples_of(project, program, written));
        let versions = each
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.at(&project.setting(&["clients", program])))?;
        samples.push((program, versions.concat()));
    }
    let firsts = samples
        .iter()
        .filter_map(|(program, versions)| Some(((*program).clone(), versions.first()?.clone())));
    let firsts: Versions = firsts.collect();
    let mut sets = vec![if has_facts { Versions::new() } else { firsts.clone() }];
    for (program, versions) in &samples {
        for version in versions {
            let mut set = firsts.clone();
            set.insert((*program).clone(), version.clone());
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
    }
    Ok(sets)
}

/// A range is tried at each point where some module's `requires` begins or ends.
pub fn samples_of(
    project: &Project,
    program: &str,
    written: &Value,
) -> Result<Vec<Version>, Diagnostic> {
    let text = written.to_string();
    if let Some(version) = version_in(&text).filter(|_| !text.contains(['<', '>', '^', '~', '*'])) {
        return Ok(vec![version]);
    }
    let range = parse_range(&text)?;
    let required = project.registry.candidates().flat_map(|candidate| &candidate.requires);
    let bounds = required
        .filter(|wanted| wanted.program == program)
        .flat_map(|wanted| &wanted.range.comparators);
    let edges =
        range.comparators.iter().chain(bounds).flat_map(edges).chain([Version::new(0, 0, 0)]);
    Ok(edges.filter(|version| range.matches(version)).collect())
}

/// The versions at which a comparator may start or stop matching.
pub(crate) fn edges(bound: &Comparator) -> [Version; 4] {
    let (major, minor, patch) = (bound.major, bound.minor.unwrap_or(0), bound.patch.unwrap_or(0));
    [
        Version::new(major, minor, patch),
        Version::new(major, minor, patch.saturating_add(1)),
        Version::new(major, minor.saturating_add(1), 0),
        Version::new(major.saturating_add(1), 0, 0),
    ]
}
