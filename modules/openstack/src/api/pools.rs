//! The members of Octavia's pools.

use std::time::Duration;

use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::Deadline;
use saltern_transport::json::{items, text};
use serde_json::{Value as Json, json};

use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

/// In the names that Kubernetes' cloud provider gives. It keeps those pools up to date itself.
const OF_A_SERVICE: &str = "kube_service_";

#[derive(Clone, Debug)]
pub struct Pool {
    pub id: String,
    pub name: String,
    pub members: Vec<PoolMember>,
}

#[derive(Clone, Debug)]
pub struct PoolMember {
    pub id: String,
    pub name: String,
    pub address: String,
    pub port: u64,
    /// Its `provisioning_status`.
    pub status: String,
    /// It has no weight, monitor port or backup role of its own.
    pub is_plain: bool,
}

impl Cloud {
    async fn pool_documents(&self) -> Result<Vec<Json>, CloudError> {
        let call =
            Call::get("list the load balancers' pools", Service::LoadBalancer, &["lbaas", "pools"]);
        self.list(call, "pools").await
    }

    async fn with_members(&self, pool: &Json) -> Result<Pool, CloudError> {
        let (id, name) = (text(&pool["id"]), text(&pool["name"]));
        let name = if name.is_empty() { id } else { name };
        let path = ["lbaas", "pools", id, "members"];
        let call =
            Call::get(format!("list the members of pool {name}"), Service::LoadBalancer, &path);
        let member = |it: &Json| PoolMember {
            id: text(&it["id"]).into(),
            name: text(&it["name"]).into(),
            address: text(&it["address"]).into(),
            port: it["protocol_port"].as_u64().unwrap_or_default(),
            status: text(&it["provisioning_status"]).into(),
            is_plain: it["weight"] == 1 && it["backup"] != true && it["monitor_port"].is_null(),
        };
        let members = self.list(call, "members").await?.iter().map(member).collect();
        Ok(Pool { id: id.into(), name: name.into(), members })
    }

    pub async fn pool(&self, key: &str) -> Result<Pool, CloudError> {
        self.with_members(&self.resolve("loadbalancer pool", key, self.pool_documents()).await?)
            .await
    }

    /// Those with members that nothing else looks after. A cloud without Octavia has none.
    pub async fn pools(&self) -> Result<Vec<Pool>, CloudError> {
        let mut all = Vec::new();
        if self.offers(Service::LoadBalancer).await? {
            for pool in self.pool_documents().await? {
                if items(&pool["members"]).next().is_some()
                    && !text(&pool["name"]).contains(OF_A_SERVICE)
                {
                    all.push(self.with_members(&pool).await?);
                }
            }
        }
        Ok(all)
    }

    /// With no `fields` it deletes the member. A load balancer takes one change at a time, and
    /// answers 409 both then and to a member that it has.
    pub(crate) async fn change_member(
        &self,
        writer: &Writer,
        pool: &Pool,
        member: &PoolMember,
        fields: Option<&Json>,
        timeout: Duration,
    ) -> Result<(), CloudError> {
        let doing = format!("change the members of pool {}", pool.name);
        let path = ["lbaas", "pools", &pool.id, "members", &member.id];
        let call = match fields {
            Some(fields) => Call::get(doing, Service::LoadBalancer, &path[..4])
                .sending(Method::POST, json!({"member": fields})),
            None => Call::get(doing, Service::LoadBalancer, &path).sending(Method::DELETE, None),
        };
        let mut deadline = Deadline::new(
            format!("pool {} to accept changes", pool.name),
            timeout,
            Duration::from_secs(1),
        );
        loop {
            let answer = self.write(writer, call.clone()).await;
            let busy = match answer {
                Err(error) if error.is(409) => error,
                other if fields.is_some() => return other.map(drop),
                other => return if_found(other).map(drop),
            };
            let is_it = |it: &PoolMember| it.address == member.address && it.port == member.port;
            if self.pool(&pool.id).await?.members.iter().any(is_it) == fields.is_some() {
                return Ok(());
            }
            deadline
                .not_yet(busy.to_string())
                .await
                .map_err(|it| CloudError::invalid(it.to_string()))?;
        }
    }
}
