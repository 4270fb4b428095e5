//! What writing a state's objects would do, by the server's own dry run wherever that can tell.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Failure, LiveQuestion, Reader};
use saltern_transport::kube::{ApiError, ApiErrorKind, ClusterReader, Edit, ObjectId, Resource};
use serde_json::{Value as Json, json};

use super::batch::Batch;
use super::prune::Inventory;
use super::replan::First;
use super::{old_servers, ownership, without_apply};
use crate::simulated::Simulated;
use crate::{diff, json};

const UNSUPPORTED_MEDIA_TYPE: u16 = 415;
/// How often an object that others keep writing is read again to match the dry run's answer.
const MOST_LOOKS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The object has the manifest's fields, and no longer those that the manifest once had.
    Present { force: bool, recreate: bool },
    /// The object exists already, and the manifest is a patch.
    Updated,
}

/// What would become of one object.
#[derive(Clone)]
pub struct ObjectChange {
    pub id: ObjectId,
    pub before: Option<Arc<Json>>,
    pub after: Arc<Json>,
    pub differs: bool,
    pub edit: Arc<Edit>,
    /// Why the server could not check this.
    pub uncertain: Option<String>,
    /// What the edit needs before it.
    pub first: Option<First>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Preview {
    pub batch: Batch,
    pub goal: Goal,
    pub inventory: Option<Inventory>,
    pub earlier: Arc<Simulated>,
}

impl fmt::Debug for Preview {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} {:?}", self.goal, self.batch)
    }
}

#[async_trait]
impl LiveQuestion for Preview {
    type Answer = Vec<ObjectChange>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<ObjectChange>, Failure> {
        let cluster = reader.cluster();
        let (mut simulated, mut objects) = (Simulated::clone(&self.earlier), Vec::new());
        for document in self.batch.documents.iter() {
            let defined = simulated.kinds();
            let (id, mut manifest) = document.locate(cluster, &defined).await?;
            if matches!(self.goal, Goal::Present { .. }) {
                old_servers::spell_out(&mut manifest, &id.resource);
                old_servers::drop_nulls(&mut manifest, cluster).await?;
            }
            self.inventory.iter().for_each(|inventory| inventory.mark(&mut manifest));
            let mut trial = Trial { cluster, goal: self.goal, id, manifest };
            let object = trial.run(&simulated, &defined).await?;
            if object.differs {
                simulated.insert(&object.id, Some(object.after.clone()));
            }
            objects.push(object);
        }
        Ok(objects)
    }
}

pub struct Trial<'a> {
    pub cluster: &'a ClusterReader,
    pub goal: Goal,
    pub id: ObjectId,
    pub manifest: Json,
}

