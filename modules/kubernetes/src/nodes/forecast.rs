//! What would hold up a drain: as data, and as a check.

use saltern_cluster::drain::{Hindrance, Pod, Verdict};
use saltern_contract::{Args, Facts, FunctionSpec, Kind, Observed, Scope, Signature, StateSpec};
use saltern_model::Value;

use super::cordon::node_signature;
use super::drain::{query, with_rules};
use super::{find_node, pods};
use crate::check::{self, Findings};
use crate::health::Nodes;

fn obstacles(args: &Args, facts: &Facts) -> Observed<Vec<(Pod, Hindrance)>> {
    find_node(facts, args.name())?;
    let findings = facts.live(&query(args))?;
    let refusals = findings.pods.iter().filter_map(|(pod, verdict)| match verdict {
        Verdict::Refuse(why) => {
            let reason = pods::reason(why, args.text("advice")).into();
            Some((pod, Hindrance { is_lasting: true, reason }))
        }
        _ => None,
    });
    Ok(refusals.chain(findings.hindrances()).map(|(pod, it)| (pod.clone(), it)).collect())
}

pub fn drain_forecast() -> FunctionSpec {
    let signature = Signature::new(
        "What would hold up a drain of a Node now: a list of `pod`, `owner`, `reason` and `lasting`, which is false if waiting may help.",
    )
    .required("name", Kind::Text, "The Node's name.");
    FunctionSpec::lookup(with_rules(signature), |args, facts| {
        Ok(Value::list(obstacles(args, facts)?.into_iter().map(|(pod, hindrance)| {
            let owner = pod.owner.as_ref().map(|owner| format!("{} {}", owner.kind, owner.name));
            Value::map([
                ("pod", Value::from(pod.full_name())),
                ("owner", owner.into()),
                ("reason", hindrance.reason.into()),
                ("lasting", hindrance.is_lasting.into()),
            ])
        })))
    })
}

pub fn drainable() -> StateSpec {
    let signature = node_signature(
        "Checks that no pod would block a drain of a Node. One that would only have to wait gets a warning.",
    );
    check::spec(with_rules(signature), Scope::Cluster, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (node, obstacles) = (args.name(), obstacles(args, facts)?);
    let mut found = Findings::fine(format!("nothing blocks a drain of Node {node}"));
    let is_alone = obstacles.iter().any(|(_, hindrance)| !hindrance.is_lasting)
        && facts.live(&Nodes)?.iter().all(|other| other.name == node || other.is_cordoned);
    for (pod, Hindrance { is_lasting, reason }) in obstacles {
        let blocks = format!("{pod} would block the drain: {reason}");
        match (is_lasting, is_alone) {
            (true, _) => found.problems.push(blocks),
            (false, true) => found.problems.push(blocks + ", and no other Node takes pods"),
            (false, false) => found.warnings.push(format!("{pod} would have to wait: {reason}")),
        }
    }
    Ok(found)
}
