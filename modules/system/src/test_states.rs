//! `test.*`: states with a set outcome, for trying out requisites and checking the pillar.

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, FunctionSpec, Halt, HostQuestion,
    Kind, Module, Observed, Outcome, Scope, Signature, State, StateSpec, Writer,
};
use saltern_model::{Map, Value};
use saltern_transport::Output;

pub fn module() -> Module {
    let nop = Signature::new("Does nothing. It can carry requisites.").extra("Any data at all.");
    let notice = Signature::new("Shows a message.").required("text", Kind::Text, "The message.");
    let configurable = Signature::new("Reports the result and changes that its arguments specify.")
        .flag("changes", true, "Whether it reports a change.")
        .flag("result", true, "Whether it succeeds.")
        .default("comment", Kind::list_of(Kind::Text), "", "Its comment, or the lines of it.")
        .optional("warnings", Kind::list_of(Kind::Text), "Lines to add to the comment.")
        .flag("allow_test_mode_failure", false, "Fail in a dry run too.");
    let echo = Signature::new("Returns its argument.").required("text", Kind::Any, "Anything.");
    let sleep =
        Signature::new("Waits, and returns true.").required("length", Kind::Number, "Seconds.");
    let constant = |answer: bool| {
        FunctionSpec::lookup(Signature::new(&format!("Returns {answer}.")), move |_, _| {
            Ok(answer.into())
        })
    };
    Module::built_in("test", "States with a set outcome, and checks of the pillar.")
        .state("nop", spec(nop, |_, _| Pretence::new(true, false, "Success!")))
        .state("succeed_without_changes", fixed("Succeeds and reports no change.", true, false))
        .state("succeed_with_changes", fixed("Succeeds and reports a change.", true, true))
        .state("fail_without_changes", fixed("Fails and reports no change.", false, false))
        .state("fail_with_changes", fixed("Fails and reports a change.", false, true))
        .state("configurable_test_state", spec(configurable, configured))
        .state(
            "show_notification",
            spec(notice, |args, _| Pretence::new(true, false, args.required_text("text"))),
        )
        .state("check_pillar", spec(check_pillar_signature(), check_pillar))
        .function(
            "ping",
            FunctionSpec::lookup(
                Signature::new("True, once the host has answered."),
                |_, facts| Ok((*facts.host(&Ping)?).into()),
            ),
        )
        .function(
            "echo",
            FunctionSpec::lookup(echo, |args, _| Ok(args.get("text").cloned().into())),
        )
        .function(
            "sleep",
            FunctionSpec::lookup(sleep, |args, facts| {
                let shown =
                    format!("sleep {}", args.seconds("length").unwrap_or_default().as_secs_f64());
                Ok(facts
                    .probe(&saltern_contract::Probe {
                        request: crate::script::request(&shown),
                        shown,
                    })?
                    .succeeded()
                    .into())
            }),
        )
        .function("true", constant(true))
        .function("false", constant(false))
}

fn spec(
    signature: Signature,
    build: impl Fn(&Args, &Context) -> Pretence + Send + Sync + 'static,
) -> StateSpec {
    StateSpec::new(signature, move |args, context| Ok(Box::new(build(args, context))))
        .scope(Scope::Nothing)
        .command()
}

fn fixed(about: &str, succeeds: bool, changes: bool) -> StateSpec {
    let comment = if succeeds { "Success!" } else { "Failure!" };
    let signature = Signature::new(about)
        .default("comment", Kind::list_of(Kind::Text), comment, "Its comment, or the lines of it.")
        .extra("Any data at all.");
    spec(signature, move |args, _| {
        Pretence::new(succeeds, changes, &args.texts("comment").join("\n"))
    })
}

fn configured(args: &Args, _: &Context) -> Pretence {
    let mut lines = args.texts("comment");
    lines.extend(args.texts("warnings").iter().map(|warning| format!("warning: {warning}")));
    let (succeeds, changes) = (args.flag("result"), args.flag("changes"));
    Pretence {
        fails_in_dry_run: !succeeds && args.flag("allow_test_mode_failure"),
        ..Pretence::new(succeeds, changes, lines.join("\n").trim_start())
    }
}

