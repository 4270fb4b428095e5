//! What one step of an orchestration asks for.

use std::sync::Arc;
use std::time::Duration;

use saltern_cluster::batch::Size;
use saltern_contract::Args;
use saltern_engine::{Checked, Fleet, Host, HostError, check_playbook, check_state};
use saltern_model::{Argument, CompiledState, Diagnostic, Position, Value};
use saltern_playbook::TargetKind;

#[derive(Clone)]
pub(crate) enum Task {
    /// An ordinary state, which runs on the runner or the cluster.
    Own,
    Nested {
        sls: Vec<String>,
        pillar: Value,
    },
    Hosts(Arc<Rollout>),
    /// A state of a procedure's own module.
    Procedure {
        function: String,
        args: Box<Args>,
    },
}

#[derive(Clone)]
pub(crate) struct Rollout {
    pub(crate) target: String,
    pub(crate) target_kind: TargetKind,
    pub(crate) target_position: Position,
    pub(crate) allow_empty: bool,
    /// If it is in other environments than the run.
    pub(crate) project: Option<Arc<saltern_engine::Project>>,
    pub(crate) pillar: Value,
    /// A whole batch finishes each before the next.
    pub(crate) phases: Vec<Phase>,
    pub(crate) canary: Option<Size>,
    pub(crate) batch: Option<Size>,
    pub(crate) batch_by: Option<String>,
    pub(crate) batch_filter: Option<String>,
    pub(crate) soak: Duration,
    pub(crate) allow_fail: usize,
    pub(crate) max_failures: usize,
    pub(crate) may_fail: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) takes_version: bool,
    pub(crate) upgrades: Option<String>,
    pub(crate) restarts: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Phase {
    pub(crate) role: Role,
    pub(crate) body: Body,
    /// Where it was asked for, for an error that has no better place.
    pub(crate) position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Before,
    /// With its number among the step's own phases.
    Work(usize),
    Health,
    After,
}

impl Role {
    /// Goes into the keys of a host's stored record, so it must never change.
    pub(crate) fn stored_name(self) -> String {
        match self {
            Self::Before => "Before".into(),
            Self::Work(number) => format!("Work({number})"),
            Self::Health => "Health".into(),
            Self::After => "After".into(),
        }
    }
}

#[derive(Clone)]
pub enum Body {
    /// With none, the top file's.
    Sls(Vec<String>),
    Call(Box<CompiledState>),
}

impl Phase {
    /// Renders and checks it for one host.
    pub(crate) async fn check(
        &self,
        fleet: &Arc<Fleet>,
        host: &Arc<Host>,
    ) -> Result<Checked, HostError> {
        let checked = match &self.body {
            Body::Sls(sls) => check_playbook(fleet, host, sls).await,
            Body::Call(state) => check_state(fleet, host, state).await,
        };
        checked.map_err(|error| placed(error, &self.position))
    }
}

pub(super) fn placed(error: HostError, position: &Position) -> HostError {
    match error {
        HostError::Invalid(found) => {
            HostError::Invalid(found.into_iter().map(|one| one.at(position)).collect())
        }
        failed => failed,
    }
}

/// Salt takes `a,b` for a list.
fn split(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let each =
        |list: String| list.split(',').map(|name| name.trim().to_owned()).collect::<Vec<_>>();
    names.into_iter().flat_map(each).filter(|name| !name.is_empty()).collect()
}

fn names_in(value: &Value) -> Vec<String> {
    split(value.items().iter().filter_map(Value::scalar_text))
}

fn pillar(args: &Args) -> Value {
    args.get("pillar").cloned().unwrap_or_default()
}

