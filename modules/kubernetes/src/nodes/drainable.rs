//! Checks of a drain: of one Node, pod by pod, and of all, workload by workload.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap, HashSet};

use saltern_cluster::drain::{Budget, Pod, Rules, Verdict, hindrances};
use saltern_cluster::node::Node;
use saltern_cluster::scheduling::Prospect;
use saltern_contract::{
    Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec, unchecked,
};
use saltern_model::list_briefly;

use super::cordon::node_signature;
use super::drain::{query, rules, with_rules};
use super::snapshot::{Cluster, WholeCluster};
use super::{find_node, pods};
use crate::check;

const TOPICS: [&str; 4] = ["emptydir", "bare-pods", "budgets", "scheduling"];

/// What a drain would do to a pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Blocks,
    IsAllowed,
    Waits,
    StaysPending,
    MayStayPending,
    Unknown,
    AllReplicas,
}

struct Obstacle<'a> {
    pod: &'a Pod,
    effect: Effect,
    reason: String,
}

impl Effect {
    /// `place` is ` of w1, w2`, or nothing.
    fn report(self, who: &str, place: &str, reason: &str, found: &mut Findings) {
        let drain = format!("the drain{place}");
        let (lines, line) = match self {
            Self::Blocks => (&mut found.problems, format!("{who} would block {drain}: {reason}")),
            Self::IsAllowed => (&mut found.allowed, format!("{who} would block {drain}: {reason}")),
            Self::Waits => (&mut found.warnings, format!("{who} would have to wait: {reason}")),
            Self::StaysPending => {
                (&mut found.warnings, format!("{who} would stay Pending during {drain} ({reason})"))
            }
            Self::MayStayPending => (
                &mut found.warnings,
                format!(
                    "{who} may stay Pending during {drain}: there is room for only some of the evicted pods"
                ),
            ),
            Self::Unknown => {
                (&mut found.warnings, unchecked(format!("where {who} would be scheduled"), reason))
            }
            Self::AllReplicas => (
                &mut found.warnings,
                format!(
                    "{who} would lose all its replicas in {drain}; spread them, or give it a PodDisruptionBudget"
                ),
            ),
        };
        lines.push(line);
    }
}

fn signature(signature: Signature) -> Signature {
    with_rules(signature).optional(
        "allow_budgets",
        Kind::list_of(Kind::Text),
        "`namespace/name` of PodDisruptionBudgets that will be lifted during the drain, for example by an operator.",
    )
}

fn refusals<'a>(args: &Args, verdicts: &[(&'a Pod, Verdict)]) -> Vec<Obstacle<'a>> {
    let refusal = |(pod, verdict): &(&'a Pod, Verdict)| {
        let Verdict::Refuse(why) = verdict else { return None };
        let reason = pods::reason(why, args.text("advice")).into();
        Some(Obstacle { pod, effect: Effect::Blocks, reason })
    };
    verdicts.iter().filter_map(refusal).collect()
}

/// A budget that waits for a replacement waits for ever if that has no Node.
fn budgets<'a>(
    args: &Args,
    verdicts: &[(&'a Pod, Verdict)],
    budgets: &[impl Borrow<Budget>],
    forecast: impl FnOnce() -> Vec<(&'a Pod, Prospect)>,
) -> Vec<Obstacle<'a>> {
    let evicted = verdicts.iter().filter(|(_, verdict)| *verdict != Verdict::Delete);
    let (hindered, allowed) =
        (hindrances(evicted.map(|it| it.0), budgets), args.texts("allow_budgets"));
    let forecast = if hindered.is_empty() { Vec::new() } else { forecast() };
    let prospects: HashMap<_, _> = forecast.iter().map(|(pod, it)| (pod.full_name(), it)).collect();
    let obstacles = hindered.into_iter().map(|(pod, hindrance)| {
        let (blocks, reason) = match prospects.get(&pod.full_name()) {
            Some(Prospect::Unschedulable(why)) if !hindrance.is_lasting => (
                true,
                format!("{}, and no other Node takes pods like it ({why})", hindrance.reason),
            ),
            _ => (hindrance.is_lasting, hindrance.reason),
        };
        let effect = match blocks {
            true if hindrance.budgets.iter().all(|it| allowed.contains(it)) => Effect::IsAllowed,
            true => Effect::Blocks,
            false => Effect::Waits,
        };
        Obstacle { pod, effect, reason }
    });
    obstacles.collect()
}

fn scheduling<'a>(cluster: &'a Cluster, node: &str) -> Vec<Obstacle<'a>> {
    let only_here = cluster.scheduling.held_only_by(node);
    let obstacle = |(pod, prospect): (&'a Pod, _)| {
        let is_guarded = || cluster.budgets.near([pod]).iter().any(|budget| budget.covers(pod));
        let (effect, reason) = match prospect {
            Prospect::Unschedulable(why) => (Effect::StaysPending, why),
            Prospect::Contended => (Effect::MayStayPending, String::new()),
            Prospect::Unknown(why) => (Effect::Unknown, why.into()),
            Prospect::Fits if only_here.contains(&pod.workload()) && !is_guarded() => {
                (Effect::AllReplicas, String::new())
            }
            Prospect::Fits => return None,
        };
        Some(Obstacle { pod, effect, reason })
    };
    cluster.scheduling.forecast(&[node]).into_iter().filter_map(obstacle).collect()
}

