//! What a server is made from: images, flavors, networks and security groups, by name or id.

use saltern_model::did_you_mean;
use saltern_transport::json::text;
use serde::Serialize;
use serde_json::Value as Json;

use super::is_id;
use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Flavor {
    #[serde(skip)]
    pub id: String,
    pub name: String,
    pub cores: u64,
    /// In MiB.
    pub ram: u64,
    /// In GiB.
    pub disk: u64,
}

impl Flavor {
    pub(super) fn read(flavor: &Json) -> Self {
        Self {
            id: text(&flavor["id"]).into(),
            name: text(flavor.get("original_name").unwrap_or(&flavor["name"])).into(),
            cores: flavor["vcpus"].as_u64().unwrap_or_default(),
            ram: flavor["ram"].as_u64().unwrap_or_default(),
            disk: flavor["disk"].as_u64().unwrap_or_default(),
        }
    }
}

impl Cloud {
    pub async fn flavor(&self, key: &str) -> Result<Flavor, CloudError> {
        let call = Call::get("list the flavors", Service::Compute, &["flavors", "detail"]);
        let listing = self.list(call.query("is_public", "None"), "flavors");
        Ok(Flavor::read(&self.resolve("flavor", key, listing).await?))
    }

    pub async fn image_id(&self, key: &str) -> Result<String, CloudError> {
        Ok(text(&self.image(key).await?["id"]).into())
    }

    pub(super) async fn image(&self, key: &str) -> Result<Json, CloudError> {
        let doing = format!("look up image {key}");
        let listing = async {
            if is_id(key) {
                let call = Call::get(doing, Service::Image, &["images", key]);
                return Ok(Vec::from_iter(if_found(self.read(call).await)?));
            }
            self.list(Call::get(doing, Service::Image, &["images"]).query("name", key), "images")
                .await
        };
        self.resolve("image", key, listing).await
    }

    pub async fn network_id(&self, key: &str) -> Result<String, CloudError> {
        self.neutron_id("network", key).await
    }

    pub async fn security_group_ids(&self, keys: &[String]) -> Result<Vec<String>, CloudError> {
        let mut ids = Vec::new();
        for key in keys {
            ids.push(self.neutron_id("security group", key).await?);
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// Their ids. Each has to be on that network.
    pub async fn subnet_ids(
        &self,
        network: &str,
        keys: &[String],
    ) -> Result<Vec<String>, CloudError> {
        let mut ids = Vec::new();
        for key in keys {
            let subnet = self.neutron("subnet", key).await?;
            if subnet["network_id"] != network {
                return Err(CloudError::invalid(format!(
                    "the subnet `{key}` is not on the network {network}; see `openstack subnet list`"
                )));
            }
            ids.push(text(&subnet["id"]).into());
        }
        Ok(ids)
    }

    async fn neutron_id(&self, kind: &str, key: &str) -> Result<String, CloudError> {
        Ok(text(&self.neutron(kind, key).await?["id"]).into())
    }

    pub(super) async fn neutron(&self, kind: &str, key: &str) -> Result<Json, CloudError> {
        let [path, items] = ["-", "_"].map(|between| kind.replace(' ', between) + "s");
        let call = Call::get(format!("look up {kind} {key}"), Service::Network, &[&path]);
        let listing = self.list(call.query(if is_id(key) { "id" } else { "name" }, key), &items);
        self.resolve(kind, key, listing).await
    }

    pub(super) async fn resolve(
        &self,
        kind: &str,
        key: &str,
        listing: impl Future<Output = Result<Vec<Json>, CloudError>>,
    ) -> Result<Json, CloudError> {
        let mut resolved = self.resolved.lock().await;
        if let Some(known) = resolved.get(&format!("{kind} {key}")) {
            return Ok(known.clone());
        }
        let (all, project) = (listing.await?, self.project().await?);
        let mut found: Vec<_> =
            all.iter().filter(|item| item["id"] == key || item["name"] == key).collect();
        // An administrator is shown every project's `default`, and means this one's.
        if found.iter().any(|item| item["project_id"] == project) {
            found.retain(|item| item["project_id"] == project);
        }
        let message = match found.as_slice() {
            [only] => {
                for word in [key.to_owned(), text(&only["id"]).into()] {
                    resolved.insert(format!("{kind} {word}"), Json::clone(only));
                }
                return Ok(Json::clone(only));
            }
            [] => {
                let hint = did_you_mean(key, all.iter().map(|item| text(&item["name"])));
                let hint = hint.unwrap_or_else(|| format!("see `openstack {kind} list`"));
                format!("the cloud has no {kind} `{key}`; {hint}")
            }
            several => {
                let ids: Vec<_> = several.iter().map(|item| text(&item["id"])).collect();
                format!("several {kind}s are called `{key}`; give one id: {}", ids.join(", "))
            }
        };
        Err(CloudError::invalid(message))
    }
}
