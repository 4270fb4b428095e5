//! What a roll would delete and could not make again.

use saltern_model::Diagnostic;

use crate::config::Group;
use crate::inventory::{Machine, Spec};
use crate::openstack::Cloud;

/// Each with the kind by which `--allow` knows it.
pub(super) async fn losses(
    cloud: &Cloud,
    group: &Group,
    spec: &Spec,
    going: &[&Machine],
) -> Result<Vec<(&'static str, Diagnostic)>, Diagnostic> {
    let mut all = Vec::new();
    if group.size == 0 || going.is_empty() {
        return Ok(all);
    }
    if spec.flavor.disk == 0 {
        let problem = format!(
            "has the flavor {}, which has no disk; most clouds boot that only from a volume",
            spec.flavor.name
        );
        let hint = "choose a flavor with a disk; if this cloud boots it from an image, add --allow diskless-flavor";
        all.push(("diskless-flavor", group.invalid(problem).hint(hint)));
    }
    for machine in going {
        // A server of the group's own lacks a network only because the pillar was changed.
        let networks = machine.is_adopted().then_some(spec.networks.as_slice());
        for extra in machine.server.extras(cloud, networks).await? {
            let problem = format!(
                "has {}, with {}, which its replacement would lack",
                machine.server, extra.what
            );
            let hint = format!(
                "if it may go, or the hooks `before_retire` and `after_join` move it, add --allow {}",
                extra.kind
            );
            all.push((extra.kind, group.invalid(problem).hint(hint)));
        }
    }
    Ok(all)
}