impl Trial<'_> {
    async fn run(
        &mut self,
        simulated: &Simulated,
        defined: &[Resource],
    ) -> Result<ObjectChange, Failure> {
        if let Some(before) = simulated.get(&self.id) {
            self.check_exists(before)?;
            return Ok(self.guess(before.cloned(), "an earlier state changes it first"));
        }
        let stored = self.cluster.get(&self.id).await?;
        self.check_exists(stored.as_ref())?;
        if defined.contains(&self.id.resource) {
            return Ok(self.guess(stored, "its CustomResourceDefinition is not applied yet"));
        }
        let applied_to = stored.clone().filter(|_| matches!(self.goal, Goal::Present { .. }));
        let left =
            applied_to.as_ref().map(|it| ownership::leave_placeholders(&mut self.manifest, it));
        let mut object = match self.ask_server(stored.clone()).await {
            Ok(object) => self.take_from_kubectl(object).await,
            Err(error) if error.status() == Some(422) && applied_to.is_some() => {
                self.after_refusal(&applied_to.unwrap_or_default(), error).await
            }
            Err(error) if error.is_not_found() && simulated.namespace_of(&self.id).is_some() => {
                self.ask_in_another_namespace().await
            }
            Err(error) if error.kind == ApiErrorKind::NotSaved => {
                Ok(self.guess(stored, "the server's dry run of this manifest was not saved"))
            }
            Err(error) if cannot_tell(&error, simulated) => {
                Ok(self.guess(stored, &format!("the server's dry run said: {}", error.said)))
            }
            Err(error) => Err(explain(&error)),
        }?;
        object.warnings.extend(left.into_iter().flatten());
        Ok(object)
    }

    fn check_exists(&self, object: Option<&Json>) -> Result<(), Failure> {
        let problem = match (self.goal, object) {
            (Goal::Updated, None) => {
                "does not exist; check the name, or use kubernetes.object_present"
            }
            (Goal::Present { .. }, Some(object))
                if object["metadata"]["deletionTimestamp"].is_string() =>
            {
                "is being deleted; run this again when it has gone"
            }
            _ => return Ok(()),
        };
        Err(Failure::new(format!("{} {problem}", self.id)))
    }

    pub fn best_edit(&self, stored: Option<&Json>) -> Edit {
        let mut manifest = self.manifest.clone();
        match self.goal {
            Goal::Present { force, .. } => Edit::Apply { manifest, force },
            Goal::Updated => {
                old_servers::drop_idle_removals(&mut manifest, stored.unwrap_or(&Json::Null));
                Edit::StrategicPatch(manifest)
            }
        }
    }

    async fn ask_server(&self, mut stored: Option<Json>) -> Result<ObjectChange, ApiError> {
        let mut edit = self.best_edit(stored.as_ref());
        let mut answer = self.cluster.dry_run_with_warnings(&self.id, &edit).await;
        if answer.as_ref().is_err_and(is_unsupported) {
            let Some(plainer) = plainer(&edit, stored.as_ref()) else {
                return Ok(self.object(stored.clone(), stored.unwrap_or_default(), edit));
            };
            edit = plainer;
            answer = self.cluster.dry_run_with_warnings(&self.id, &edit).await;
        }
        let (mut after, warnings) = answer?;
        let version = |object: &Json| object["metadata"]["resourceVersion"].clone();
        for _ in 0..MOST_LOOKS {
            if stored.as_ref().is_none_or(|stored| version(stored) == version(&after)) {
                break;
            }
            stored = self.cluster.get(&self.id).await?;
            after = self.cluster.dry_run(&self.id, &edit).await?;
        }
        Ok(ObjectChange { warnings, ..self.object(stored, after, edit) })
    }

    /// The server checks nothing in a namespace that is yet to be made, but it can check the same
    /// object in one that exists.
    async fn ask_in_another_namespace(&self) -> Result<ObjectChange, Failure> {
        let mut manifest = self.manifest.clone();
        json::merge(&mut manifest, &json!({"metadata": {"namespace": "default"}}));
        let id = self.id.resource.object("default", &self.id.name);
        let guess = self.guess(None, "its namespace does not exist yet");
        if !matches!(self.cluster.get(&id).await, Ok(None)) {
            return Ok(guess);
        }
        match (Trial { id, manifest, ..*self }).ask_server(None).await {
            Ok(tried) => Ok(ObjectChange { uncertain: None, warnings: tried.warnings, ..guess }),
            Err(error) if error.status() == Some(422) => {
                Err(Failure::new(format!("{} is invalid: {}; correct it", self.id, error.said)))
            }
            Err(_) => Ok(guess),
        }
    }

    fn guess(&self, before: Option<Json>, why: &str) -> ObjectChange {
        let mut after = before.clone().unwrap_or_default();
        if before.is_none() || !json::contains(&after, &self.manifest) {
            json::merge(&mut after, &self.manifest);
        }
        let edit = self.best_edit(before.as_ref());
        ObjectChange { uncertain: Some(why.into()), ..self.object(before, after, edit) }
    }

    pub fn object(&self, before: Option<Json>, after: Json, edit: Edit) -> ObjectChange {
        let differs = before.as_ref().is_none_or(|it| diff::essence(it) != diff::essence(&after));
        // What the server fills into a new object is long, and some of it differs on each try.
        let after = if before.is_some() { after } else { self.manifest.clone() };
        let (id, before) = (self.id.clone(), before.map(Arc::new));
        ObjectChange {
            id,
            before,
            after: after.into(),
            differs,
            edit: edit.into(),
            uncertain: None,
            first: None,
            warnings: Vec::new(),
        }
    }
}

pub fn explain(error: &ApiError) -> Failure {
    let advice = match error.status() {
        Some(404) => "; make it first, with kubernetes.object_present",
        Some(409) => "; drop those fields from the manifest, or set `force_conflicts: true`",
        _ => "",
    };
    Failure::new(format!("{error}{advice}"))
}

pub fn is_unsupported(error: &ApiError) -> bool {
    error.status() == Some(UNSUPPORTED_MEDIA_TYPE)
}

/// What to send where `edit` is unsupported. None if nothing need be.
pub fn plainer(edit: &Edit, stored: Option<&Json>) -> Option<Edit> {
    match edit {
        Edit::Apply { manifest, .. } => without_apply::edit(manifest, stored),
        Edit::StrategicPatch(patch) => Some(Edit::Patch(patch.clone())),
        plain => Some(plain.clone()),
    }
}

/// Whether a refused dry run says nothing about the real write.
fn cannot_tell(error: &ApiError, simulated: &Simulated) -> bool {
    match error.status() {
        Some(400) => error.said.contains("does not support dry run"),
        // Admission may want an object that is still to come, such as a pod's service account.
        // And a user who may only read can still see a diff.
        Some(403) => !simulated.is_empty() || error.said.contains("cannot patch resource"),
        _ => false,
    }
}
