//! Functions that a template calls by their name alone.

use minijinja::Value;
use saltern_model::{Code, Diagnostic};

use super::functions::matches_host;
use super::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Dict, Flavor, Number, Python, export};

pub const GLOBALS: &[Builtin] = &[
    builtin("range(start, stop=None, step=1)", "Whole numbers up to `stop`.", range),
    builtin("dict(*pairs, **named)", "A new map.", |_, args| new_dict(args, Flavor::Plain)),
    builtin("odict(*pairs, **named)", "A new map whose order `yaml` keeps.", |_, args| {
        new_dict(args, Flavor::Ordered)
    }),
    builtin("namespace(*pairs, **named)", "Variables that a loop can set.", |_, args| {
        new_dict(args, Flavor::Namespace)
    }),
    builtin(
        "joiner(sep=None)",
        "A function that gives nothing at first, then `sep`.",
        |_, args| {
            let separator = args.optional("sep").cloned().unwrap_or_else(|| ", ".into());
            Ok(Value::from_object(crate::jinja::runtime::Series::joiner(separator)))
        },
    ),
    builtin("cycler(*items)", "Its `next()` gives the items in turn, without end.", |_, args| {
        Ok(Value::from_object(crate::jinja::runtime::Series::cycler(args.rest.to_vec())))
    }),
    builtin("raise(msg)", "Stops the render with this message.", |_, args| {
        let error = Diagnostic::error(Code::Raised, args.text("msg")?);
        Err(Fault::Fatal(error.hint("the template itself raised this")))
    }),
    builtin(
        "ifelse(*cases)",
        "From targets and values in turn, the first value whose target matches; else the last.",
        first_matching,
    ),
    builtin("show_full_context()", "Every variable that holds plain data.", |step, _| {
        let variable = |name: String| step.state.lookup(&name).map(|value| (name, value));
        let variables = step.variable_names().into_iter().filter_map(variable);
        values::dict(variables.filter(|(_, value)| export(value).is_ok()))
    }),
];

fn range(step: &mut Step, args: &Args) -> Outcome {
    let (first, stride) = (args.int("start")?, args.int("step")?);
    let (start, stop) = match args.optional("stop") {
        Some(stop) => (first, stop.expect_int()?),
        None => (0, first),
    };
    if stride == 0 {
        return Err(Fault::invalid("the step cannot be zero"));
    }
    let ahead = if stride > 0 { start < stop } else { start > stop };
    let length = if ahead { start.abs_diff(stop).div_ceil(stride.unsigned_abs()) } else { 0 };
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    check_items(length)?;
    step.state.consume_fuel(length as u64)?;
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(stride));
    Ok(values::list(numbers.take(length).map(Number::Int)))
}

fn new_dict(args: &Args, flavor: Flavor) -> Outcome {
    let made = Dict::from_pairs::<Value>(flavor, [])?;
    made.downcast_object_ref().map(|dict| super::methods::update(dict, args)).transpose()?;
    Ok(made)
}

fn first_matching(step: &mut Step, args: &Args) -> Outcome {
    let (cases, [otherwise]) = args.rest.as_chunks() else {
        return Err(Fault::invalid("expected targets and values in turn, and then a default"));
    };
    for [target, value] in cases {
        let is_text = target.as_str().is_some();
        if if is_text { matches_host(step, target, "compound", None)? } else { target.truth()? } {
            return Ok(value.clone());
        }
    }
    Ok(otherwise.clone())
}
