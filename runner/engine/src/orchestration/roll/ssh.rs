//! Servers as hosts of a run.

use std::io::Write;
use std::process::Stdio;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::host_key::{host_key, pin};
use saltern_cluster::roll::{Membership};
use saltern_contract::{Args, Failure};
use saltern_model::{Code, Diagnostic, Map, Position, Value};
use super::openstack::{Cloud, Instance, Mark};
use saltern_transport::{Roster, RosterEntry};
use tempfile::NamedTempFile;

use super::super::Campaign;
use super::declared::{Declared, Group};
use super::verbs::advice;
use super::wait::{Wait, failure};
use crate::Fleet;
use crate::fleet::Route;

/// How a server of this group is logged in to.
pub(super) fn entry(
    group: &Group,
    name: &str,
    address: &str,
) -> Result<RosterEntry, Vec<Diagnostic>> {
    let mut settings = group.ssh.clone().unwrap_or_else(|| Map::new().into());
    settings.merge(Value::map([("host", address)]));
    let roster = Roster::from_value(&Value::map([(name, settings)]), &|_| Position::new("", 0));
    let roster = roster.map_err(|errors| {
        let placed = |error: Diagnostic| {
            let said =
                error.message.split_once(": ").map_or(error.message.as_str(), |(_, said)| said);
            Diagnostic {
                hint: error.hint.clone(),
                ..group.invalid(format!("has a mistake under `ssh`: {said}"))
            }
        };
        errors.into_iter().map(placed).collect::<Vec<_>>()
    })?;
    Ok(roster.hosts.into_values().next().unwrap_or_default())
}

/// `roll.host`
pub(super) async fn admit(
    campaign: &Campaign,
    declared: &Declared,
    args: &Args,
) -> Result<String, Failure> {
    let (fleet, name) = (&campaign.fleet, args.name());
    if campaign.fleet_now(&Value::Null).hosts.get(name).is_some_and(|host| host.has_machine()) {
        return Ok(format!("{name} is a host of this run"));
    }
    let cloud = declared.cloud().map_err(failure)?;
    let server = Instance::get(&cloud, args.required_text("server_id")).await?;
    let server = server.ok_or_else(|| {
        Failure::new(format!("server {name} is gone; the next roll makes another"))
    })?;
    let group = declared.group(server.mark(Mark::Group).unwrap_or_default()).map_err(failure)?;
    let entry = entry(group, name, args.required_text("address"));
    let mut entry = entry
        .map_err(|_| Failure::new(format!("{server} has no name and address that ssh can use")))?;
    let timeout = args.seconds("timeout").unwrap_or_default();
    let key = host_key(fleet, &cloud, &server, timeout).await?;
    let file = key.as_ref().map(|key| pin(&mut entry, &server, key)).transpose();
    let file = file
        .map_err(|error| Failure::new(format!("cannot write a file for the host key: {error}")))?;
    let host = fleet.guest(name, Route::Ssh(Box::new(entry)));
    let mut wait = Wait::new(fleet, format!("{server} to answer over SSH"), timeout, advice(name));
    while let Err(refusal) = host.link.shell().await {
        // Only a new server may be on its way up.
        if !server.is_marked(Membership::Joining) {
            return Err(Failure::new(format!("cannot log in to {server}: {refusal}")));
        }
        wait.not_yet(refusal.message).await?;
    }
    campaign.add_host(host, file);
    let key = key.unwrap_or_else(|| "that known_hosts has".into());
    Ok(format!("{name} answers, with the host key {key}"))
}

