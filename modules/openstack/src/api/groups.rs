//! Nova's server groups.

use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::json::{items, text};
use serde_json::{Value as Json, json};

use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

const PATH: &str = "os-server-groups";

#[derive(Clone, Debug, Default)]
pub(crate) struct ServerGroup {
    pub id: String,
    pub name: String,
    pub policy: String,
    /// Servers' ids.
    pub members: Vec<String>,
}

impl ServerGroup {
    fn read(group: &Json) -> Self {
        Self {
            id: text(&group["id"]).into(),
            name: text(&group["name"]).into(),
            policy: text(&group["policies"][0]).into(),
            members: items(&group["members"]).map(text).map(String::from).collect(),
        }
    }
}

impl Cloud {
    /// Those with the most members first. Their pages have no links, so one with no news is the end.
    pub(crate) async fn groups_called(&self, key: &str) -> Result<Vec<ServerGroup>, CloudError> {
        let mut all: Vec<ServerGroup> = Vec::new();
        loop {
            let call = Call::get("list the server groups", Service::Compute, &[PATH]);
            let page = self.list(call.query("offset", all.len()), "server_groups").await?;
            let page = page.iter().map(ServerGroup::read);
            let new: Vec<_> = page.filter(|new| all.iter().all(|old| old.id != new.id)).collect();
            if new.is_empty() {
                break;
            }
            all.extend(new);
        }
        all.retain(|group| group.id == key || group.name == key);
        all.sort_by_key(|group| (usize::MAX - group.members.len(), group.id.clone()));
        Ok(all)
    }

    /// Gives its id.
    pub(crate) async fn create_group(
        &self,
        writer: &Writer,
        name: &str,
        policy: &str,
    ) -> Result<String, CloudError> {
        let call = Call::get(format!("create server group {name}"), Service::Compute, &[PATH]);
        let body = json!({"server_group": {"name": name, "policies": [policy]}});
        let find = || async { Ok(self.groups_called(name).await?.pop().map(|group| group.id)) };
        Ok(self.create(writer, call.sending(Method::POST, body), "server_group", find).await?.id)
    }

    pub(crate) async fn delete_group(
        &self,
        writer: &Writer,
        group: &ServerGroup,
    ) -> Result<(), CloudError> {
        let doing = format!("delete server group {}", group.name);
        let call = Call::get(doing, Service::Compute, &[PATH, &group.id]);
        if_found(self.write(writer, call.sending(Method::DELETE, None)).await).map(drop)
    }
}
