//! Which of a step's hosts go together.

use indexmap::IndexMap;
use saltern_cluster::batch::{Batch, divide};
use saltern_cluster::node::Node;
use saltern_model::{Call, Code, Diagnostic, Value, list_briefly};

use super::host_step::StepContext;

fn node<'a>(step_context: &'a StepContext, host: &str) -> Option<&'a Node> {
    step_context.fleet.hosts.get(host)?.node.as_deref()
}

pub(super) fn batches(step_context: &StepContext) -> Vec<Batch<String>> {
    let StepContext { context, step, rollout, .. } = step_context;
    let (mut groups, mut unlabelled) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
    for host in &step.hosts {
        let group = rollout.batch_by.as_ref().map(|label| {
            let value = node(step_context, host).and_then(|node| node.labels.get(label));
            unlabelled.extend(value.is_none().then(|| host.clone()));
            (context.plan().last.contains(host), value)
        });
        groups.entry(group).or_default().push(host.clone());
    }
    if let Some(label) = rollout.batch_by.as_ref().filter(|_| !unlabelled.is_empty()) {
        let message = format!("no label {label} was found for {}", list_briefly(&unlabelled));
        let hint = format!(
            "step `{}` treats them as one group; label their Nodes, or correct the name",
            step.name
        );
        context.warn(Diagnostic::warning(Code::NotChecked, message).hint(hint));
    }
    divide(&Vec::from_iter(groups.into_values()), rollout.canary, rollout.batch)
}

/// Takes out of `hosts` those that the step's filter keeps for a later batch. One always stays.
pub(super) async fn hold_back(step_context: &StepContext, hosts: &mut Vec<String>) -> Vec<String> {
    let StepContext { context, fleet, rollout, step } = step_context;
    let Some(function) =
        rollout.batch_filter.clone().filter(|_| hosts.len() > 1 && context.may_start())
    else {
        return Vec::new();
    };
    if !fleet.dry_run() {
        fleet.runner.forget().await;
    }
    let name = |host: &String| Value::from(node(step_context, host).map_or(host, |it| &it.name));
    let call =
        Call { function, positional: vec![Value::list(hosts.iter().map(name))], ..Call::default() };
    let together = fleet.runner.look_up(fleet, &call).await.unwrap_or_else(|cause| {
        let message = format!(
            "step `{}` could not determine which hosts can share a batch: {cause}",
            step.name
        );
        context.warn(Diagnostic::warning(Code::NotChecked, message).hint("they run one at a time"));
        Value::Null
    });
    let mut later: Vec<_> =
        hosts.extract_if(.., |host| !together.items().contains(&name(host))).collect();
    if hosts.is_empty() {
        hosts.extend(later.drain(..1));
    }
    later
}
