//! Which Nodes may be drained at the same time.

use std::collections::{BTreeSet, HashSet};

use super::{Prospect, Snapshot};

impl Snapshot {
    /// The first of `nodes`, and of the others those that can go with it: no workload loses all its
    /// ready pods, and no pod is left without a Node that a drain of its own Node would leave it.
    pub fn drainable_together<'a>(&self, nodes: &[&'a str]) -> Vec<&'a str> {
        let (mut batch, mut taken) = (Vec::new(), BTreeSet::new());
        for name in nodes {
            let number = self.number(name);
            taken.extend(number);
            let mut holders = self.pods_on(name).filter_map(|it| self.holders.get(&it.workload()));
            if holders.any(|holders| holders.len() > 1 && holders.is_subset(&taken)) {
                taken.retain(|other| Some(*other) != number);
            } else {
                batch.push(*name);
            }
        }
        let unplaced = |nodes: &[&str]| -> HashSet<_> {
            let is_unplaced =
                |it: &Prospect| matches!(it, Prospect::Unschedulable(_) | Prospect::Contended);
            let pods = self.forecast(nodes).into_iter().filter(|(_, it)| is_unplaced(it));
            pods.map(|(pod, _)| pod.full_name()).collect()
        };
        let anyway: HashSet<_> = batch.iter().flat_map(|node| unplaced(&[node])).collect();
        while batch.len() > 1 && !unplaced(&batch).is_subset(&anyway) {
            batch.truncate(batch.len().div_ceil(2));
        }
        batch
    }

    /// The workloads that have several ready pods, all on this Node.
    pub fn held_only_by(&self, node: &str) -> BTreeSet<String> {
        let mut seen = HashSet::new();
        let workloads = self.pods_on(node).filter(|pod| pod.ready).map(|pod| pod.workload());
        let is_only_here = |it: &String| self.holders.get(it).is_some_and(|nodes| nodes.len() == 1);
        workloads.filter(is_only_here).filter(|it| !seen.insert(it.clone())).collect()
    }
}
