//! Whether the new kubelet would start, and what of the old one's settings it would lose.

use saltern_cluster::edits::edits;
use saltern_contract::{
    Args, Facts, Failure, Findings, HostQuestion, Kind, Observed, Scope, Signature, StateSpec,
    unchecked,
};
use saltern_transport::Output;
use serde_json::Value as Json;

use super::manifests::all_or_cause;
use crate::kubeadm::ask::kubeadm::{Written, declare, stored_kubelet_config};
use crate::kubeadm::ask::kubelet::Kubelet;
use crate::kubeadm::desired::{Desired, where_to_edit};
use crate::kubeadm::installation::{Inspect, KUBELET_CONFIG, KubeletFlag};
use crate::{check, json};

const FLAGS_FILE: &str = "/var/lib/kubelet/kubeadm-flags.env";

fn subject(args: &Args) -> String {
    args.text("version").map_or("the new kubelet".into(), |version| format!("kubelet {version}"))
}

pub fn kubelet_flags_known() -> StateSpec {
    let signature = Signature::new(
        "Checks that the new kubelet accepts each flag that the host starts its kubelet with.",
    )
    .optional(
        "removed",
        Kind::Map,
        "More flags to refuse, without their dashes, and what to do about each.",
    )
    .optional(
        "dropped",
        Kind::list_of(Kind::Text),
        "Flags that kubeadm removes from `kubeadm-flags.env` by itself.",
    );
    check::spec(declare(signature), Scope::Host, look_at_flags)
}

fn look_at_flags(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (host, kubelet, subject) =
        (facts.host(&Inspect)?, Kubelet::ask(args, facts)?, subject(args));
    let is_dropped = |it: &KubeletFlag| {
        it.file == FLAGS_FILE && args.texts("dropped").iter().any(|name| name == it.name)
    };
    let rejected =
        host.kubelet_flags().into_iter().filter(|it| !is_dropped(it)).filter_map(|flag| {
            let KubeletFlag { name, file, .. } = flag;
            let noted =
                args.get("removed").and_then(|removed| removed.get(&name.replace('_', "-")));
            let asked = || (kubelet.rejects(name) == Ok(true)).then(|| "remove it there".into());
            let advice = noted.map(ToString::to_string).or_else(asked)?;
            Some(format!("{subject} would not start with --{name}, in {file}; {advice}"))
        });
    let unasked = kubelet
        .rejects("")
        .err()
        .map(|cause| unchecked(format!("the flags against {subject}"), cause));
    Ok(Findings::fine(format!("{subject} accepts its flags")).problems(rejected).warnings(unasked))
}

pub fn kubelet_config_accepted() -> StateSpec {
    let signature = Signature::new(
        "Checks that the new kubelet accepts the configuration that kubeadm would give it, and the host's feature gates.",
    );
    check::spec(declare(check::with_version(signature)), Scope::Host, |args, facts| {
        let subject = subject(args);
        Ok(match Kubelet::ask(args, facts)?.objection() {
            Err(cause) => Findings::unchecked(format!("the configuration against {subject}"), cause),
            Ok(objection) => Findings::fine(format!("{subject} accepts its configuration")).problems(
                objection.map(|it| format!("{subject} would not start: {it}; fix that {}, or where a patch or flag sets it", where_to_edit(args, "kubelet-config"))),
            ),
        })
    })
}

pub fn kubelet_unedited() -> StateSpec {
    let signature = Signature::new(
        "Checks that the kubelet's configuration has no manual edits that kubeadm would overwrite, and that no packaged systemd unit or drop-in has been edited.",
    );
    check::spec(declare(signature), Scope::Host, look_at_edits)
}

pub fn look_at_edits(args: &Args, facts: &Facts) -> Observed<Findings> {
    let host = facts.host(&Inspect)?;
    let mut found = Findings::fine("the upgrade would keep the kubelet's settings");
    if args.text("folder").is_none_or(str::is_empty)
        && !Desired::is_given(args)
        && let Some(manager) = host.manager()
    {
        found.problems.extend(facts.host(&EditedUnits(manager))?.iter().map(|file| {
            format!("{file} was edited, and the new package replaces it; move the edit to a file in /etc/systemd/system/kubelet.service.d")
        }));
    }
    let now = match serde_yaml::from_str::<Json>(host.part("kubelet config")) {
        Ok(now) if now.is_object() => now,
        _ => {
            return Ok(found.warnings([unchecked(
                "the kubelet's configuration",
                format!("{KUBELET_CONFIG} is missing or is not YAML"),
            )]));
        }
    };
    let written =
        match all_or_cause(Written::by_all(args, facts)?.iter().map(|it| it.file("config"))) {
            Ok(written) => written,
            Err(cause) => {
                return Ok(found
                    .problems([unchecked(format!("{KUBELET_CONFIG} for manual edits"), cause)]));
            }
        };
    // kubeadm leaves out what is false or zero by default, and takes the runtime from the host.
    let stored: Json = serde_yaml::from_str(&stored_kubelet_config(facts)?).unwrap_or_default();
    let runtime = serde_json::json!({"containerRuntimeEndpoint": now["containerRuntimeEndpoint"]});
    let both_forms = written.iter().flat_map(|written| {
        [stored.clone(), Json::Null].map(|mut whole| {
            json::merge(&mut whole, written);
            json::merge(&mut whole, &runtime);
            whole
        })
    });
    let completed: Vec<_> = both_forms.collect();
    Ok(found.problems(edits(&now, &completed).iter().map(|edit| {
        format!(
            "{KUBELET_CONFIG} is about to {edit}; to keep the current setting, put it {}, or in a `kubeletconfiguration` patch",
            where_to_edit(args, "kubelet-config")
        )
    })))
}

/// systemd's files among those that differ from what their package has.
#[derive(Clone, Debug)]
struct EditedUnits(&'static str);

impl HostQuestion for EditedUnits {
    type Answer = Vec<String>;

    fn name(&self) -> Option<String> {
        Some(format!("edited kubelet units {}", self.0))
    }

    fn script(&self) -> String {
        let verify = if self.0 == "apt" { "dpkg --verify" } else { "rpm --verify --nodeps" };
        format!("for package in kubeadm kubelet; do {verify} $package; done 2>/dev/null; :")
    }

    fn parse(&self, output: Output) -> Result<Vec<String>, Failure> {
        let text = output.text();
        // A `c` after the marks is a configuration file, which an upgrade keeps.
        let changed =
            text.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [marks, path] if marks.contains('5') && path.contains("/systemd/") => {
                    Some(path.into())
                }
                _ => None,
            });
        Ok(changed.collect())
    }
}
