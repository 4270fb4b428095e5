//! Whether each pod of a drain finds another Node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::constraints::admits;
use super::resources::Resources;
use super::snapshot::{Domains, NodeInfo, PodInfo, Role, Snapshot};
use crate::drain::Pod;

/// As the scheduler does, a trial stops looking once it has found this many Nodes for a pod.
const ENOUGH_NODES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prospect {
    Fits,
    /// No Node can take it, and why.
    Unschedulable(String),
    /// It fits by itself, but others of the same drain may take its room.
    Contended,
    /// It depends on this, which the forecast does not follow.
    Unknown(&'static str),
}

/// Why a Node does not take a pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal<'a> {
    Cordon,
    Taint,
    Labels,
    Volume,
    Room(&'a str),
    OtherPods,
}

/// What the pods that have left, and those placed so far, change.
#[derive(Clone, Default)]
struct Moves {
    requested: HashMap<usize, Resources>,
    domains: Domains,
}

struct Drain<'a> {
    cluster: &'a Snapshot,
    nodes: HashSet<usize>,
    cordon: Json,
    /// The terms that select an evicted pod, which cannot be followed as it moves.
    moving_terms: HashSet<usize>,
    emptied: Moves,
}

impl Snapshot {
    /// For each pod that would be replaced if these Nodes were drained together.
    pub fn forecast(&self, nodes: &[&str]) -> Vec<(&Pod, Prospect)> {
        let drained = || nodes.iter().filter_map(|name| self.node(name));
        let mut drain = Drain {
            cluster: self,
            nodes: nodes.iter().filter_map(|name| self.number(name)).collect(),
            cordon: json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}),
            moving_terms: HashSet::new(),
            emptied: Moves::default(),
        };
        for node in drained() {
            let mut staying = Resources::default();
            for info in node.pods.iter().filter(|info| info.is_active()) {
                if info.is_evicted() {
                    drain.emptied.domains.add(&self.terms, info, node, -1);
                    drain.moving_terms.extend(&info.selected_by);
                } else {
                    staying.add(&info.requests);
                }
            }
            let number = node.name.as_str().and_then(|name| self.number(name));
            drain.emptied.requested.extend(number.map(|number| (number, staying)));
        }
        let pods: Vec<_> =
            drained().flat_map(|it| &it.pods).filter(|it| it.is_replaced()).collect();
        pods.iter().map(|info| &info.pod).zip(drain.prospects(&pods)).collect()
    }
}

