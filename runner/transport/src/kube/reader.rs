//! The half of the API that changes nothing.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::error::if_found;
use super::exchange::{Call, Link, RetryPolicy};
use super::invented::{self, InventedCluster};
use super::object::escape;
use super::{ApiError, ClusterOptions, Edit, ObjectId, Resource, Selector, discovery};
use crate::Observations;

const PAGE_SIZE: u32 = 500;

/// Connects at first use. Clones share the connection.
///
/// Each request has a deadline, within which 429, 5xx and a lost connection are tried again.
#[derive(Clone)]
pub struct ClusterReader {
    pub(super) link: Arc<Link>,
    pub(super) discovered: Arc<Mutex<discovery::Cache>>,
    pub(super) retries: RetryPolicy,
    pub(super) observations: Observations,
    pub(super) invented: Option<Arc<InventedCluster>>,
}

impl ClusterReader {
    pub fn new(options: ClusterOptions) -> Self {
        let link = Arc::new(Link::new(options));
        let (discovered, observations, invented) = Default::default();
        Self { link, discovered, retries: RetryPolicy::USUAL, observations, invented }
    }

    /// It records its answers there or, offline, has no others.
    pub fn observing(self, observations: Observations) -> Self {
        Self { observations, ..self }
    }

    pub fn invented(cluster: InventedCluster) -> Self {
        let offline = Observations::offline([("server".into(), invented::SERVER.into())].into());
        Self { invented: Some(Arc::new(cluster)), ..Self::new(ClusterOptions::default()) }
            .observing(offline)
    }

    pub fn observations(&self) -> &Observations {
        &self.observations
    }

    /// The same connection with no retries, for a caller that has a loop of its own.
    pub fn one_attempt(&self, deadline: Duration) -> Self {
        Self { retries: RetryPolicy { deadline, attempts: 1 }, ..self.clone() }
    }

    /// `https://192.0.2.1:6443`. It reads the kubeconfig and sends nothing.
    pub async fn server(&self) -> Result<String, ApiError> {
        let live = async { Ok(self.link.connection().await?.server.clone()) };
        self.observations.answer("server", live).await
    }

    /// `v1.34.0`
    pub async fn version(&self) -> Result<String, ApiError> {
        let call = Call::get("read the server's version".into(), "/version".into());
        let answer = self.json(&call, self.retries).await?;
        Ok(answer["gitVersion"].as_str().unwrap_or_default().to_owned())
    }

    /// The body of any path, such as `/readyz`.
    pub async fn get_text(&self, path: &str) -> Result<String, ApiError> {
        let call = Call::get(format!("read {path}"), path.into());
        Ok(String::from_utf8_lossy(&self.send(&call, self.retries).await?).into_owned())
    }

    pub async fn get(&self, id: &ObjectId) -> Result<Option<Json>, ApiError> {
        if_found(self.json(&Call::get(format!("read {id}"), id.path()?), self.retries).await)
    }

    /// All pages. Each item has its `apiVersion` and `kind`.
    pub async fn list(&self, resource: &Resource, which: &Selector) -> Result<Vec<Json>, ApiError> {
        let mut objects = Vec::new();
        self.each(resource, which, |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// As [`Self::list`], with only one page in memory at a time.
    pub async fn each(
        &self,
        resource: &Resource,
        which: &Selector,
        mut take: impl FnMut(Json),
    ) -> Result<(), ApiError> {
        let collection = resource.collection_path(which.namespace.as_deref())?;
        let mut next_page = None;
        loop {
            let query: String = [
                ("labelSelector", &which.labels),
                ("fieldSelector", &which.fields),
                ("continue", &next_page),
            ]
            .iter()
            .filter_map(|(key, value)| Some(format!("&{key}={}", escape(value.as_ref()?))))
            .collect();
            let path = format!("{collection}?limit={PAGE_SIZE}{query}");
            let call = Call::get(format!("list {}", resource.plural), path);
            let mut page = self.json(&call, self.retries).await?;
            if let Json::Array(items) = page["items"].take() {
                items.into_iter().for_each(|item| take(with_type(item, resource)));
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(()),
                Some(token) => next_page = Some(token.to_owned()),
            }
        }
    }

    /// The object as it would be after the edit, which the server checks and does not store.
    pub async fn dry_run(&self, id: &ObjectId, edit: &Edit) -> Result<Json, ApiError> {
        Ok(self.dry_run_with_warnings(id, edit).await?.0)
    }

    pub async fn dry_run_with_warnings(
        &self,
        id: &ObjectId,
        edit: &Edit,
    ) -> Result<(Json, Vec<String>), ApiError> {
        let call = Call::edit(id, edit, "&dryRun=All")?;
        Ok((self.json(&call, self.retries).await?, call.into_warnings()))
    }
}

fn with_type(mut item: Json, resource: &Resource) -> Json {
    if let Some(fields) = item.as_object_mut() {
        fields.shift_insert(0, "kind".into(), resource.kind.as_ref().into());
        fields.shift_insert(0, "apiVersion".into(), resource.api_version.as_ref().into());
    }
    item
}
