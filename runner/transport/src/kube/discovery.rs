//! The kinds that a server serves.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde_json::Value as Json;

use super::error::if_found;
use super::exchange::{Call, RetryPolicy};
use super::object::version_path;
use super::{ApiError, ClusterReader, Resource};
use crate::json::{items, text};

/// A server that is upgraded in the middle of a run serves other versions afterwards.
const CACHE_LIFE: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 4;
/// An aggregated API whose pods are gone fails or hangs, and must not hold up the rest.
const BRIEF: RetryPolicy = RetryPolicy { deadline: Duration::from_secs(8), attempts: 3 };

#[derive(Default)]
pub(super) struct Cache {
    all: Option<(Instant, Arc<Discovery>)>,
    versions: HashMap<String, (Instant, Vec<Resource>)>,
}

#[derive(Debug, Default)]
pub struct Discovery {
    /// In the server's order of preference.
    pub resources: Vec<Resource>,
    /// The API versions that are listed but did not answer, and why.
    pub broken: Vec<(String, ApiError)>,
}

impl Resource {
    /// What a CustomResourceDefinition would have the server serve; nothing for any other object.
    pub fn defined_by(object: &Json) -> Vec<Resource> {
        if object["kind"] != "CustomResourceDefinition" {
            return Vec::new();
        }
        let spec = &object["spec"];
        let served = items(&spec["versions"]).filter(|version| version["served"] == true);
        let names = served.map(|version| &version["name"]).chain([&spec["version"]]);
        let resource = |version| Resource {
            api_version: format!("{}/{version}", text(&spec["group"])).into(),
            kind: text(&spec["names"]["kind"]).to_owned().into(),
            plural: text(&spec["names"]["plural"]).to_owned().into(),
            namespaced: spec["scope"] != "Cluster",
        };
        names.filter_map(Json::as_str).map(resource).collect()
    }
}

impl ClusterReader {
    /// Every kind in every version. Answers are kept for some seconds.
    pub fn discover(&self) -> BoxFuture<'_, Result<Arc<Discovery>, ApiError>> {
        Box::pin(async move {
            let mut cache = self.discovered.lock().await;
            if let Some((_, known)) = cache.all.as_ref().filter(|(at, _)| at.elapsed() < CACHE_LIFE)
            {
                return Ok(known.clone());
            }
            let call = Call::get("list the API groups".into(), "/apis".into());
            let versions = api_versions(&self.json(&call, self.retries).await?);
            let ask = |version: String| async move { (self.fetch(&version, BRIEF).await, version) };
            let answers: Vec<_> = stream::iter(versions).map(ask).buffered(AT_ONCE).collect().await;
            let mut discovery = Discovery::default();
            for (answer, version) in answers {
                match answer {
                    Ok(resources) => discovery.resources.extend(resources),
                    Err(error) => discovery.broken.push((version, error)),
                }
            }
            Ok(cache.all.insert((Instant::now(), Arc::new(discovery))).1.clone())
        })
    }

    /// The kinds of one API version; none if it is not served.
    pub fn discover_version<'a>(
        &'a self,
        api_version: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Resource>, ApiError>> {
        Box::pin(async move {
            let mut cache = self.discovered.lock().await;
            let known = cache.versions.get(api_version).filter(|(at, _)| at.elapsed() < CACHE_LIFE);
            if let Some((_, resources)) = known {
                return Ok(resources.clone());
            }
            let resources = self.fetch(api_version, self.retries).await?;
            cache.versions.insert(api_version.into(), (Instant::now(), resources.clone()));
            Ok(resources)
        })
    }

    /// For when a kind is missing that may have been defined just now.
    pub async fn forget_discovery(&self) {
        *self.discovered.lock().await = Cache::default();
    }

    /// The version of Eviction that the server takes. It is not that of the `policy` group.
    pub async fn eviction_version(&self) -> Result<String, ApiError> {
        let list = self.resource_list("v1", self.retries).await?.unwrap_or_default();
        let entry = items(&list["resources"]).find(|entry| entry["name"] == "pods/eviction");
        let version = entry.and_then(|entry| entry["version"].as_str());
        Ok(format!("policy/{}", version.unwrap_or("v1beta1")))
    }

    async fn fetch(&self, version: &str, retries: RetryPolicy) -> Result<Vec<Resource>, ApiError> {
        let list = self.resource_list(version, retries).await?.unwrap_or_default();
        Ok(items(&list["resources"]).filter_map(|entry| resource(version, entry)).collect())
    }

    async fn resource_list(
        &self,
        version: &str,
        retries: RetryPolicy,
    ) -> Result<Option<Json>, ApiError> {
        let call = Call::get(format!("list the kinds of {version}"), version_path(version)?);
        if_found(self.json(&call, retries).await)
    }
}

/// Groups and their versions are listed best first, but for `extensions`: it leads the list on
/// old servers, and all of its kinds have moved elsewhere.
fn api_versions(groups: &Json) -> Vec<String> {
    let listed = items(&groups["groups"]).flat_map(|group| items(&group["versions"]));
    let names = listed.filter_map(|version| version["groupVersion"].as_str());
    let mut versions: Vec<_> = ["v1"].into_iter().chain(names).map(String::from).collect();
    versions.sort_by_key(|version| version.starts_with("extensions/"));
    versions
}

fn resource(api_version: &str, entry: &Json) -> Option<Resource> {
    let plural = entry["name"].as_str().filter(|name| !name.contains('/'))?;
    Some(Resource {
        api_version: api_version.to_owned().into(),
        kind: entry["kind"].as_str()?.to_owned().into(),
        plural: plural.to_owned().into(),
        namespaced: entry["namespaced"] == true,
    })
}
