//! `object_absent`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Change, Claim, Decision, Facts, Failure, Kind, LiveQuestion, Observed, Outcome, Reader,
    Scope, State, StateSpec, Writer,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::Value as Json;

use super::batch::{Batch, summary};
use crate::json::{items, text};
use crate::kinds::Miss;
use crate::polling;
use crate::simulated::Simulated;

pub fn object_absent() -> StateSpec {
    let signature = Batch::declare_kind(Batch::declare(
        "Deletes objects, if they exist. Their dependents are deleted afterwards.",
    ))
    .flag(
        "wait",
        true,
        "Wait until each has gone. Otherwise it is enough that its deletion has begun.",
    )
    .default("timeout", Kind::Number, 120, "Seconds to wait for each.");
    StateSpec::new(signature, |args, context| {
        let wait = args.flag("wait").then(|| args.seconds("timeout").unwrap_or_default());
        Ok(Box::new(Absent { batch: Batch::read(args, context)?, wait }))
    })
    .scope(Scope::Cluster)
}

struct Absent {
    batch: Batch,
    wait: Option<Duration>,
}

#[async_trait]
impl State for Absent {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let simulated = Simulated::of(facts);
        let found = facts.live(&Find { batch: self.batch.clone(), defined: simulated.kinds() })?;
        let deletion = |(id, stored): &(ObjectId, Option<Arc<Json>>)| {
            let metadata = &simulated.get(id).unwrap_or(stored.as_deref())?["metadata"];
            let is_enough = self.wait.is_none() && metadata["deletionTimestamp"].is_string();
            let uid = text(&metadata["uid"]).into();
            (!is_enough).then(|| Deletion { id: id.clone(), uid, wait: self.wait })
        };
        let deletions: Vec<_> = found.iter().rev().filter_map(deletion).collect();
        if deletions.is_empty() {
            return Ok(Decision::done("already absent"));
        }
        let names: Vec<_> = deletions.iter().map(|deletion| deletion.id.to_string()).collect();
        let shown = summary(&names);
        let change = Change::new(format!("would delete {shown}"), format!("deleted {shown}"));
        Ok(deletions
            .into_iter()
            .fold(change.change("deleted", Value::list(names)), Change::action)
            .into())
    }

    fn claims(&self) -> Vec<Claim> {
        self.batch.claims(false)
    }

    async fn preflight(&self, reader: &Reader, earlier: &[Claim]) -> Result<(), Diagnostic> {
        self.batch.preflight(reader.cluster(), earlier, false).await
    }
}

/// Each object whose kind is served, and what the server has of it.
#[derive(Clone, Debug)]
struct Find {
    batch: Batch,
    defined: Vec<Resource>,
}

#[async_trait]
impl LiveQuestion for Find {
    type Answer = Vec<(ObjectId, Option<Arc<Json>>)>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        let mut defined = self.defined.clone();
        defined.extend(self.batch.documents.iter().flat_map(|it| Resource::defined_by(it.first())));
        let mut found = Vec::new();
        for document in self.batch.documents.iter() {
            let id = match document.locate(reader.cluster(), &defined).await {
                Err(Miss::Unserved { cannot_exist: true, .. }) => continue,
                other => other?.0,
            };
            let stored = reader.cluster().get(&id).await?;
            found.push((id, stored.map(Arc::new)));
        }
        Ok(found)
    }
}

#[derive(Clone)]
pub struct Deletion {
    pub id: ObjectId,
    pub uid: String,
    pub wait: Option<Duration>,
}

#[async_trait]
impl Action for Deletion {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let cluster = writer.cluster();
        cluster.delete(&self.id, Some(&self.uid)).await?;
        let Some(timeout) = self.wait else { return Ok(()) };
        let mut deadline = polling::deadline(format!("{} to go", self.id), timeout);
        // One of the same name that a controller has made since is not the one that was meant.
        let is_same = |object: &Json| object["metadata"]["uid"] == self.uid.as_str();
        while let Some(object) = cluster.reader().get(&self.id).await?.filter(is_same) {
            if let Err(timed_out) = deadline.not_yet(what_holds(&object)).await {
                outcome.changes.insert("being deleted".into(), self.id.to_string().into());
                return Err(polling::gave_up(timed_out));
            }
        }
        Ok(())
    }

    fn simulate(&self, facts: &mut Facts) {
        Simulated::record(facts, &self.id, None);
    }
}

fn what_holds(object: &Json) -> String {
    let finalizers =
        items(&object["metadata"]["finalizers"]).chain(items(&object["spec"]["finalizers"]));
    match finalizers.map(text).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "terminating; raise `timeout`, or set `wait: false`".into(),
        names => format!("held by the finalizers {names}; check the controllers that clear them"),
    }
}