type Check = fn(&Value) -> bool;

const PILLAR_CHECKS: [(&str, &str, Check); 6] = [
    ("present", "set", |_| true),
    ("boolean", "a boolean", |value| value.as_bool().is_some()),
    ("integer", "a whole number", |value| matches!(value, Value::Int(_) | Value::Bool(_))),
    ("string", "text", |value| value.as_str().is_some()),
    ("listing", "a list", |value| value.as_list().is_some()),
    ("dictionary", "a map", |value| value.as_map().is_some()),
];

fn check_pillar_signature() -> Signature {
    let signature = Signature::new("Fails unless the pillar has these keys, such as `app:port`.");
    let with_key = |signature: Signature, (key, what, _): &(&str, &str, Check)| {
        signature.optional(key, Kind::list_of(Kind::Text), &format!("Keys that must be {what}."))
    };
    PILLAR_CHECKS.iter().fold(signature, with_key).flag("verbose", false, "List the good keys too.")
}

fn check_pillar(args: &Args, context: &Context) -> Pretence {
    let (mut faults, mut fine) = (Vec::new(), Vec::new());
    for (argument, what, check) in PILLAR_CHECKS {
        for key in args.texts(argument) {
            match context.pillar.traverse(&key, ":").filter(|value| !value.is_null()) {
                None => faults.push(format!("pillar key `{key}` is missing")),
                Some(value) if check(value) => fine.push(format!("pillar key `{key}` is {what}")),
                Some(value) => {
                    faults.push(format!("pillar key `{key}` is {}, not {what}", value.kind()))
                }
            }
        }
    }
    let succeeds = faults.is_empty();
    let lines = match (args.flag("verbose"), succeeds) {
        (true, _) => [faults, fine].concat(),
        (false, true) => vec!["the pillar has these keys".into()],
        (false, false) => faults,
    };
    Pretence::new(succeeds, false, &lines.join("\n"))
}

#[derive(Clone)]
struct Pretence {
    succeeds: bool,
    changes: Map,
    comment: String,
    fails_in_dry_run: bool,
}

impl Pretence {
    fn new(succeeds: bool, changed: bool, comment: &str) -> Self {
        let change = Value::map([("old", "Unchanged"), ("new", "Something pretended to change")]);
        let changes = changed.then(|| ("testing".into(), change)).into_iter().collect();
        Self { succeeds, changes, comment: comment.into(), fails_in_dry_run: !succeeds && !changed }
    }
}

impl State for Pretence {
    fn decide(&self, _: &Facts) -> Observed<Decision> {
        if self.fails_in_dry_run {
            return Err(Halt::refuse(&self.comment));
        }
        if self.succeeds && self.changes.is_empty() {
            return Ok(Decision::done(&self.comment));
        }
        let mut change = Change::new(&self.comment, &self.comment);
        if !self.changes.is_empty() {
            change = change.change("testing", "would pretend to change");
        }
        Ok(change.action(self.clone()).into())
    }

    fn react(&self, _: &Facts) -> Observed<Option<Decision>> {
        let change = Change::new("a watched state would change", "a watched state changed");
        Ok(Some(change.change("watch", "fired").notice().into()))
    }
}

#[async_trait]
impl Action for Pretence {
    async fn perform(&self, _: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        outcome.changes.clone_from(&self.changes);
        if self.succeeds { Ok(()) } else { Err(Failure::new(&self.comment)) }
    }

    fn simulate(&self, _: &mut Facts) {}
}

#[derive(Clone, Debug)]
struct Ping;

impl HostQuestion for Ping {
    type Answer = bool;

    fn name(&self) -> Option<String> {
        Some("ping".into())
    }

    fn script(&self) -> String {
        ":".into()
    }

    fn parse(&self, output: Output) -> Result<bool, Failure> {
        Ok(output.succeeded())
    }
}
