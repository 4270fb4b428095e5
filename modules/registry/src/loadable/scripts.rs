//! States and functions that are shell scripts. They get variables, and answer in JSON or
//! through the helpers.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use saltern_contract::{
    Args, Change, Content, Decision, Facts, Failure, FunctionSpec, Halt, Observed, Probe, Script,
    Signature, State, StateSpec,
};
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_transport::{Request, quote};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// A script that only reads and takes longer than this is taken to hang.
const LOOK_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) fn state(signature: Signature, observe: String, change: Option<String>) -> StateSpec {
    let declared = signature.clone();
    StateSpec::new(signature, move |args, context| {
        let variables = variables(&declared, args);
        let function = &context.state.function;
        Ok(Box::new(Scripted {
            observe: probe(format!("the `observe` script of {function}"), &variables, &observe),
            change: change.as_ref().map(|script| Request::new(variables.clone() + script)),
            function: function.clone(),
        }))
    })
}

pub(super) fn function(signature: Signature, name: String, script: String) -> FunctionSpec {
    let declared = signature.clone();
    FunctionSpec::lookup(signature, move |args, facts| {
        answer(facts, &probe(format!("the script of {name}"), &variables(&declared, args), &script))
    })
}

/// Not exported, so that no process's environment shows a secret. One that was not given is empty.
fn variables(signature: &Signature, args: &Args) -> String {
    let declared = signature.parameters.iter().map(|parameter| parameter.name.as_str());
    let names = declared.chain(args.get_if_declared("name").map(|_| "name"));
    let assign = |name| {
        let text = match args.get(name) {
            None | Some(Value::Null) => String::new(),
            Some(data @ (Value::Bool(_) | Value::List(_) | Value::Map(_))) => {
                data.to_json().to_string()
            }
            Some(scalar) => scalar.to_string(),
        };
        format!("{name}={}\n", quote(&text))
    };
    let extra = signature.extra.as_ref().map(|_| Value::from(args.extra(signature)).to_json());
    let extra = extra.map(|json| format!("extra_args={}\n", quote(&json.to_string())));
    names.map(assign).chain(extra).collect()
}

fn probe(shown: String, variables: &str, script: &str) -> Probe {
    Probe {
        shown,
        request: Request {
            timeout: Some(LOOK_TIMEOUT),
            ..Request::new(format!("{variables}{script}"))
        },
    }
}

fn answer<T: DeserializeOwned>(facts: &Facts, probe: &Probe) -> Observed<T> {
    let output = facts.probe(probe)?;
    if !output.succeeded() {
        return Err(Failure::of_command(&format!("run {}", probe.shown), &output).into());
    }
    let answer = match super::answers::read(&output.stdout) {
        Some(built) => serde_json::from_value(
            built.map_err(|why| Halt::refuse(format!("{} {why}", probe.shown)))?,
        ),
        None => serde_json::from_slice(&output.stdout),
    };
    answer.map_err(|error| {
        let start: String = output.text().chars().take(200).collect();
        Halt::refuse(format!(
            "{} must print one JSON answer ({error}); it printed `{start}`",
            probe.shown
        ))
    })
}

/// What `observe` prints.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Observation {
    /// What would change. Empty means that all is as asked.
    changes: indexmap::IndexMap<String, Value>,
    comment: Option<String>,
}

struct Scripted {
    function: String,
    observe: Probe,
    /// Without one, the state is only a check.
    change: Option<Request>,
}

impl State for Scripted {
    fn contents(&self) -> Vec<Content> {
        let scripts =
            [(" (observe)", Some(&self.observe.request)), (" (change)", self.change.as_ref())];
        let content = |(name, request): (&str, Option<&Request>)| {
            Some(Content::of_bytes(name.into(), request?.script.as_bytes().into()))
        };
        scripts.into_iter().filter_map(content).collect()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let Observation { changes, comment } = answer(facts, &self.observe)?;
        if changes.is_empty() {
            return Ok(Decision::done(
                comment.unwrap_or_else(|| "already in the desired state".into()),
            ));
        }
        let keys: Vec<_> = changes.keys().map(String::as_str).collect();
        let what = comment.unwrap_or_else(|| keys.join(", "));
        let Some(request) = &self.change else {
            return Err(Halt::refuse(format!("not in the desired state: {what}")));
        };
        let script =
            Script::new(format!("run the `change` script of {}", self.function), request.clone());
        let change =
            Change::new(format!("would change: {what}"), format!("changed: {what}")).action(script);
        Ok(changes
            .into_iter()
            .fold(change, |change, (key, value)| change.change(key, value))
            .then_confirm()
            .into())
    }
}

/// Has this machine's `sh` parse the script, which runs none of it. With no `sh`, the host will tell.
pub(super) fn check_syntax(script: &str, start: &Position) -> Result<(), Diagnostic> {
    let parse = || {
        let mut shell = Command::new("/bin/sh");
        shell
            .arg("-n")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut shell = shell.spawn().ok()?;
        // It stops reading at the first error.
        let _ = shell.stdin.take()?.write_all(script.as_bytes());
        shell.wait_with_output().ok().filter(|output| !output.status.success())
    };
    let Some(output) = parse() else { return Ok(()) };
    let said = String::from_utf8_lossy(&output.stderr);
    // "sh: 3: Syntax error: ..." or "sh: line 3: syntax error ..."
    let mut parts = said.lines().next().unwrap_or_default().splitn(3, ": ").skip(1);
    let line: u32 =
        parts.next().and_then(|place| place.trim_start_matches("line ").parse().ok()).unwrap_or(1);
    let last_line = u32::try_from(script.lines().count()).unwrap_or(line);
    let position =
        Position::new(start.file.clone(), start.line + line.min(last_line).saturating_sub(1));
    let message = format!("the script does not parse: {}", parts.next().unwrap_or_default());
    Err(Diagnostic::error(Code::BrokenModule, message).at(&position).hint("write it for POSIX sh"))
}
