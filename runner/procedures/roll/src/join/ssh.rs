//! Servers as hosts of a run.

use saltern_cluster::roll::Membership;
use saltern_contract::{Args, Failure};
use saltern_engine::Route;
use saltern_model::Value;
use saltern_orchestrator::RunContext;

use super::host_key::{host_key, pin};
use crate::config::{Declared, roster_entry};
use crate::openstack::{Instance, Mark};
use crate::wait::{Wait, advice, failure};

/// `roll.host`
pub(crate) async fn add_host(
    context: &RunContext,
    declared: &Declared,
    args: &Args,
) -> Result<String, Failure> {
    let (fleet, name) = (&context.fleet, args.name());
    if context.fleet_now(&Value::Null).hosts.get(name).is_some_and(|host| host.has_machine()) {
        return Ok(format!("{name} is a host of this run"));
    }
    let cloud = declared.cloud().map_err(failure)?;
    let server = Instance::get(&cloud, args.required_text("server_id")).await?;
    let server = server.ok_or_else(|| {
        Failure::new(format!("server {name} is gone; the next roll makes another"))
    })?;
    let group = declared.group(server.mark(Mark::Group).unwrap_or_default()).map_err(failure)?;
    let entry = roster_entry(group, name, args.required_text("address"));
    let mut entry = entry
        .map_err(|_| Failure::new(format!("{server} has no name and address that ssh can use")))?;
    let timeout = args.seconds("timeout").unwrap_or_default();
    let key = host_key(fleet, &cloud, &server, timeout).await?;
    let file = key.as_ref().map(|key| pin(&mut entry, &server, key)).transpose();
    let file = file
        .map_err(|error| Failure::new(format!("cannot write a file for the host key: {error}")))?;
    let host = fleet.new_host(name, Route::Ssh(Box::new(entry)));
    let mut wait = Wait::new(fleet, format!("{server} to answer over SSH"), timeout, advice(name));
    while let Err(refusal) = host.link.shell().await {
        // Only a new server may be on its way up.
        if !server.is_marked(Membership::Joining) {
            return Err(Failure::new(format!("cannot log in to {server}: {refusal}")));
        }
        wait.not_yet(refusal.message).await?;
    }
    context.add_host(host, file);
    let key = key.unwrap_or_else(|| "that known_hosts has".into());
    Ok(format!("{name} answers, with the host key {key}"))
}
