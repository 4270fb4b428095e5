//! Kubernetes objects against the cluster versions that a project declares.

use std::collections::BTreeSet;

use saltern_cluster::removed_apis;
use saltern_cluster::removed_apis::Removal;
use saltern_contract::Manifest;
use saltern_engine::{Project, SavedCluster, SavedFacts};
use saltern_model::{Code, Diagnostic, Severity, Value};
use saltern_modules::program::version_in;

pub(super) struct Clusters {
    /// Of Kubernetes 1.
    minors: BTreeSet<u64>,
    saved: Option<SavedCluster>,
}

impl Clusters {
    /// From `kubernetes` in saltern.yaml, and the saved facts.
    pub(super) fn declared(
        project: &Project,
        facts: Option<&SavedFacts>,
    ) -> Result<Self, Diagnostic> {
        let saved =
            facts.and_then(|facts| facts.cluster.as_ref()).map(|cluster| cluster.version.clone());
        let minors =
            project.settings.kubernetes.items().iter().map(Value::to_string).chain(saved).map(
                |written| {
                    version_in(&written)
                        .filter(|version| version.major == 1)
                        .map(|version| version.minor)
                        .ok_or_else(|| {
                            Diagnostic::error(
                                Code::InvalidSetting,
                                format!("`{written}` is not a version of Kubernetes"),
                            )
                            .at(&project.setting(&["kubernetes"]))
                            .hint("write `kubernetes: [1.30, 1.31]`")
                        })
                },
            );
        Ok(Self {
            minors: minors.collect::<Result<_, _>>()?,
            saved: facts.and_then(|facts| facts.cluster.clone()),
        })
    }

    pub(super) fn check(&self, project: &Project, manifest: &Manifest) -> Vec<Diagnostic> {
        let removed = match self.minors.is_empty() {
            false => self.minors.iter().find_map(|minor| removed_by(*minor, manifest)),
            true => removed_by(u64::MAX, manifest)
                .map(|found| Diagnostic { severity: Severity::Warning, ..found }),
        };
        removed.into_iter().chain(self.misfits(project, manifest)).collect()
    }

    fn misfits(&self, project: &Project, manifest: &Manifest) -> Vec<Diagnostic> {
        let Some(saved) = &self.saved else { return Vec::new() };
        let has_newer =
            version_in(&saved.version).map(|version| version.minor).as_ref() < self.minors.last();
        let misfits = manifest.alternatives.iter().flat_map(|object| saved.schemas.misfits(object));
        let each = misfits.map(|misfit| {
            // A later version that the project declares may have the field.
            let found = match (misfit.is_unknown, has_newer) {
                (true, true) => Diagnostic::warning(
                    Code::UnknownField,
                    format!("{} in {}", misfit.message, saved.version),
                ),
                (true, false) => Diagnostic::error(Code::UnknownField, misfit.message),
                (false, _) => Diagnostic::error(Code::FieldType, misfit.message),
            };
            found.at(&project.keys_below(&manifest.position, &misfit.path)).hint(misfit.hint)
        });
        each.collect()
    }
}

/// Only if every alternative is gone.
fn removed_by(minor: u64, manifest: &Manifest) -> Option<Diagnostic> {
    let gone = |object: &Value| {
        let kind = object.get("kind")?.as_str()?;
        let api_version = object.get("apiVersion").and_then(Value::as_str);
        Some((kind.to_owned(), removed_apis::removed_by(minor, api_version, kind)?))
    };
    let all: Vec<_> = manifest.alternatives.iter().map(gone).collect::<Option<_>>()?;
    let (kind, Removal { minor, api_version, replacement, .. }) =
        all.into_iter().max_by_key(|(_, removal)| removal.minor)?;
    let hint = match replacement {
        Some(newer) => {
            format!("use {newer}, whose fields may differ, or list both under `first_served`")
        }
        None => "nothing replaces it: remove the object".into(),
    };
    let message = format!("Kubernetes 1.{minor} and later do not serve {kind} in {api_version}");
    Some(Diagnostic::error(Code::RemovedApi, message).at(&manifest.position).hint(hint))
}
