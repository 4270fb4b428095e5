//! Taking settings to a host's manifests, certificates and kubelet, and reading them back from there.

mod edits;
mod kubelet;
mod manifests;
mod names;

pub use edits::lookup as edits;
pub use kubelet::kubelet_updated;
pub use manifests::manifests_updated;
pub use names::certificate_names_updated;
use saltern_contract::{Args, Facts, Halt, Observed};

use super::ask::kubeadm::{Written, running};
use super::installation::Inspect;

/// It keeps what was replaced. `NAME.previous` is there while a change is not known to be good.
const BACKUPS: &str = "/etc/kubernetes/tmp/reconfigure";

fn is_unfinished(name: &str, facts: &Facts) -> Observed<bool> {
    Ok(facts.files().entry(&format!("{BACKUPS}/{name}.previous"))?.is_some())
}

/// What kubeadm makes of the settings, unless it objects or would write another minor's manifests.
fn written(args: &Args, facts: &Facts) -> Observed<Written> {
    let written = Written::desired(args, facts)?;
    if let Some(cause) = written.absence().map(String::from).or(written.rejection()) {
        return Err(Halt::refuse(format!("kubeadm cannot use the configuration: {cause}")));
    }
    match (written.version(), running(&*facts.host(&Inspect)?)) {
        (Some(own), Some(running)) if own.minor != running.minor => Err(Halt::refuse(format!(
            "kubeadm is at {own} and the API server at {running}; finish the upgrade first"
        ))),
        _ => Ok(written),
    }
}
