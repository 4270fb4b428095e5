//! `kubeadm.edits`: a host's edits by hand, as settings and patches.

use saltern_cluster::edits::pruned;
use saltern_cluster::patches;
use saltern_cluster::static_pod::StaticPod;
use saltern_contract::{Args, Facts, FunctionSpec, Halt, Observed, Signature};
use saltern_model::Value;
use saltern_transport::kube::Resource;
use serde_json::{Map, Value as Json, json};

use super::{kubelet, names, written};
use crate::json::{fields, items, text};
use crate::kubeadm::ask::kubeadm::{Written, declare};
use crate::kubeadm::checks::{AsStored, lost_edits};
use crate::kubeadm::config;
use crate::kubeadm::installation::Inspect;
use crate::kubeadm::settings::{place_of, takes_list};
use crate::{json, simulated, yaml};

const COMPONENTS: [&str; 4] = ["apiServer", "controllerManager", "scheduler", "etcd"];

pub fn lookup() -> FunctionSpec {
    let signature = Signature::new(
        "The host's manual edits, which kubeadm would overwrite: `lost` describes them; then come the `extra_args`, certificate `names` and `kubelet` settings that differ; and the `patches` that would preserve everything but the names. `stored` is the cluster's configuration, as settings, and `files` the patches that the host has.",
    );
    FunctionSpec::lookup(declare(signature), |args, facts| look(args, facts).map(Value::from))
}

fn look(args: &Args, facts: &Facts) -> Observed<Json> {
    let (host, written) = (facts.host(&Inspect)?, written(args, facts)?);
    let [now, new] = kubelet::configs(&host, &written)?;
    let kubelet = patches::of_config(&now, &new);
    let mut found = vec![("kubeletconfiguration", "merge", kubelet.clone())];
    let (mut extra_args, mut lost, mut by_hand) =
        (Map::default(), lost_edits(args, facts)?, Map::default());
    let can_repeat = takes_list(&config::stored(facts)?).map_err(Halt::refuse)?;
    for (component, now) in &host.manifests {
        let new = StaticPod(written.file(component).map_err(Halt::refuse)?);
        let mut flags = patches::changed_flags(now, &new);
        // A host's own address does not belong in the configuration of all.
        let is_own = |value: &&str| host.api().is_some_and(|(address, _)| value.contains(address));
        flags.retain(|_, values| !values.iter().any(is_own) && (can_repeat || values.len() < 2));
        let flags = flags.into_iter().map(|(name, values)| (name, one_or_many(values)));
        extra_args
            .extend(place_of(component).first().map(|key| (key.to_string(), flags.collect())));
        found.push((component, "json", patches::of_flags(now, &new)));
        found.push((component, "strategic", patches::of_static_pod(now, &new)));
    }
    if host.is_control_plane() {
        found.push(("corednsdeployment", "strategic", coredns(&written, facts)?));
        for each in names::compare(args, facts)?.into_iter().filter(|it| !it.by_hand.is_empty()) {
            let key = each.place.trim_start_matches('/').replace('/', ".");
            lost.extend(
                each.by_hand
                    .iter()
                    .map(|name| format!("{key} lacks {name}, which the certificate has")),
            );
            by_hand.insert(key, json!(each.by_hand));
        }
    }
    // `_` sorts after the `.` and the `+` of the admin's own patches, and kubeadm goes by name.
    let found = found.into_iter().filter_map(|(target, kind, patch)| {
        Some((format!("{target}_adopted+{kind}.yaml"), yaml::write(&patch?)))
    });
    Ok(json!({
        "lost": lost,
        "extra_args": extra_args,
        "names": by_hand,
        "kubelet": kubelet,
        "patches": found.collect::<Json>(),
        "stored": stored(facts)?,
        "files": files(args, facts)?,
    }))
}

fn one_or_many<T: Into<Json>>(mut values: Vec<T>) -> Json {
    if values.len() > 1 { values.into() } else { values.pop().into() }
}

fn coredns(written: &Written, facts: &Facts) -> Observed<Option<Json>> {
    let id = Resource::DEPLOYMENT.object("kube-system", "coredns");
    let is_managed = config::stored(facts)?["dns"]["disabled"] != true;
    let now = simulated::current(facts, &id)?.filter(|_| is_managed);
    // What cannot be compared is among the lost edits.
    let (Some(now), Ok(new)) = (now, written.addon("coredns", "Deployment")) else {
        return Ok(None);
    };
    let new = facts.live(&AsStored(id, new))?;
    Ok(Result::as_ref(&new).ok().and_then(|new| patches::of_deployment(&now, new)))
}

fn stored(facts: &Facts) -> Observed<Json> {
    let (mut cluster, mut kubelet) = (config::stored(facts)?, config::stored_kubelet(facts)?);
    let mut extra_args = Map::default();
    for component in COMPONENTS {
        let path = [place_of(component), &["extraArgs"]].concat();
        let given = path.iter().fold(&cluster, |below, key| &below[key]);
        let listed = items(given).map(|flag| {
            let same = items(given).filter(|it| it["name"] == flag["name"]);
            (text(&flag["name"]).into(), one_or_many(same.map(|it| it["value"].clone()).collect()))
        });
        let flags: Map<_, _> =
            fields(given).map(|(key, it)| (key.clone(), it.clone())).chain(listed).collect();
        extra_args.extend((!flags.is_empty()).then(|| (component.into(), flags.into())));
        json::remove(&mut cluster, &path);
    }
    for key in ["apiVersion", "kind", "kubernetesVersion"] {
        [&mut cluster, &mut kubelet].into_iter().for_each(|config| json::remove(config, &[key]));
    }
    Ok(json!({"config": pruned(&cluster), "extra_args": extra_args, "kubelet": pruned(&kubelet)}))
}

/// Those that kubeadm reads, by name.
fn files(args: &Args, facts: &Facts) -> Observed<Map<String, Json>> {
    let (files, mut all) = (facts.files(), Map::default());
    let Some(folder) = args.text("patches") else { return Ok(all) };
    let names = if files.target(folder)?.is_some() { files.list(folder)? } else { Vec::new() };
    for name in names.into_iter().filter(|name| name.ends_with(".yaml") || name.ends_with(".json"))
    {
        let bytes = files.read(&format!("{folder}/{name}"))?.unwrap_or_default();
        all.insert(name, String::from_utf8_lossy(&bytes).into());
    }
    Ok(all)
}
