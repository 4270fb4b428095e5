//! Labels and taints. Each state touches its own key and no other.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Args, Change, Claim, Decision, Facts, Kind, Observed, Prepared, Reader, Scope, Signature,
    State, StateSpec,
};
use saltern_model::{Diagnostic, Value};
use serde_json::{Value as Json, json};

use super::find_node;
use crate::json::{self, items, text};
use crate::kinds;
use crate::mutation::{Mutation, Mutator};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

fn signature(about: &str) -> Signature {
    Signature::new(about).optional("name", Kind::Text, "The key. The id, by default.").required(
        "node",
        Kind::Text,
        "The Node's name.",
    )
}

fn with_value(signature: Signature) -> Signature {
    signature.default("value", Kind::Command, "", "Text, which may be empty.")
}

pub fn label_present() -> StateSpec {
    let signature = with_value(signature("A Node has a label."));
    StateSpec::new(signature, |args, _| prepare(args, Mark::Label)).scope(Scope::Cluster)
}

pub fn label_absent() -> StateSpec {
    let signature = signature("A Node does not have a label.");
    StateSpec::new(signature, |args, _| prepare(args, Mark::Label)).scope(Scope::Cluster)
}

pub fn taint_present() -> StateSpec {
    let signature = with_value(signature("A Node has a taint."));
    taint(signature.default(
        "effect",
        Kind::one_of(&EFFECTS),
        "NoSchedule",
        "`NoExecute` removes running pods, ignoring their PodDisruptionBudgets.",
    ))
}

pub fn taint_absent() -> StateSpec {
    let signature = signature("A Node does not have a taint.");
    taint(signature.optional(
        "effect",
        Kind::one_of(&EFFECTS),
        "The taint's effect. By default, any.",
    ))
}

fn taint(signature: Signature) -> StateSpec {
    let mark = |args: &Args| Mark::Taint { effect: args.text("effect").map(String::from) };
    StateSpec::new(signature, move |args, _| prepare(args, mark(args))).scope(Scope::Cluster)
}

fn prepare(args: &Args, mark: Mark) -> Prepared {
    let (node, key) = (args.required_text("node").into(), args.name().into());
    Ok(Box::new(Marked {
        node,
        mark,
        key,
        value: args.text_if_declared("value").map(String::from),
    }))
}

#[derive(Clone)]
enum Mark {
    Label,
    Taint { effect: Option<String> },
}

#[derive(Clone)]
struct Marked {
    node: String,
    mark: Mark,
    key: String,
    /// None if it must be absent.
    value: Option<String>,
}

impl Marked {
    fn subject(&self) -> String {
        match &self.mark {
            Mark::Label => format!("label {}", self.key),
            Mark::Taint { effect: None } => format!("taint {}", self.key),
            Mark::Taint { effect: Some(effect) } => format!("taint {}:{effect}", self.key),
        }
    }

    fn is_ours(&self, taint: &Json, effect: Option<&str>) -> bool {
        taint["key"] == self.key.as_str() && effect.is_none_or(|effect| taint["effect"] == effect)
    }

    fn found<'a>(&self, node: &'a Json) -> Option<&'a str> {
        match &self.mark {
            Mark::Label => node["metadata"]["labels"][&self.key].as_str(),
            Mark::Taint { effect } => items(&node["spec"]["taints"])
                .find(|taint| self.is_ours(taint, effect.as_deref()))
                .map(|taint| text(&taint["value"])),
        }
    }

    fn set(&self, node: &mut Json) {
        if self.found(node) == self.value.as_deref() {
            return;
        }
        let patch = match &self.mark {
            Mark::Label => json!({"metadata": {"labels": {&self.key: self.value}}}),
            Mark::Taint { effect } => {
                let others = items(&node["spec"]["taints"])
                    .filter(|it| !self.is_ours(it, effect.as_deref()));
                let ours = self
                    .value
                    .iter()
                    .map(|value| json!({"key": self.key, "value": value, "effect": effect}));
                json!({"spec": {"taints": others.cloned().chain(ours).collect::<Json>()}})
            }
        };
        json::merge(node, &patch);
    }
}

#[async_trait]
impl State for Marked {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (id, node) = find_node(facts, &self.node)?;
        let wanted = self.clone();
        let mutator: Mutator = Arc::new(move |node| {
            wanted.set(node);
            Ok(())
        });
        let subject = format!("{} of {id}", self.subject());
        let (verb, done) =
            if self.value.is_some() { ("set", "set") } else { ("remove", "removed") };
        let Some(mutation) = Mutation::of(&id, &node, &mutator)? else {
            return Ok(Decision::done(format!("{subject} is already {done}")));
        };
        let old_and_new = Value::map([("old", self.found(&node)), ("new", self.value.as_deref())]);
        let change = Change::new(format!("would {verb} {subject}"), format!("{done} {subject}"));
        Ok(change.change(&self.key, old_and_new).action(mutation).into())
    }

    /// Absence is not claimed: a mark is often set for some work and removed after it.
    fn claims(&self) -> Vec<Claim> {
        let thing = format!("Node {}", self.node);
        let claim = |value: &String| Claim { thing, aspect: self.subject(), value: value.into() };
        self.value.as_ref().map(claim).into_iter().collect()
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        kinds::require_cluster(reader.cluster()).await
    }
}
