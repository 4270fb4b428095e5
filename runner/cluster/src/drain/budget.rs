//! PodDisruptionBudgets, and what they would say to evictions. A server's dry run cannot tell: it
//! spends no budget, so it lets several pods pass where only one would.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde_json::Value as Json;

use super::Pod;
use crate::json::{items, text};
use crate::selector::{SelectorIndex, selects};

#[derive(Clone, Debug)]
pub struct Budget {
    namespace: String,
    name: String,
    /// None if it selects nothing.
    selector: Option<Json>,
    always_allows_unready: bool,
    /// Its status was worked out for the present spec.
    is_current: bool,
    /// Why the controller cannot work its status out.
    error: Option<String>,
    allowed: i64,
    healthy: i64,
    needed: i64,
    expected: i64,
}

/// Why an eviction would not go through at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hindrance {
    /// No amount of waiting helps.
    pub is_lasting: bool,
    /// It names the budgets.
    pub reason: String,
    /// As `namespace/name`.
    pub budgets: Vec<String>,
}

/// All of a cluster's.
#[derive(Default)]
pub struct Budgets {
    all: Vec<Budget>,
    index: SelectorIndex,
}

impl Budgets {
    pub fn add(&mut self, budget: Budget) {
        if let Some(selector) = &budget.selector {
            self.index.insert(&budget.namespace, selector, self.all.len());
            self.all.push(budget);
        }
    }

    /// Any that covers one of these pods is among them.
    pub fn near<'a>(&self, pods: impl IntoIterator<Item = &'a Pod>) -> Vec<&Budget> {
        let each =
            pods.into_iter().flat_map(|pod| self.index.candidates(&pod.namespace, &pod.labels));
        BTreeSet::from_iter(each).into_iter().filter_map(|number| self.all.get(number)).collect()
    }
}

impl Budget {
    pub fn from_json(budget: &Json) -> Self {
        let (metadata, spec, status) = (&budget["metadata"], &budget["spec"], &budget["status"]);
        let count = |key: &str| status[key].as_i64().unwrap_or(0);
        let selector = &spec["selector"];
        let is_empty = selector["matchLabels"].as_object().is_none_or(|labels| labels.is_empty())
            && items(&selector["matchExpressions"]).next().is_none();
        let selects_nothing =
            selector.is_null() || (is_empty && budget["apiVersion"] == "policy/v1beta1");
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            selector: (!selects_nothing).then(|| selector.clone()),
            always_allows_unready: spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow",
            is_current: count("observedGeneration") >= metadata["generation"].as_i64().unwrap_or(0),
            error: items(&status["conditions"])
                .find(|condition| condition["reason"] == "SyncFailed")
                .map(|condition| text(&condition["message"])),
            allowed: count("disruptionsAllowed"),
            healthy: count("currentHealthy"),
            needed: count("desiredHealthy"),
            expected: count("expectedPods"),
        }
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace
            && self.selector.as_ref().is_some_and(|selector| selects(selector, &pod.labels))
    }

    /// It allows no disruption at present.
    pub fn is_spent(&self) -> bool {
        self.allowed <= 0 || !self.is_current
    }

    fn lets_unready_pods_go(&self) -> bool {
        self.always_allows_unready || (self.needed > 0 && self.healthy >= self.needed)
    }

    /// For the pod that comes after `taken` others of this budget.
    fn hindrance(&self, taken: i64) -> Option<Hindrance> {
        let Self { healthy, needed, expected, .. } = self;
        let counts = format!("{healthy} of {expected} pods healthy, {needed} needed");
        let (is_lasting, verdict) = if let Some(error) = &self.error {
            (
                true,
                format!("cannot be evaluated: {error}; give it a `minAvailable` that is a number"),
            )
        } else if !self.is_current {
            (false, "has not been evaluated yet; check kube-controller-manager".into())
        } else if taken < self.allowed {
            return None;
        } else if self.allowed > 0 {
            (
                false,
                format!(
                    "allows its eviction only once the pods evicted before it are replaced ({counts})"
                ),
            )
        } else if *expected > 0 && needed >= expected {
            (true, format!("never allows a disruption ({counts}); add a replica or relax it"))
        } else {
            (false, format!("allows no disruption now ({counts})"))
        };
        Some(Hindrance {
            is_lasting,
            reason: format!("budget {self} {verdict}"),
            budgets: vec![self.to_string()],
        })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

/// What each of these pods would meet if all were evicted now, in this order.
pub fn hindrances<'a>(
    pods: impl IntoIterator<Item = &'a Pod>,
    budgets: &[impl Borrow<Budget>],
) -> Vec<(&'a Pod, Hindrance)> {
    let mut taken = HashMap::new();
    let mut hindrance = |pod: &Pod| {
        let covering: Vec<&Budget> = budgets
            .iter()
            .map(Borrow::borrow)
            .filter(|budget: &&Budget| budget.covers(pod))
            .collect();
        match covering.as_slice() {
            _ if pod.is_finished() || pod.phase == "Pending" || pod.deleted_at.is_some() => None,
            [] => None,
            [budget] if !pod.ready && budget.lets_unready_pods_go() => None,
            [budget] => {
                let before = taken.entry(budget.to_string()).and_modify(|n| *n += 1).or_insert(0);
                budget.hindrance(*before)
            }
            several => Some(overlap(several)),
        }
    };
    pods.into_iter().filter_map(|pod| Some((pod, hindrance(pod)?))).collect()
}

