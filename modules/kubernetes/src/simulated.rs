//! The cluster as a dry run would have left it so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Facts, Failure, Item, LiveQuestion, Observed, Reader};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::Value as Json;

/// The objects that would have been written, or deleted if there is none. Empty in a real run.
#[derive(Clone, Default)]
pub struct Simulated(BTreeMap<String, Option<Arc<Json>>>);

/// The slot in the facts that holds it.
#[derive(Clone, Debug)]
struct Slot;

#[async_trait]
impl LiveQuestion for Slot {
    type Answer = Simulated;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, _: &Reader) -> Result<Simulated, Failure> {
        Ok(Simulated::default())
    }
}

impl Simulated {
    pub fn of(facts: &Facts) -> Arc<Self> {
        facts.simulated(&Slot).unwrap_or_default()
    }

    pub fn record(facts: &mut Facts, id: &ObjectId, object: Option<Arc<Json>>) {
        let mut simulated = Self::clone(&Self::of(facts));
        facts.simulate_live(&Get(id.clone()), object.as_deref().cloned());
        match object.as_deref().filter(|_| facts.is_test()) {
            Some(object) => facts
                .note_item(id.to_string(), Some(Item::with_contents("there", &essence(object)))),
            None => facts.note_deletion(id.to_string()),
        }
        simulated.insert(id, object);
        facts.simulate_live(&Slot, simulated);
    }

    pub fn insert(&mut self, id: &ObjectId, object: Option<Arc<Json>>) {
        self.0.insert(key(id), object);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// None if the server's own answer holds.
    pub fn get(&self, id: &ObjectId) -> Option<Option<&Json>> {
        let own = self.0.get(&key(id)).map(Option::as_deref);
        own.or_else(|| self.namespace_of(id).filter(Option::is_none))
    }

    /// As [`Self::get`], for the namespace that the object is in.
    pub fn namespace_of(&self, id: &ObjectId) -> Option<Option<&Json>> {
        self.get(&Resource::NAMESPACE.object("", id.namespace.as_ref()?))
    }

    /// The kinds of the CustomResourceDefinitions that would have been written.
    pub fn kinds(&self) -> Vec<Resource> {
        self.0.values().flatten().flat_map(|object| Resource::defined_by(object)).collect()
    }
}

/// Without what the server keeps by itself.
fn essence(object: &Json) -> String {
    let mut object = object.clone();
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove("status");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.retain(|key, _| ["labels", "annotations"].contains(&key.as_str()));
    }
    object.sort_all_objects();
    object.to_string()
}

/// One object is served under several versions.
fn key(id: &ObjectId) -> String {
    format!("{} {id}", id.resource.group())
}

#[derive(Clone, Debug)]
struct Get(ObjectId);

#[async_trait]
impl LiveQuestion for Get {
    type Answer = Option<Json>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Option<Json>, Failure> {
        Ok(reader.cluster().get(&self.0).await?)
    }
}

/// The object as it is, or as a dry run would have left it.
pub fn current(facts: &Facts, id: &ObjectId) -> Observed<Option<Json>> {
    match Simulated::of(facts).get(id) {
        Some(object) => {
            // For the doubt that an uncertain state has left on it.
            let _ = facts.live(&Get(id.clone()));
            Ok(object.cloned())
        }
        None => Ok(Option::clone(&*facts.live(&Get(id.clone()))?)),
    }
}