impl Task {
    pub(super) fn read(state: &CompiledState, args: &Args) -> Result<Self, Diagnostic> {
        let (bodies, key, pillar) = match state.function.as_str() {
            "salt.state" => (state_files(args)?, "sls", pillar(args)),
            "salt.function" => {
                let (body, more) = call(state, args)?;
                let mut pillar = pillar(args);
                more.into_iter().for_each(|more| pillar.merge(more));
                (vec![body], "name", pillar)
            }
            "salt.runner"
                if ["saltutil.", "cache."].iter().any(|it| args.name().starts_with(it)) =>
            {
                return Ok(Self::Own);
            }
            "salt.runner" => return Self::nested(args),
            "salt.wait_for_event" => return Self::awaiting_reboot(state, args),
            function => {
                return Ok(Self::Procedure {
                    function: function.into(),
                    args: Box::new(args.clone()),
                });
            }
        };
        let phase = |(number, body)| Phase {
            role: Role::Work(number),
            body,
            position: args.position(key).clone(),
        };
        let mut phases: Vec<_> = bodies.into_iter().enumerate().map(phase).collect();
        let health = split(args.texts("health"));
        if !health.is_empty() {
            phases.push(Phase {
                role: Role::Health,
                body: Body::Sls(health),
                position: args.position("health").clone(),
            });
        }
        Ok(Self::Hosts(Arc::new(Rollout::read(args, phases, pillar)?)))
    }

    fn awaiting_reboot(step: &CompiledState, args: &Args) -> Result<Self, Diagnostic> {
        let other = || {
            args.invalid("name", format!("there is no event bus, and so no `{}`", args.name()))
                .hint("wait with `retry` on a state that checks")
        };
        args.name()
            .strip_prefix("salt/minion/")
            .and_then(|it| it.strip_suffix("/start"))
            .ok_or_else(other)?;
        let position = args.position("id_list").clone();
        let timeout =
            Argument { value: args.get("timeout").cloned().into(), position: position.clone() };
        let (function, own) =
            ("system.wait_for_reboot".into(), [("timeout".into(), timeout)].into_iter().collect());
        let body = Body::Call(Box::new(CompiledState {
            function,
            args: own,
            requisites: Vec::new(),
            ..step.clone()
        }));
        let hosts = saltern_model::Call::new(
            &step.function,
            [Value::list(args.list("id_list").to_vec()), "list".into()],
        );
        let hosts = super::salt_module::on_hosts(saltern_contract::Signature::new("")).bind_call(
            &hosts,
            &position,
            &mut Vec::new(),
        );
        let phases = vec![Phase { role: Role::Work(0), body, position }];
        Ok(Self::Hosts(Arc::new(Rollout::read(&hosts.ok_or_else(other)?, phases, Value::Null)?)))
    }

    fn nested(args: &Args) -> Result<Self, Diagnostic> {
        if args.get("tgt").is_some() {
            return Err(args
                .invalid("tgt", "an orchestration has no target")
                .hint("give `tgt` to its steps"));
        }
        let sls =
            split(args.texts("mods").into_iter().chain(args.texts("arg").into_iter().take(1)));
        if sls.is_empty() {
            return Err(args
                .invalid("mods", "no orchestration is named")
                .hint("add `- mods: NAME`"));
        }
        Ok(Self::Nested { sls, pillar: pillar(args) })
    }
}

fn state_files(args: &Args) -> Result<Vec<Body>, Diagnostic> {
    if let Some(key) = args
        .map("kwarg")
        .into_iter()
        .flat_map(|it| it.keys())
        .find(|key| key.as_str() != Some("queue"))
    {
        return Err(args
            .invalid("kwarg", format!("Salt ignores `kwarg` here, so `{key}` would have no effect"))
            .hint("make it an argument of the step"));
    }
    let (sls, phases) =
        (split(args.texts("sls")), args.list("phases").iter().map(names_in).collect::<Vec<_>>());
    let hint = "give one of `sls`, `phases` and `highstate: true`";
    match (!sls.is_empty(), !phases.is_empty(), args.flag("highstate")) {
        _ if phases.iter().any(Vec::is_empty) => {
            Err(args.invalid("phases", "a phase names no state file").hint("remove it"))
        }
        (true, false, false) | (false, false, true) => Ok(vec![Body::Sls(sls)]),
        (false, true, false) => Ok(phases.into_iter().map(Body::Sls).collect()),
        (false, false, false) => {
            Err(args.invalid("sls", "the step names nothing to apply").hint(hint))
        }
        _ => Err(args.invalid("sls", "the step names its states in two ways").hint(hint)),
    }
}

