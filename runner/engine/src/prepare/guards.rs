//! `creates`, `onlyif` and `unless`: whether a state is skipped.

use saltern_contract::files::FileQuery;
use saltern_contract::{Callable, Facts, Observed, Query, StateSpec};
use saltern_model::{Call, Code, CompiledState, Diagnostic, Position, Value};

use super::preparer::Preparer;

#[derive(Default)]
pub(crate) struct Guards {
    pub(super) creates: Vec<String>,
    pub(super) onlyif: Vec<Test>,
    pub(super) unless: Vec<Test>,
}

impl Guards {
    pub(crate) fn is_empty(&self) -> bool {
        self.creates.is_empty() && self.onlyif.is_empty() && self.unless.is_empty()
    }

    /// Why the state is skipped, if it is. No command runs that cannot change the answer.
    pub(crate) fn skip(&self, facts: &Facts) -> Observed<Option<String>> {
        if self.is_created(facts)? {
            return Ok(Some(format!("{} exists", self.creates.join(", "))));
        }
        if !all_pass(&self.onlyif, facts)? {
            return Ok(Some("`onlyif` is false".into()));
        }
        Ok((!self.unless.is_empty() && all_pass(&self.unless, facts)?)
            .then(|| "`unless` is true".into()))
    }

    pub(crate) fn needs(&self) -> impl Iterator<Item = Query> {
        self.creates.iter().map(|path| FileQuery::Target(path.clone()).into())
    }

    fn is_created(&self, facts: &Facts) -> Observed<bool> {
        for path in &self.creates {
            if facts.files().target(path)?.is_none() {
                return Ok(false);
            }
        }
        Ok(!self.creates.is_empty())
    }
}

fn all_pass(tests: &[Test], facts: &Facts) -> Observed<bool> {
    for test in tests {
        if !test.passes(facts)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A command or a function call that is true or false.
pub(crate) struct Test {
    pub(crate) shown: String,
    callable: Callable,
    reading: Reading,
    /// For a function that runs a command: as in Salt, it is false if that fails.
    status: Option<Callable>,
}

enum Reading {
    ExitStatus,
    /// Of the value, or of the part that `get_return` names.
    Truth(Option<String>),
}

impl Test {
    pub(super) fn read(
        preparer: &Preparer,
        written: &Value,
        position: &Position,
        state: &CompiledState,
        spec: &StateSpec,
        playbook: &[CompiledState],
    ) -> Result<Self, Vec<Diagnostic>> {
        let invalid =
            |message: String| Diagnostic::error(Code::InvalidArgument, message).at(position);
        let (call, reading) = match written {
            Value::Text(command) => (command_call(command, state, spec), Reading::ExitStatus),
            Value::Map(_) | Value::List(_) => function_call(written).ok_or_else(|| {
                invalid(format!("a guard is a command or a map with `fun`, and this is {written}"))
                    .hint("quote a command that has `: ` in it or starts with `[`")
            })?,
            constant => {
                let callable = Callable::Known(constant.clone());
                return Ok(Self {
                    shown: constant.to_string(),
                    callable,
                    reading: Reading::Truth(None),
                    status: None,
                });
            }
        };
        let callable = preparer.callable(&call, position, state, playbook)?;
        if callable.writes() {
            let error =
                invalid(format!("`{}` changes things, so it cannot be a guard", call.function));
            return Err(error
                .hint("guards run in a dry run too; use a function that only reads")
                .into());
        }
        let status = status_call(&call).filter(|_| matches!(reading, Reading::Truth(_)));
        let status =
            status.map(|call| preparer.callable(&call, position, state, playbook)).transpose()?;
        Ok(Self { shown: written.to_string(), callable, reading, status })
    }

    pub(crate) fn passes(&self, facts: &Facts) -> Observed<bool> {
        let value = self.callable.look_up(facts)?;
        if let Some(status) = &self.status
            && status.look_up(facts)?.as_int() != Some(0)
        {
            return Ok(false);
        }
        Ok(match &self.reading {
            Reading::ExitStatus => value.as_int() == Some(0),
            Reading::Truth(None) => value.is_truthy(),
            Reading::Truth(Some(path)) => value.traverse(path, ":").is_some_and(Value::is_truthy),
        })
    }
}

fn command_call(command: &str, state: &CompiledState, spec: &StateSpec) -> Call {
    let shared = state.args.iter().filter(|(key, _)| spec.guard_arguments.contains(&key.as_str()));
    let shared = shared.map(|(key, argument)| (key.clone(), argument.value.clone()));
    Call {
        function: "cmd.retcode".into(),
        positional: vec![command.into()],
        named: shared.chain([("hide_output".into(), true.into())]).collect(),
    }
}

/// It makes the same request as `call`, so the command runs once.
fn status_call(call: &Call) -> Option<Call> {
    let merges = match call.function.strip_prefix("cmd.")? {
        _ if call.named.get("ignore_retcode").is_some_and(Value::is_truthy) => return None,
        "run" | "shell" => true,
        "run_all" | "run_stdout" | "run_stderr" | "retcode" => false,
        _ => return None,
    };
    let mut status = Call { function: "cmd.retcode".into(), ..call.clone() };
    status.named.entry("redirect_stderr".into()).or_insert(merges.into());
    status.named.shift_remove("hide_output");
    Some(status)
}

fn function_call(written: &Value) -> Option<(Call, Reading)> {
    let mut call = Call::default();
    call.add_argument(written);
    call.function = call.named.shift_remove("fun")?.to_string();
    call.positional = call.named.shift_remove("args").unwrap_or_default().items().to_vec();
    let part = call.named.shift_remove("get_return").map(|path| path.to_string());
    Some((call, Reading::Truth(part)))
}
