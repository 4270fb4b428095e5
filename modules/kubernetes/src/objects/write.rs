//! `object_present` and `object_updated`.

use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Change, Claim, Decision, Facts, Failure, Kind, Manifest, Observed, Outcome, Reader,
    Scope, State, StateSpec, Writer,
};
use saltern_model::Diagnostic;
use saltern_transport::kube::{ClusterReader, Resource};
use serde_json::Value as Json;

use super::batch::{Batch, fingerprint, summary};
use super::document::Document;
use super::preview::{self, Goal, ObjectChange, Preview};
use crate::polling;
use crate::simulated::Simulated;
use crate::{diff, json, kinds};

const DEFINITION_TIMEOUT: Duration = Duration::from_secs(60);

pub fn object_present() -> StateSpec {
    let signature = Batch::declare(
        "Objects of any kind exist with the fields of their manifests. A field that leaves a manifest leaves its object; other writers' fields stay.",
    )
    .flag("force_conflicts", true, "Take over fields that another writer has set to something else. Otherwise fail and name that writer.");
    StateSpec::new(signature, |args, context| {
        let goal = Goal::Present { force: args.flag("force_conflicts") };
        Ok(Box::new(Write { batch: Batch::read(args, context, false)?, goal }))
    })
    .scope(Scope::Cluster)
}

pub fn object_updated() -> StateSpec {
    let signature = Batch::declare(
        "Patches objects that exist, as `kubectl patch` does: null removes a field, and lists such as `containers` merge by name. A custom resource's lists are replaced.",
    );
    let signature = Batch::declare_kind(signature).optional(
        "patch",
        Kind::Map,
        "With `kind`: the fields to change.",
    );
    StateSpec::new(signature, |args, context| {
        if args.get("kind").is_some() && args.get("patch").is_none() {
            let problem = args.invalid("kind", "there is nothing to change");
            return Err(problem.hint("add `patch`, with the fields to set").into());
        }
        Ok(Box::new(Write { batch: Batch::read(args, context, true)?, goal: Goal::Updated }))
    })
    .scope(Scope::Cluster)
}

struct Write {
    batch: Batch,
    goal: Goal,
}

#[async_trait]
impl State for Write {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let earlier = Simulated::of(facts);
        let objects =
            facts.live(&Preview { batch: self.batch.clone(), goal: self.goal, earlier })?;
        if objects.iter().any(|object| object.uncertain.is_some()) {
            facts.mark_uncertain("the server could not check every object");
        }
        let changing: Vec<_> = objects.iter().filter(|object| object.differs).collect();
        if changing.is_empty() {
            let names: Vec<_> = objects.iter().map(|object| object.id.to_string()).collect();
            return Ok(Decision::done(format!("up to date: {}", summary(&names))));
        }
        // A guess cannot see a field that has left the manifest, and writing again does no harm.
        let to_write = objects.iter().filter(|object| object.differs || object.uncertain.is_some());
        Ok(to_write.cloned().fold(describe(&changing), Change::action).into())
    }

    fn claims(&self) -> Vec<Claim> {
        let contents = |document: &Document| {
            let claim = |aspect, value| Claim { thing: document.label(), aspect, value };
            let mut fields = document.first().clone();
            json::remove(&mut fields, &["apiVersion"]);
            json::remove(&mut fields, &["metadata", "namespace"]);
            match self.goal {
                Goal::Present { .. } => vec![claim("manifest".into(), fingerprint(&fields))],
                // Two patches to one list may well be for different items of it.
                Goal::Updated => json::leaves(&fields)
                    .into_iter()
                    .map(|(path, value)| match value {
                        Json::Array(_) => {
                            claim(format!("{path} {}", fingerprint(value)), true.into())
                        }
                        _ => claim(path, fingerprint(value)),
                    })
                    .collect(),
            }
        };
        let mut claims = self.batch.claims(true);
        claims.extend(self.batch.documents.iter().flat_map(contents));
        claims
    }

    fn manifests(&self) -> Vec<Manifest> {
        self.batch.manifests()
    }

    async fn preflight(&self, reader: &Reader, earlier: &[Claim]) -> Result<(), Diagnostic> {
        self.batch.preflight(reader.cluster(), earlier, true).await
    }
}

fn describe(objects: &[&ObjectChange]) -> Change {
    let describe = |create: &str, update: &str| {
        let part = |(verb, exists): (&str, bool)| {
            let matching = objects.iter().filter(|object| object.before.is_some() == exists);
            let names: Vec<_> = matching.map(|object| object.id.to_string()).collect();
            (!names.is_empty()).then(|| format!("{verb} {}", summary(&names)))
        };
        [(create, false), (update, true)]
            .into_iter()
            .filter_map(part)
            .collect::<Vec<_>>()
            .join("; ")
    };
    let unchecked = |object: &&ObjectChange| {
        Some(format!(" ({} is unchecked: {})", object.id, object.uncertain.as_ref()?))
    };
    let caveat = objects.iter().find_map(unchecked).unwrap_or_default();
    let diff = |object: &&ObjectChange| {
        diff::of_objects(&object.id.to_string(), object.before.as_deref(), &object.after)
    };
    Change::new(describe("would create", "would update") + &caveat, describe("created", "updated"))
        .change("diff", objects.iter().map(diff).collect::<String>())
}

#[async_trait]
impl Action for ObjectChange {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let (cluster, edit) = (writer.cluster(), &self.edit);
        let stored = match cluster.edit(&self.id, edit).await {
            // Only where the server could not be asked beforehand.
            Err(error) if preview::is_unsupported(&error) => {
                let Some(edit) = preview::plainer(edit, self.before.as_deref()) else {
                    return Ok(());
                };
                cluster.edit(&self.id, &edit).await?
            }
            other => other?,
        };
        wait_until_served(cluster.reader(), &stored).await
    }

    fn simulate(&self, facts: &mut Facts) {
        Simulated::record(facts, &self.id, Some(self.after.clone()));
    }
}

/// A definition takes a moment to be served, and the next object may be of its kind.
async fn wait_until_served(cluster: &ClusterReader, object: &Json) -> Result<(), Failure> {
    for resource in kinds::defined_by(object) {
        let what = format!("{} to be served in {}", resource.kind, resource.api_version);
        let mut deadline = polling::deadline(what, DEFINITION_TIMEOUT);
        while !is_served(cluster, &resource).await? {
            let seen = "not served; see the definition's conditions";
            deadline.not_yet(seen).await.map_err(polling::gave_up)?;
        }
    }
    Ok(())
}

async fn is_served(cluster: &ClusterReader, resource: &Resource) -> Result<bool, Failure> {
    cluster.forget_discovery().await;
    Ok(cluster.discover().await?.resources.contains(resource))
}