pub fn node_drainable() -> StateSpec {
    let about = "Checks that no pod would block a drain of a Node. One that would only have to wait gets a warning.";
    check::spec(signature(node_signature(about)), Scope::Cluster, look_at_one)
}

fn look_at_one(args: &Args, facts: &Facts) -> Observed<Findings> {
    let node = args.name();
    find_node(facts, node)?;
    let here = facts.live(&query(args))?;
    let verdicts: Vec<_> = here.pods.iter().map(|(pod, verdict)| (pod, *verdict)).collect();
    let has_to_wait = here.hindrances().iter().any(|(_, hindrance)| !hindrance.is_lasting);
    let cluster = if has_to_wait { facts.live(&WholeCluster)? } else { Default::default() };
    let mut obstacles = refusals(args, &verdicts);
    obstacles
        .extend(budgets(args, &verdicts, &here.budgets, || cluster.scheduling.forecast(&[node])));
    let mut found = Findings::fine(format!("nothing blocks a drain of Node {node}"));
    for Obstacle { pod, effect, reason } in obstacles {
        effect.report(&pod.to_string(), "", &reason, &mut found);
    }
    Ok(found)
}

pub fn nodes_drainable() -> StateSpec {
    let about = Signature::new(
        "Checks the drain of each Node from one read of the cluster, and names each workload once. A pod that could not be scheduled on another Node gets a warning.",
    )
    .optional("except", Kind::list_of(Kind::Text), "Nodes to skip. Windows Nodes are always skipped.")
    .optional("version", Kind::Text, "Leave out the Nodes whose kubelet has this version.")
    .optional("only", Kind::one_of(&TOPICS), "Check only this kind of problem.");
    let mut signature = signature(about);
    signature.parameters.retain(|parameter| parameter.name != "pod_selector");
    check::spec(signature, Scope::Cluster, look_at_all)
}

fn look_at_all(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (cluster, rules) = (facts.live(&WholeCluster)?, rules(args));
    let version = args.get("version").map(|_| check::target(args)).transpose()?;
    let left_out: HashSet<_> = args.texts("except").into_iter().collect();
    let is_done = |node: &Node| version.is_some() && node.kubelet == version;
    let due = cluster
        .nodes
        .iter()
        .filter(|it| !it.is_windows() && !is_done(it) && !left_out.contains(&it.name));
    let mut found = Findings::fine("nothing blocks a drain");
    let mut by_workload = BTreeMap::<_, (String, Vec<String>)>::new();
    for Node { name: node, .. } in due {
        let topics =
            TOPICS.into_iter().filter(|it| args.text("only").is_none_or(|only| only == *it));
        for Obstacle { pod, effect, reason } in
            topics.flat_map(|it| obstacles(it, args, &rules, &cluster, node))
        {
            // A refusal's reason is the same on every Node, and a workload may have several.
            let cause = reason
                .split(['(', ';'])
                .next()
                .filter(|_| effect == Effect::Blocks)
                .map(String::from);
            let (_, nodes) =
                by_workload.entry((effect, pod.workload(), cause)).or_insert((reason, Vec::new()));
            if nodes.last() != Some(node) {
                nodes.push(node.clone());
            }
        }
    }
    for ((effect, workload, _), (reason, nodes)) in by_workload {
        effect.report(&workload, &format!(" of {}", list_briefly(&nodes)), &reason, &mut found);
    }
    Ok(found)
}

/// Each topic is judged as if the others were allowed, so that none hides another.
fn obstacles<'a>(
    topic: &str,
    args: &Args,
    rules: &Rules,
    cluster: &'a Cluster,
    node: &str,
) -> Vec<Obstacle<'a>> {
    let verdicts = |rules: Rules| cluster.verdicts(node, &rules);
    match topic {
        "emptydir" => refusals(
            args,
            &verdicts(Rules { force: true, ignore_daemonsets: true, ..rules.clone() }),
        ),
        "bare-pods" => {
            refusals(args, &verdicts(Rules { delete_emptydir_data: true, ..rules.clone() }))
        }
        "budgets" => {
            let verdicts = verdicts(rules.clone());
            let near = cluster.budgets.near(verdicts.iter().map(|(pod, _)| *pod));
            let mut found =
                budgets(args, &verdicts, &near, || cluster.scheduling.forecast(&[node]));
            // That a budget spaces a Node's evictions out is its job, and no news.
            let is_spent = |it: &Obstacle| {
                near.iter().any(|budget| budget.covers(it.pod) && budget.is_spent())
            };
            found.retain(|it| it.effect != Effect::Waits || is_spent(it));
            found
        }
        _ => scheduling(cluster, node),
    }
}
