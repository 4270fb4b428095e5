//! `show`: what each host's playbook is made from, and what it compiles to.

use std::sync::Arc;

use saltern_model::{CompiledState, Diagnostic, Map, Severity, Value, has_errors};
use tokio::task::block_in_place;

use super::{Answer, scan};
use crate::fleet::{Fleet, Host};
use crate::prepare::Preparer;
use crate::project::Project;
use crate::report::{Answers, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    States,
    Pillar,
    Grains,
    Top,
}

impl Subject {
    /// Its key in the report.
    pub fn key(self) -> &'static str {
        match self {
            Self::States => "states",
            Self::Pillar => "pillar",
            Self::Grains => "grains",
            Self::Top => "top",
        }
    }
}

pub async fn show(fleet: &Arc<Fleet>, subject: Subject, sls: Vec<String>) -> Report<Answers> {
    scan(fleet, subject.key(), |fleet, host| {
        let sls = sls.clone();
        async move { look(&fleet, &host, subject, &sls).await }
    })
    .await
}

async fn look(fleet: &Arc<Fleet>, host: &Arc<Host>, subject: Subject, sls: &[String]) -> Answer {
    let library = &fleet.project.states;
    let value = match subject {
        Subject::Grains => Value::clone(&*host.grains(fleet).await?),
        Subject::Pillar => Value::clone(&*host.pillar(fleet).await?),
        Subject::Top => {
            let preparer = Preparer::new(fleet, host).await?;
            Value::list(block_in_place(|| library.top(&preparer.view))?)
        }
        Subject::States => {
            let preparer = Preparer::new(fleet, host).await?;
            let compiled = block_in_place(|| library.compile(&preparer.view, sls, &Map::default()));
            let mut findings = compiled.diagnostics;
            findings.extend(block_in_place(|| lacking(&preparer, &compiled.states)));
            if has_errors(&findings) {
                return Err(findings.into());
            }
            return Ok((
                Value::list(compiled.states.iter().map(|state| listed(&fleet.project, state))),
                findings,
            ));
        }
    };
    Ok((value, Vec::new()))
}

/// What `apply` would refuse is only a warning here, so that any Salt tree can be looked at.
fn lacking(preparer: &Preparer, states: &[CompiledState]) -> impl Iterator<Item = Diagnostic> {
    let mut findings = preparer.take_warnings();
    for state in states {
        preparer.bind(state, &mut findings);
    }
    findings.into_iter().map(|found| Diagnostic { severity: Severity::Warning, ..found })
}

fn listed(project: &Project, state: &CompiledState) -> Value {
    let args = state.args.iter().map(|(key, argument)| (key, argument.value.clone()));
    let args = project.hide_arguments(state, Value::map(args));
    Value::map([
        ("id", state.id.as_str().into()),
        ("sls", state.sls.as_str().into()),
        ("function", state.function.as_str().into()),
        ("name", state.name.value.clone()),
        ("args", args),
        ("file", Value::from(&*state.position.file)),
        ("line", state.position.line.into()),
    ])
}
