//! The cluster's versions and its stored configuration, against a coming version.

use saltern_cluster::node::{version_of, version_of_image};
use saltern_cluster::skew::{Running, Upgrade};
use saltern_contract::{
    Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec, unchecked,
};

use crate::check;
use crate::health::{CONTROL_PLANE_PODS, Nodes, SystemPods};
use crate::json::{fields, text};
use crate::kubeadm::config;
use crate::kubeadm::installation::API_SERVER;

pub fn skew_allowed() -> StateSpec {
    let signature = Signature::new(
        "Checks that every API server and kubelet stays within the version skew policy on the way to a version.",
    );
    let signature = check::with_version(signature)
        .optional(
            "control_plane",
            Kind::list_of(Kind::Text),
            "The control-plane Nodes that will be upgraded; all by default.",
        )
        .default(
            "kubelet_lag",
            Kind::Int,
            3,
            "How many minor versions a kubelet may lag behind, as the target version's kubeadm allows.",
        );
    check::spec(signature, Scope::Cluster, look_at_skew)
}

fn look_at_skew(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (target, nodes) = (&check::target(args)?, facts.live(&Nodes)?);
    let pods = facts.live(&SystemPods(CONTROL_PLANE_PODS))?;
    let mut found = Findings::fine(format!("the skew policy allows {target}"));
    let (mut api_servers, mut left_out) = (Vec::new(), Vec::new());
    for node in nodes.iter().filter(|node| node.is_control_plane()) {
        let pod = pods.iter().find(|pod| {
            pod["spec"]["nodeName"] == *node.name
                && pod["metadata"]["labels"]["component"] == API_SERVER
        });
        let seen =
            pod.and_then(|pod| version_of_image(text(&pod["spec"]["containers"][0]["image"])));
        if seen.is_none() {
            let name = &node.name;
            let cause =
                "it has no mirror pod with a version, so the kubelet's version was used instead";
            found
                .warnings
                .push(unchecked(format!("the version of the API server on {name}"), cause));
        }
        let version = seen.or(node.kubelet.clone());
        api_servers.extend(version.map(|version| Running { node: node.name.clone(), version }));
        if args.get("control_plane").is_some() && !args.texts("control_plane").contains(&node.name)
        {
            left_out.push(node.name.clone());
        }
    }
    let kubelets = nodes.iter().filter_map(|node| {
        Some(Running { node: node.name.clone(), version: node.kubelet.clone()? })
    });
    let upgrade = Upgrade {
        target,
        api_servers: &api_servers,
        kubelets: &kubelets.collect::<Vec<_>>(),
        left_out: &left_out,
        most_lag: args.int("kubelet_lag").and_then(|lag| lag.try_into().ok()).unwrap_or(0),
    };
    Ok(found.problems(upgrade.objections()))
}

pub fn config_fits() -> StateSpec {
    let texts = || Kind::list_of(Kind::Text);
    let signature = Signature::new("Checks the ClusterConfiguration in `kubeadm-config`.")
        .optional("version", Kind::Text, "The `kubernetesVersion` that it must have.")
        .optional(
            "api_versions",
            texts(),
            "The API versions that it may be written in, such as `v1beta4`.",
        )
        .optional("removed_gates", texts(), "kubeadm feature gates that it must not contain.");
    check::spec(signature, Scope::Cluster, look_at_config)
}

fn look_at_config(args: &Args, facts: &Facts) -> Observed<Findings> {
    const EDIT: &str = "`kubectl -n kube-system edit configmap kubeadm-config`";
    let config = config::stored(facts)?;
    let (stored, form) = (text(&config["kubernetesVersion"]), text(&config["apiVersion"]));
    let mut found = Findings::fine(format!("kubeadm-config has {stored}, as {form}"));
    if args.get("version").is_some() && version_of(stored) != Some(check::target(args)?) {
        let wanted = args.required_text("version");
        found.problems.push(format!("kubeadm-config has {stored}, and not {wanted}"));
    }
    let known = args.texts("api_versions");
    if !known.is_empty() && !known.iter().any(|it| form.rsplit('/').next() == Some(it)) {
        found.problems.push(format!(
            "kubeadm-config is written as {form}, and the new kubeadm reads {}; convert it with \
             `kubeadm config migrate` and {EDIT}",
            known.join(" and ")
        ));
    }
    let removed = args.texts("removed_gates");
    let gates = fields(&config["featureGates"]).filter(|(gate, _)| removed.contains(gate));
    Ok(found.problems(gates.map(|(gate, _)| {
        format!("the new kubeadm refuses the feature gate {gate}; remove it with {EDIT}")
    })))
}
