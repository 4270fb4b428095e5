//! The cluster's hosts, as far as SSH alone can tell.

use std::sync::Arc;

use saltern_engine::{Fleet, Host};
use saltern_model::{Call, Code, Diagnostic, Value};
use saltern_orchestrator::{Matched, match_hosts};

/// What `kubeadm.host` says of a host, or why it cannot.
pub(crate) type Installation = (Arc<Host>, Result<Value, String>);

pub(crate) async fn look_up(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    function: &str,
    arguments: Value,
) -> Result<Value, String> {
    let named = arguments.as_map().into_iter().flatten().filter(|(_, it)| !it.is_null());
    let named = named.map(|(key, it)| (key.to_string(), it.clone())).collect();
    host.look_up(fleet, &Call { function: function.into(), named, ..Call::default() }).await
}

/// With no roster, the Nodes.
pub(crate) async fn with_machines(fleet: &Arc<Fleet>) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    match fleet.has_machines() {
        true => Ok(fleet.clone()),
        false => fleet.on_nodes(&fleet.list_nodes().await?).await,
    }
}

/// The targeted hosts, of which each has to answer. The map is for the playbooks: it has their
/// `nodes`, and which are `control_plane` and `workers`.
pub(crate) async fn by_role(
    fleet: &Arc<Fleet>,
) -> Result<(Arc<Fleet>, Matched, Value), Vec<Diagnostic>> {
    let (fleet, matched) = match_hosts(fleet).await?;
    if let Some(host) =
        fleet.targeted().await?.iter().find(|it| !matched.nodes.contains_key(&it.id))
    {
        let error = unreachable(host, "it does not answer");
        return Err(error.hint("bring it back, or leave it out with --target").into());
    }
    let of_role = |wanted| {
        Value::list(
            matched.nodes.iter().filter(|(_, it)| it.is_control_plane == wanted).map(|(id, _)| id),
        )
    };
    let settings = Value::map([
        ("nodes", Value::map(matched.nodes.iter().map(|(id, node)| (id, &node.name)))),
        ("control_plane", of_role(true)),
        ("workers", of_role(false)),
    ]);
    Ok((fleet, matched, settings))
}

/// The folder on the hosts in which an upgrade looks for kubeadm's patches.
pub(crate) fn patches_folder(fleet: &Fleet) -> Value {
    let options = fleet.project.settings.options.get("kubernetes");
    options.and_then(|it| it.get("patches").cloned()).unwrap_or("/etc/kubernetes/patches".into())
}

pub(crate) async fn installations(fleet: &Arc<Fleet>, hosts: Vec<Arc<Host>>) -> Vec<Installation> {
    let answers = fleet.each(hosts.clone(), |fleet, host| async move {
        let answer = fleet
            .unless_stopped(async { Ok(look_up(&fleet, &host, "kubeadm.host", Value::Null).await) })
            .await;
        host.link.rest().await;
        answer
    });
    let answers =
        answers.await.into_iter().map(|it| it.unwrap_or_else(|error| Err(error.describe())));
    let as_root = |found: Value| match found.get("root").is_some_and(Value::is_truthy) {
        true => Ok(found),
        false => Err("its login is not root; set `sudo: true`".into()),
    };
    hosts.into_iter().zip(answers.map(|it| it.and_then(as_root))).collect()
}

/// Those that are control-plane hosts, or cannot say.
pub(crate) async fn control_plane(fleet: &Arc<Fleet>) -> Result<Vec<Installation>, Diagnostic> {
    let mut hosts = fleet.targeted().await?;
    hosts.retain(|host| host.node.as_ref().is_none_or(|node| node.is_control_plane()));
    let mut found = installations(fleet, hosts).await;
    found.retain(|(_, it)| it.as_ref().map_or(true, |it| has(it, "control_plane")));
    let none = || {
        refusal("none of the hosts is a control-plane host").hint("check the roster and --target")
    };
    if found.is_empty() { Err(none()) } else { Ok(found) }
}

/// Those with a member of etcd. Each host has to answer.
pub(crate) async fn etcd_hosts(fleet: &Arc<Fleet>) -> Result<Vec<(Arc<Host>, Value)>, Diagnostic> {
    let mut all = Vec::new();
    for (host, found) in control_plane(fleet).await? {
        let hint = "bring it back, or leave it out with --target";
        let found = found.map_err(|cause| unreachable(&host, &cause).hint(hint))?;
        all.extend(has(&found, "etcd_member").then_some((host, found)));
    }
    let external = || {
        refusal("no control-plane host runs an etcd member")
            .hint("an external etcd must be managed with its own tools")
    };
    if all.is_empty() { Err(external()) } else { Ok(all) }
}

pub(crate) fn has(value: &Value, key: &str) -> bool {
    value.get(key).is_some_and(Value::is_truthy)
}

/// Nothing if it is not there.
pub(crate) fn field(value: &Value, path: &str) -> Value {
    value.traverse(path, ":").cloned().unwrap_or_default()
}

pub(crate) fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::UnsafeProcedure, message)
}

pub(crate) fn unreachable(host: &Host, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::HostUnreachable, format!("cannot ask {}: {cause}", host.id))
}