fn overlap(budgets: &[&Budget]) -> Hindrance {
    let budgets: Vec<_> = budgets.iter().map(ToString::to_string).collect();
    let names = budgets.join(" and ");
    let reason =
        format!("budgets {names} overlap on it, which blocks eviction; narrow or delete one");
    Hindrance { is_lasting: true, reason, budgets }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn web(ready: bool) -> Pod {
        Pod { labels: json!({"app": "web"}), phase: "Running".into(), ready, ..Pod::default() }
    }

    fn budget(healthy: i64, needed: i64, expected: i64) -> Budget {
        Budget::from_json(&json!({
            "spec": {"selector": {"matchLabels": {"app": "web"}}},
            "status": {
                "disruptionsAllowed": (healthy - needed).max(0),
                "currentHealthy": healthy,
                "desiredHealthy": needed,
                "expectedPods": expected,
            },
        }))
    }

    fn lasting(pods: &[Pod], budgets: &[Budget]) -> Vec<bool> {
        hindrances(pods, budgets).iter().map(|(_, hindrance)| hindrance.is_lasting).collect()
    }

    #[test]
    fn only_a_budget_with_no_slack_or_an_overlap_blocks_for_good() {
        let pod = [web(true)];
        assert!(lasting(&pod, &[budget(3, 2, 3)]).is_empty());
        assert_eq!(lasting(&pod, &[budget(2, 2, 3)]), [false]);
        assert_eq!(lasting(&pod, &[budget(1, 1, 1)]), [true]);
        assert_eq!(lasting(&pod, &[budget(3, 2, 3), budget(3, 1, 3)]), [true]);
    }

    #[test]
    fn a_budget_that_the_controller_cannot_evaluate_blocks_for_good() {
        let failed = json!({"conditions": [{"reason": "SyncFailed", "message": "no scale"}]});
        let spec = json!({"selector": {"matchLabels": {"app": "web"}}});
        let budget = json!({"metadata": {"generation": 1}, "spec": spec, "status": failed});
        assert_eq!(lasting(&[web(true)], &[Budget::from_json(&budget)]), [true]);
    }

    #[test]
    fn pods_on_one_node_share_their_budget_and_unready_ones_spend_none() {
        assert_eq!(lasting(&[web(true), web(true)], &[budget(3, 2, 3)]), [false]);
        assert!(lasting(&[web(false), web(true)], &[budget(3, 2, 4)]).is_empty());
        assert_eq!(lasting(&[web(false)], &[budget(1, 2, 3)]), [false]);
    }

    #[test]
    fn selectors_are_read_as_the_server_reads_them() {
        let covers = |version: &str, selector: Json| {
            let budget = json!({"apiVersion": version, "spec": {"selector": selector}});
            Budget::from_json(&budget).covers(&web(true))
        };
        let expression = |key: &str, operator: &str| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]});
        assert!(covers("policy/v1", json!({})));
        assert!(!covers("policy/v1beta1", json!({})));
        assert!(!covers("policy/v1", Json::Null));
        assert!(covers("policy/v1beta1", expression("app", "In")));
        assert!(covers("policy/v1", expression("tier", "NotIn")));
        assert!(!covers("policy/v1", expression("tier", "Exists")));
    }
}