impl<'a> Drain<'a> {
    fn prospects(&self, pods: &[&'a PodInfo]) -> Vec<Prospect> {
        let choices: Vec<_> =
            pods.iter().map(|pod| self.choices(pod, &self.emptied, 0).len()).collect();
        let left_out = self.left_out(pods, &choices);
        let is_sure = |at: usize| choices.get(at) != Some(&0) && !left_out.contains(&at);
        // One pod's victims may leave room for another too.
        let preempts =
            pods.iter().enumerate().any(|(at, pod)| !is_sure(at) && self.may_preempt(pod));
        let prospect = |(at, pod): (usize, &&PodInfo)| match self.unknown_rule(pod) {
            _ if pod.constraints.has_other_scheduler => {
                Prospect::Unknown("it uses a non-default scheduler")
            }
            Some(rule) if is_sure(at) => Prospect::Unknown(rule),
            None if is_sure(at) => Prospect::Fits,
            _ if preempts && self.suitable(pod).next().is_some() => {
                Prospect::Unknown("it has room only if pods of a lower priority are preempted")
            }
            _ if self.suitable(pod).any(|node| node.allocatable.0.is_empty()) => {
                Prospect::Unknown("a Node has not reported its capacity")
            }
            _ if left_out.contains(&at) => Prospect::Contended,
            _ => Prospect::Unschedulable(self.explain(pod)),
        };
        pods.iter().enumerate().map(prospect).collect()
    }

    /// The order in which replacements reach the scheduler is chance, so several are tried.
    fn left_out(&self, pods: &[&'a PodInfo], choices: &[usize]) -> HashSet<usize> {
        let listed: Vec<_> =
            pods.iter().copied().zip(choices).enumerate().filter(|(_, it)| *it.1 > 0).collect();
        let keys: [fn(usize, &PodInfo, usize) -> i128; 4] = [
            |at, _, _| at as i128,
            |_, pod, _| pod.requests.get("cpu"),
            |_, pod, _| pod.requests.get("memory"),
            |_, _, choices| choices as i128,
        ];
        let mut left_out = HashSet::new();
        for (key, sign) in keys.into_iter().flat_map(|key| [(key, 1), (key, -1)]) {
            let mut order = listed.clone();
            order.sort_by_key(|(at, (pod, choices))| sign * key(*at, pod, **choices));
            let (mut moves, mut is_tight) = (self.emptied.clone(), false);
            for (turn, (at, (pod, _))) in order.into_iter().enumerate() {
                let found = self.choices(pod, &moves, turn * ENOUGH_NODES);
                is_tight |= found.len() < ENOUGH_NODES;
                if self.place(pod, found, &mut moves).is_none() {
                    left_out.insert(at);
                }
            }
            if !is_tight {
                break;
            }
        }
        // Which of a workload's replicas loses is chance too.
        let workloads = left_out.iter().filter_map(|at| Some(pods.get(*at)?.pod.workload()));
        let workloads: HashSet<_> = workloads.collect();
        listed
            .iter()
            .filter(|(_, (it, _))| workloads.contains(&it.pod.workload()))
            .map(|it| it.0)
            .collect()
    }

    /// On the Node with the most room, as the scheduler prefers.
    fn place(
        &self,
        pod: &PodInfo,
        choices: Vec<(usize, &NodeInfo)>,
        moves: &mut Moves,
    ) -> Option<()> {
        let free_share = |(number, node): &(usize, &NodeInfo)| -> i128 {
            let requested = moves.requested.get(number).unwrap_or(&node.requested);
            let share = |name| {
                let all = node.allocatable.get(name);
                let free =
                    all.saturating_sub(requested.get(name)).saturating_sub(pod.requests.get(name));
                free.saturating_mul(1000).checked_div(all).unwrap_or(0)
            };
            share("cpu").saturating_add(share("memory"))
        };
        let (number, node) = choices.into_iter().max_by_key(free_share)?;
        moves.requested.entry(number).or_insert_with(|| node.requested.clone()).add(&pod.requests);
        moves.domains.add(&self.cluster.terms, pod, node, 1);
        Some(())
    }

    fn choices(&self, pod: &PodInfo, moves: &Moves, start: usize) -> Vec<(usize, &'a NodeInfo)> {
        let all = self.cluster.nodes.iter().enumerate();
        let start = start.checked_rem(all.len()).unwrap_or(0);
        let around = all.clone().skip(start).chain(all.take(start));
        around.filter(|node| self.refusal(pod, *node, moves).is_none()).take(ENOUGH_NODES).collect()
    }

    /// The Nodes that would take it if they were empty.
    fn suitable(&self, pod: &PodInfo) -> impl Iterator<Item = &NodeInfo> {
        let all = self.cluster.nodes.iter().enumerate();
        all.filter(|node| self.lasting_refusal(pod, *node).is_none()).map(|(_, node)| node)
    }

    fn may_preempt(&self, pod: &PodInfo) -> bool {
        let is_victim = |other: &PodInfo| other.is_active() && other.priority < pod.priority;
        pod.may_preempt && self.suitable(pod).any(|node| node.pods.iter().any(is_victim))
    }

    fn lasting_refusal(
        &self,
        pod: &PodInfo,
        (number, node): (usize, &NodeInfo),
    ) -> Option<Refusal<'static>> {
        let (rules, NodeInfo { name, labels, .. }) = (&pod.constraints, node);
        let mut volumes = pod.claims.iter().filter_map(|it| self.cluster.volumes.get(it)?.as_ref());
        if (node.is_cordoned || self.nodes.contains(&number)) && !rules.tolerates(&self.cordon) {
            Some(Refusal::Cordon)
        } else if !node.taints.iter().all(|taint| rules.tolerates(taint)) {
            Some(Refusal::Taint)
        } else if !rules.selects(name, labels) {
            Some(Refusal::Labels)
        } else {
            volumes.any(|affinity| !admits(affinity, name, labels)).then_some(Refusal::Volume)
        }
    }

    fn refusal<'p>(
        &self,
        pod: &'p PodInfo,
        (number, node): (usize, &NodeInfo),
        moves: &Moves,
    ) -> Option<Refusal<'p>> {
        let requested = moves.requested.get(&number).unwrap_or(&node.requested);
        let lacks = |(name, amount): &(&String, &i128)| {
            requested.get(name).saturating_add(**amount) > node.allocatable.get(name)
        };
        let has = |term: &usize, role| {
            let domain = self
                .cluster
                .terms
                .get(*term)
                .filter(|it| !it.is_unknown)
                .and_then(|it| node.domain(it));
            domain.is_some_and(|domain| {
                self.cluster.domains.count(*term, role, domain)
                    + moves.domains.count(*term, role, domain)
                    > 0
            })
        };
        let clashes = || {
            pod.anti_affinity.iter().any(|term| has(term, Role::Selected))
                || pod.selected_by.iter().any(|term| has(term, Role::Repelling))
                || pod.affinity.iter().any(|term| self.follows(term) && !has(term, Role::Selected))
        };
        self.lasting_refusal(pod, (number, node))
            .or_else(|| pod.requests.0.iter().find(lacks).map(|(name, _)| Refusal::Room(name)))
            .or_else(|| clashes().then_some(Refusal::OtherPods))
    }

    fn is_unknown(&self, term: &usize) -> bool {
        self.cluster.terms.get(*term).is_none_or(|term| term.is_unknown)
    }

    fn follows(&self, affinity: &usize) -> bool {
        !self.is_unknown(affinity) && !self.moving_terms.contains(affinity)
    }

    fn unknown_rule(&self, pod: &PodInfo) -> Option<&'static str> {
        let is_unread = |claim| self.cluster.volumes.get(claim).is_none_or(Option::is_none);
        let mut terms = [&pod.affinity, &pod.anti_affinity, &pod.selected_by].into_iter().flatten();
        let rules = [
            (pod.claims.iter().any(is_unread), "it has a volume whose node affinity is not known"),
            (terms.any(|term| self.is_unknown(term)), "a pod affinity selects namespaces by label"),
            (pod.affinity.len() > 1, "it has several pod affinity terms"),
            (
                !pod.affinity.iter().all(|it| self.follows(it)),
                "it has affinity to pods that are also being evicted",
            ),
        ];
        pod.constraints.unknown.or(rules.into_iter().find(|(has, _)| *has).map(|(_, rule)| rule))
    }

    /// Of the Nodes that are not drained, how many refuse it for each reason.
    fn explain(&self, pod: &PodInfo) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        let others = self.cluster.nodes.iter().enumerate().filter(|it| !self.nodes.contains(&it.0));
        for refusal in others.filter_map(|node| self.refusal(pod, node, &self.emptied)) {
            *counts.entry(refusal).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let reasons = counts.iter().map(|(refusal, count)| match refusal {
            Refusal::Cordon => format!("{count} cordoned"),
            Refusal::Taint => format!("{count} with a taint that it does not tolerate"),
            Refusal::Labels => format!("{count} outside its node selector or affinity"),
            Refusal::Volume => format!("{count} outside its volume's node affinity"),
            Refusal::Room(resource) => format!("{count} short of {resource}"),
            Refusal::OtherPods => format!("{count} ruled out by pod affinity or anti-affinity"),
        });
        match reasons.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "there is no other Node".into(),
            reasons => format!("other Nodes: {reasons}"),
        }
    }
}
