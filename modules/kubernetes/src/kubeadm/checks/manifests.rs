//! Edits by hand to the control plane's manifests, which kubeadm writes afresh.

use saltern_cluster::static_pod::Sources;
use saltern_contract::files::{Files, decode, join};
use saltern_contract::{Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec};
use saltern_model::Value;

use crate::check;
use crate::kubeadm::config;
use crate::kubeadm::installation::Inspect;

pub fn manifests_unedited() -> StateSpec {
    let signature = Signature::new(
        "Checks that the host's static pods have no flag, volume, variable or container that neither kubeadm, `kubeadm-config` nor a patch would put back.",
    )
    .required("flags", Kind::Map, "By component: kubeadm's own flags, each with its value if that is always the same.")
    .required("volumes", Kind::list_of(Kind::Text), "The names of kubeadm's own volumes.")
    .optional("patches", Kind::Path, "The folder on the host that kubeadm's `--patches` will name.");
    check::spec(signature, Scope::Host, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (host, config) = (facts.host(&Inspect)?, config::stored(facts)?);
    let mut found =
        Findings::fine("kubeadm would keep the flags, volumes and variables of its manifests");
    for (component, manifest) in &host.manifests {
        let (key, part) = match component.as_str() {
            "kube-apiserver" => ("apiServer", &config["apiServer"]),
            "kube-controller-manager" => ("controllerManager", &config["controllerManager"]),
            "kube-scheduler" => ("scheduler", &config["scheduler"]),
            _ => ("etcd.local", &config["etcd"]["local"]),
        };
        let own = args.get("flags").and_then(|flags| flags.get(component)?.as_map());
        let own = own.into_iter().flatten().filter_map(|(flag, it)| {
            Some((flag.as_str()?, it.items().iter().filter_map(Value::as_str).collect()))
        });
        let sources = Sources {
            own_flags: own.collect(),
            own_volumes: args.list("volumes").iter().filter_map(Value::as_str).collect(),
            config: part.clone(),
            patches: &patches_of(component, args.text("patches"), &facts.files())?,
        };
        found.problems.extend(manifest.hand_edits(&sources).iter().map(|edit| {
            format!("{component} is about to lose {edit}; put it under `{key}` in kubeadm-config, or in a patch")
        }));
    }
    Ok(found)
}

/// kubeadm goes by the start of a patch's name.
fn patches_of(component: &str, folder: Option<&str>, files: &Files) -> Observed<String> {
    let Some(folder) = folder else { return Ok(String::new()) };
    let mut names = files.list(folder)?;
    names.retain(|name| {
        name.starts_with(component) && [".yaml", ".json"].iter().any(|it| name.ends_with(it))
    });
    let texts = Files::together(names.iter().map(|name| files.read(&join(folder, name))))?;
    Ok(texts.iter().flatten().map(|bytes| decode(bytes) + "\n").collect())
}
