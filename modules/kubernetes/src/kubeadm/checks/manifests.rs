//! Edits by hand to the control plane's manifests, which kubeadm writes afresh.

use saltern_cluster::edits::{Edit, edits, pod_settings};
use saltern_cluster::static_pod::StaticPod;
use saltern_contract::{
    Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec, unchecked,
};

use crate::check;
use crate::kubeadm::ask::kubeadm::{Written, declare};
use crate::kubeadm::desired::Desired;
use crate::kubeadm::installation::Inspect;
use crate::kubeadm::settings::place_of;

/// The answers that there are, or if there is none the first cause.
pub fn all_or_cause<T>(answers: impl Iterator<Item = Result<T, String>>) -> Result<Vec<T>, String> {
    let (found, causes): (Vec<_>, Vec<_>) = answers.partition(Result::is_ok);
    if found.is_empty() { causes } else { found }.into_iter().collect()
}

pub fn manifests_unedited() -> StateSpec {
    let signature = Signature::new(
        "Checks that the control plane's static pod manifests have no manual edits: they must match what the host's kubeadm generates from `kubeadm-config` and the patches.",
    )
    .optional("flags", Kind::Map, "Has no effect: kubeadm itself is asked.")
    .optional("volumes", Kind::list_of(Kind::Text), "Has no effect: kubeadm itself is asked.");
    check::spec(declare(signature), Scope::Host, look)
}

pub fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (host, all) = (facts.host(&Inspect)?, Written::by_all(args, facts)?);
    let mut found =
        Findings::fine("the manifests have no manual edits that kubeadm would overwrite");
    for (component, manifest) in &host.manifests {
        let place = match Desired::is_given(args) {
            true => "in the pillar".into(),
            false => format!("under `{}` in kubeadm-config", place_of(component).join(".")),
        };
        let is_lost = |edit: &&Edit| !(Desired::is_given(args) && edit.is_repeated_flag());
        match all_or_cause(all.iter().map(|it| Ok(pod_settings(&it.file(component)?)))) {
            Err(cause) => found.problems.push(unchecked("the manifests for manual edits", cause)),
            Ok(written) => found.problems.extend(
                edits(&pod_settings(&manifest.0), &written).iter().filter(is_lost).map(|edit| {
                    format!(
                        "{component} is about to {edit}; to keep the current setting, put it {place}, or in a patch"
                    )
                }),
            ),
        }
    }
    found.problems.dedup();
    Ok(found)
}

pub fn etcd_data_kept() -> StateSpec {
    let signature = Signature::new(
        "Checks that kubeadm would start the host's etcd on the data that it has now.",
    );
    check::spec(declare(signature), Scope::Host, look_at_data)
}

fn look_at_data(args: &Args, facts: &Facts) -> Observed<Findings> {
    let host = facts.host(&Inspect)?;
    let Some(etcd) = host.manifests.get("etcd") else {
        return Ok(Findings::fine("this host does not run etcd"));
    };
    let folder = |pod: &StaticPod| {
        let folder = pod.data_folder().ok_or("etcd's manifest mounts no data folder")?;
        Ok::<_, String>(folder.to_string_lossy().into_owned())
    };
    let now = folder(etcd).map_err(saltern_contract::Halt::refuse)?;
    let written = all_or_cause(
        Written::by_all(args, facts)?.iter().map(|it| folder(&StaticPod(it.file("etcd")?))),
    );
    let found = Findings::fine(format!("etcd's data stays in {now}"));
    let then = match written.map(|mut all| all.pop().unwrap_or_default()) {
        Ok(then) => then,
        Err(cause) => {
            return Ok(found
                .problems([unchecked(format!("that etcd keeps using its data in {now}"), cause)]));
        }
    };
    let files = facts.files();
    Ok(found.problems((files.resolve(&now)? != files.resolve(&then)?).then(|| {
        format!(
            "etcd's data is in {now}, and kubeadm would start it on whatever {then} holds; set \
             `etcd.local.dataDir` in kubeadm-config if every member has it there, or else move the data"
        )
    })))
}
