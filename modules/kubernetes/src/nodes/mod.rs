//! States of a Node: labels, taints, cordon and drain.

mod cordon;
mod drain;
mod drainable;
mod eviction;
mod forecast;
mod marks;
mod pods;
mod snapshot;

pub use cordon::{cordoned, uncordoned};
pub use drain::drained;
pub use drainable::{node_drainable, nodes_drainable};
pub use forecast::{drain_forecast, drainable_together, scheduling_forecast};
pub use marks::{label_absent, label_present, taint_absent, taint_present};

use saltern_contract::{Facts, Halt, Observed};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::Value as Json;

use crate::simulated;

fn find_node(facts: &Facts, name: &str) -> Observed<(ObjectId, Json)> {
    let id = Resource::NODE.object("", name);
    let advice = "`saltern exec kubernetes.nodes` lists the names";
    let missing = || Halt::refuse(format!("there is no Node `{name}`; {advice}"));
    let node = simulated::current(facts, &id)?.ok_or_else(missing)?;
    Ok((id, node))
}
