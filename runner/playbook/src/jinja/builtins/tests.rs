//! Tests: `value is name`.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::filters::pattern;
use super::{Args, Builtin, Table, builtin, find};
use crate::jinja::fault::Outcome;
use crate::jinja::runtime::{SaltName, binary, is_callable};
use crate::jinja::session::Step;
use crate::jinja::values::{Number, Python, equal};

pub const TESTS: &[Builtin] = &[
    builtin("defined(value)", "Whether it exists.", |step, args| Ok(exists(step, args).into())),
    builtin("undefined(value)", "Whether it does not exist.", |step, args| {
        Ok((!exists(step, args)).into())
    }),
    builtin("none(value)", "Whether it is `None`.", |_, args| holds(args, Value::is_none)),
    builtin("boolean(value)", "Whether it is `True` or `False`.", |_, args| {
        holds(args, is_boolean)
    }),
    builtin("true|false(value)", "Whether it is exactly this boolean.", |_, args| {
        holds(args, |value| is_boolean(value) && value.is_true() == (args.called() == "true"))
    }),
    builtin("number(value)", "Whether it is a number or a boolean.", |_, args| {
        holds(args, |value| Number::of(value).is_some())
    }),
    builtin("integer(value)", "Whether it is a whole number.", |_, args| {
        holds(args, |value| value.expect_int().is_ok() && !is_boolean(value))
    }),
    builtin("float(value)", "Whether it is a number with a decimal point.", |_, args| {
        holds(args, |value| matches!(Number::of(value), Some(Number::Float(_))))
    }),
    builtin("string(value)", "Whether it is text.", |_, args| {
        holds(args, |value| value.as_str().is_some())
    }),
    builtin("mapping(value)", "Whether it is a map.", |_, args| {
        holds(args, |value| value.dict().is_some())
    }),
    builtin("list(value)", "Whether it is a list.", |_, args| holds(args, is_list)),
    builtin("sequence|iterable(value)", "Whether it is a list, a map or text.", |_, args| {
        holds(args, |value| super::methods_of(value).is_some())
    }),
    builtin("callable(value)", "Whether it is a macro or function.", |_, args| {
        holds(args, is_callable)
    }),
    builtin("escaped(value)", "Always false: nothing is escaped by itself.", |_, _| {
        Ok(false.into())
    }),
    builtin("lower|upper(text)", "Whether all its letters are in this case.", |step, args| {
        let text = args.text("text")?.into();
        super::methods::call_on_text(step, &text, &format!("is{}", args.called()), &[])
    }),
    builtin("even(number)", "Whether two divides it.", |step, args| {
        leaves(step, args, &2.into(), 0)
    }),
    builtin("odd(number)", "Whether halving it leaves one.", |step, args| {
        leaves(step, args, &2.into(), 1)
    }),
    builtin("divisibleby(number, num)", "Whether `num` divides it.", |step, args| {
        leaves(step, args, args.get("num"), 0)
    }),
    builtin("sameas(value, other)", "Whether both are one and the same.", |_, args| {
        holds(args, |value| minijinja::tests::is_sameas(value, args.get("other")))
    }),
    builtin("eq|equalto|==(value, other)", "As `==`.", |step, args| operator(step, args, "==")),
    builtin("ne|!=(value, other)", "As `!=`.", |step, args| operator(step, args, "!=")),
    builtin("lt|lessthan|<(value, other)", "As `<`.", |step, args| operator(step, args, "<")),
    builtin("le|<=(value, other)", "As `<=`.", |step, args| operator(step, args, "<=")),
    builtin("gt|greaterthan|>(value, other)", "As `>`.", |step, args| operator(step, args, ">")),
    builtin("ge|>=(value, other)", "As `>=`.", |step, args| operator(step, args, ">=")),
    builtin("in(value, other)", "As `in`.", |step, args| operator(step, args, "in")),
    builtin(
        "match(txt, rgx, ignorecase=False, multiline=False)",
        "Whether a regular expression matches at its start.",
        |_, args| Ok(pattern::starts(args)?.into()),
    ),
    builtin("filter|test(name)", "Whether there is one of this name.", |_, args| {
        let table = if args.called() == "test" { Table::Tests } else { Table::Filters };
        Ok(find(table, &args.text("name")?).is_some().into())
    }),
];

fn holds(args: &Args, test: impl Fn(&Value) -> bool) -> Outcome {
    Ok(test(args.get("value")).into())
}

fn is_boolean(value: &Value) -> bool {
    value.kind() == ValueKind::Bool
}

pub fn is_list(value: &Value) -> bool {
    value.list().is_some_and(|list| !list.is_tuple)
}

fn exists(step: &Step, args: &Args) -> bool {
    let function = args.get("value").downcast_object_ref::<SaltName>();
    !args.get("value").is_missing() && function.is_none_or(|name| name.exists(step.session))
}

fn operator(step: &mut Step, args: &Args, operator: &str) -> Outcome {
    binary(step, operator, args.get("value"), args.get("other"))
}

fn leaves(step: &mut Step, args: &Args, divisor: &Value, remainder: i64) -> Outcome {
    Ok(equal(&binary(step, "%", args.get("number"), divisor)?, &remainder.into())?.into())
}
