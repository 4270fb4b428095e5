//! What a reconfiguration has to know. The settings stay in the pillar, as they may hold secrets.

use std::sync::Arc;

use saltern_engine::Fleet;
use saltern_model::Value;

use crate::hosts::{by_role, field, patches_folder, refusal};
use crate::procedure::Stored;
use crate::run::Survey;

/// In the pillar, and the name of the file that has it.
pub(crate) const PILLAR: &str = "kubeadm";

pub(crate) async fn survey(fleet: &Arc<Fleet>, batch: String, timeout: u32, force: bool) -> Survey {
    let (fleet, matched, mut settings) = by_role(fleet).await?;
    let mut first = None;
    for host in fleet.targeted().await? {
        let own = field(&*host.pillar(&fleet).await.map_err(|it| it.into_diagnostics())?, PILLAR);
        if own.as_map().is_none() {
            let error = refusal(format!("the pillar of {} has no map `{PILLAR}`", host.id));
            return Err(error.hint("`saltern cluster adopt` writes one, and the pillar's top.sls gives it to every host").into());
        }
        let (id, others) = first.get_or_insert_with(|| (host.id.clone(), own.clone()));
        if own != *others {
            let error =
                refusal(format!("the pillar `{PILLAR}` of {} differs from that of {id}", host.id));
            return Err(error
                .hint("a cluster has one configuration; put what one Node needs in a patch")
                .into());
        }
    }
    let nodes = fleet.list_nodes().await?;
    let left_out = nodes.iter().filter(|node| matched.left_out.contains(&node.name));
    settings.merge(Value::map([
        ("left_out", Value::map(left_out.map(|node| (&node.name, node.is_control_plane())))),
        ("patches", patches_folder(&fleet)),
        ("batch", batch.into()),
        ("timeout", i64::from(timeout).into()),
        ("force", force.into()),
    ]));
    let stored = Stored::new(&fleet, "reconfigure", "reconfiguration".into(), settings);
    Ok((fleet, stored))
}
