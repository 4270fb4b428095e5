//! The whole cluster in one read, for the forecasts of all its drains.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use saltern_cluster::drain::{Budget, Budgets, Pod, Rules, Verdict};
use saltern_cluster::node::Node;
use saltern_cluster::scheduling::Snapshot;
use saltern_contract::{Failure, LiveQuestion, Reader};
use saltern_transport::kube::{Resource, Selector};

use super::pods::budget_resource;
use crate::json::text;

#[derive(Clone, Debug)]
pub struct WholeCluster;

#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub scheduling: Snapshot,
    pub budgets: Budgets,
    daemon_sets: HashSet<(String, String)>,
}

#[async_trait]
impl LiveQuestion for WholeCluster {
    type Answer = Cluster;

    const WORKS_OFFLINE: bool = true;

    const FRESH_FOR: Duration = Duration::from_secs(10);

    async fn ask(&self, reader: &Reader) -> Result<Cluster, Failure> {
        let (api, all) = (reader.cluster(), &Selector::default());
        let Cluster { mut nodes, mut scheduling, mut budgets, mut daemon_sets } =
            Cluster::default();
        api.each(&Resource::NODE, all, |node| {
            nodes.push(Node::from_json(&node));
            scheduling.add_node(&node);
        })
        .await?;
        api.each(&Resource::POD, all, |pod| scheduling.add_pod(&pod)).await?;
        match api.each(&Resource::PERSISTENT_VOLUME, all, |it| scheduling.add_volume(&it)).await {
            // The pods that have volumes are then reported as unknown.
            Err(error) if error.status() == Some(403) => {}
            listed => listed?,
        }
        api.each(&budget_resource(api).await?, all, |it| budgets.add(Budget::from_json(&it)))
            .await?;
        api.each(&Resource::DAEMON_SET, all, |it| {
            let about = &it["metadata"];
            daemon_sets.insert((text(&about["namespace"]).into(), text(&about["name"]).into()));
        })
        .await?;
        Ok(Cluster { nodes, scheduling: scheduling.finish(), budgets, daemon_sets })
    }
}

impl Cluster {
    /// The pods of a Node that have to go, or that bar the drain.
    pub fn verdicts(&self, node: &str, rules: &Rules) -> Vec<(&Pod, Verdict)> {
        let judged = self.scheduling.pods_on(node).map(|pod| {
            let is_gone =
                |name: &str| !self.daemon_sets.contains(&(pod.namespace.clone(), name.into()));
            (pod, rules.judge(pod, pod.daemon_set().is_some_and(is_gone), Timestamp::now()))
        });
        judged.filter(|(_, verdict)| *verdict != Verdict::Leave).collect()
    }
}
