//! `service.*`: systemd's units.

mod states;
mod unit;
mod verbs;

use saltern_contract::{
    Args, Change, Decision, Facts, FunctionSpec, Kind, Module, Observed, Rule, Signature,
};

use self::states::Goal;
use self::unit::{Status, Unit};
use self::verbs::{Verb, at_once};
use crate::common::check_words;
use crate::script::action;

pub fn module() -> Module {
    let running = unmasking(activity("Keeps a unit running. A watched change restarts it."))
        .flag("reload", false, "On a watched change, reload it and do not restart it.")
        .flag("force", false, "With `reload`, restart a unit that cannot reload.")
        .optional(
            "restart",
            Kind::Bool,
            "Has no effect, as in Salt: a watched change restarts it anyway.",
        )
        .flag("full_restart", false, "On systemd, every restart is a full one.");
    let module = Module::built_in(
        "service",
        "systemd's units. If unit files have changed, `daemon-reload` runs first.",
    )
    .state("running", Goal::Running.state(running))
    .state("dead", Goal::Dead.state(activity("Keeps a unit stopped. It need not exist.")))
    .state("enabled", Goal::Enabled.state(unmasking(Signature::new("Has a unit start at boot."))))
    .state("disabled", Goal::Disabled.state(Signature::new("Keeps a unit from starting at boot.")))
    .state(
        "masked",
        Goal::Masked.state(masking(Signature::new("Keeps a unit from being started at all."))),
    )
    .state("unmasked", Goal::Unmasked.state(masking(Signature::new("Unmasks a unit."))))
    .function("status", lookup("Whether a unit is running.", Status::is_running))
    .function("available", lookup("Whether a unit exists.", |unit| unit.exists))
    .function("missing", lookup("Whether a unit does not exist.", |unit| !unit.exists))
    .function("enabled", lookup("Whether a unit starts at boot.", Status::is_enabled))
    .function(
        "disabled",
        lookup("Whether a unit does not start at boot.", |unit| !unit.is_enabled()),
    )
    .function("masked", lookup("Whether a unit is masked.", Status::is_masked));
    with_commands(module)
}

fn with_commands(module: Module) -> Module {
    let command = |signature, decide| {
        Rule { check: |args| check_words(args, &["name"]), needs: |_| Vec::new(), decide }
            .function(signature)
    };
    let job = |about| no_block(named(about));
    module
        .function(
            "start",
            command(job("Starts a unit."), |args, facts| at_once(args, facts, Verb::Start)),
        )
        .function(
            "stop",
            command(job("Stops a unit."), |args, facts| at_once(args, facts, Verb::Stop)),
        )
        .function(
            "restart",
            command(job("Restarts a unit."), |args, facts| at_once(args, facts, Verb::Restart)),
        )
        .function(
            "reload",
            command(job("Reloads a unit."), |args, facts| at_once(args, facts, Verb::Reload)),
        )
        .function(
            "force_reload",
            command(job("Reloads a unit, or else restarts it."), |args, facts| {
                at_once(args, facts, Verb::ForceReload)
            }),
        )
        .function(
            "enable",
            command(named("Enables a unit."), |args, facts| at_once(args, facts, Verb::Enable)),
        )
        .function(
            "disable",
            command(named("Disables a unit."), |args, facts| at_once(args, facts, Verb::Disable)),
        )
        .function(
            "mask",
            command(masking(named("Masks a unit.")), |args, facts| {
                at_once(args, facts, Verb::Mask { runtime: args.flag("runtime") })
            }),
        )
        .function(
            "unmask",
            command(masking(named("Unmasks a unit.")), |args, facts| {
                at_once(args, facts, Verb::Unmask { runtime: args.flag("runtime") })
            }),
        )
        .function(
            "systemctl_reload",
            command(Signature::new("Has systemd read its unit files again."), reload_systemd),
        )
}

fn named(about: &str) -> Signature {
    Signature::new(about).required("name", Kind::Text, "The unit.")
}

fn no_block(signature: Signature) -> Signature {
    signature.flag("no_block", false, "Do not wait for systemd, or check the result.")
}

fn activity(about: &str) -> Signature {
    no_block(Signature::new(about))
        .optional(
            "enable",
            Kind::Bool,
            "Whether it starts at boot. By default, that is left alone.",
        )
        .optional("init_delay", Kind::Number, "Seconds to wait after a change, before checking it.")
        .optional("sig", Kind::Text, "As in Salt, this has no effect with systemd.")
        .unsupported(&["timeout"])
}

fn unmasking(signature: Signature) -> Signature {
    signature.flag("unmask", false, "Unmask the unit first.").flag(
        "unmask_runtime",
        false,
        "Remove a runtime mask, which lasts until the next boot.",
    )
}

fn masking(signature: Signature) -> Signature {
    signature.flag("runtime", false, "The mask lasts until the next boot.")
}

fn lookup(about: &str, read: fn(&Status) -> bool) -> FunctionSpec {
    FunctionSpec::lookup(named(about), move |args, facts| {
        Ok(read(&*facts.host(&Unit::named(args.name()))?).into())
    })
}

fn reload_systemd(_: &Args, _: &Facts) -> Observed<Decision> {
    let reload = action("reload systemd", "systemctl daemon-reload").with_effect(|_| ());
    Ok(Change::new("would reload systemd", "reloaded systemd")
        .change("systemd", "reloaded")
        .action(reload)
        .into())
}
