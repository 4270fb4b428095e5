//! The pods on a Node, what a drain would do with each, and the budgets over them.

use std::collections::BTreeSet;

use async_trait::async_trait;
use jiff::Timestamp;
use saltern_cluster::drain::{self, Budget, Hindrance, Pod, Rules, Verdict};
use saltern_contract::{Failure, LiveQuestion, Reader};
use saltern_transport::kube::{ApiError, ClusterReader, Resource, Selector};

use crate::kinds::{self, Wanted};

#[derive(Clone, Debug)]
pub struct PodQuery {
    pub node: String,
    pub pod_selector: Option<String>,
    pub rules: Rules,
}

pub struct Findings {
    /// Those that stay are left out.
    pub pods: Vec<(Pod, Verdict)>,
    pub budgets: Vec<Budget>,
}

impl Findings {
    pub fn hindrances(&self) -> Vec<(&Pod, Hindrance)> {
        let evicted = self.pods.iter().filter(|(_, verdict)| *verdict != Verdict::Delete);
        drain::hindrances(evicted.map(|(pod, _)| pod), &self.budgets)
    }
}

impl PodQuery {
    pub async fn pods(&self, cluster: &ClusterReader) -> Result<Vec<Pod>, ApiError> {
        let fields = Some(format!("spec.nodeName={}", self.node));
        let selector = Selector { namespace: None, labels: self.pod_selector.clone(), fields };
        Ok(cluster.list(&Resource::POD, &selector).await?.iter().map(Pod::from_json).collect())
    }

    /// The pods that have to go, or that bar the drain.
    pub async fn verdicts(&self, cluster: &ClusterReader) -> Result<Vec<(Pod, Verdict)>, ApiError> {
        let mut verdicts = Vec::new();
        for pod in self.pods(cluster).await? {
            let owner =
                pod.daemon_set().map(|name| Resource::DAEMON_SET.object(&pod.namespace, name));
            let orphaned = match owner {
                Some(daemon_set) => cluster.get(&daemon_set).await?.is_none(),
                None => false,
            };
            match self.rules.judge(&pod, orphaned, Timestamp::now()) {
                Verdict::Leave => {}
                verdict => verdicts.push((pod, verdict)),
            }
        }
        Ok(verdicts)
    }
}

#[async_trait]
impl LiveQuestion for PodQuery {
    type Answer = Findings;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Findings, Failure> {
        let pods = self.verdicts(reader.cluster()).await?;
        let namespaces = pods.iter().map(|(pod, _)| pod.namespace.clone()).collect();
        Ok(Findings { budgets: budgets(reader.cluster(), namespaces).await?, pods })
    }
}

pub async fn budget_resource(cluster: &ClusterReader) -> Result<Resource, Failure> {
    let choices = ["policy/v1", "policy/v1beta1"].map(|version| Wanted {
        kind: "PodDisruptionBudget".into(),
        api_version: Some(version.into()),
    });
    Ok(kinds::first_served(cluster, &choices, &[]).await?.1)
}

pub async fn budgets(
    cluster: &ClusterReader,
    namespaces: BTreeSet<String>,
) -> Result<Vec<Budget>, Failure> {
    let mut budgets = Vec::new();
    for namespace in namespaces {
        let resource = budget_resource(cluster).await?;
        let selector = Selector { namespace: Some(namespace), ..Selector::default() };
        budgets.extend(cluster.list(&resource, &selector).await?.iter().map(Budget::from_json));
    }
    Ok(budgets)
}

/// A playbook with `advice` of its own has other words for what would allow it.
pub fn reason<'a>(refusal: &'a str, advice: Option<&str>) -> &'a str {
    advice.and(refusal.split_once(';')).map_or(refusal, |(why, _)| why)
}

/// Fails if any pod bars the drain, and names them all.
pub fn check_allowed(
    node: &str,
    pods: &[(Pod, Verdict)],
    advice: Option<&str>,
) -> Result<(), Failure> {
    let refusal = |(pod, verdict): &(Pod, Verdict)| match verdict {
        Verdict::Refuse(why) => Some(format!("\n  {pod}: {}", reason(why, advice))),
        _ => None,
    };
    match pods.iter().filter_map(refusal).collect::<String>() {
        none if none.is_empty() => Ok(()),
        lines => {
            let advice = advice.map(|advice| format!("\n{advice}")).unwrap_or_default();
            let message =
                format!("cannot drain Node {node}, and no pod was touched:{lines}{advice}");
            Err(Failure::new(message))
        }
    }
}
