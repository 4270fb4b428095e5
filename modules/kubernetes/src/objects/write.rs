//! `object_present` and `object_updated`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Change, Claim, Decision, Facts, Failure, Kind, Manifest, Observed, Outcome, Reader,
    Scope, State, StateSpec, WARNING, Writer,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::kube::{ClusterReader, Edit, Resource};
use serde_json::Value as Json;

use super::absent::Deletion;
use super::batch::{Batch, fingerprint, summary};
use super::document::Document;
use super::preview::{self, Goal, ObjectChange, Preview};
use super::prune::{self, Dropped, Entries, FindDropped, Inventory};
use super::replan::First;
use crate::polling;
use crate::simulated::Simulated;
use crate::{diff, json};

const DEFINITION_TIMEOUT: Duration = Duration::from_secs(60);

pub fn object_present() -> StateSpec {
    let signature = Batch::declare(
        "Creates or updates objects of any kind from their manifests. A field removed from a manifest is removed from its object; fields set by other field managers stay.",
    )
    .flag("force_conflicts", true, "Take over fields that another field manager has set to a different value. If false, fail and name that manager, and do not take over the fields that `kubectl apply` has set.")
    .flag("prune", false, "Delete the objects that this state has applied with `prune`, and that are no longer in its source.")
    .flag("recreate", false, "Delete and recreate an object if an immutable field has to change.");
    StateSpec::new(signature, |args, context| {
        let goal =
            Goal::Present { force: args.flag("force_conflicts"), recreate: args.flag("recreate") };
        let inventory = args.flag("prune").then(|| Inventory::of(args, context));
        Ok(Box::new(Write { batch: Batch::read(args, context)?, goal, inventory }))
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
        Ok(Box::new(Write {
            batch: Batch::read(args, context)?,
            goal: Goal::Updated,
            inventory: None,
        }))
    })
    .scope(Scope::Cluster)
}

struct Write {
    batch: Batch,
    goal: Goal,
    inventory: Option<Inventory>,
}

