//! Neutron's floating IPs.

use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::json::text;
use serde_json::json;

use crate::client::{Call, Service};
use crate::{Cloud, CloudError};

#[derive(Clone, Debug)]
pub struct FloatingIp {
    pub id: String,
    pub address: String,
    /// The id of what its port is bound to, or empty.
    pub device: String,
}

impl Cloud {
    pub async fn floating_ip(&self, address: &str) -> Result<FloatingIp, CloudError> {
        let call =
            Call::get(format!("look up floating IP {address}"), Service::Network, &["floatingips"]);
        let all = self.list(call.query("floating_ip_address", address), "floatingips").await?;
        let found =
            all.iter().find(|it| it["floating_ip_address"] == address).ok_or_else(|| {
                CloudError::invalid(format!(
                    "the project has no floating IP {address}; see `openstack floating ip list`"
                ))
            })?;
        let device = match found["port_id"].as_str() {
            Some(port) => {
                self.ports_called(port).await?.pop().map(|it| it.device).unwrap_or_default()
            }
            None => String::new(),
        };
        Ok(FloatingIp { id: text(&found["id"]).into(), address: address.into(), device })
    }

    pub(crate) async fn attach(
        &self,
        writer: &Writer,
        ip: &FloatingIp,
        port: &str,
        fixed: &str,
    ) -> Result<(), CloudError> {
        let call = Call::get(
            format!("attach floating IP {}", ip.address),
            Service::Network,
            &["floatingips", &ip.id],
        );
        let body = json!({"floatingip": {"port_id": port, "fixed_ip_address": fixed}});
        self.write(writer, call.sending(Method::PUT, body)).await.map(drop)
    }
}
