//! `cluster backup`. It writes nothing on a host, so it takes no lock and works beside any other run.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use saltern_engine::{Applied, ApplyOptions, Fleet, Report, apply_to};
use saltern_model::{Diagnostic, Value};

use crate::hosts::{control_plane, field, look_up, refusal, unreachable, with_machines};
use crate::procedure::KEY;

/// With no `out`, into the current folder. `recipients` are age's.
pub async fn backup(
    fleet: &Arc<Fleet>,
    out: Option<&Path>,
    recipients: &[String],
) -> Result<Report<Applied>, Vec<Diagnostic>> {
    if let Some(taken) = out.filter(|path| path.exists()) {
        return Err(refusal(format!("{} exists already", taken.display()))
            .hint("give --out a new file")
            .into());
    }
    let ending = if recipients.is_empty() { "tar" } else { "tar.age" };
    let usual = || format!("cluster-{}.{ending}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
    let out = out.map_or_else(usual, |path| path.to_string_lossy().into());
    let fleet = with_machines(fleet).await?;
    let candidates = control_plane(&fleet).await?;
    let addresses = candidates.iter().filter_map(|(host, _)| Some((&host.id, host.destination()?)));
    let settings = [
        ("out", out.into()),
        ("recipients", Value::list(recipients)),
        ("addresses", Value::map(addresses)),
    ];
    let fleet = fleet.with_pillar(&Value::map([(KEY, Value::map(settings))]));
    let mut failures = Vec::new();
    for (host, found) in candidates {
        let answer = match found {
            Ok(found) => {
                look_up(&fleet, &host.renewed(), "etcd.members", field(&found, "etcd")).await
            }
            silent => silent,
        };
        match answer {
            Ok(_) => {
                let options =
                    ApplyOptions { sls: vec![format!("{KEY}.backup")], ..ApplyOptions::default() };
                return Ok(apply_to(&fleet, &[host.renewed()], options).await);
            }
            Err(cause) => failures.push(
                unreachable(&host, &cause).hint("a backup needs one host whose etcd answers"),
            ),
        }
    }
    Err(failures)
}
