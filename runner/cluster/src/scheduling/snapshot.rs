//! A cluster's Nodes, pods and volumes, cut down to what scheduling depends on.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use super::constraints::{Constraints, REQUIRED};
use super::resources::Resources;
use crate::drain::Pod;
use crate::json::{fields, items, text};
use crate::selector::{ANY_NAMESPACE, SelectorIndex, selects};

/// Add the Nodes before the pods, and call [`Self::finish`] last.
#[derive(Default)]
pub struct Snapshot {
    pub(super) nodes: Vec<NodeInfo>,
    numbers: HashMap<String, usize>,
    /// By the `namespace/name` of its claim: a volume's node affinity. None if only labels tell.
    pub(super) volumes: HashMap<String, Option<Json>>,
    pub(super) terms: Vec<Term>,
    term_numbers: HashMap<String, usize>,
    term_index: SelectorIndex,
    pub(super) domains: Domains,
    /// By workload: the Nodes that hold its ready pods.
    pub(super) holders: HashMap<String, BTreeSet<usize>>,
}

pub(super) struct NodeInfo {
    pub(super) name: Json,
    pub(super) labels: Json,
    /// Those that keep pods off.
    pub(super) taints: Vec<Json>,
    pub(super) is_cordoned: bool,
    pub(super) allocatable: Resources,
    pub(super) requested: Resources,
    pub(super) pods: Vec<PodInfo>,
}

pub(super) struct PodInfo {
    pub(super) pod: Pod,
    pub(super) requests: Resources,
    pub(super) constraints: Constraints,
    pub(super) claims: Vec<String>,
    pub(super) priority: i64,
    pub(super) may_preempt: bool,
    /// These three are numbers of terms.
    pub(super) affinity: Vec<usize>,
    pub(super) anti_affinity: Vec<usize>,
    pub(super) selected_by: Vec<usize>,
}

/// A required term of pod affinity or anti-affinity, once for all the pods that have it.
pub(super) struct Term {
    selector: Json,
    pub(super) topology_key: String,
    /// It chooses namespaces by their labels, which are not read.
    pub(super) is_unknown: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// The term selects the pod.
    Selected,
    /// The pod has it as anti-affinity.
    Repelling,
}

/// By term and role, and then by topology domain: a number of pods.
#[derive(Clone, Default)]
pub(super) struct Domains(HashMap<(usize, Role), HashMap<String, i64>>);

impl Domains {
    pub(super) fn count(&self, term: usize, role: Role, domain: &str) -> i64 {
        self.0.get(&(term, role)).and_then(|counts| counts.get(domain)).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, terms: &[Term], pod: &PodInfo, node: &NodeInfo, pods: i64) {
        let selected = pod.selected_by.iter().map(|term| (*term, Role::Selected));
        for key in selected.chain(pod.anti_affinity.iter().map(|term| (*term, Role::Repelling))) {
            if let Some(domain) = terms.get(key.0).and_then(|term| node.domain(term)) {
                *self.0.entry(key).or_default().entry(domain.into()).or_default() += pods;
            }
        }
    }
}

impl NodeInfo {
    pub(super) fn domain(&self, term: &Term) -> Option<&str> {
        self.labels[&term.topology_key].as_str()
    }
}

impl PodInfo {
    /// It runs, and is not on its way out.
    pub(super) fn is_active(&self) -> bool {
        !self.pod.is_finished() && self.pod.deleted_at.is_none()
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.is_active() && !self.pod.mirror && self.pod.daemon_set().is_none()
    }

    pub(super) fn is_replaced(&self) -> bool {
        self.is_evicted() && self.pod.owner.is_some()
    }
}

impl Snapshot {
    pub fn add_node(&mut self, node: &Json) {
        let name = &node["metadata"]["name"];
        let ready = items(&node["status"]["conditions"]).find(|it| it["type"] == "Ready");
        // A new Node has this taint until the controller has seen it Ready.
        let is_passing = |taint: &Json| {
            taint["key"] == "node.kubernetes.io/not-ready"
                && ready.is_none_or(|it| it["status"] == "True")
        };
        let taints = items(&node["spec"]["taints"])
            .filter(|it| it["effect"] != "PreferNoSchedule" && !is_passing(it));
        self.numbers.insert(text(name), self.nodes.len());
        self.nodes.push(NodeInfo {
            name: name.clone(),
            labels: node["metadata"]["labels"].clone(),
            taints: taints.cloned().collect(),
            is_cordoned: node["spec"]["unschedulable"] == true,
            allocatable: Resources::from_json(&node["status"]["allocatable"]),
            requested: Resources::default(),
            pods: Vec::new(),
        });
    }

