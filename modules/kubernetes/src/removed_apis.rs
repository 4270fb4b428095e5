//! Whether anything still uses an API that a coming version no longer serves.

use async_trait::async_trait;
use saltern_cluster::removed_apis::{self, Removal};
use saltern_contract::{
    Args, Facts, Failure, Findings, LiveQuestion, Observed, Reader, Scope, Signature, StateSpec,
};
use saltern_transport::kube::Selector;
use serde_json::Value as Json;

use crate::check;
use crate::json::{items, text};

const METRIC: &str = "apiserver_requested_deprecated_apis{";
/// The API server's own writer of flow control objects, which it keeps up to date itself.
const OWN_MANAGER: &str = "api-priority-and-fairness";
const SHOWN: usize = 5;

pub fn unused() -> StateSpec {
    let signature = Signature::new(
        "Checks stored objects against the APIs that a version removes. An object whose kind is removed entirely fails the check; one that was last written through a removed API version gets a warning.",
    );
    check::spec(check::with_version(signature), Scope::Cluster, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let minor = check::target(args)?.minor;
    let mut found = Findings::fine(format!("no object uses an API that is gone in 1.{minor}"));
    if minor > removed_apis::LAST_KNOWN_MINOR {
        let cause = "this version of saltern does not know which APIs that release removes";
        found
            .warnings
            .push(saltern_contract::unchecked(format!("stored objects against 1.{minor}"), cause));
    }
    for (removal, objects) in facts.live(&RemovedObjects(minor))?.iter() {
        let writers = |object: &Json| {
            let entries = items(&object["metadata"]["managedFields"]);
            let old = entries.filter(|entry| entry["apiVersion"] == removal.api_version);
            let mut managers = old.map(|entry| text(&entry["manager"]));
            managers.find(|name| !name.starts_with(OWN_MANAGER)).map(|name| format!(" (by {name})"))
        };
        let named = |object: &Json| {
            let writer = writers(object).or(removal.replacement.is_none().then(String::new))?;
            let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
            Some(format!("{namespace}/{name}{writer}").trim_start_matches('/').to_owned())
        };
        let mut names: Vec<_> = objects.iter().filter_map(named).collect();
        if names.len() > SHOWN {
            let more = format!("{} more", names.len() - SHOWN);
            names.splice(SHOWN.., [more]);
        }
        match (removal.replacement, names.join(", ")) {
            (_, none) if none.is_empty() => {}
            (Some(new), names) => found.warnings.push(format!(
                "{removal}, and these objects were last written with it: {names}; move their manifests to {new}"
            )),
            (None, names) => found.problems.push(format!(
                "{removal}, and these objects would be lost: {names}; replace and delete them first"
            )),
        }
    }
    Ok(found)
}

/// The objects that are served today in an API that this minor lacks.
#[derive(Clone, Debug)]
struct RemovedObjects(u64);

#[async_trait]
impl LiveQuestion for RemovedObjects {
    type Answer = Vec<(Removal, Vec<Json>)>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        let mut removed = Vec::new();
        for resource in &reader.cluster().discover().await?.resources {
            let version = Some(resource.api_version.as_ref());
            let Some(removal) = removed_apis::removed_by(self.0, version, &resource.kind) else {
                continue;
            };
            // Asking in the old version would itself count as a use of it.
            let mut asked = resource.clone();
            asked.api_version = removal.replacement.map_or(asked.api_version, Into::into);
            match reader.cluster().list(&asked, &Selector::default()).await {
                Ok(objects) => removed.push((removal, objects)),
                // A review is only ever created, and a replacement may be yet to come.
                Err(error) if matches!(error.status(), Some(404 | 405)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(removed)
    }
}

/// What an API server's metrics say was asked for, of the APIs that this minor lacks.
pub fn requested(metrics: &str, minor: u64) -> Vec<String> {
    let removed = |labels: &str| {
        let label = |name: &str| {
            let start = format!("{name}=\"");
            labels.split(',').find_map(|it| it.strip_prefix(&start)?.split('"').next())
        };
        let removed: u64 = label("removed_release")?.strip_prefix("1.")?.parse().ok()?;
        let api = format!("{}/{}", label("group")?, label("version")?);
        let (resource, api) = (label("resource")?, api.trim_start_matches('/'));
        (removed <= minor).then(|| format!("{resource} in {api}, which 1.{removed} removed"))
    };
    let mut all: Vec<_> =
        metrics.lines().filter_map(|line| removed(line.strip_prefix(METRIC)?)).collect();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_target_lacks_is_named() {
        let line = |removed: &str| {
            format!(
                "{METRIC}group=\"flowcontrol.apiserver.k8s.io\",removed_release=\"{removed}\",\
                 resource=\"flowschemas\",subresource=\"\",version=\"v1beta3\"}} 1\n"
            )
        };
        let metrics = line("1.32") + &line("") + &line("1.37");
        assert!(requested(&metrics, 31).is_empty());
        let expected = "flowschemas in flowcontrol.apiserver.k8s.io/v1beta3, which 1.32 removed";
        assert_eq!(requested(&metrics, 32), [expected]);
    }
}
