//! The `salt` module: the states that only an orchestration may have.

use saltern_contract::{
    Change, Decision, Facts, Kind, Module, Observed, Parameter, Scope, Signature, State, StateSpec,
};
use saltern_engine::RUNNER;
use saltern_model::{Code, Diagnostic};

use super::step::Task;

fn names() -> Kind {
    Kind::list_of(Kind::Text)
}

pub(crate) fn module() -> Module {
    let state = Signature::new("Applies state files to some hosts.")
        .optional("sls", names(), "The state files.")
        .optional(
            "sync_mods",
            Kind::Any,
            "Has no effect: a step always has its environment's modules.",
        )
        .optional("kwarg", Kind::Map, "Only `queue`, which has no effect.")
        .flag("highstate", false, "Applies the states that the top file assigns.")
        .optional(
            "phases",
            Kind::list_of(names()),
            "In place of `sls`: state files to apply in order. The whole batch finishes each before the next starts.",
        );
    let function = Signature::new("Calls a function on some hosts.")
        .optional("name", Kind::Text, "The function. The id, by default.")
        .optional("arg", Kind::list_of(Kind::Any), "Its arguments, by position or as `key=value`.")
        .optional("kwarg", Kind::Map, "Its arguments by name.");
    let runner = Signature::new("Runs another orchestration.")
        .optional(
            "name",
            Kind::one_of(&RUNNERS),
            "The `saltutil` and `cache` ones change nothing: later steps read the hosts again. Salt's other runners are not supported.",
        )
        .optional("tgt", names(), "For the `cache` ones. Has no effect: all hosts are read again.")
.optional("mods", names(), "The orchestration files.")
        .optional("arg", Kind::list_of(Kind::Text), "The same, by position.")
        .optional("pillar", Kind::Map, "Merged over the pillar that those files see.")
        .optional("irreversible", Kind::Text, IRREVERSIBLE)
        .optional("pillarenv", Kind::Text, PILLARENV)
        .unsupported(&["test", "exclude", "pillar_enc"]);
    let event = Signature::new(
        "Waits for hosts to reboot, as `system.wait_for_reboot` does. There is no other event.",
    )
    .optional("name", Kind::Text, "`salt/minion/*/start`, or that with a host's id for the `*`.")
    .required("id_list", names(), "The hosts.")
    .default("timeout", Kind::Number, 300, "Seconds to wait for them.")
    .unsupported(&["event_id", "node"]);
    Module::built_in("salt", "The steps of an orchestration. `saltern orchestrate` runs them.")
        .state("state", spec(on_hosts(state)))
        .state("function", spec(on_hosts(function)))
        .state("runner", spec(runner))
        .state("wait_for_event", spec(event))
}

const RUNNERS: [&str; 13] = [
    "state.orchestrate",
    "state.orch",
    "state.sls",
    "saltutil.sync_all",
    "saltutil.sync_grains",
    "saltutil.sync_modules",
    "saltutil.sync_pillar",
    "saltutil.sync_roster",
    "saltutil.sync_states",
    "cache.clear_all",
    "cache.clear_grains",
    "cache.clear_mine",
    "cache.clear_pillar",
];

const PILLARENV: &str = "The one environment that the pillar comes from.";

const IRREVERSIBLE: &str = "Why this step cannot be undone. Shown in plans and by `status`.";

pub(super) fn on_hosts(signature: Signature) -> Signature {
    let target_type =
        Parameter::new("tgt_type", Kind::Text, "How `tgt` is read; `glob` by default.");
    signature
        .required("tgt", names(), "The hosts.")
        .with(target_type.alias("expr_form"))
        .flag("allow_empty", false, "A target that matches no host is not an error.")
        .optional("pillar", Kind::Map, "Merged over each host's pillar.")
.optional("pillarenv", Kind::Text, PILLARENV)
        .optional(
            "canary",
            Kind::Text,
            "This many hosts, or a percentage such as `5%`, go first. If one fails, no other starts.",
        )
        .optional("batch", Kind::Text, "Hosts at a time, or a percentage such as `25%`.")
        .optional("batch_by", Kind::Text, "A label of the hosts' Nodes, such as the zone. Each batch has one value of it.")
        .optional("batch_filter", Kind::Text, "A function that is given a batch's Nodes just before the batch starts, and returns those that can run together. The others run next.")
        .optional("soak", Kind::Number, "Seconds to wait between a batch's work and its `health`.")
        .optional(
            "health",
            names(),
            "State files that must pass on a batch's hosts before the next batch starts.",
        )
        .default("allow_fail", Kind::Int, 0, "This many hosts may fail without failing the step.")
        .optional(
            "max_failures",
            Kind::Int,
            "No batch starts once more hosts than this have failed. `allow_fail`, by default.",
        )
        .optional("fail_minions", names(), "Hosts whose failure does not count.")
        .optional(
            "timeout",
            Kind::Number,
            "Seconds after which a host fails. A command that it has started keeps running.",
        )
        .optional("irreversible", Kind::Text, IRREVERSIBLE)
        .optional("restarts", Kind::Text, "What this step restarts. Shown in plans.")
        .flag(
            "takes_version",
            false,
            "In a release: with this step a host's `release.version` becomes the new one.",
        )
        .optional(
            "upgrades",
            Kind::Text,
            "In a release: the host's state is `upgrading-NAME`, and then `upgraded-NAME`.",
        )
        .optional(
            "expect_minions",
            Kind::Bool,
            "Has no effect: a host that does not answer always fails.",
        )
        .optional("ssh", Kind::Bool, "Has no effect: there are no minions.")
        .optional(
            "queue",
            Kind::Bool,
            "Has no effect: a step always waits for a command that still runs.",
        )
        .optional("concurrent", Kind::Bool, "Has no effect: a host takes one step at a time.")
        .unsupported(&[
            "test",
            "top",
            "exclude",
            "subset",
            "ret",
            "ret_config",
            "ret_kwargs",
            "fail_function",
            "roster",
        ])
}

fn spec(signature: Signature) -> StateSpec {
    let spec = StateSpec::new(signature, |args, context| {
        if context.host_id != RUNNER {
            let message = format!("`{}` is a step of an orchestration", context.state.function);
            let hint = format!("run it with `saltern orchestrate {}`", context.state.sls);
            return Err(Diagnostic::error(Code::OrchestrationOnly, message).hint(hint).into());
        }
        Ok(match Task::read(context.state, args)? {
            Task::Own => Box::new(saltern_engine::Synced),
            _ => Box::new(RunByOrchestrator),
        })
    });
    StateSpec { is_step: true, ..spec.scope(Scope::Nothing) }
}

/// The step executor does its work. Only a `prereq` asks it, and hears that it will change.
pub struct RunByOrchestrator;

impl State for RunByOrchestrator {
    fn decide(&self, _: &Facts) -> Observed<Decision> {
        Ok(Change::new("would run", "ran").into())
    }
}
