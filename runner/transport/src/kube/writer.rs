//! The half of the API that changes things.

use std::time::Duration;

use http::Method;
use serde_json::{Value as Json, json};

use super::error::if_found;
use super::exchange::{Call, RetryPolicy};
use super::{ApiError, ClusterReader, Edit, ObjectId};

const MOST_CONFLICTS: u64 = 20;

#[derive(Clone)]
pub struct ClusterWriter {
    reader: ClusterReader,
}

impl ClusterWriter {
    /// Only a real run calls this.
    pub fn new(reader: ClusterReader) -> Self {
        Self { reader }
    }

    pub fn reader(&self) -> &ClusterReader {
        &self.reader
    }

    /// Creates, replaces, patches or applies, and returns the object as stored.
    pub async fn edit(&self, id: &ObjectId, edit: &Edit) -> Result<Json, ApiError> {
        Ok(self.edit_with_warnings(id, edit).await?.0)
    }

    pub async fn edit_with_warnings(
        &self,
        id: &ObjectId,
        edit: &Edit,
    ) -> Result<(Json, Vec<String>), ApiError> {
        let call = Call::edit(id, edit, "")?;
        Ok((self.send(&call).await?, call.into_warnings()))
    }

    /// Starts the deletion; finalizers may keep the object for a while. With `uid`, a successor of
    /// the same name is left alone. Returns false if there was nothing to delete.
    pub async fn delete(&self, id: &ObjectId, uid: Option<&str>) -> Result<bool, ApiError> {
        self.delete_within(id, uid, None).await
    }

    /// As [`Self::delete`], with the seconds that a pod has to stop instead of its own.
    pub async fn delete_within(
        &self,
        id: &ObjectId,
        uid: Option<&str>,
        grace: Option<u64>,
    ) -> Result<bool, ApiError> {
        let options = delete_options(uid, grace);
        let call = Call::with_body(format!("delete {id}"), Method::DELETE, id.path()?, &options);
        match if_found(self.send(&call).await) {
            Err(error) if error.is_conflict() && uid.is_some() => Ok(false),
            other => Ok(other?.is_some()),
        }
    }

    /// One attempt, since a 429 here is a budget's answer and the caller must see it.
    /// `api_version` is from [`ClusterReader::eviction_version`].
    pub async fn evict(
        &self,
        pod: &ObjectId,
        uid: &str,
        grace: Option<u64>,
        api_version: &str,
    ) -> Result<(), ApiError> {
        let eviction = json!({
            "apiVersion": api_version,
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": delete_options(Some(uid), grace),
        });
        let path = format!("{}/eviction", pod.path()?);
        let call = Call::with_body(format!("evict {pod}"), Method::POST, path, &eviction);
        let once = RetryPolicy { attempts: 1, ..self.reader.retries };
        self.reader.send(&call, once).await.map(drop)
    }

    /// The one way to change an object that others write too. `mutate` gets the whole object, or
    /// a bare one with no `metadata.uid` if there is none yet, and changes only what is its own.
    /// If another writer comes between, all starts again. Returns the object as stored.
    ///
    /// Nothing is written if `mutate` changes nothing. It may meet its own change, after a write
    /// whose answer was lost.
    pub async fn create_or_mutate<E: From<ApiError>>(
        &self,
        id: &ObjectId,
        mut mutate: impl FnMut(&mut Json) -> Result<(), E> + Send,
    ) -> Result<Json, E> {
        let mut conflicts = 0;
        loop {
            let stored = self.reader.get(id).await?;
            let exists = stored.is_some();
            let before = stored.unwrap_or_else(|| bare(id));
            let mut object = before.clone();
            mutate(&mut object)?;
            if object == before {
                return Ok(object);
            }
            let edit = if exists { Edit::Replace(object) } else { Edit::Create(object) };
            let error = match self.edit(id, &edit).await {
                Err(error) if error.is_conflict() || (exists && error.is_not_found()) => error,
                other => return Ok(other?),
            };
            conflicts += 1;
            if conflicts > MOST_CONFLICTS {
                let message = format!(
                    "{error} (the write conflicted {conflicts} times; find out what keeps changing the object)"
                );
                return Err(ApiError { message, ..error }.into());
            }
            tokio::time::sleep(random_pause(conflicts)).await;
        }
    }

    async fn send(&self, call: &Call) -> Result<Json, ApiError> {
        self.reader.json(call, self.reader.retries).await
    }
}

fn bare(id: &ObjectId) -> Json {
    let mut metadata = json!({"name": id.name});
    if let Some(namespace) = &id.namespace {
        metadata["namespace"] = namespace.as_str().into();
    }
    json!({"apiVersion": id.resource.api_version, "kind": id.resource.kind, "metadata": metadata})
}

fn delete_options(uid: Option<&str>, grace: Option<u64>) -> Json {
    json!({
        "preconditions": {"uid": uid},
        "gracePeriodSeconds": grace,
        // Without it a Job's pods would outlive the Job.
        "propagationPolicy": "Background",
    })
}

/// Writers that met once should not meet again.
fn random_pause(conflicts: u64) -> Duration {
    Duration::from_millis(fastrand::u64(0..=25 * conflicts))
}
