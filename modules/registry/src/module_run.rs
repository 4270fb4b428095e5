//! `module.run` and `module.wait`: functions as states, in both of Salt's syntaxes.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Callable, Change, Context, Decision, Facts, Failure, Module, Observed, Outcome,
    Prepared, Signature, State, StateSpec, Writer,
};
use saltern_model::{Call, Diagnostic, Value};

pub(crate) fn module() -> Module {
    let spec = |about, waits| {
        let signature = Signature::new(about).extra(
            "Each `module.function` with a list of its arguments; or, where `name` is the \
             function, its arguments, with `m_name` for its own `name`.",
        );
        StateSpec::new(signature, move |args, context| prepare(args, context, waits)).command()
    };
    Module::built_in("module", "Calls functions from a playbook.")
        .state("run", spec("Calls functions, every time.", false))
        .state("wait", spec("Calls functions when a watched state has changed.", true))
        .state("watch", spec("Another name for `module.wait`.", true))
}

fn prepare(args: &Args, context: &Context, waits: bool) -> Prepared {
    let mut calls = Vec::new();
    for call in written_calls(args)? {
        let position = args.position(&call.function);
        let callable = (context.callable)(&call).map_err(|errors| {
            errors.into_iter().map(|error| error.at(position)).collect::<Vec<_>>()
        })?;
        calls.push(Invoke {
            shown: shown(&call),
            function: call.function,
            callable: Arc::new(callable),
        });
    }
    Ok(Box::new(Calls { calls, waits }))
}

fn written_calls(args: &Args) -> Result<Vec<Call>, Diagnostic> {
    let given = || args.iter().filter(|(key, _)| *key != "name");
    if !given().any(|(key, _)| key.contains('.')) {
        let mut call = Call { function: args.name().into(), ..Call::default() };
        for (key, value) in given() {
            match (key, value) {
                ("kwargs", Value::Map(_)) => call.add_argument(value),
                _ => drop(
                    call.named.insert(key.strip_prefix("m_").unwrap_or(key).into(), value.clone()),
                ),
            }
        }
        return Ok(vec![call]);
    }
    let each = given().map(|(function, arguments)| {
        if !function.contains('.') {
            let error = args.invalid(function, format!("`{function}` is not a function"));
            return Err(error.hint("indent it under the function that it belongs to"));
        }
        let mut call = Call { function: function.into(), ..Call::default() };
        arguments.items().iter().for_each(|argument| call.add_argument(argument));
        Ok(call)
    });
    each.collect()
}

/// A command is shown whole. Other arguments may be secret.
fn shown(call: &Call) -> String {
    let command = call.positional.first().or_else(|| call.named.get("cmd"));
    match command.filter(|_| call.function.starts_with("cmd.")) {
        Some(command) => format!("{} `{command}`", call.function),
        None => call.function.clone(),
    }
}

struct Calls {
    calls: Vec<Invoke>,
    waits: bool,
}

impl Calls {
    fn change(&self, facts: &Facts) -> Observed<Decision> {
        // Only the engine can wait for a host to return, so it must see this change itself.
        if let [call] = &self.calls[..]
            && let ("system.reboot", Callable::Change(reboot)) = (&*call.function, &*call.callable)
        {
            return reboot.decide(facts);
        }
        if self.calls.iter().all(Invoke::refreshes) {
            return Ok(Decision::done(
                "later states read the grains, the pillar and the mine again",
            ));
        }
        let names: Vec<_> = self.calls.iter().map(|call| call.shown.as_str()).collect();
        let names = names.join(", ");
        let change = Change::new(format!("would call {names}"), format!("called {names}"));
        Ok(self.calls.iter().cloned().fold(change, Change::action).into())
    }
}

impl State for Calls {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        Ok(if self.waits {
            Decision::done("nothing that it watches has changed")
        } else {
            self.change(facts)?
        })
    }

    fn refreshes(&self) -> bool {
        self.calls.iter().any(Invoke::refreshes)
    }

    fn react(&self, facts: &Facts) -> Observed<Option<Decision>> {
        self.waits.then(|| self.change(facts)).transpose()
    }
}

#[derive(Clone)]
struct Invoke {
    shown: String,
    function: String,
    callable: Arc<Callable>,
}

impl Invoke {
    fn refreshes(&self) -> bool {
        matches!(*self.callable, Callable::Refresh(_))
    }
}

#[async_trait]
impl Action for Invoke {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let value = self.callable.call(writer, &mut Facts::default()).await?;
        let failed = value == false.into();
        outcome.changes.insert(self.function.as_str().into(), value);
        if failed {
            Err(Failure::new(format!("`{}` returned false", self.function)))
        } else {
            Ok(())
        }
    }
}
