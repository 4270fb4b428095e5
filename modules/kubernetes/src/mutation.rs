//! Changing a few fields of an object that belongs to others, such as a Node or `kubeadm-config`.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Action, Facts, Failure, Outcome, Writer};
use saltern_transport::kube::ObjectId;
use serde_json::Value as Json;

use crate::simulated::Simulated;

/// Pure, and it changes nothing when it is given its own result.
pub type Mutator = Arc<dyn Fn(&mut Json) -> Result<(), Failure> + Send + Sync>;

/// The change is worked out again on whatever the server holds at the time of writing.
pub struct Mutation {
    id: ObjectId,
    mutator: Mutator,
    after: Arc<Json>,
}

impl Mutation {
    /// None if the object is as it should be.
    pub fn of(id: &ObjectId, object: &Json, mutator: &Mutator) -> Result<Option<Self>, Failure> {
        let mut after = object.clone();
        mutator(&mut after)?;
        let differs = after != *object;
        Ok(differs.then(|| Self { id: id.clone(), mutator: mutator.clone(), after: after.into() }))
    }

    pub fn after(&self) -> &Json {
        &self.after
    }
}

#[async_trait]
impl Action for Mutation {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let mutate = |object: &mut Json| match object["metadata"].get("uid") {
            Some(_) => (self.mutator)(object),
            None => Err(Failure::stale(format!("{} was deleted just now", self.id))),
        };
        writer.cluster().create_or_mutate(&self.id, mutate).await.map(drop)
    }

    fn simulate(&self, facts: &mut Facts) {
        Simulated::record(facts, &self.id, Some(self.after.clone()));
    }
}
