//! `exec`: one function on each host.

use std::sync::Arc;

use saltern_contract::{Callable, Writer};
use saltern_model::{Call, Diagnostic, Position, Value};
use tokio::task::block_in_place;

use super::{Answer, report_answers};
use crate::fleet::{Host, Setback};
use crate::prepare::Preparer;
use crate::{Answers, Fleet, Report};

/// Reads `key=value` as a named argument, as Salt does. Numbers, booleans and values in brackets
/// are YAML; any other argument is text as it stands.
pub fn parse_call(function: &str, arguments: &[String]) -> Call {
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let typed = |text: &str| match saltern_playbook::load_yaml(text) {
        Ok(value @ (Value::List(_) | Value::Map(_)))
            if text.starts_with(['[', '{']) && !text.starts_with("[ ") =>
        {
            value
        }
        Ok(value @ (Value::Int(_) | Value::Float(_) | Value::Bool(_))) if !text.contains(' ') => {
            value
        }
        _ => text.into(),
    };
    let mut call = Call { function: function.into(), ..Call::default() };
    for argument in arguments {
        match argument.split_once('=').filter(|(key, value)| is_key(key) && !value.starts_with('='))
        {
            Some((key, value)) => drop(call.named.insert(key.into(), typed(value))),
            None => call.positional.push(typed(argument)),
        }
    }
    call
}

pub async fn exec(fleet: &Arc<Fleet>, call: Call) -> Report<Answers> {
    let hosts = match fleet.targeted().await {
        Ok(hosts) => hosts,
        Err(error) => return Report::invalid(error.into()),
    };
    let checks = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let call = call.clone();
        async move {
            let checked = fleet.unless_stopped(check(&fleet, &host, &call)).await;
            host.link.rest().await;
            checked
        }
    });
    let checks = checks.await;
    let is_invalid = checks.iter().any(|checked| matches!(checked, Err(Setback::Invalid(_))));
    let answers =
        fleet.each(hosts.iter().cloned().zip(checks), |fleet, (host, checked)| async move {
            let (callable, warnings) = checked?;
            if is_invalid {
                return Ok((Value::Null, warnings));
            }
            let answer = fleet.unless_stopped(make(&fleet, &host, callable, warnings)).await;
            host.link.close().await;
            answer
        });
    report_answers(fleet, "return", &hosts, answers.await)
}

async fn check(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    call: &Call,
) -> Result<(Callable, Vec<Diagnostic>), Setback> {
    let preparer = Preparer::new(fleet, host).await?;
    let nowhere = Position::new("", 0);
    let unplaced = |findings: Vec<Diagnostic>| -> Vec<_> {
        let each = findings.into_iter();
        each.map(|found| Diagnostic {
            position: found.position.filter(|at| *at != nowhere),
            ..found
        })
        .collect()
    };
    let callable = block_in_place(|| preparer.lone_callable(call, &nowhere)).map_err(unplaced)?;
    Ok((callable, unplaced(preparer.take_warnings())))
}

async fn make(fleet: &Fleet, host: &Host, callable: Callable, warnings: Vec<Diagnostic>) -> Answer {
    let writer = Writer::new(host.reader(fleet).await?);
    Ok((callable.call(&writer).await?, warnings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_text_whatever_yaml_would_make_of_it() {
        let written = ["echo a: b # c", "[ -e x ]", "A=1 env", "1.30", "cwd=/tmp", "ports=[1, 2]"];
        let call = parse_call("f.g", &written.map(String::from));
        let texts: Vec<_> = call.positional.iter().map(ToString::to_string).collect();
        assert_eq!(texts, written[..4]);
        assert_eq!(call.named["ports"], Value::list([1, 2]));
    }
}
