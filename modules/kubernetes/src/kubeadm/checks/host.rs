//! Whether a host is a kubeadm Node that can be worked on, and has what a version needs.

use saltern_contract::{
    Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec, unchecked,
};
use saltern_model::Value;
use saltern_transport::kube::Resource;
use serde_json::Value as Json;

use crate::check;
use crate::json::text;
use crate::kubeadm::ask::kubeadm::stored_kubelet_config;
use crate::kubeadm::installation::{Inspect, Installation};
use crate::simulated;

pub fn host_fit() -> StateSpec {
    let signature = Signature::new(
        "Checks that the login is root or has sudo, and that kubeadm has set the host up.",
    )
    .flag(
        "control_plane",
        false,
        "It must have the control plane's manifests, and `admin.conf`.",
    );
    check::spec(signature, Scope::Host, look_at_host)
}

fn look_at_host(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (host, found) = (
        facts.host(&Inspect)?,
        Findings::fine("kubeadm set this host up, and saltern has root on it"),
    );
    if !host.is_root() {
        let problem = "the login is not root, so nothing else was checked here; set `sudo: true` in the roster";
        return Ok(found.problems([problem.into()]));
    }
    let is_control_plane = args.flag("control_plane");
    let programs =
        ["kubeadm", "kubelet", "systemctl"].into_iter().filter(|it| host.path(it).is_none());
    let files = [
        ("kubelet.conf", host.part("files").contains("kubelet.conf")),
        ("admin.conf", !is_control_plane || host.part("files").contains("admin.conf")),
        ("manifests/kube-apiserver.yaml", !is_control_plane || host.is_control_plane()),
    ];
    let files = files.into_iter().filter(|(_, is_there)| !is_there).map(|(name, _)| {
        format!("there is no /etc/kubernetes/{name}; restore it, or leave the host out if kubeadm did not set it up")
    });
    let unlabelled = (host.is_control_plane() && !is_control_plane).then(|| {
        "it runs an API server, and its Node lacks the label node-role.kubernetes.io/control-plane; add that".into()
    });
    Ok(found
        .problems(programs.map(|name| format!("{name} is not on the PATH; install it")))
        .problems(files)
        .problems(unlabelled)
        .problems(copied_manifests(&host))
        .problems(other_kubelet(&host, facts)?))
}

/// The kubelet reads every file in the folder, and may run the old pod from a copy.
fn copied_manifests(host: &Installation) -> impl Iterator<Item = String> {
    host.part("control-plane pods").lines().filter_map(|line| {
        let (file, component) = (line.split_once(": ")?.0, line.rsplit_once(' ')?.1);
        (file != format!("/etc/kubernetes/manifests/{component}.yaml"))
            .then(|| format!("{file} is a second manifest of {component}, which the kubelet may run in place of the new one; move it out of that folder"))
    })
}

fn other_kubelet(host: &Installation, facts: &Facts) -> Observed<Option<String>> {
    let starts = host.kubelet_lines().filter_map(|(file, line)| {
        Some((file, line.trim().strip_prefix("ExecStart=")?.split_whitespace().next()?))
    });
    let started =
        starts.last().filter(|(_, path)| path.starts_with('/') && path.ends_with("/kubelet"));
    let (Some((file, started)), Some(known)) = (started, host.path("kubelet")) else {
        return Ok(None);
    };
    let files = facts.files();
    Ok((files.resolve(started)? != files.resolve(known)?).then(|| {
        format!(
            "{file} starts {started}, and an upgrade replaces {known}; make one a link to the other"
        )
    }))
}

pub fn host_supported() -> StateSpec {
    let signature = Signature::new(
        "Checks that the host meets the requirements of the new kubelet.",
    )
    .required("node", Kind::Text, "The Node's name.")
    .flag(
        "cgroup_v2",
        false,
        "Require cgroup v2, unless `kubelet-config` has `failCgroupV1: false`.",
    )
    .optional(
        "runtimes",
        Kind::Map,
        "The minimum version of each container runtime, by the name that a Node reports.",
    )
    .optional(
        "kernel",
        Kind::Text,
        "The minimum Linux kernel version. An older one gets a warning, since vendors backport.",
    );
    check::spec(signature, Scope::Host, look_at_support)
}

fn look_at_support(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (host, mut found) =
        (facts.host(&Inspect)?, Findings::fine("the host meets the new kubelet's requirements"));
    let config: Json = serde_yaml::from_str(&stored_kubelet_config(facts)?).unwrap_or_default();
    match host.part("cgroup") {
        _ if !args.flag("cgroup_v2") || config["failCgroupV1"] == false => {}
        "cgroup2fs" => {}
        "tmpfs" => found.problems.push(
            "it has cgroup v1, on which the new kubelet does not start; boot it with \
             systemd.unified_cgroup_hierarchy=1, or put `failCgroupV1: false` in the ConfigMap \
             kubelet-config and add --set kubeadm_flags=--ignore-preflight-errors=SystemVerification"
                .into(),
        ),
        _ => found.warnings.push(unchecked("its cgroup version", "/sys/fs/cgroup is not mounted")),
    }
    let kernel = host.part("kernel");
    let least = args.text("kernel").filter(|least| numbers(kernel) < numbers(least));
    found.warnings.extend(
        least.map(|least| format!("it runs Linux {kernel}, and {least} or later is advised")),
    );
    if let Some(runtimes) = args.get("runtimes").filter(|it| it.is_truthy()) {
        let node =
            simulated::current(facts, &Resource::NODE.object("", args.required_text("node")))?
                .unwrap_or_default();
        let reported = text(&node["status"]["nodeInfo"]["containerRuntimeVersion"]);
        let (name, version) = reported.split_once("://").unwrap_or_default();
        match runtimes.get(name).and_then(Value::scalar_text) {
            None => found.warnings.push(unchecked("its container runtime", format!("no minimum version is known for `{reported}`"))),
            Some(least) if numbers(version) < numbers(&least) => found.problems.push(format!(
                "it runs {name} {version}, and the new kubelet needs {least} or later; upgrade that first"
            )),
            Some(_) => {}
        }
    }
    Ok(found)
}

fn numbers(version: &str) -> Vec<u64> {
    version
        .split(|it: char| !it.is_ascii_digit())
        .filter_map(|number| number.parse().ok())
        .collect()
}
