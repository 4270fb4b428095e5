//! The floating IPs and pool members that a group's servers lack, or have left behind.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use saltern_cluster::roll::Membership;
use saltern_model::{Diagnostic, Value};

use super::{Inventory, Machine};
use crate::config::{Declared, Group};
use crate::openstack::{Cloud, FloatingIp, InstanceStatus, Pool};

/// Those that the groups name, by what they write.
#[derive(Default)]
pub(crate) struct Named {
    floating_ips: HashMap<String, FloatingIp>,
    pub pools: HashMap<String, Pool>,
}

impl Named {
    pub async fn read(cloud: &Cloud, declared: &Declared) -> Result<Self, Diagnostic> {
        let mut named = Self::default();
        for group in &declared.groups {
            for address in &group.floating_ips {
                named.floating_ips.insert(address.clone(), cloud.floating_ip(address).await?);
            }
            for (key, _) in &group.pools {
                named.pools.insert(key.clone(), cloud.pool(key).await?);
            }
        }
        Ok(named)
    }
}

/// A state of the `openstack` module that is due.
pub(crate) struct Attachment {
    pub about: String,
    pub state: &'static str,
    pub arguments: Value,
}

impl Attachment {
    fn new<const N: usize>(
        about: String,
        state: &'static str,
        arguments: [(&str, Value); N],
    ) -> Self {
        Self { about, state, arguments: Value::map(arguments) }
    }
}

impl Inventory {
    pub fn attachments(&self, group: &Group) -> Vec<Attachment> {
        let mut machines = self.of(group);
        machines.retain(|it| it.server.membership() == Membership::Member);
        let mut due = self.members_to_remove(group, &machines);
        machines.retain(|it| it.server.status == InstanceStatus::Active && !it.is_twin);
        for (pool, port) in self.pools(group) {
            for machine in &machines {
                let (addresses, name) = (machine.addresses(), &machine.server.name);
                let is_member = pool.members.iter().any(|it| {
                    it.port == port && addresses.contains(&it.address) && it.status == "ACTIVE"
                });
                let subnet = machine.ports.first().and_then(|it| it.subnets.first());
                due.extend(addresses.first().filter(|_| !is_member).map(|address| {
                    let arguments = [
                        ("name", name.into()),
                        ("pool", (&pool.id).into()),
                        ("address", address.into()),
                        ("port", port.into()),
                        ("subnet", subnet.into()),
                    ];
                    Attachment::new(
                        format!("put {name} in pool {}", pool.name),
                        "pool_member_present",
                        arguments,
                    )
                }));
            }
        }
        let own =
            || group.floating_ips.iter().filter_map(|address| self.named.floating_ips.get(address));
        // The newest are the likeliest to stay.
        let lacking = machines.iter().rev().filter(|it| own().all(|ip| ip.device != it.server.id));
        due.extend(own().filter(|ip| ip.device.is_empty()).zip(lacking).map(|(ip, machine)| {
            let fixed = machine.addresses().into_iter().find(|it| it.parse::<Ipv4Addr>().is_ok());
            let arguments = [
                ("name", (&ip.address).into()),
                ("server", (&machine.server.id).into()),
                ("fixed_address", fixed.into()),
            ];
            Attachment::new(
                format!("attach {} to {}", ip.address, machine.server.name),
                "floating_ip_attached",
                arguments,
            )
        }));
        due
    }

    /// Each with the port of the group's members.
    pub fn pools<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = (&'a Pool, u64)> {
        group.pools.iter().filter_map(|(key, port)| Some((self.named.pools.get(key)?, *port)))
    }

    /// A roll names a member after its server.
    fn members_to_remove(&self, group: &Group, staying: &[&Machine]) -> Vec<Attachment> {
        let all = self
            .pools(group)
            .flat_map(|(pool, port)| pool.members.iter().map(move |it| (pool, port, it)));
        let left = all.filter(|(_, port, member)| {
            let stays = staying.iter().any(|it| it.addresses().contains(&member.address));
            let is_released = self.others.iter().any(|it| it.name == member.name);
            group.suffix_of(&member.name).is_some()
                && !is_released
                && (!stays || member.port != *port || member.status == "ERROR")
        });
        let remove = left.map(|(pool, _, member)| {
            let arguments = [
                ("pool", (&pool.id).into()),
                ("address", (&member.address).into()),
                ("port", member.port.into()),
            ];
            Attachment::new(
                format!("take {} out of pool {}", member.name, pool.name),
                "pool_member_absent",
                arguments,
            )
        });
        remove.collect()
    }

    /// A floating IP of the group's that something else has, so that no new server could get it.
    pub fn taken_address(&self, group: &Group) -> Option<&FloatingIp> {
        let mut own =
            group.floating_ips.iter().filter_map(|address| self.named.floating_ips.get(address));
        own.find(|ip| {
            !ip.device.is_empty() && self.of(group).iter().all(|it| it.server.id != ip.device)
        })
    }
}
