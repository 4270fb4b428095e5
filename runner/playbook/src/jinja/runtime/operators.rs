//! Python's operators.

use minijinja::Value;
use saltern_model::{Code, Diagnostic};

use super::SaltName;
use crate::jinja::builtins::format;
use crate::jinja::fault::{Fault, Outcome, check_bytes, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{List, Number, Python, contains, equal, order};

pub fn binary(step: &mut Step, operator: &str, left: &Value, right: &Value) -> Outcome {
    step.charge(&[left.clone(), right.clone()])?;
    if let Some(holds) = compare(step, operator, left, right)? {
        return Ok(holds.into());
    }
    let numbers = (Number::of(left.defined()?), Number::of(right.defined()?));
    match (operator, numbers, left.as_str(), right.as_str()) {
        ("~", ..) | ("+", _, Some(_), Some(_)) => Ok([left.text()?, right.text()?].concat().into()),
        (_, (Some(left), Some(right)), ..) => arithmetic(operator, left, right).map(Value::from),
        ("%", _, Some(pattern), _) => Ok(format::percent(pattern, right)?.into()),
        ("*", (None, Some(Number::Int(times))), ..) => repeat(step, left, times),
        ("*", (Some(Number::Int(times)), None), ..) => repeat(step, right, times),
        _ => match (operator, left.list(), right.list()) {
            ("+", Some(front), Some(back)) => {
                let joined = List::new(front.snapshot(), front.is_tuple);
                joined.extend(back.snapshot())?;
                Ok(Value::from_object(joined))
            }
            _ => Err(mismatch(operator, left, right)),
        },
    }
}

fn mismatch(operator: &str, left: &Value, right: &Value) -> Fault {
    let (left_kind, right_kind) = (left.described(), right.described());
    let message = format!("`{operator}` cannot combine {left_kind} and {right_kind}");
    if left.as_str().is_none() && right.as_str().is_none() {
        return Fault::invalid(message);
    }
    let hint = "join text with `~`, or convert it to a number with `| int`";
    Diagnostic::error(Code::TemplateError, message).hint(hint).into()
}

/// `None` if the operator is no comparison.
pub fn compare(step: &Step, operator: &str, left: &Value, right: &Value) -> Outcome<Option<bool>> {
    Ok(Some(match operator {
        "==" => equal(left, right)?,
        "!=" => !equal(left, right)?,
        "<" => order(left, right)?.is_lt(),
        "<=" => order(left, right)?.is_le(),
        ">" => order(left, right)?.is_gt(),
        ">=" => order(left, right)?.is_ge(),
        "in" | "not in" => {
            let found = match right.downcast_object_ref::<SaltName>() {
                Some(owner) => owner.has(step.session, &left.text()?),
                None => contains(right, left)?,
            };
            found == (operator == "in")
        }
        _ => return Ok(None),
    }))
}

/// `a < b < c`, where `rest` is operators and operands in turn.
pub fn comparisons(step: &mut Step, first: &Value, rest: &[Value]) -> Outcome {
    let mut left = first;
    for [operator, right] in rest.as_chunks().0 {
        if compare(step, &operator.text()?, left, right)? != Some(true) {
            return Ok(false.into());
        }
        left = right;
    }
    Ok(true.into())
}

pub fn negate(value: &Value) -> Outcome {
    let number = Number::of(value).ok_or_else(|| value.is_not("a number"))?;
    arithmetic("*", Number::Int(-1), number).map(Value::from)
}

fn repeat(step: &Step, value: &Value, times: i128) -> Outcome {
    let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
    if let Some(text) = value.as_str() {
        check_bytes(text.len().saturating_mul(times))?;
        return Ok(text.repeat(times).into());
    }
    let list = value.list().ok_or_else(|| value.is_not("a number, a list or text"))?;
    let items = list.snapshot();
    let length = items.len().saturating_mul(times);
    check_items(length)?;
    step.state.consume_fuel(length as u64)?;
    let repeated = items.into_iter().cycle().take(length).collect();
    Ok(Value::from_object(List::new(repeated, list.is_tuple)))
}

fn arithmetic(operator: &str, left: Number, right: Number) -> Outcome<Number> {
    if matches!(operator, "/" | "//" | "%") && right.float() == 0.0 {
        return Err(Fault::invalid("division by zero"));
    }
    match (left, right) {
        (Number::Int(left), Number::Int(right))
            if operator != "/" && (operator != "**" || right >= 0) =>
        {
            let result = whole_arithmetic(operator, left, right);
            result.map(Number::Int).ok_or_else(|| Fault::invalid("the result is over 127 bits"))
        }
        _ => Ok(Number::Float(real_arithmetic(operator, left.float(), right.float()))),
    }
}

fn whole_arithmetic(operator: &str, left: i128, right: i128) -> Option<i128> {
    // Python rounds a quotient down, so a remainder has the divisor's sign.
    let overshoots = |rest: i128| rest != 0 && (rest < 0) != (right < 0);
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" => Some(left.checked_div(right)? - i128::from(overshoots(left % right))),
        "%" => {
            left.checked_rem(right).map(|rest| if overshoots(rest) { rest + right } else { rest })
        }
        _ => left.checked_pow(right.try_into().ok()?),
    }
}

fn real_arithmetic(operator: &str, left: f64, right: f64) -> f64 {
    match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "//" => (left / right).floor(),
        "%" => left - right * (left / right).floor(),
        _ => left.powf(right),
    }
}
