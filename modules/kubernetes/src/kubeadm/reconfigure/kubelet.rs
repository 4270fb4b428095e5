//! `kubelet_updated`

use async_trait::async_trait;
use saltern_cluster::edits::edits;
use saltern_cluster::node::Node;
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, Halt, Kind, Observed, Outcome, Rule, Signature,
    StateSpec, Writer,
};
use saltern_transport::kube::Resource;
use saltern_transport::{Request, quote};
use serde_json::Value as Json;

use super::{BACKUPS, is_unfinished, written};
use crate::kubeadm::ask::kubeadm::{Written, declare_host};
use crate::kubeadm::installation::{Inspect, Installation, KUBELET_CONFIG};
use crate::kubeadm::kubelet::Kubelet;
use crate::{diff, simulated, yaml};

const RUNTIME: &str = "containerRuntimeEndpoint";

pub fn kubelet_updated() -> StateSpec {
    let signature = Signature::new(
        "Writes the kubelet's configuration as kubeadm generates it from `settings`. After a change the kubelet is restarted, and the old file is restored if its Node does not report Ready again.",
    )
    .optional("name", Kind::Text, "The Node's name. The id, by default.")
    .default("timeout", Kind::Number, 120, "Seconds.");
    Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide }.state(declare_host(signature))
}

/// The kubelet's file as it is, and as kubeadm would write it with this host's runtime.
pub fn configs(host: &Installation, written: &Written) -> Observed<[Json; 2]> {
    let now = serde_yaml::from_str(host.part("kubelet config")).ok().filter(Json::is_object);
    let now = now.ok_or_else(|| {
        Halt::refuse(format!("{KUBELET_CONFIG} is missing or is not YAML; fix it"))
    })?;
    let mut new = written.file("config").map_err(Halt::refuse)?;
    crate::json::merge(&mut new, &serde_json::json!({RUNTIME: now[RUNTIME]}));
    Ok([now, new].map(|mut config| {
        config.sort_all_objects();
        config
    }))
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let [now, new] = configs(&*facts.host(&Inspect)?, &written(args, facts)?)?;
    if edits(&now, std::slice::from_ref(&new)).is_empty() && !is_unfinished("kubelet", facts)? {
        return Ok(Decision::done("the kubelet's configuration is up to date"));
    }
    let node = Resource::NODE.object("", args.name());
    let version = simulated::current(facts, &node)?.and_then(|it| Node::from_json(&it).kubelet);
    let version = version.ok_or_else(|| {
        Halt::refuse(format!("{node} reports no kubelet; check that the host has joined"))
    })?;
    let restart = Kubelet { node, version, timeout: args.seconds("timeout").unwrap_or_default() };
    let text = yaml::write(&new);
    let change =
        Change::new("would update and restart the kubelet", "updated and restarted the kubelet");
    let diff = diff::of_texts(KUBELET_CONFIG, &yaml::write(&now), &text);
    Ok(change.change("diff", diff).action(Replace { text, restart }).into())
}

struct Replace {
    text: String,
    restart: Kubelet,
}

#[async_trait]
impl Action for Replace {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let run = async |doing, script: &str| {
            let start =
                format!("set -e; file={KUBELET_CONFIG} previous={BACKUPS}/kubelet.previous");
            writer.must(doing, Request::new(format!("{start}\n{script}")).leaves_no_process()).await
        };
        let write = format!(
            "(umask 077; mkdir -p {BACKUPS})\n[ -e $previous ] || cp -p $file $previous\n\
             cp -p $file $file~; printf %s {} >$file~; sync $file~; mv $file~ $file",
            quote(&self.text)
        );
        run("write the kubelet's configuration", &write).await?;
        let Err(mut failure) = self.restart.perform(writer, outcome).await else {
            return run("keep the old file", &format!("mv $previous {BACKUPS}/kubelet.yaml"))
                .await
                .map(drop);
        };
        run("put the kubelet's old configuration back", "cp -p $previous $file").await?;
        if self.restart.perform(writer, outcome).await.is_ok() {
            run("remove the old file", "rm $previous").await?;
            failure.message += "\nThe old configuration is back, and the Node is Ready again.";
        } else {
            failure.message += "\nThe old configuration is back, but the Node is NOT Ready.";
        }
        Err(failure)
    }
}
