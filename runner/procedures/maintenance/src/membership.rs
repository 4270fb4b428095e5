//! What adding and removing a host have to know.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use saltern_cluster::node::{Node, version_of};
use saltern_contract::files::sha256;
use saltern_engine::{Fleet, Host};
use saltern_journal::PlannedNode;
use saltern_model::{Code, Diagnostic, Value, did_you_mean};
use saltern_orchestrator::{discovery, match_hosts};

use crate::hosts::{
    field, has, installations, look_up, patches_folder, refusal, unreachable, with_machines,
};
use crate::procedure::Stored;
use crate::run::Survey;

const TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(30);
const TIMEOUT_SECONDS: i64 = 600;

/// A control-plane host that stays and answers, with what `kubeadm.host` says of it.
async fn peer(
    fleet: &Arc<Fleet>,
    nodes: &IndexMap<String, PlannedNode>,
    leaving: &str,
) -> Result<(String, Value), Diagnostic> {
    let others = nodes.iter().filter(|(_, node)| node.is_control_plane && node.name != leaving);
    let hosts = others.filter_map(|(id, _)| fleet.hosts.get(id).cloned()).collect();
    let mut answers = installations(fleet, hosts).await.into_iter();
    answers
        .find_map(|(host, found)| {
            Some((host.id.clone(), found.ok().filter(|it| has(it, "control_plane"))?))
        })
        .ok_or_else(|| {
            refusal("no other control-plane host answers over SSH")
                .hint("a cluster must keep at least one; check the roster and --target")
        })
}

pub(crate) async fn removing(fleet: &Arc<Fleet>, name: &str, force: bool) -> Survey {
    let nodes = fleet.list_nodes().await?;
    let node = nodes.iter().find(|node| node.name == name).ok_or_else(|| {
        let near = did_you_mean(name, nodes.iter().map(|node| &node.name));
        Diagnostic::error(Code::UnknownNode, format!("the cluster has no Node {name}"))
            .hint(near.unwrap_or("`saltern cluster status` lists them".into()))
    })?;
    refuse_the_way_in(fleet, node).await?;
    let (fleet, matched) = match_hosts(fleet).await?;
    let own = matched
        .nodes
        .iter()
        .filter(|(_, it)| it.name == name)
        .filter_map(|(id, _)| fleet.hosts.get(id).cloned());
    let own = installations(&fleet, own.collect()).await.pop();
    let (host, found) = match (own, &node.unready) {
        (Some((host, Ok(found))), _) => (Some(host.id.clone()), found),
        (_, Some(_)) => (None, Value::Null),
        (own, None) => {
            let cause = own
                .and_then(|(_, found)| found.err())
                .unwrap_or("no reachable host matches this Node".into());
            let message = format!(
                "{name} is Ready, so its kubelet would register it again, and its host cannot be reset: {cause}"
            );
            return Err(refusal(message)
                .hint("fix its login, or shut it down and wait until it is NotReady")
                .into());
        }
    };
    let mut settings = Value::map([
        ("node", Value::from(name)),
        ("host", host.into()),
        ("control_plane", node.is_control_plane().into()),
        ("data_dir", field(&found, "etcd_member:data_dir")),
        ("addresses", Value::list(node.ips().map(|ip| ip.to_string()))),
        ("force", force.into()),
    ]);
    if node.is_control_plane() {
        let (peer, found) = peer(&fleet, &matched.nodes, name).await?;
        settings.merge(Value::map([
            ("peer", Value::from(peer)),
            ("stacked", has(&found, "local_etcd").into()),
        ]));
    }
    let stored = Stored::new(&fleet, "remove", format!("removal of {name}"), settings);
    Ok((fleet, stored))
}

async fn refuse_the_way_in(fleet: &Fleet, node: &Node) -> Result<(), Diagnostic> {
    let published = discovery(fleet).await?.map(|it| it.endpoint);
    let ways = fleet
        .cluster()
        .server()
        .await
        .ok()
        .filter(|_| fleet.via().is_none())
        .into_iter()
        .chain(published);
    let host_of = |way: String| {
        Some(
            way.trim_start_matches("https://")
                .rsplit_once(':')?
                .0
                .trim_matches(['[', ']'])
                .to_owned(),
        )
    };
    let mut ways = ways.filter_map(host_of).chain(fleet.project.settings.kube_via.clone());
    match ways.any(|way| way == node.name || node.addresses.iter().any(|(_, its)| *its == way)) {
        true => Err(refusal(format!("the API is reached through {}", node.name))
            .hint("reach it through a load balancer, in the kubeconfig and in kubeadm's controlPlaneEndpoint")),
        false => Ok(()),
    }
}