#[async_trait]
impl State for Write {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let earlier = Simulated::of(facts);
        let (batch, inventory) = (self.batch.clone(), self.inventory.clone());
        let objects = facts.live(&Preview { batch, goal: self.goal, inventory, earlier })?;
        if objects.iter().any(|object| object.uncertain.is_some()) && !facts.is_invented() {
            facts.mark_uncertain("the server could not check every object");
        }
        let current: Entries = objects.iter().map(|object| prune::entry(&object.id)).collect();
        let dropped = match self.inventory.clone() {
            Some(inventory) => facts.live(&FindDropped { inventory, current: current.clone() })?,
            None => Arc::new(Dropped { listed: current.clone(), ..Dropped::default() }),
        };
        let of_object = |it: &ObjectChange| {
            Vec::from_iter(it.warnings.iter().map(|text| format!("{}: {text}", it.id)))
        };
        let warnings = objects.iter().flat_map(of_object).chain(dropped.warnings.clone());
        let changing: Vec<_> = objects.iter().filter(|object| object.differs).collect();
        if changing.is_empty() && dropped.listed == current {
            let names: Vec<_> = objects.iter().map(|object| object.id.to_string()).collect();
            return Ok(
                Decision::done(format!("up to date: {}", summary(&names))).warnings(warnings)
            );
        }
        // A guess cannot see a field that has left the manifest, and writing again does no harm.
        let to_write = objects.iter().filter(|object| object.differs || object.uncertain.is_some());
        let (namespaces, rest): (Vec<_>, Vec<_>) =
            to_write.cloned().partition(|it| it.id.resource == Resource::NAMESPACE);
        let listing = |entries| self.inventory.as_ref().map(|inventory| inventory.listing(entries));
        // An object is listed before it is made, and until it has been deleted.
        let mut change =
            namespaces.into_iter().fold(describe(&changing, &dropped.deletions), Change::action);
        change = listing(&dropped.listed | &current).into_iter().fold(change, Change::action);
        change = rest.into_iter().fold(change, Change::action);
        change = dropped.deletions.iter().cloned().fold(change, Change::action);
        Ok(Decision::from(listing(current).into_iter().fold(change, Change::action))
            .warnings(warnings))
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

fn describe(objects: &[&ObjectChange], pruned: &[Deletion]) -> Change {
    let verb_of = |object: &ObjectChange| match (&object.before, &object.first) {
        (None, _) => 0,
        (_, Some(First::Delete(_))) => 2,
        _ => 1,
    };
    let all =
        objects.iter().map(|it| (verb_of(it), &it.id)).chain(pruned.iter().map(|it| (3, &it.id)));
    let describe = |verbs: [&str; 4]| {
        let part = |(index, verb): (usize, &&str)| {
            let names: Vec<_> =
                all.clone().filter(|(it, _)| *it == index).map(|(_, id)| id.to_string()).collect();
            (!names.is_empty()).then(|| format!("{verb} {}", summary(&names)))
        };
        let parts: Vec<_> = verbs.iter().enumerate().filter_map(part).collect();
        if parts.is_empty() {
            format!("{} the list of its objects", verbs[1])
        } else {
            parts.join("; ")
        }
    };
    let unchecked = |object: &&ObjectChange| {
        Some(format!(" ({} is unchecked: {})", object.id, object.uncertain.as_ref()?))
    };
    let caveat = objects.iter().find_map(unchecked).unwrap_or_default();
    let diff = |object: &&ObjectChange| {
        diff::of_objects(&object.id.to_string(), object.before.as_deref(), &object.after)
    };
    let would =
        describe(["would create", "would update", "would delete and recreate", "would prune"]);
    let change = Change::new(
        would + &caveat,
        describe(["created", "updated", "deleted and recreated", "pruned"]),
    )
    .change("diff", objects.iter().map(diff).collect::<String>());
    let names = pruned.iter().map(|deletion| deletion.id.to_string());
    if pruned.is_empty() { change } else { change.change("deleted", Value::list(names)) }
}

#[async_trait]
impl Action for ObjectChange {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let (cluster, edit) = (writer.cluster(), &self.edit);
        match &self.first {
            Some(First::Delete(deletion)) => deletion.perform(writer, outcome).await?,
            Some(First::TakeOver(patch)) => {
                match cluster.edit(&self.id, &Edit::Patch(patch.clone())).await {
                    Err(error) if error.is_conflict() => return Err(Failure::stale(error.message)),
                    other => drop(other?),
                }
            }
            None => {}
        }
        let (stored, warnings) = match cluster.edit_with_warnings(&self.id, edit).await {
            // Only where the server could not be asked beforehand.
            Err(error) if preview::is_unsupported(&error) => {
                let Some(edit) = preview::plainer(edit, self.before.as_deref()) else {
                    return Ok(());
                };
                cluster.edit_with_warnings(&self.id, &edit).await?
            }
            other => other?,
        };
        let unforeseen = warnings.iter().filter(|text| !self.warnings.contains(text));
        outcome.comment.extend(unforeseen.map(|text| format!("\n{WARNING}{}: {text}", self.id)));
        wait_until_served(cluster.reader(), &stored).await
    }

    fn simulate(&self, facts: &mut Facts) {
        Simulated::record(facts, &self.id, Some(self.after.clone()));
    }
}

/// A definition takes a moment to be served, and the next object may be of its kind.
async fn wait_until_served(cluster: &ClusterReader, object: &Json) -> Result<(), Failure> {
    for resource in Resource::defined_by(object) {
        let what = format!("{} to be served in {}", resource.kind, resource.api_version);
        let mut deadline = polling::deadline(what, DEFINITION_TIMEOUT);
        while !is_served(cluster, &resource).await? {
            let seen = "not served; see the conditions of the CustomResourceDefinition";
            deadline.not_yet(seen).await.map_err(polling::gave_up)?;
        }
    }
    Ok(())
}

async fn is_served(cluster: &ClusterReader, resource: &Resource) -> Result<bool, Failure> {
    cluster.forget_discovery().await;
    Ok(cluster.discover().await?.resources.contains(resource))
}
