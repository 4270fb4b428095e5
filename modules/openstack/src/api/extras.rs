//! What a server has that another, made in its place, would lack.

use saltern_transport::json::{items, text};
use serde_json::Value as Json;

use crate::{BootVolume, Cloud, CloudError, Pool, Port, Server};

pub struct Extra {
    pub kind: &'static str,
    /// Follows "with".
    pub what: String,
}

/// A port of a new server, with its names looked up.
#[derive(Clone, Debug, Default)]
pub struct PortSpec {
    pub network: String,
    pub subnets: Vec<String>,
    pub allowed_address_pairs: Vec<String>,
    /// With none, the network's setting.
    pub port_security: Option<bool>,
}

pub struct Replacement<'a> {
    pub ports: &'a [PortSpec],
    /// Names or ids. With none, the project's default.
    pub security_groups: &'a [String],
    pub boot_volume: Option<&'a BootVolume>,
    pub floating_ips: &'a [String],
    /// Each pool's id, and the member's port.
    pub pools: &'a [(String, u64)],
    /// The old server was made from an earlier spec. A network, subnet or security group that the
    /// new one lacks was then taken out on purpose.
    pub is_from_spec: bool,
}

impl Cloud {
    pub async fn extras(
        &self,
        server: &Server,
        new: &Replacement<'_>,
        pools: &[Pool],
    ) -> Result<Vec<Extra>, CloudError> {
        let mut all =
            Vec::from_iter(self.lost_volumes(server, new).await?.map(|it| ("volumes", it)));
        let floating = server.floating.iter().filter(|it| !new.floating_ips.contains(it));
        all.extend(floating.map(|address| ("floating-ips", format!("the floating IP {address}"))));
        let mut free: Vec<_> = new.ports.iter().collect();
        for document in self.port_documents("device_id", &server.id).await? {
            let port = Port::read(&document);
            if port.device != server.id {
                continue;
            }
            let spec = free
                .iter()
                .position(|it| it.network == port.network)
                .map(|index| free.remove(index));
            if spec.is_none() && !new.is_from_spec {
                all.push(("networks", format!("a port on the network {}", port.network)));
            }
            all.extend(self.lost_on_port(&port, &document, spec, new).await?);
        }
        for pool in pools {
            for member in pool.members.iter().filter(|it| server.addresses.contains(&it.address)) {
                let place = format!("pool {} on port {}", pool.name, member.port);
                if !new.pools.contains(&(pool.id.clone(), member.port)) {
                    all.push(("load-balancers", format!("membership of {place}")));
                } else if !member.is_plain {
                    all.push((
                        "load-balancers",
                        format!("its own weight, monitor port or backup role in {place}"),
                    ));
                }
            }
        }
        Ok(all.into_iter().map(|(kind, what)| Extra { kind, what }).collect())
    }

    async fn lost_volumes(
        &self,
        server: &Server,
        new: &Replacement<'_>,
    ) -> Result<Option<String>, CloudError> {
        let ids = server.volumes.join(", ");
        Ok(match (server.image.is_empty(), &server.volumes[..], new.boot_volume) {
            (false, [], _) => None,
            (false, ..) => Some(format!("volumes attached ({ids})")),
            (true, [_, _, ..], _) => Some(format!("a boot volume and other volumes ({ids})")),
            (true, _, None) => Some("a boot volume".into()),
            (true, [id], Some(wanted)) if !new.is_from_spec => {
                let (old, kind) =
                    (self.volume(id).await?, self.volume_type(wanted.kind.as_deref()).await?);
                (old.size > wanted.size || old.kind != kind).then(|| {
                    format!(
                        "a boot volume of {} GiB and type {}",
                        old.size,
                        old.kind.unwrap_or("none".into())
                    )
                })
            }
            (true, ..) => None,
        })
    }

    async fn lost_on_port(
        &self,
        port: &Port,
        document: &Json,
        spec: Option<&PortSpec>,
        new: &Replacement<'_>,
    ) -> Result<Vec<(&'static str, String)>, CloudError> {
        let (mut all, plain) = (Vec::new(), PortSpec::default());
        let PortSpec { subnets, allowed_address_pairs, port_security, .. } = spec.unwrap_or(&plain);
        let network = self.neutron("network", &port.network).await?;
        for pair in
            port.allowed_address_pairs.iter().filter(|it| !allowed_address_pairs.contains(it))
        {
            all.push(("address-pairs", format!("the allowed address pair {pair}")));
        }
        let is_secured = port_security.unwrap_or(network["port_security_enabled"] != false);
        if !port.port_security && is_secured {
            all.push(("port-security", format!("no port security on {}", port.id)));
        }
        let specials = [("qos_policy_id", "a QoS policy"), ("trunk_details", "a trunk")];
        let specials = specials.into_iter().filter(|(key, _)| !document[key].is_null());
        let vnic = document["binding:vnic_type"].as_str().filter(|it| *it != "normal");
        let specials = specials
            .map(|(_, what)| what.into())
            .chain(vnic.map(|it| format!("the vNIC type {it}")));
        all.extend(specials.map(|what: String| ("networks", format!("{what} on {port}"))));
        if new.is_from_spec || spec.is_none() {
            return Ok(all);
        }
        // Left to itself, Neutron picks one subnet of each family.
        let has_choice =
            items(&network["subnets"]).any(|it| !port.subnets.iter().any(|own| own == text(it)));
        let is_unsure =
            |id: &&String| if subnets.is_empty() { has_choice } else { !subnets.contains(id) };
        all.extend(
            port.subnets
                .iter()
                .filter(is_unsure)
                .map(|id| ("subnets", format!("an address in the subnet {id}"))),
        );
        let default = ["default".into()];
        let groups = if new.security_groups.is_empty() { &default } else { new.security_groups };
        let groups = self.security_group_ids(groups).await?;
        for id in port.security_groups.iter().filter(|id| !is_secured || !groups.contains(id)) {
            let name = self.neutron("security group", id).await?;
            all.push(("security-groups", format!("the security group {}", text(&name["name"]))));
        }
        Ok(all)
    }
}
