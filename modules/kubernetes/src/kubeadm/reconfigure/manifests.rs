//! `manifests_updated`

use async_trait::async_trait;
use saltern_cluster::edits::{edits, pod_settings};
use saltern_cluster::static_pod::StaticPod;
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, Halt, Kind, Observed, Outcome, Rule, Signature,
    StateSpec, Writer,
};
use saltern_transport::{Request, quote};
use serde_json::Value as Json;

use super::{BACKUPS, is_unfinished, written};
use crate::json::{items, text};
use crate::kubeadm::ask::kubeadm::declare_host;
use crate::kubeadm::images::Trial;
use crate::kubeadm::installation::{Inspect, PATH};
use crate::{diff, yaml};

const ADVICE: &str = "Fix the pillar or the patch, and run `saltern resume --accept-changes`.";

pub fn manifests_updated() -> StateSpec {
    let signature = Signature::new(
        "Writes the control plane's static pod manifests as kubeadm generates them from `settings`, keeping the running versions. Each component first checks its flags, in its own image. The manifests are replaced one at a time, and the host restores the old one if a pod does not become ready.",
    )
    .default("timeout", Kind::Number, 240, "Seconds to wait for each pod to become ready.");
    Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide }
        .state(declare_host(signature))
        .command()
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (host, written) = (facts.host(&Inspect)?, written(args, facts)?);
    let timeout = args.seconds("timeout").unwrap_or_default().as_secs();
    let mut script =
        format!("{PATH}backups={BACKUPS} timeout={timeout}\n{}", include_str!("manifests.sh"));
    let (mut pods, mut diffs) = (Vec::new(), String::new());
    // By name, etcd comes first and the API server next, which is the order that they need.
    for (component, now) in &host.manifests {
        let mut new = StaticPod(written.file(component).map_err(Halt::refuse)?);
        let mut file = format!("{}\n", written.text(component).map_err(Halt::refuse)?);
        let (before, after) = (pod_settings(&now.0), pod_settings(&new.0));
        // A version is for an upgrade to change, and etcd may be ahead of kubeadm's own.
        if before["image"] == after["image"] {
            file = file.replacen(
                &format!("image: {}\n", new.image()),
                &format!("image: {}\n", now.image()),
                1,
            );
            new =
                StaticPod(serde_yaml::from_str(&file).map_err(|it| Halt::refuse(it.to_string()))?);
        }
        if edits(&before, &[after]).is_empty() && !is_unfinished(component, facts)? {
            continue;
        }
        let words = [component, &file, &probe(&new), &probe(now)].map(|word| quote(word));
        script += &format!("replace {}\n", words.join(" "));
        let path = format!("/etc/kubernetes/manifests/{component}.yaml");
        diffs += &diff::of_texts(&path, &shown(now, now), &shown(&new, now));
        pods.push((component.clone(), Ok(new)));
    }
    if pods.is_empty() {
        return Ok(Decision::done("the manifests are up to date"));
    }
    let names = pods.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let trial = Trial { pods, has_ctr: host.path("ctr").is_some(), advice: ADVICE };
    let change = Change::new(
        format!("would check the flags of, and restart: {names}"),
        format!("restarted {names}"),
    );
    Ok(change.change("diff", diffs).action(Replace { trial, script }).into())
}

/// The URL by which the kubelet tells that it is ready, or nothing.
fn probe(pod: &StaticPod) -> String {
    let main = &pod.0["spec"]["containers"][0];
    let mut probes = ["readinessProbe", "livenessProbe"].iter().map(|key| &main[key]["httpGet"]);
    let Some(get) = probes.find(|it| it.is_object()) else { return String::new() };
    let named = items(&main["ports"]).find(|port| port["name"] == get["port"]);
    let port = named.map_or(&get["port"], |it| &it["containerPort"]);
    let host = get["host"].as_str().unwrap_or("127.0.0.1");
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    let scheme = if get["scheme"] == "HTTPS" { "https" } else { "http" };
    format!("{scheme}://{host}:{port}{}", text(&get["path"]))
}

/// In one style, and without the values of variables, which may be secrets.
fn shown(pod: &StaticPod, before: &StaticPod) -> String {
    let mut shown = pod.0.clone();
    for kind in ["containers", "initContainers"] {
        let old: Vec<_> = items(&before.0["spec"][kind]).flat_map(|it| items(&it["env"])).collect();
        let containers = shown.pointer_mut(&format!("/spec/{kind}")).and_then(Json::as_array_mut);
        let lists =
            containers.into_iter().flatten().filter_map(|it| it.get_mut("env")?.as_array_mut());
        for variable in lists.flatten().filter(|it| it.get("value").is_some()) {
            let is_same = old.contains(&&*variable);
            variable["value"] =
                if is_same { diff::HIDDEN } else { diff::HIDDEN_AND_CHANGED }.into();
        }
    }
    shown.sort_all_objects();
    yaml::write(&shown)
}

struct Replace {
    trial: Trial,
    script: String,
}

#[async_trait]
impl Action for Replace {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        self.trial.perform(writer, outcome).await?;
        let output = writer.run(Request::new(&self.script)).await?;
        match output.text() {
            _ if output.succeeded() => Ok(()),
            said if said.is_empty() => Err(Failure::of_command("replace the manifests", &output)),
            said => Err(Failure::new(format!("{said}\n{ADVICE}"))),
        }
    }
}
