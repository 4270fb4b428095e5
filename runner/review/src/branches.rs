//! Reading what no host rendered: the names in every branch of every template.

use std::collections::BTreeSet;

use saltern_engine::{Project, SHIPPED_PREFIX};
use saltern_model::{Code, Diagnostic, Severity, SourceError, did_you_mean};
use saltern_playbook::{Availability, Library, Mention, NameKind, availability, unknown_name};

/// Follows imports from the templates that were read, also those that no host reached.
pub fn names_that_do_not_exist(project: &Project) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for (library, tree) in
        [(&project.states, &project.tree), (&project.pillar, &project.pillar_tree)]
    {
        let mut waiting = library.renderer().paths();
        let mut seen: BTreeSet<_> = waiting.iter().cloned().collect();
        while let Some(path) = waiting.pop() {
            let outline = match library.renderer().outline(&path) {
                Ok(outline) => outline,
                Err(error) => {
                    findings.extend(Some(error).filter(|error| error.position.is_some()));
                    continue;
                }
            };
            for Mention { kind, name, position } in outline.mentions {
                let finding = match (
                    kind,
                    kind == NameKind::Template
                        && matches!(tree.find(&name), Err(SourceError::Missing(_))),
                ) {
                    // Formulas import files of their neighbours on a condition.
                    (_, true) => Some(
                        Diagnostic::warning(
                            Code::MissingSource,
                            format!("the template `{name}` does not exist"),
                        )
                        .hint(
                            did_you_mean(&name, tree.list(""))
                                .unwrap_or("paths start at the root of the tree".into()),
                        ),
                    ),
                    (NameKind::Template, _) => {
                        waiting.extend(seen.insert(name.clone()).then_some(name));
                        None
                    }
                    _ => unknown(project, kind, &name),
                };
                findings.extend(finding.map(|found| found.at(&position)));
            }
        }
    }
    findings
}

fn unknown(project: &Project, kind: NameKind, name: &str) -> Option<Diagnostic> {
    let registry = &project.registry;
    let is_set_aside = || {
        registry
            .versions_of(name.split('.').next().unwrap_or(name))
            .iter()
            .any(|each| each.module.is_err())
    };
    let severity = match availability(kind, name) {
        Availability::Provided => return None,
        _ if kind == NameKind::Function
            && (registry.function(name).is_some() || is_set_aside()) =>
        {
            return None;
        }
        _ if let Some(error) = project.python_function(name) => return Some(error),
        Availability::InSalt => Severity::Warning,
        Availability::Unknown => Severity::Error,
    };
    Some(Diagnostic { severity, ..unknown_name(kind, name, &registry.function_names()) })
}

/// As `file:line`, the branches of the project's own templates that no rendering has taken.
pub fn never_rendered(project: &Project) -> impl Iterator<Item = String> {
    let branches = |library: &Library| library.renderer().branches_never_rendered();
    [&project.states, &project.pillar]
        .into_iter()
        .flat_map(branches)
        .map(|branch| branch.position.to_string())
        .filter(|place| !place.starts_with(SHIPPED_PREFIX))
}
