//! What a server has that one made from an image and plain ports would lack.

use saltern_transport::json::{items, text};

use crate::client::{Call, Service};
use crate::{Cloud, CloudError, Server};

pub struct Extra {
    pub kind: &'static str,
    /// Follows "has".
    pub what: String,
}

impl Cloud {
    /// `networks` are the ids of those that the other would be on, if they are to be compared.
    pub async fn extras(
        &self,
        server: &Server,
        networks: Option<&[String]>,
    ) -> Result<Vec<Extra>, CloudError> {
        let mut all = Vec::new();
        let mut add = |kind, what| all.push(Extra { kind, what });
        match (server.image.is_empty(), server.volumes.join(", ")) {
            (true, volumes) if server.volumes.len() > 1 => {
                add("volumes", format!("a boot volume and more ({volumes})"))
            }
            (true, _) => add("volumes", "a boot volume".into()),
            (false, volumes) if !volumes.is_empty() => {
                add("volumes", format!("volumes attached ({volumes})"))
            }
            (false, _) => {}
        }
        for address in &server.floating {
            add("floating-ips", format!("the floating IP {address}"));
        }
        let ports = self.port_documents("device_id", &server.id).await?;
        for port in ports.iter().filter(|port| port["device_id"] == *server.id) {
            let network = text(&port["network_id"]);
            if networks.is_some_and(|ids| !ids.iter().any(|id| id == network)) {
                add("networks", format!("a port on the network {network}"));
            }
            for pair in items(&port["allowed_address_pairs"]) {
                add(
                    "address-pairs",
                    format!("the allowed address pair {}", text(&pair["ip_address"])),
                );
            }
            if port["port_security_enabled"] == false && self.secures_ports(network).await? {
                add("port-security", format!("no port security on {}", text(&port["id"])));
            }
        }
        Ok(all)
    }

    /// A new port takes its network's setting.
    async fn secures_ports(&self, network: &str) -> Result<bool, CloudError> {
        let call =
            Call::get("list the networks", Service::Network, &["networks"]).query("id", network);
        let networks = self.list(call, "networks").await?;
        Ok(!networks.iter().any(|it| it["id"] == network && it["port_security_enabled"] == false))
    }
}
