//! What a restore has to know: the backup, the members that it makes, and what it loses.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use saltern_engine::{Fleet, Host};
use saltern_model::{Code, Diagnostic, Value};

use crate::hosts::{etcd_hosts, field, has, look_up, refusal, with_machines};
use crate::procedure::Stored;
use crate::run::Survey;

/// The revision moves on by this much for each second since [`EPOCH`], so that it passes every one
/// that a client has seen, also after a second restore from the same backup.
const BUMP_A_SECOND: i64 = 1000;
const EPOCH: i64 = 1_700_000_000;

pub(crate) async fn survey(fleet: &Arc<Fleet>, backup: &Path, identity: Option<&Path>) -> Survey {
    let whole = |path: &Path| {
        Value::from(std::path::absolute(path).unwrap_or(path.into()).to_string_lossy().as_ref())
    };
    let mut settings =
        Value::map([("backup", whole(backup)), ("identity", identity.map(whole).into())]);
    let info = look_up(fleet, &fleet.runner, "etcd.backup_info", settings.clone()).await.map_err(|cause| {
        Diagnostic::error(Code::UnreadableFile, cause).hint("give a file written by `cluster backup` or `etcd.snapshot`, and --identity if it is encrypted")
    })?;
    let fleet = match with_machines(fleet).await {
        Ok(fleet) => fleet,
        Err(errors) => hosts_of(fleet, &info, errors)?,
    };
    let hosts = etcd_hosts(&fleet).await?;
    let mut warnings = Vec::new();
    for (host, found) in &hosts {
        warnings.extend(compare_keys(&fleet, host, found, &info).await?);
    }
    warnings.insert(0, lost_writes(&fleet, &hosts, &info).await?);
    let now = Timestamp::now();
    settings.merge(Value::map([
        ("sha256", field(&info, "sha256")),
        ("stamp", now.strftime("%Y%m%dT%H%M%SZ").to_string().into()),
        ("bump", (BUMP_A_SECOND * (now.as_second() - EPOCH).max(1_000_000)).into()),
        (
            "members",
            Value::map(hosts.iter().map(|(host, found)| (&host.id, field(found, "etcd_member")))),
        ),
        ("etcd", Value::map(hosts.iter().map(|(host, found)| (&host.id, field(found, "etcd"))))),
        ("warnings", Value::list(warnings)),
    ]));
    let title = format!("restore of etcd to {}", taken(&info));
    let stored = Stored::new(&fleet, "restore", title, settings);
    Ok((fleet, stored))
}

fn taken(info: &Value) -> String {
    let time = field(info, "taken").to_string().parse::<Timestamp>().unwrap_or_default();
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// With no roster and no API, the control plane as the backup has it.
fn hosts_of(
    fleet: &Fleet,
    info: &Value,
    mut errors: Vec<Diagnostic>,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let addresses = field(info, "about:addresses");
    let Some(addresses) = addresses.as_map().filter(|it| !it.is_empty()) else {
        errors.push(
            refusal("cannot get the list of hosts from the API server or from this file")
                .hint("give the control-plane hosts in a --roster"),
        );
        return Err(errors);
    };
    let hosts = addresses
        .iter()
        .map(|(id, address)| fleet.node_host(&id.to_string(), &address.to_string()));
    Ok(fleet.with_hosts(hosts.collect::<Result<Vec<_>, _>>()?))
}

/// The data is of no use without the keys that it was written with.
async fn compare_keys(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    found: &Value,
    info: &Value,
) -> Result<Option<String>, Diagnostic> {
    let hash = async |path: Value| {
        look_up(fleet, host, "file.get_hash", Value::map([("path", path)]))
            .await
            .unwrap_or_default()
    };
    let [ca, encryption] = ["about:sa_key", "about:encryption_config"].map(|key| field(info, key));
    if !ca.is_null() && ca != hash(format!("{}/sa.pub", field(found, "cert_dir")).into()).await {
        let message = format!(
            "{} has a different service account key from the backup, which may be from another cluster",
            host.id
        );
        return Err(refusal(message).hint(
            "if the backup is from this cluster, first restore the PKI from the backup's files.tar",
        ));
    }
    let differs =
        !encryption.is_null() && encryption != hash(field(found, "encryption_config")).await;
    Ok(differs.then(|| {
        format!("{} has a different encryption configuration from the backup's files.tar; without its keys, no Secret can be read", host.id)
    }))
}

/// In words. It refuses if a member that is left out still runs, since that would keep the old data.
async fn lost_writes(
    fleet: &Arc<Fleet>,
    hosts: &[(Arc<Host>, Value)],
    info: &Value,
) -> Result<String, Diagnostic> {
    let since =
        format!("every write since {} is lost, and what was deleted since comes back", taken(info));
    for (host, found) in hosts {
        let mut access = field(found, "etcd");
        let Ok(members) = look_up(fleet, host, "etcd.status", access.clone()).await else {
            continue;
        };
        let is_ours = |member: &Value| {
            hosts.iter().any(|(_, it)| field(it, "etcd_member:name") == field(member, "name"))
        };
        if let Some(other) = members.items().iter().find(|it| has(it, "version") && !is_ours(it)) {
            let message = format!(
                "the etcd member {} is still running and is not among the hosts, so there would be two clusters",
                field(other, "name")
            );
            return Err(refusal(message).hint(
                "include its host in this restore, or stop its etcd and its API server first",
            ));
        }
        access.merge(Value::map([("revision", field(info, "revision"))]));
        let Ok(Value::Map(counts)) = look_up(fleet, host, "etcd.written_since", access).await
        else {
            break;
        };
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(count.as_int()));
        let counts: Vec<_> =
            counts.iter().map(|(resource, count)| format!("{resource} {count}")).collect();
        return Ok(format!(
            "{since}. Objects written since: {}",
            if counts.is_empty() { "none".into() } else { counts.join(", ") }
        ));
    }
    let why = if has(info, "revision") {
        "no member answers"
    } else {
        "for a plain etcd snapshot, only the file's timestamp is known"
    };
    Ok(format!("{since}. They cannot be listed: {why}"))
}
