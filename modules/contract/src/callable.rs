//! A call of a function whose arguments have been checked.

use saltern_model::Value;

use crate::declaration::Lookup;
use crate::{Args, Decision, Facts, Failure, Halt, Observed, State, Writer};

pub enum Callable {
    /// It needed only grains, pillar and the state tree.
    Known(Value),
    /// See [`crate::FunctionBody::Refresh`].
    Refresh(Value),
    Lookup(Lookup, Args),
    Change(Box<dyn State>),
}

impl Callable {
    pub fn writes(&self) -> bool {
        matches!(self, Self::Change(_))
    }

    pub fn look_up(&self, facts: &Facts) -> Observed<Value> {
        match self {
            Self::Known(value) | Self::Refresh(value) => Ok(value.clone()),
            Self::Lookup(body, args) => body(args, facts),
            Self::Change(_) => Err(Halt::refuse("this function changes things: use `module.run`")),
        }
    }

    /// Makes the call for real. A command that exits with an error is a failure here, although a
    /// template would just be given its output.
    pub async fn call(&self, writer: &Writer, facts: &mut Facts) -> Result<Value, Failure> {
        let Self::Change(state) = self else {
            let value = facts.settle(writer.reader(), |facts| self.look_up(facts)).await?;
            return match facts.failed_probe() {
                Some(output) => Err(Failure::of_command("run the command", output)),
                None => Ok(value),
            };
        };
        match facts.settle(writer.reader(), |facts| state.decide(facts)).await? {
            Decision::Done(_) => Ok(true.into()),
            Decision::Change(change) if change.reboot_timeout().is_none() => {
                match change.perform(writer, facts).await {
                    (_, Some(failure)) => Err(failure),
                    (outcome, None) if outcome.value.is_null() => Ok(true.into()),
                    (outcome, None) => Ok(outcome.value),
                }
            }
            Decision::Change(_) | Decision::Wait(_) => {
                Err(Failure::new("this has to wait, which only a state can do: use it as a state"))
            }
        }
    }
}
