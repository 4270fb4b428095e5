//! `node_drained`.

use std::time::Duration;

use async_trait::async_trait;
use saltern_cluster::drain::{Hindrance, Pod, Rules, Verdict};
use saltern_contract::{
    Args, Change, Claim, Decision, Facts, Kind, Observed, Parameter, Reader, Scope, Signature,
    State, StateSpec,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::kube::Resource;

use super::cordon::{Goal, node_signature};
use super::eviction::Eviction;
use super::find_node;
use super::pods::{self, Findings, PodQuery};
use crate::kinds;
use crate::simulated::Simulated;

pub fn with_rules(signature: Signature) -> Signature {
    let empty_dir = Parameter::new(
        "delete_emptydir_data",
        Kind::Bool,
        "Also evict pods with emptyDir volumes, whose data is then lost.",
    );
    signature
        .flag("ignore_daemonsets", true, "Leave the pods of DaemonSets in place. Otherwise they block the drain.")
        .flag("force", false, "Also evict pods that no controller would replace. PodDisruptionBudgets still apply.")
        .with(Parameter { default: Some(false.into()), ..empty_dir }.alias("delete_local_data"))
        .optional("allow_emptydir", Kind::list_of(Kind::Text), "Allow losing emptyDir data for these pods only: `NAMESPACE`, `LABEL=VALUE`, or `NAMESPACE/NAME` of a pod or its workload.")
        .flag("safe_to_evict", false, "Allow losing emptyDir data for pods that the cluster autoscaler's annotations mark as safe to evict.")
        .optional("pod_selector", Kind::Text, "Evict only the pods that match this label selector.")
        .optional("skip_wait_for_delete_timeout", Kind::Number, "Do not wait for pods that should have been gone for this many seconds, as on a dead node.")
        .optional("delete_pods", Kind::list_of(Kind::Text), "`namespace/name` of pods to delete directly, ignoring their PodDisruptionBudgets and the other options.")
        .flag("disable_eviction", false, "Delete every pod directly, ignoring PodDisruptionBudgets.")
}

pub fn rules(args: &Args) -> Rules {
    Rules {
        allow_emptydir: args.texts("allow_emptydir"),
        safe_to_evict: args.flag("safe_to_evict"),
        ignore_daemonsets: args.flag("ignore_daemonsets"),
        force: args.flag("force"),
        delete_emptydir_data: args.flag("delete_emptydir_data"),
        skip_wait_for_delete: args
            .seconds("skip_wait_for_delete_timeout")
            .filter(|it| !it.is_zero()),
        disable_eviction: args.flag("disable_eviction"),
        delete_pods: args.texts("delete_pods"),
    }
}

pub fn query(args: &Args) -> PodQuery {
    PodQuery {
        node: args.name().into(),
        pod_selector: args.text("pod_selector").map(String::from),
        rules: rules(args),
    }
}

pub fn drained() -> StateSpec {
    let signature = node_signature(
        "A Node is cordoned and its pods are evicted, as by `kubectl drain`. A drain that fails leaves the cordon.",
    );
    let signature = with_rules(signature)
        .optional("advice", Kind::Text, "Advice to show if the drain fails, instead of the default.")
        .optional(
            "grace_period",
            Kind::Int,
            "Seconds that each pod has to stop. By default, or if negative, the pod's own grace period.",
        )
        .default(
            "timeout",
            Kind::Number,
            300,
            "Seconds to wait for PodDisruptionBudgets to allow the evictions, and for the pods to terminate.",
        );
    StateSpec::new(signature, |args, _| Ok(Box::new(Drained(read(args)?)))).scope(Scope::Cluster)
}

fn read(args: &Args) -> Result<Eviction, Diagnostic> {
    if let Some(name) = args.texts("delete_pods").iter().find(|name| !name.contains('/')) {
        let problem = args.invalid("delete_pods", format!("`{name}` has no namespace"));
        return Err(problem.hint(format!("write `NAMESPACE/{name}`")));
    }
    let timeout = args.seconds("timeout").filter(|it| *it > Duration::ZERO).ok_or_else(|| {
        args.invalid("timeout", "a drain cannot wait for ever")
            .hint("give a number of seconds above 0")
    })?;
    let grace = args.int("grace_period").and_then(|seconds| u64::try_from(seconds).ok());
    let advice = args.text("advice").map(String::from);
    Ok(Eviction { query: query(args), grace, timeout, advice, expected: Vec::new() })
}

struct Drained(Eviction);

impl Drained {
    /// Less the pods that an earlier state of a dry run would have removed.
    fn findings(&self, facts: &Facts) -> Observed<Findings> {
        let (found, simulated) = (facts.live(&self.0.query)?, Simulated::of(facts));
        let remains = |pod: &Pod| {
            simulated.get(&Resource::POD.object(&pod.namespace, &pod.name)) != Some(None)
        };
        let pods = found.pods.iter().filter(|(pod, _)| remains(pod)).cloned().collect();
        Ok(Findings { pods, budgets: found.budgets.clone() })
    }
}

#[async_trait]
impl State for Drained {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (id, node) = find_node(facts, &self.0.query.node)?;
        let findings = self.findings(facts)?;
        pods::check_allowed(&id.name, &findings.pods, self.0.advice.as_deref())?;
        let cordon = Goal::Cordoned.mutation(&id, &node)?;
        if cordon.is_none() && findings.pods.is_empty() {
            return Ok(Decision::done(format!("{id} is already drained")));
        }
        let warn = |(pod, Hindrance { is_lasting, reason, .. }): (&Pod, Hindrance)| {
            format!(
                "\n  {pod} would {}: {reason}",
                if is_lasting { "block it" } else { "have to wait" }
            )
        };
        let warnings: String = findings.hindrances().into_iter().map(warn).collect();
        let mut change =
            Change::new(format!("would drain {id}{warnings}"), format!("drained {id}"));
        // Pods that an earlier drain moves may land here, and spend the same budgets.
        if !warnings.is_empty() || facts.has_simulated() {
            change = change.uncertain(
                "the pods and their PodDisruptionBudgets may have changed by the time of the drain",
            );
        }
        if let Some(cordon) = cordon {
            change = change.change("cordoned", true).action(cordon);
        }
        for (key, wanted) in [("evicted", Verdict::Evict), ("deleted", Verdict::Delete)] {
            let pods = findings.pods.iter().filter(|(_, verdict)| *verdict == wanted);
            let names: Vec<Value> = pods.map(|(pod, _)| pod.full_name().into()).collect();
            if !names.is_empty() {
                change = change.change(key, names);
            }
        }
        let expected = findings.pods.into_iter().map(|(pod, _)| pod).collect();
        Ok(change.lengthy().action(Eviction { expected, ..self.0.clone() }).into())
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        kinds::require_cluster(reader.cluster()).await
    }
}
