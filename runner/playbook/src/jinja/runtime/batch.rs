//! A stretch of text and plain expressions, such as `{{ grains.id }}:{{ port + 1 }}`, run by one
//! hook. It takes the same steps as minijinja would, at a fraction of the cost of each.

use std::sync::{Arc, Mutex};

use minijinja::Value;

use super::{Hook, OPERATIONS, nth, perform, print_into};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::locked;
use crate::jinja::session::Step;
use crate::jinja::sources::Site;
use crate::jinja::values::Python;

/// Each gives a value, which later ones name by the instruction's place.
pub enum Instruction {
    /// Of those that the hook is passed.
    Variable(usize),
    Constant(Value),
    Operation {
        hook: Hook,
        site: Site,
        operands: [usize; 3],
        /// Nothing in a batch changes a value, so this one's result holds, unless it failed.
        same_as: Option<usize>,
    },
    Print(usize, Site),
    Text(String, Site),
}

pub fn operation(name: &str) -> Option<Hook> {
    OPERATIONS.iter().find(|(own, _)| *own == name).map(|(_, hook)| *hook)
}

/// Those of a tree's files, which name them by number.
#[derive(Default)]
pub struct Batches(Mutex<Vec<Arc<[Instruction]>>>);

impl Batches {
    pub fn add(&self, instructions: Vec<Instruction>) -> usize {
        let mut all = locked(&self.0);
        all.push(instructions.into());
        all.len() - 1
    }
}

pub(super) fn run(step: &mut Step, number: &Value, variables: &[Value]) -> Outcome {
    let batches = &step.session.renderer.sources.batches;
    let batch = number.as_usize().and_then(|number| locked(&batches.0).get(number).cloned());
    let batch = batch.ok_or_else(|| Fault::invalid("`_batch` is not a filter"))?;
    step.state.consume_fuel(batch.len() as u64)?;
    let (mut values, mut out) = (Vec::with_capacity(batch.len()), String::with_capacity(256));
    for instruction in &*batch {
        let value = match instruction {
            Instruction::Variable(place) => nth(variables, *place).clone(),
            Instruction::Constant(value) => value.clone(),
            Instruction::Operation { same_as: Some(earlier), .. }
                if !nth(&values, *earlier).is_missing() =>
            {
                nth(&values, *earlier).clone()
            }
            Instruction::Operation { hook, site, operands: [subject, rest @ ..], .. } => {
                let rest = rest.map(|place| nth(&values, place).clone());
                step.site = *site;
                perform(step, *hook, false, nth(&values, *subject), &rest).ok_or(Fault::Reported)?
            }
            Instruction::Print(place, site) => {
                step.site = *site;
                print_into(step, nth(&values, *place), &mut out)?;
                Value::UNDEFINED
            }
            Instruction::Text(text, site) => {
                step.site = *site;
                step.session.progress().trace.add_literal(text, *site)?;
                out.push_str(text);
                Value::UNDEFINED
            }
        };
        values.push(value);
    }
    Ok(Value::from_safe_string(out))
}
