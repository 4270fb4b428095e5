//! Neutron's ports.

use std::fmt;

use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::json::{items, text};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::is_id;
use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

/// Begins the description of a port that is ours. A tag could be added only after the port is
/// made, and a crash in between would leave a port that nobody knows.
const OWNER_PREFIX: &str = "saltern_owner=";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Port {
    pub id: String,
    pub name: String,
    pub owner: Option<String>,
    pub network: String,
    pub addresses: Vec<String>,
    pub subnets: Vec<String>,
    pub security_groups: Vec<String>,
    pub allowed_address_pairs: Vec<String>,
    pub port_security: bool,
    /// The id of what it is bound to, or empty.
    pub device: String,
    pub device_owner: String,
}

impl Port {
    pub(super) fn read(port: &Json) -> Self {
        Self {
            id: text(&port["id"]).into(),
            name: text(&port["name"]).into(),
            owner: text(&port["description"]).strip_prefix(OWNER_PREFIX).map(String::from),
            network: text(&port["network_id"]).into(),
            addresses: items(&port["fixed_ips"]).map(|ip| text(&ip["ip_address"]).into()).collect(),
            subnets: items(&port["fixed_ips"]).map(|ip| text(&ip["subnet_id"]).into()).collect(),
            allowed_address_pairs: items(&port["allowed_address_pairs"])
                .map(|it| text(&it["ip_address"]).into())
                .collect(),
            port_security: port["port_security_enabled"] != false,
            security_groups: items(&port["security_groups"]).map(text).map(String::from).collect(),
            device: text(&port["device_id"]).into(),
            device_owner: text(&port["device_owner"]).into(),
        }
    }

    /// Whether its device, if it has one, is a server and not a router or a load balancer.
    pub fn is_for_a_server(&self) -> bool {
        self.device_owner.is_empty() || self.device_owner.starts_with("compute:")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "port {}", if self.name.is_empty() { &self.id } else { &self.name })
    }
}

impl Cloud {
    /// A filter that Neutron does not know is ignored, so each caller matches again.
    async fn list_ports(&self, filter: &str, value: &str) -> Result<Vec<Port>, CloudError> {
        Ok(self.port_documents(filter, value).await?.iter().map(Port::read).collect())
    }

    pub(super) async fn port_documents(
        &self,
        filter: &str,
        value: &str,
    ) -> Result<Vec<Json>, CloudError> {
        let call = Call::get("list the ports", Service::Network, &["ports"]).query(filter, value);
        // An administrator is shown the ports of every project.
        let project = self.project().await?;
        let is_here = |port: &Json| port["project_id"].as_str().is_none_or(|its| its == project);
        Ok(self.list(call, "ports").await?.into_iter().filter(is_here).collect())
    }

    pub async fn ports_of(&self, owner: &str) -> Result<Vec<Port>, CloudError> {
        let mut ports = self.list_ports("description", &format!("{OWNER_PREFIX}{owner}")).await?;
        ports.retain(|port| port.owner.as_deref() == Some(owner));
        Ok(ports)
    }

    pub(crate) async fn ports_on(&self, server: &str) -> Result<Vec<Port>, CloudError> {
        let mut ports = self.list_ports("device_id", server).await?;
        ports.retain(|port| port.device == server);
        Ok(ports)
    }

    pub(crate) async fn ports_called(&self, key: &str) -> Result<Vec<Port>, CloudError> {
        let mut ports = self.list_ports(if is_id(key) { "id" } else { "name" }, key).await?;
        ports.retain(|port| port.id == key || port.name == key);
        Ok(ports)
    }

    /// `fields` are all but its name and owner. Gives its id.
    pub(crate) async fn create_port(
        &self,
        writer: &Writer,
        name: &str,
        owner: &str,
        mut fields: Json,
    ) -> Result<String, CloudError> {
        fields["name"] = name.into();
        fields["description"] = format!("{OWNER_PREFIX}{owner}").into();
        let made = || async {
            let ports = self.ports_called(name).await?.into_iter();
            Ok(ports.filter(|port| port.owner.as_deref() == Some(owner)).collect::<Vec<_>>())
        };
        let find = || async { Ok(made().await?.pop().map(|port| port.id)) };
        let call = Call::get(format!("create port {name}"), Service::Network, &["ports"]);
        let call = call.sending(Method::POST, json!({"port": fields}));
        let created = self.create(writer, call, "port", find).await?;
        if created.was_repeated {
            let is_twin = |port: &&Port| port.id != created.id && port.device.is_empty();
            for twin in made().await?.iter().filter(is_twin) {
                self.delete_port(writer, twin).await?;
            }
        }
        Ok(created.id)
    }

    pub(crate) async fn update_port(
        &self,
        writer: &Writer,
        port: &Port,
        fields: &Json,
    ) -> Result<(), CloudError> {
        let call = Call::get(format!("change {port}"), Service::Network, &["ports", &port.id]);
        self.write(writer, call.sending(Method::PUT, json!({"port": fields}))).await.map(drop)
    }

    pub(crate) async fn delete_port(&self, writer: &Writer, port: &Port) -> Result<(), CloudError> {
        let call = Call::get(format!("delete {port}"), Service::Network, &["ports", &port.id]);
        if_found(self.write(writer, call.sending(Method::DELETE, None)).await).map(drop)
    }
}
