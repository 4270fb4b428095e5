//! What drains would meet, as data.

use saltern_cluster::drain::Verdict;
use saltern_cluster::scheduling::Prospect;
use saltern_contract::{FunctionSpec, Kind, Signature};
use saltern_model::Value;

use super::drain::{query, with_rules};
use super::find_node;
use super::snapshot::WholeCluster;

pub fn drain_forecast() -> FunctionSpec {
    let signature = Signature::new(
        "What would hold up a drain of a Node now: a list of `pod`, `owner`, `reason` and `lasting`, which is false if waiting may help.",
    )
    .required("name", Kind::Text, "The Node's name.");
    FunctionSpec::lookup(with_rules(signature), |args, facts| {
        find_node(facts, args.name())?;
        let found = facts.live(&query(args))?;
        let refused = found.pods.iter().filter_map(|(pod, verdict)| match verdict {
            Verdict::Refuse(why) => Some((pod, (*why).to_owned(), true)),
            _ => None,
        });
        let hindered =
            found.hindrances().into_iter().map(|(pod, it)| (pod, it.reason, it.is_lasting));
        Ok(Value::list(refused.chain(hindered).map(|(pod, reason, is_lasting)| {
            let owner = pod.owner.as_ref().map(|owner| format!("{} {}", owner.kind, owner.name));
            Value::map([
                ("pod", Value::from(pod.full_name())),
                ("owner", owner.into()),
                ("reason", reason.into()),
                ("lasting", is_lasting.into()),
            ])
        })))
    })
}

fn of_nodes(about: &str) -> Signature {
    Signature::new(about).required("nodes", Kind::list_of(Kind::Text), "The Nodes' names.")
}

pub fn scheduling_forecast() -> FunctionSpec {
    let signature = of_nodes(
        "Whether each pod could be rescheduled if these Nodes were drained together: a list of `pod`, `reason` and `result`, which is `fits`, `unschedulable`, `contended` (other evicted pods may take the room it needs) or `unknown`.",
    );
    FunctionSpec::lookup(signature, |args, facts| {
        let (nodes, cluster) = (args.texts("nodes"), facts.live(&WholeCluster)?);
        nodes.iter().try_for_each(|name| find_node(facts, name).map(drop))?;
        let forecast =
            cluster.scheduling.forecast(&Vec::from_iter(nodes.iter().map(String::as_str)));
        Ok(Value::list(forecast.into_iter().map(|(pod, prospect)| {
            let (result, reason) = match &prospect {
                Prospect::Fits => ("fits", ""),
                Prospect::Unschedulable(reason) => ("unschedulable", reason.as_str()),
                Prospect::Contended => ("contended", ""),
                Prospect::Unknown(reason) => ("unknown", *reason),
            };
            Value::map([("pod", pod.full_name().as_str()), ("result", result), ("reason", reason)])
        })))
    })
}

pub fn drainable_together() -> FunctionSpec {
    let signature = of_nodes(
        "The first of the given Nodes, plus those that can be drained at the same time: each workload keeps a ready pod, and each pod that could be rescheduled if only its own Node were drained still can be.",
    );
    FunctionSpec::lookup(signature, |args, facts| {
        let (nodes, cluster) = (args.texts("nodes"), facts.live(&WholeCluster)?);
        let nodes: Vec<_> = nodes.iter().map(String::as_str).collect();
        Ok(Value::list(cluster.scheduling.drainable_together(&nodes)))
    })
}
