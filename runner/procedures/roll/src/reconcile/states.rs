//! The `roll` module: the states that only a roll's playbook may have.

use std::sync::Arc;
use std::time::Duration;

use saltern_contract::{Args, Failure, Kind, Module, Scope, Signature, StateSpec};
use saltern_engine::{Fleet, RUNNER, StateResult};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{RunByOrchestrator, RunContext};

use crate::ROLLING;
use crate::config::Declared;
use crate::inventory::Node;
use crate::join::add_host;
use crate::openstack::{Instance, InstanceStatus};
use crate::options::RollRequest;
use crate::wait::{Wait, advice, failure, pause};

pub(crate) fn module() -> Module {
    let files = || Kind::list_of(Kind::Text);
    let group = Signature::new(
        "An instance group has its size, and every server of it is current. It inspects the group, runs one of these orchestrations for each server that needs it, and inspects it again.",
    )
    .optional("name", Kind::Text, "The group. The id, by default.")
    .required("create", files(), "Makes one server.")
    .required("join", files(), "Brings a new server into service.")
    .required("retire", files(), "Takes one server out of service, and deletes it.")
    .required("sweep", files(), "Removes the leftovers of deleted servers.");
    let of_server = |about| {
        Signature::new(about)
            .optional("name", Kind::Text, "The server's name. The id, by default.")
            .required("server_id", Kind::Text, "Its id in the cloud.")
            .default("timeout", Kind::Number, 600, "Seconds to wait.")
    };
    let host = of_server(
        "A server is a host of this run, under its name, and answers over SSH. Its host key comes from its metadata or its console log.",
    )
    .required("address", Kind::Text, "Where `ssh` connects, unless the roster has a host of that name.");
    let ready = of_server("A server has a Node that is Ready, as are the critical pods on it.");
    let pause =
        Signature::new("Lets some time pass.").required("seconds", Kind::Number, "How much.");
    Module::built_in("roll", "The steps of `saltern roll`. No other command runs them.")
        .state("group", spec(group))
        .state("host", spec(host))
        .state("ready", spec(ready))
        .state("pause", spec(pause))
}

fn spec(signature: Signature) -> StateSpec {
    let spec = StateSpec::new(signature, |_, context| {
        if context.host_id != RUNNER || context.pillar.get(ROLLING).is_none() {
            let message = format!("`{}` is a step of a roll", context.state.function);
            return Err(Diagnostic::error(Code::OrchestrationOnly, message)
                .hint("run `saltern roll`")
                .into());
        }
        Ok(Box::new(RunByOrchestrator))
    });
    StateSpec { is_step: true, ..spec.scope(Scope::Nothing) }
}

/// Does the work of one state of the module.
pub(crate) async fn run_state(
    context: &Arc<RunContext>,
    step: &str,
    function: &str,
    args: &Args,
) -> Result<StateResult, Failure> {
    let (fleet, request) = (&context.fleet, &RollRequest::of(context.plan()).map_err(failure)?);
    let declared = Declared::read(fleet).await.map_err(|errors| {
        Failure::new(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    })?;
    let seconds = |key| args.seconds(key).unwrap_or_default();
    let comment = match function {
        "roll.group" => return super::run(context, step, &declared, request, args).await,
        "roll.host" => add_host(context, &declared, args).await?,
        "roll.ready" => ready(fleet, &declared, args, seconds("timeout")).await?,
        _ => pause(fleet, seconds("seconds")).await.map(|()| "the time has passed".into())?,
    };
    Ok(StateResult::unchanged(comment))
}

async fn ready(
    fleet: &Fleet,
    declared: &Declared,
    args: &Args,
    timeout: Duration,
) -> Result<String, Failure> {
    let (name, cloud) = (args.name(), declared.cloud().map_err(failure)?);
    let observe = async || {
        let server = Instance::get(&cloud, args.required_text("server_id")).await?;
        let Some(server) = server.filter(|server| server.status != InstanceStatus::Failed) else {
            let message = format!("server {name} has failed or is gone");
            return Err(
                Diagnostic::error(Code::ServerLost, message).hint("the next roll makes another")
            );
        };
        let nodes = Node::list(fleet.cluster()).await?;
        let Some(node) = nodes.iter().find(|node| node.is(&server)) else {
            return Ok(Err("it has no Node".into()));
        };
        if let Some(why) = &node.facts.unready {
            return Ok(Err(format!("its Node is not Ready: {why}")));
        }
        let pod = node.unready_pod(fleet.cluster()).await?;
        Ok(pod.map_or(Ok(format!("Node {} is Ready", node.name())), |pod| {
            Err(format!("pod {pod} is not Ready"))
        }))
    };
    let mut wait = Wait::new(fleet, format!("server {name} to be Ready"), timeout, advice(name));
    loop {
        match observe().await {
            Ok(Ok(comment)) => return Ok(comment),
            Ok(Err(seen)) => wait.not_yet(seen).await?,
            Err(error) => wait.despite(error).await?,
        }
    }
}