/// The call as a `module.run`. One that applies states is those states, and the pillar for them.
fn call(step: &CompiledState, args: &Args) -> Result<(Body, Option<Value>), Diagnostic> {
    let mut call = saltern_model::Call::default();
    for argument in args.list("arg") {
        let named = argument
            .as_str()
            .map(|text| saltern_engine::parse_call("", &[text.into()]).named)
            .unwrap_or_default();
        if named.is_empty() { call.add_argument(argument) } else { call.named.extend(named) }
    }
    args.get("kwarg").into_iter().for_each(|named| call.add_argument(named));
    if ["state.apply", "state.sls", "state.highstate"].contains(&args.name()) {
        let (mods, pillar) = (call.named.shift_remove("mods"), call.named.shift_remove("pillar"));
        if !call.named.is_empty()
            || call.positional.len() > 1
            || pillar.as_ref().is_some_and(|it| it.as_map().is_none())
        {
            let message =
                format!("`{}` takes only state files and a `pillar` map here", args.name());
            return Err(args.invalid("name", message).hint("use `salt.state`"));
        }
        return Ok((
            Body::Sls(call.positional.iter().chain(&mods).flat_map(names_in).collect()),
            pillar,
        ));
    }
    if !args.name().contains('.') {
        return Err(args
            .invalid("name", format!("`{}` is not a function", args.name()))
            .hint("add `- name: module.function`"));
    }
    let value = Value::list(call.positional.into_iter().chain([Value::map(call.named)]));
    let arguments = Argument { value, position: args.position("name").clone() };
    let state = CompiledState {
        function: "module.run".into(),
        args: [(args.name().into(), arguments)].into_iter().collect(),
        requisites: Vec::new(),
        ..step.clone()
    };
    Ok((Body::Call(Box::new(state)), None))
}

impl Rollout {
    fn read(args: &Args, phases: Vec<Phase>, pillar: Value) -> Result<Self, Diagnostic> {
        let size = |key| {
            let invalid = |error| {
                args.invalid(key, format!("{error}"))
                    .hint("write a number such as 2, or a percentage such as 25%")
            };
            args.text(key).map(str::parse::<Size>).transpose().map_err(invalid)
        };
        let count = |key| {
            let invalid = |_| {
                args.invalid(key, format!("`{key}` is not a number of hosts"))
                    .hint("write 0 or more")
            };
            args.int(key).map(usize::try_from).transpose().map_err(invalid)
        };
        if args.get("soak").is_some() && args.get("health").is_none() {
            let error = args.invalid("soak", "nothing is checked after the wait");
            return Err(error.hint("add `- health: NAME`"));
        }
        let targets = args.texts("tgt");
        let kind = args.text("tgt_type").unwrap_or(if targets.len() > 1 { "list" } else { "glob" });
        let allow_fail = count("allow_fail")?.unwrap_or(0);
        Ok(Self {
            target: targets.join(if kind == "compound" { " " } else { "," }),
            target_kind: TargetKind::named(kind)
                .map_err(|error| error.at(args.position("tgt_type")))?,
            target_position: args.position("tgt").clone(),
            allow_empty: args.flag("allow_empty"),
            project: None,
            pillar,
            phases,
            canary: size("canary")?,
            batch: size("batch")?,
            batch_by: args.text("batch_by").filter(|label| !label.is_empty()).map(String::from),
            batch_filter: args.text("batch_filter").map(String::from),
            soak: args.seconds("soak").unwrap_or_default(),
            allow_fail,
            max_failures: count("max_failures")?.unwrap_or(allow_fail),
            may_fail: split(args.texts("fail_minions")),
            timeout: args.seconds("timeout").filter(|limit| !limit.is_zero()),
            takes_version: args.flag("takes_version"),
            upgrades: args.text("upgrades").map(String::from),
            restarts: args.text("restarts").map(String::from),
        })
    }
}
