//! The cluster's Nodes as hosts: with no roster, and as grains.

use std::process::Stdio;
use std::sync::Arc;

use saltern_cluster::node::Node;
use saltern_model::{Code, Diagnostic, Map, Position, Value};
use saltern_transport::kube::{ApiErrorKind, Resource, Selector};
use saltern_transport::{Roster, RosterEntry};

use super::Fleet;
use super::host::Host;
use super::link::Route;
use crate::project::Settings;

const ADDRESS_TYPES: [&str; 5] =
    ["InternalIP", "ExternalIP", "Hostname", "InternalDNS", "ExternalDNS"];
const BY_NAME: &str = "name";

impl Fleet {
    pub fn has_machines(&self) -> bool {
        self.hosts.values().any(|host| host.has_machine())
    }

    /// The control plane first.
    pub async fn list_nodes(&self) -> Result<Vec<Node>, Diagnostic> {
        let listed = self.cluster().list(&Resource::NODE, &Selector::default()).await;
        let listed = listed.map_err(|error| {
            let is_input = error.kind == ApiErrorKind::Invalid;
            Diagnostic::error(
                if is_input { Code::NoCluster } else { Code::ClusterUnreachable },
                error.message,
            )
        })?;
        let mut nodes: Vec<_> = listed.iter().map(Node::from_json).collect();
        nodes.sort_by_key(|node| !node.is_control_plane());
        Ok(nodes)
    }

    /// With a host for each of these Nodes that can have one, in place of its own.
    pub async fn on_nodes(&self, nodes: &[Node]) -> Result<Arc<Self>, Vec<Diagnostic>> {
        let nodes: Vec<_> = nodes.iter().filter(|node| !node.is_windows()).collect();
        let Some(first) = nodes.first() else {
            let error = Diagnostic::error(Code::NoHosts, "the cluster has no Linux Node");
            return Err(error.hint("check --kubeconfig and --context").into());
        };
        let kind = address_type(&self.project.settings, first).await?;
        let mut hosts = Vec::new();
        for node in nodes {
            let address = node.address(&kind).unwrap_or(&node.name);
            hosts.push(self.node_host(&node.name, address)?.as_node(Node::clone(node)));
        }
        Ok(self.with_hosts(hosts))
    }

    /// A host that no roster lists, with the login that `nodes` in `saltern.yaml` gives.
    pub fn node_host(&self, id: &str, address: &str) -> Result<Arc<Host>, Vec<Diagnostic>> {
        Ok(self.new_host(id, Route::Ssh(Box::new(login(&self.project.settings, id, address)?))))
    }
}

pub(super) fn login(
    settings: &Settings,
    id: &str,
    address: &str,
) -> Result<RosterEntry, Vec<Diagnostic>> {
    let mut entry = Map::from_iter([("sudo".into(), true.into())]);
    entry.extend(settings.nodes.iter().filter_map(Value::as_map).flat_map(Map::clone));
    entry.shift_remove("address");
    entry.insert("host".into(), address.into());
    let roster = Roster::from_value(&Value::map([(id, entry)]), &|_| place(settings))?;
    Ok(roster.hosts.into_values().next().unwrap_or_default())
}

fn place(settings: &Settings) -> Position {
    let file = settings.folder.join(crate::SETTINGS_FILE);
    let text = std::fs::read_to_string(&file).unwrap_or_default();
    saltern_modules::line_of_key(&text, &file.to_string_lossy(), &["nodes"])
}

/// By name if that is how this machine knows the first Node, and else by its internal address.
async fn address_type(settings: &Settings, first: &Node) -> Result<String, Diagnostic> {
    match settings.nodes.as_ref().and_then(|nodes| nodes.get("address")).map(Value::to_string) {
        Some(kind) if kind == BY_NAME || ADDRESS_TYPES.contains(&kind.as_str()) => Ok(kind),
        Some(kind) => {
            Err(Diagnostic::error(Code::InvalidSetting, format!("a Node has no address `{kind}`"))
                .at(&place(settings))
                .hint(format!("use {BY_NAME}, or one of {}", ADDRESS_TYPES.join(", "))))
        }
        None => {
            let is_configured = async |name: &str| {
                ssh_settings(settings, name).await
                    != ssh_settings(settings, "unknown.invalid").await
            };
            let address = first.address("InternalIP").unwrap_or_default();
            let by_name = is_configured(&first.name).await
                || (!is_configured(address).await && resolves_to_itself(first).await);
            Ok(if by_name { BY_NAME } else { "InternalIP" }.into())
        }
    }
}

/// What the ssh config says of a destination, less what merely repeats its name.
async fn ssh_settings(settings: &Settings, destination: &str) -> Vec<String> {
    let mut ssh = tokio::process::Command::new("ssh");
    ssh.args(settings.ssh_config.iter().flat_map(|file| ["-F".as_ref(), file.as_os_str()]));
    let answer = ssh.args(["-G", "--", destination]).stdin(Stdio::null()).output().await;
    let text = answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned());
    let is_telling = |line: &&str| !line.starts_with("controlpath ");
    let lines = text.as_deref().unwrap_or_default().lines().filter(is_telling);
    lines.map(|line| line.strip_suffix(destination).unwrap_or(line).to_owned()).collect()
}

async fn resolves_to_itself(node: &Node) -> bool {
    let found = tokio::net::lookup_host((node.name.as_str(), 0)).await;
    found.into_iter().flatten().any(|found| node.ips().any(|ip| ip == found.ip()))
}

/// `roles` and `labels` give way to the host's own grains of those names.
pub(super) fn add_grains(node: &Node, grains: &mut Map) {
    let (roles, labels) = (Value::list(node.roles()), Value::map(&node.labels));
    grains.entry("roles".into()).or_insert(roles.clone());
    grains.entry("labels".into()).or_insert(labels.clone());
    let whole = [("name", Value::from(&node.name)), ("roles", roles), ("labels", labels)];
    grains.insert("node".into(), Value::map(whole));
}
