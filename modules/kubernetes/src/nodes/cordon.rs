//! Cordon and uncordon. A cordon of ours is marked, so that nobody else's is undone.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Change, Claim, Decision, Facts, Failure, Kind, Observed, Reader, Scope, Signature, State,
    StateSpec,
};
use saltern_model::Diagnostic;
use saltern_transport::kube::{FIELD_MANAGER, ObjectId};
use serde_json::{Value as Json, json};

use super::find_node;
use crate::json::{self, items};
use crate::kinds;
use crate::mutation::{Mutation, Mutator};

const OUR_MARK: &str = "saltern/cordoned";

pub fn node_signature(about: &str) -> Signature {
    Signature::new(about).optional("name", Kind::Text, "The Node's name. The id, by default.")
}

pub fn cordoned() -> StateSpec {
    let signature = node_signature("Cordons a Node, so that no new pods are scheduled on it.")
        .optional("node", Kind::Text, "The Node's name, where `name` is something else.");
    StateSpec::new(signature, |args, _| {
        let node = args.text("node").unwrap_or(args.name()).into();
        Ok(Box::new(Scheduling { node, goal: Goal::Cordoned }))
    })
    .scope(Scope::Cluster)
}

pub fn uncordoned() -> StateSpec {
    let signature = node_signature(
        "Uncordons a Node that saltern cordoned. A cordon set by anyone else stays.",
    )
    .flag("force", false, "Uncordon the Node no matter who cordoned it.");
    StateSpec::new(signature, |args, _| {
        let goal = Goal::Uncordoned { force: args.flag("force") };
        Ok(Box::new(Scheduling { node: args.name().into(), goal }))
    })
    .scope(Scope::Cluster)
}

#[derive(Clone, Copy)]
pub enum Goal {
    Cordoned,
    Uncordoned { force: bool },
}

impl Goal {
    pub fn mutation(self, id: &ObjectId, node: &Json) -> Result<Option<Mutation>, Failure> {
        let mutator: Mutator = Arc::new(move |node| {
            self.set(node);
            Ok(())
        });
        Mutation::of(id, node, &mutator)
    }

    fn set(self, node: &mut Json) {
        let (unschedulable, mark) = match self {
            Self::Cordoned if !is_cordoned(node) => (Some(true), Some("true")),
            Self::Uncordoned { force } if is_cordoned(node) && (force || is_ours(node)) => {
                (None, None)
            }
            _ => return,
        };
        let metadata = json!({"annotations": {OUR_MARK: mark}});
        json::merge(node, &json!({"metadata": metadata, "spec": {"unschedulable": unschedulable}}));
    }
}

fn is_cordoned(node: &Json) -> bool {
    node["spec"]["unschedulable"] == true
}

/// The mark outlives a `kubectl uncordon`, so the server's record of who set the field counts too.
fn is_ours(node: &Json) -> bool {
    let is_anothers = |entry: &Json| {
        entry["manager"] != FIELD_MANAGER
            && entry["fieldsV1"]["f:spec"]["f:unschedulable"].is_object()
    };
    node["metadata"]["annotations"][OUR_MARK].is_string()
        && !items(&node["metadata"]["managedFields"]).any(is_anothers)
}

struct Scheduling {
    node: String,
    goal: Goal,
}

#[async_trait]
impl State for Scheduling {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (id, node) = find_node(facts, &self.node)?;
        let wants_cordon = matches!(self.goal, Goal::Cordoned);
        let Some(mutation) = self.goal.mutation(&id, &node)? else {
            return Ok(Decision::done(match (wants_cordon, is_cordoned(&node)) {
                (true, _) => format!("{id} is already cordoned"),
                (false, false) => format!("{id} is not cordoned"),
                (false, true) => format!(
                    "{id} stays cordoned, as saltern did not cordon it; `force: true` would undo it"
                ),
            }));
        };
        let verb = if wants_cordon { "cordon" } else { "uncordon" };
        let change = Change::new(format!("would {verb} {id}"), format!("{verb}ed {id}"));
        Ok(change.change("cordoned", wants_cordon).action(mutation).into())
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        kinds::require_cluster(reader.cluster()).await
    }
}
