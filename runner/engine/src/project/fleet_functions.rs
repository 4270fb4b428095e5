//! The declarations of the functions that no single host's facts can answer.

use saltern_contract::{
    Decision, EngineFunction, Facts, FunctionBody, FunctionSpec, Kind, Module, Observed, Parameter,
    Scope, Signature, State, StateSpec,
};
use saltern_model::Value;

pub(crate) const MINE_GET: &str = "mine.get";

const SYNCED: [&str; 20] = [
    "all",
    "beacons",
    "clouds",
    "engines",
    "executors",
    "grains",
    "log_handlers",
    "matchers",
    "modules",
    "output",
    "pillar",
    "proxymodules",
    "renderers",
    "returners",
    "sdb",
    "serializers",
    "states",
    "thorium",
    "tops",
    "utils",
];

pub(super) fn modules() -> [Module; 5] {
    let list = of_engine(
        Signature::new("The roster's hosts, under `minions`."),
        EngineFunction::ListHosts,
    );
    let random = Signature::new("A random text, new at each render, and masked as a secret. Guard its state with `creates`.")
        .default("length", Kind::Int, 20, "At most 4,096.")
        .optional("chars", Kind::Text, "The characters to draw from.");
    let random = ["lowercase", "uppercase", "digits", "punctuation"]
        .iter()
        .fold(random, |it, name| it.flag(name, true, "Without `chars`, draw from these."));
    let build = Signature::new(
        "What `kubectl kustomize` makes of a folder, on the runner. It is never saved.",
    )
    .required("source", Kind::Text, "The `salt://` path of its kustomization.yaml.");
    [
        mine(),
        saltutil(),
        Module::built_in("minion", "The hosts.").function("list", list),
        Module::built_in("random", "Random values.")
            .function("get_str", of_engine(random, EngineFunction::RandomText)),
        Module::built_in("kustomize", "Folders for kustomize.")
            .function("build", of_engine(build, EngineFunction::Kustomize)),
    ]
}

fn of_engine(signature: Signature, function: EngineFunction) -> FunctionSpec {
    FunctionSpec::new(signature, FunctionBody::Engine(function))
}

fn refresh(signature: Signature, answer: impl Into<Value>) -> FunctionSpec {
    FunctionSpec::new(
        signature.extra("Salt's other arguments, which have no effect here."),
        FunctionBody::Refresh(answer.into()),
    )
}

fn targeting(about: &str) -> Signature {
    Signature::new(about).required("tgt", Kind::list_of(Kind::Text), "The hosts to ask.")
}

fn target_type() -> Parameter {
    Parameter::new("tgt_type", Kind::Text, "How `tgt` is read; `glob` by default.")
        .alias("expr_form")
}

fn mine() -> Module {
    let get = targeting("A function's answer from each matching host of the whole roster.")
        .required("fun", Kind::Text, "A key of `mine_functions`, or any function that only reads.")
        .with(target_type())
        .flag("exclude_minion", false, "Leaves out the host that asks.")
        .flag(
            "undeclared",
            false,
            "With --local too, answers a function that `mine_functions` lacks.",
        );
    let send = Signature::new("As `mine.update`. Nothing is stored, so an alias or arguments must be under `mine_functions` too.")
        .variadic("args", "The function and its arguments.");
    let update = Signature::new("Makes later states ask the hosts again.").optional(
        "clear",
        Kind::Bool,
        "Always on.",
    );
    Module::built_in("mine", "What other hosts know.")
        .function("get", of_engine(get, EngineFunction::MineGet))
        .function("update", refresh(update, true))
        .function("send", refresh(send, true))
}

fn saltutil() -> Module {
    let cmd = targeting(
        "Calls a function that only reads on other hosts. Each one's answer is under `ret`.",
    )
    .required("fun", Kind::Text, "The function.")
    .optional("arg", Kind::list_of(Kind::Any), "Its arguments by position.")
    .optional("timeout", Kind::Number, "Has no effect: a host that does not answer is an error.")
    .with(target_type())
    .optional("kwarg", Kind::Map, "Its arguments by name.")
    .optional("ssh", Kind::Bool, "Always on.");
    let runners = Kind::one_of(&["mine.get", "mine.update", "manage.up", "manage.down"]);
    let runner = Signature::new("Calls one of Salt's runners.")
        .required(
            "name",
            runners,
            "The runner. The `manage` ones list the hosts that answer, or do not.",
        )
        .optional("arg", Kind::list_of(Kind::Any), "Its arguments by position.")
        .optional("kwarg", Kind::Map, "Its arguments by name.")
        .extra("More arguments of the runner.");
    let again = "Makes later states read the grains, the pillar and the mine again.";
    let mut module = Module::built_in(
        "saltutil",
        "Salt's minion maintenance functions. Modules need no syncing here.",
    )
    .function("cmd", of_engine(cmd, EngineFunction::OnOtherHosts))
    .function("runner", of_engine(runner, EngineFunction::SaltRunner));
    for what in ["grains", "pillar", "modules"] {
        module = module.function(&format!("refresh_{what}"), refresh(Signature::new(again), true));
    }
    for what in SYNCED {
        let (name, signature) =
            (format!("sync_{what}"), Signature::new("Changes nothing, and then refreshes."));
        let function =
            refresh(signature.clone().optional("saltenv", Kind::Any, "Has no effect."), Vec::new());
        let state = StateSpec::new(
            signature.extra("Salt's other arguments, which have no effect here."),
            |_, _| Ok(Box::new(Synced)),
        );
        module = module.function(&name, function).state(&name, state.scope(Scope::Nothing));
    }
    module
}

/// What is left of a `saltutil.sync_*`.
pub struct Synced;

impl State for Synced {
    fn decide(&self, _: &Facts) -> Observed<Decision> {
        Ok(Decision::done("there is nothing to sync"))
    }

    fn refreshes(&self) -> bool {
        true
    }
}
