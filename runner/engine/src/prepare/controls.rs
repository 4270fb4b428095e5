//! The arguments that every state takes, and that the engine acts on.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use saltern_contract::{Args, Given, Kind, Signature, StateSpec};
use saltern_model::{Call, Code, CompiledState, Diagnostic, Value};
use semver::Version;

use super::guards::{Guards, Test};
use super::preparer::Preparer;
use super::provides;

pub(crate) static COMMON: LazyLock<Signature> = LazyLock::new(|| {
    Signature::new("Arguments of every state.")
        .optional("unless", Kind::Any, "Skips the state if all of these commands succeed.")
        .optional("onlyif", Kind::Any, "Skips the state if any of these commands fails.")
        .optional("creates", Kind::list_of(Kind::Path), "Skips the state if all of these exist.")
        .optional(
            "check_cmd",
            Kind::list_of(Kind::Command),
            "Run afterwards; they decide the result.",
        )
        .optional("retry", Kind::Any, "`true`, or a map of attempts, interval, splay and until.")
        .optional("failhard", Kind::Bool, "A failure ends the host's run.")
        .optional("provides", Kind::Map, "Programs and the versions that they have afterwards.")
        .optional(
            "effects",
            Kind::Map,
            "All that its command does, for `saltern test` and `release check`.",
        )
        .optional(
            "saltenv",
            Kind::Text,
            "The environment of its `salt://` paths, or of a step's states.",
        )
        .optional(
            "reload_grains",
            Kind::Bool,
            "Later states read the grains, the pillar and the mine again.",
        )
        .optional("reload_pillar", Kind::Bool, "The same as `reload_grains`.")
        .optional("force_reload_modules", Kind::Bool, "The same as `reload_modules`.")
        .optional(
            "reload_modules",
            Kind::Bool,
            "Always on: modules are chosen again after a change.",
        )
        .optional("parallel", Kind::Bool, "Has no effect, and warns.")
        .optional("aggregate", Kind::Bool, "Has no effect, and warns.")
        .optional("fire_event", Kind::Any, "Has no effect, and warns.")
        .unsupported(&["runas", "runas_password", "umask", "onfail_stop", "cmd_opts_exclude"])
});

static RETRY: LazyLock<Signature> = LazyLock::new(|| {
    Signature::new("How a state is tried again.")
        .default("attempts", Kind::Int, 2, "Tries in all.")
        .default("interval", Kind::Number, 30, "Seconds between tries.")
        .default("splay", Kind::Number, 0, "Up to this many seconds more, at random.")
        .flag("until", true, "The result that ends the tries.")
});

/// Arguments that only tune how Salt itself works, and why we have no use for them.
const WITHOUT_EFFECT: [(&str, &str); 3] = [
    ("parallel", "a host's states run one after another"),
    ("aggregate", "list the packages under `pkgs` to install them in one transaction"),
    ("fire_event", "there is no event bus; read the JSON report"),
];

/// These mean the same to the engine even where a function, as in Salt, declares them too.
const ALWAYS_COMMON: [&str; 5] = ["unless", "onlyif", "creates", "retry", "failhard"];

pub(super) fn is_control(key: &str, own: &Signature) -> bool {
    static KEYS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| {
        COMMON
            .parameters
            .iter()
            .flat_map(|it| [&it.name].into_iter().chain(&it.aliases).chain(&it.renamed_from))
            .chain(&COMMON.unsupported)
            .map(String::as_str)
            .collect()
    });
    KEYS.contains(key) && (ALWAYS_COMMON.contains(&key) || own.parameter(key).is_none())
}

#[derive(Default)]
pub struct Controls {
    pub(crate) guards: Guards,
    pub(crate) check_cmd: Vec<Test>,
    pub(crate) retry: Option<Retry>,
    pub(crate) failhard: bool,
    pub(crate) reloads: bool,
    pub provides: Vec<(String, Version)>,
    pub(crate) effects: Option<Arc<Given>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub(crate) attempts: i128,
    pub(crate) interval: Duration,
    pub(crate) splay: Duration,
    pub(crate) until: bool,
}

impl Controls {
    pub(super) fn read(
        preparer: &Preparer,
        state: &CompiledState,
        playbook: &[CompiledState],
        spec: &StateSpec,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let written = state.args.iter().map(|(key, argument)| (key.as_str(), argument));
        let mut given = written.filter(|(key, _)| is_control(key, &spec.signature)).peekable();
        let failhard = preparer.fleet.project.settings.failhard == Some(true);
        if given.peek().is_none() {
            return Some(Self {
                failhard,
                provides: provides::implied(state, spec),
                ..Self::default()
            });
        }
        let args = COMMON.bind(&state.function, &state.function_position, given, findings)?;
        for (key, why) in WITHOUT_EFFECT.into_iter().filter(|(key, _)| args.flag(key)) {
            let warning =
                Diagnostic::warning(Code::NoEffect, format!("`{key}` has no effect in saltern"));
            findings.push(warning.at(args.position(key)).hint(why));
        }
        let mut tests = |key| {
            let read = |item| Test::read(preparer, item, args.position(key), state, spec, playbook);
            let each = args.list(key).iter().map(read);
            each.filter_map(|test| test.map_err(|errors| findings.extend(errors)).ok()).collect()
        };
        let guards = Guards {
            creates: args.texts("creates"),
            onlyif: tests("onlyif"),
            unless: tests("unless"),
        };
        let check_cmd = tests("check_cmd");
        Some(Self {
            guards,
            check_cmd,
            retry: read_retry(&args, findings),
            effects: read_effects(&args, spec).map_err(|error| findings.push(error)).ok()?,
            failhard: args.get("failhard").map_or(failhard, Value::is_truthy),
            reloads: args.flag("reload_grains") || args.flag("reload_pillar"),
            provides: [provides::implied(state, spec), provides::declared(&args, findings)]
                .concat(),
        })
    }
}

fn read_effects(args: &Args, spec: &StateSpec) -> Result<Option<Arc<Given>>, Diagnostic> {
    let Some(value) = args.get("effects") else { return Ok(None) };
    if spec.is_step {
        let error =
            args.invalid("effects", "a step cannot declare `effects`; they come from its states");
        return Err(
            error.hint("write the command as a state in an SLS file, and declare them there")
        );
    }
    let effects = crate::given::effects(value, args.position("effects"));
    Ok(Some(Arc::new(
        effects.map_err(|error| Diagnostic { code: Code::InvalidArgument, ..error })?,
    )))
}

fn read_retry(args: &Args, findings: &mut Vec<Diagnostic>) -> Option<Retry> {
    let mut call = Call { function: "retry".into(), ..Call::default() };
    match args.get("retry")? {
        Value::Null | Value::Bool(false) => return None,
        Value::Bool(true) => {}
        settings @ Value::Map(_) => call.add_argument(settings),
        other => {
            let error = args
                .invalid("retry", format!("`retry` must be true or a map, not {}", other.kind()));
            findings.push(error.hint("write `retry: {attempts: 5, interval: 10}`"));
            return None;
        }
    }
    let settings = RETRY.bind_call(&call, args.position("retry"), findings)?;
    Some(Retry {
        attempts: settings.int("attempts").unwrap_or(1),
        interval: settings.seconds("interval").unwrap_or_default(),
        splay: settings.seconds("splay").unwrap_or_default(),
        until: settings.flag("until"),
    })
}
