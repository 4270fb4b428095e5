//! Edits by hand to kube-proxy and CoreDNS, which kubeadm replaces.

use async_trait::async_trait;
use saltern_cluster::edits::{edits, pod_settings};
use saltern_contract::{
    Args, Facts, Failure, Findings, LiveQuestion, Observed, Reader, Scope, Signature, StateSpec,
    unchecked,
};
use saltern_transport::kube::{Edit, ObjectId, Resource};
use serde_json::Value as Json;

use super::manifests::all_or_cause;
use crate::kubeadm::ask::kubeadm::{Written, declare};
use crate::kubeadm::config;
use crate::{check, json, simulated};

/// Each with its key in the ClusterConfiguration, and how an edit is kept.
const ADDONS: [(&str, Resource, &str, &str); 2] = [
    (
        "kube-proxy",
        Resource::DAEMON_SET,
        "proxy",
        "to manage it yourself, set `proxy.disabled` in kubeadm-config",
    ),
    (
        "coredns",
        Resource::DEPLOYMENT,
        "dns",
        "keep it in a `corednsdeployment` patch, or set `dns.disabled` in kubeadm-config",
    ),
];

pub fn addons_unedited() -> StateSpec {
    let signature = Signature::new(
        "Checks that kube-proxy's DaemonSet and CoreDNS's Deployment have no manual edits that a control-plane host's kubeadm would overwrite.",
    );
    check::spec(declare(signature), Scope::Host, look)
}

pub fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (config, mut found) = (
        config::stored(facts)?,
        Findings::fine("the add-ons have no manual edits that kubeadm would overwrite"),
    );
    for (name, resource, key, advice) in ADDONS {
        let id = resource.object("kube-system", name);
        let Some(now) = simulated::current(facts, &id)?.filter(|_| config[key]["disabled"] != true)
        else {
            continue;
        };
        let mut written = Vec::new();
        for kubeadm in Written::by_all(args, facts)? {
            written.push(match kubeadm.addon(name, &resource.kind) {
                Ok(object) => Result::clone(&*facts.live(&AsStored(id.clone(), object))?)
                    .map(|it| settings(&it)),
                Err(cause) => Err(cause),
            });
        }
        match all_or_cause(written.into_iter()) {
            Err(cause) => found.warnings.push(unchecked(format!("{name} for manual edits"), cause)),
            Ok(written) => found.problems.extend(
                edits(&settings(&now), &written)
                    .iter()
                    .map(|edit| format!("{id} is about to {edit}; {advice}")),
            ),
        }
    }
    Ok(found)
}

/// kubeadm keeps the number of replicas.
fn settings(workload: &Json) -> Json {
    let mut all = workload["spec"].clone();
    ["template", "replicas"].into_iter().for_each(|key| json::remove(&mut all, &[key]));
    json::merge(&mut all, &pod_settings(&workload["spec"]["template"]));
    all
}

/// An object with the defaults that the server would give it.
#[derive(Clone, Debug)]
pub struct AsStored(pub ObjectId, pub Json);

#[async_trait]
impl LiveQuestion for AsStored {
    type Answer = Result<Json, String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        Ok(reader
            .cluster()
            .dry_run(&self.0, &Edit::Replace(self.1.clone()))
            .await
            .map_err(|it| it.message))
    }
}
