//! Whether a host is a kubeadm Node that can be worked on, and whether its kubelet would start.

use saltern_contract::{Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec};

use crate::check;
use crate::kubeadm::installation::Inspect;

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
    let (host, found) =
        (facts.host(&Inspect)?, Findings::fine("it is a kubeadm host, and this is root"));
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
        .problems(unlabelled))
}

pub fn kubelet_flags_known() -> StateSpec {
    let signature = Signature::new(
        "Checks that the kubelet is started with no flag that a coming version lacks.",
    )
    .required(
        "removed",
        Kind::Map,
        "Each such flag, without its dashes, and what to do about it.",
    );
    check::spec(signature, Scope::Host, |args, facts| {
        let host = facts.host(&Inspect)?;
        let rejected = host.kubelet_flags().into_iter().filter_map(|(flag, file)| {
            let advice = args.get("removed")?.get(&flag.replace('_', "-"))?;
            Some(format!("the new kubelet would not start with --{flag}, in {file}; {advice}"))
        });
        Ok(Findings::fine("the new kubelet knows its flags").problems(rejected))
    })
}