/// `id` is a host of the roster, or else what `ssh` takes.
pub(crate) async fn adding(
    fleet: &Arc<Fleet>,
    id: &str,
    control_plane: bool,
    address: Option<String>,
) -> Survey {
    let all = with_machines(fleet).await?;
    let host = all.hosts.get(id).cloned().map_or_else(|| all.node_host(id, id), Ok)?;
    let grains = host.grains(&all).await.map_err(|it| {
        unreachable(&host, &it.message).hint("it needs an OS, sshd and a container runtime")
    })?;
    let name = field(&grains, "nodename").to_string().to_lowercase();
    if fleet.list_nodes().await?.iter().any(|node| node.name == name) {
        let hint = format!(
            "if that is left from an earlier install of this host, first run `saltern cluster remove {name}`"
        );
        return Err(refusal(format!("the cluster has a Node {name} already")).hint(hint).into());
    }
    let others: Vec<_> = all.hosts.values().filter(|it| it.id != id).cloned().collect();
    let (members, matched) = match_hosts(&all.with_hosts(others)).await?;
    let (peer, found) = peer(&members, &matched.nodes, "").await?;
    let version = fleet
        .cluster()
        .version()
        .await
        .map_err(|it| Diagnostic::error(Code::ClusterUnreachable, it.message))?;
    let settings = Value::map([
        ("host", Value::from(id)),
        ("node", (&name).into()),
        ("address", address.into()),
        ("control_plane", control_plane.into()),
        ("version", version_of(&version).map(|it| it.to_string()).into()),
        ("peer", peer.into()),
        ("cert_dir", field(&found, "cert_dir")),
        ("stacked", has(&found, "local_etcd").into()),
        ("patches", patches_folder(fleet)),
    ]);
    let fleet = members.with_hosts(members.hosts.values().cloned().chain([host]));
    let stored = Stored::new(&fleet, "add", format!("adding of {name}"), settings);
    Ok((fleet, stored))
}

/// The pillar that a roll gives to its join. The token and the certificate key come from a key on
/// the peer, so that every runner of this run has the same and the journal has neither.
pub(crate) async fn joining(
    fleet: &Arc<Fleet>,
    settings: &Value,
    salt: &str,
) -> Result<Value, Diagnostic> {
    let id = field(settings, "peer").to_string();
    let peer: &Arc<Host> = fleet.hosts.get(&id).ok_or_else(|| {
        refusal(format!("{id} is not among the hosts")).hint("give the roster that the run used")
    })?;
    let key = Value::map([("path", format!("{}/sa.key", field(settings, "cert_dir")))]);
    let seed = look_up(fleet, peer, "file.get_hash", key)
        .await
        .map_err(|cause| unreachable(peer, &cause))?;
    let derive = |purpose: &str, length| {
        sha256(format!("{purpose} {salt} {seed}").as_bytes())
            .chars()
            .take(length)
            .collect::<String>()
    };
    let (id, secret, certificate_key) =
        (derive("id", 6), derive("secret", 16), derive("certificates", 64));
    [&secret, &certificate_key].into_iter().for_each(|it| fleet.project.secrets.add(it));
    let found = discovery(fleet).await?.ok_or_else(|| {
        refusal("kube-public/cluster-info is missing or unreadable")
            .hint("run `kubeadm init phase bootstrap-token` on a control-plane host")
    })?;
    let expires = Timestamp::now()
        .checked_add(TOKEN_LIFE)
        .unwrap_or_default()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();
    let join = [
        ("endpoint", found.endpoint),
        ("ca_hash", found.ca_hash),
        ("token", format!("{id}.{secret}")),
        ("token_id", id),
        ("token_secret", secret),
        ("certificate_key", certificate_key),
        ("expires", expires),
        ("version", field(settings, "version").to_string()),
    ];
    let role = if has(settings, "control_plane") { "control-plane" } else { "node" };
    let server = [
        ("name", field(settings, "node")),
        ("addresses", Value::list(field(settings, "address").items().to_vec())),
    ];
    let rolling = [
        ("join", Value::map(join)),
        ("server", Value::map(server)),
        ("group", Value::map([("role", role.into()), ("join_config", Value::Null)])),
        ("options", Value::map([("validation_timeout", TIMEOUT_SECONDS)])),
    ];
    Ok(Value::map([("rolling", Value::map(rolling))]))
}
