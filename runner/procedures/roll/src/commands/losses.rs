//! What a roll would delete and could not make again.

use saltern_model::Diagnostic;

use crate::config::Group;
use crate::inventory::{Inventory, Machine, Spec};
use crate::openstack::{Cloud, Replacement};

/// Each kind that `--allow` knows, and the key of a group that keeps it.
pub const LOSSES: [(&str, &str); 9] = [
    ("volumes", "boot_volume"),
    ("floating-ips", "floating_ips"),
    ("load-balancers", "pools"),
    ("networks", "networks"),
    ("subnets", "ports"),
    ("address-pairs", "ports"),
    ("port-security", "ports"),
    ("security-groups", "security_groups"),
    ("diskless-flavor", "boot_volume"),
];

/// Each with its kind.
pub(super) async fn losses(
    cloud: &Cloud,
    inventory: &Inventory,
    group: &Group,
    spec: &Spec,
    going: &[&Machine],
) -> Result<Vec<(&'static str, Diagnostic)>, Diagnostic> {
    let mut all = Vec::new();
    if group.size == 0 || going.is_empty() {
        return Ok(all);
    }
    let mut add = |kind, problem: String| {
        let key = LOSSES.iter().find(|(its, _)| *its == kind).map_or("", |(_, key)| key);
        let hint = format!(
            "see the group's `{key}` in docs/roll.md; to continue anyway, add --allow {kind}"
        );
        all.push((kind, group.invalid(problem).hint(hint)));
    };
    if spec.flavor.disk == 0 && group.boot_volume.is_none() {
        let name = &spec.flavor.name;
        add(
            "diskless-flavor",
            format!(
                "has the flavor {name}, which has no disk; most clouds boot that only from a volume"
            ),
        );
    }
    let all_pools = cloud.pools().await.unwrap_or_else(|error| {
        add(
            "load-balancers",
            format!("may have servers in load balancer pools, which could not be checked: {error}"),
        );
        Vec::new()
    });
    let pools: Vec<_> =
        inventory.pools(group).map(|(pool, port)| (pool.id.clone(), port)).collect();
    for machine in going {
        let new = Replacement {
            ports: &spec.ports,
            security_groups: &group.security_groups,
            boot_volume: group.boot_volume.as_ref(),
            floating_ips: &group.floating_ips,
            pools: &pools,
            is_from_spec: !machine.is_adopted(),
        };
        for extra in machine.server.extras(cloud, &new, &all_pools).await? {
            add(
                extra.kind,
                format!(
                    "has {}, with {}, which its replacement would lack",
                    machine.server, extra.what
                ),
            );
        }
    }
    Ok(all)
}
