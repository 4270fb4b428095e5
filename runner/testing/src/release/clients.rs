//! Whether a release's modules serve the clients that it declares.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use saltern_engine::Project;
use saltern_model::{Code, Diagnostic};
use saltern_upgrade::Release;

use super::not_checked;

/// `project` has the release's files. A customer's own modules are no help to other customers.
pub(super) fn check(project: &Project, release: &Release) -> Vec<Diagnostic> {
    let mut modules = BTreeMap::<_, Vec<_>>::new();
    for candidate in project.registry.candidates().filter(|it| it.module.is_ok()) {
        let place = candidate.origin.as_ref().zip(release.folder());
        if place.is_some_and(|(origin, folder)| Path::new(&*origin.file).starts_with(folder)) {
            modules.entry(&candidate.name).or_default().push(&candidate.requires);
        }
    }
    let (declared, mut findings) = (release.clients(), Vec::new());
    for (name, versions) in modules {
        let all = versions.iter().copied().flatten();
        for (program, first) in BTreeMap::from_iter(all.rev().map(|it| (&it.program, it))) {
            let Some(written) = declared.get(program) else {
                let message = format!(
                    "the module `{name}` requires {program}, and the release does not say which versions of it hosts may have"
                );
                findings.push(
                    not_checked(
                        message,
                        format!("add `clients: {{{program}: RANGE}}` to release.yaml"),
                    )
                    .at(&first.position),
                );
                continue;
            };
            let mut samples = BTreeSet::new();
            for one in written.items() {
                match saltern_review::samples_of(project, program, one) {
                    Ok(more) => samples.extend(more),
                    Err(error) => findings.push(error.at(&release.place_of("clients"))),
                }
            }
            let is_served = |client: &_| {
                versions.iter().any(|needs| {
                    needs.iter().all(|it| it.program != *program || it.range.matches(client))
                })
            };
            if let Some(client) = samples.iter().find(|it| !is_served(it)) {
                let message = format!(
                    "the module `{name}` has no version for {program} {client}, which `clients` declares"
                );
                findings.push(Diagnostic::error(Code::UnsupportedClient, message)
                    .at(&first.position)
                    .hint("add a version of the module for that client, or narrow `clients` in release.yaml"));
            }
        }
    }
    findings
}