    pub fn add_volume(&mut self, volume: &Json) {
        let (claim, affinity) =
            (&volume["spec"]["claimRef"], &volume["spec"]["nodeAffinity"]["required"]);
        let has_zone = fields(&volume["metadata"]["labels"])
            .any(|(key, _)| key.ends_with("kubernetes.io/zone"));
        // A released volume still names the claim, whose name another volume may serve by now.
        if volume["status"]["phase"] == "Bound" {
            let known = (!affinity.is_null() || !has_zone).then(|| affinity.clone());
            self.volumes
                .insert(format!("{}/{}", text(&claim["namespace"]), text(&claim["name"])), known);
        }
    }

    pub fn add_pod(&mut self, object: &Json) {
        let (pod, spec) = (Pod::from_json(object), &object["spec"]);
        let mut terms = |kind: &str| -> Vec<_> {
            items(&spec["affinity"][kind][REQUIRED])
                .map(|it| self.term(it, &pod.namespace))
                .collect()
        };
        let lasting = items(&spec["volumes"])
            .filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str());
        let info = PodInfo {
            requests: Resources::requested_by(spec),
            constraints: Constraints::of(spec),
            claims: lasting.map(|claim| format!("{}/{claim}", pod.namespace)).collect(),
            priority: spec["priority"].as_i64().unwrap_or(0),
            may_preempt: spec["preemptionPolicy"] != "Never",
            affinity: terms("podAffinity"),
            anti_affinity: terms("podAntiAffinity"),
            selected_by: Vec::new(),
            pod,
        };
        if let Some(node) =
            self.number(&text(&spec["nodeName"])).and_then(|at| self.nodes.get_mut(at))
        {
            node.pods.push(info);
        }
    }

    fn term(&mut self, term: &Json, own_namespace: &str) -> usize {
        *self.term_numbers.entry(format!("{own_namespace} {term}")).or_insert_with(|| {
            let (number, by_label) = (self.terms.len(), &term["namespaceSelector"]);
            let mut namespaces: Vec<_> =
                items(&term["namespaces"]).filter_map(Json::as_str).collect();
            if !by_label.is_null() || namespaces.is_empty() {
                namespaces = vec![if by_label.is_null() { own_namespace } else { ANY_NAMESPACE }];
            }
            let selector = term["labelSelector"].clone();
            for namespace in namespaces.iter().filter(|_| !selector.is_null()) {
                self.term_index.insert(namespace, &selector, number);
            }
            let is_unknown = fields(by_label).next().is_some();
            self.terms.push(Term {
                selector,
                topology_key: text(&term["topologyKey"]),
                is_unknown,
            });
            number
        })
    }

    pub fn finish(mut self) -> Self {
        for (number, node) in self.nodes.iter_mut().enumerate() {
            for info in node.pods.iter_mut().filter(|info| info.is_active()) {
                let Pod { namespace, labels, ready, .. } = &info.pod;
                let matches = |at: &usize| {
                    self.terms.get(*at).is_some_and(|it| selects(&it.selector, labels))
                };
                info.selected_by = self.term_index.candidates(namespace, labels);
                info.selected_by.retain(matches);
                node.requested.add(&info.requests);
                if *ready && info.is_replaced() {
                    self.holders.entry(info.pod.workload()).or_default().insert(number);
                }
            }
            node.pods.iter().for_each(|info| {
                self.domains.add(&self.terms, info, node, info.is_active().into());
            });
        }
        self
    }

    pub(super) fn number(&self, node: &str) -> Option<usize> {
        self.numbers.get(node).copied()
    }

    pub(super) fn node(&self, name: &str) -> Option<&NodeInfo> {
        self.nodes.get(self.number(name)?)
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.node(node).into_iter().flat_map(|node| &node.pods).map(|info| &info.pod)
    }
}
