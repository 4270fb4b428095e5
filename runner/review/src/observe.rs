//! `facts save --observe`: dry runs, of which the fleet records every answer.

use std::collections::HashSet;
use std::sync::Arc;

use saltern_engine::{Applied, ApplyOptions, Fleet, Host, Report, Verdict, apply_to};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{Procedures, RunOptions, orchestrate};

use crate::orchestrations;
use crate::rendering::playbook_names;

pub struct Observing {
    /// For the dry runs.
    pub fleet: Arc<Fleet>,
    hosts: Vec<Arc<Host>>,
    pub(crate) findings: Vec<Diagnostic>,
}

impl Observing {
    /// With no `sls`: the top file, or every playbook if there is none, and the orchestrations.
    pub async fn playbooks(
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        sls: &[String],
    ) -> Result<Self, Vec<Diagnostic>> {
        let fleet = fleet.as_dry_run();
        let hosts = fleet.targeted().await?;
        let mut observing = Self { fleet: fleet.clone(), hosts, findings: Vec::new() };
        observing.ask_the_usual().await;
        let is_asked_for = !sls.is_empty();
        let names = if is_asked_for { sls.to_vec() } else { playbook_names(&fleet.project) };
        let orchestrations = orchestrations::orchestrations_among(&fleet, &names).await;
        let plans = orchestrations::outermost(&fleet, &orchestrations, Vec::new()).await;
        let called: HashSet<_> = plans.iter().flat_map(|plan| plan.files()).collect();
        let plain = names.into_iter().filter(|name| !orchestrations.contains(name));
        let applies: Vec<Vec<_>> = match () {
            _ if is_asked_for => {
                Some(plain.collect()).filter(|all: &Vec<_>| !all.is_empty()).into_iter().collect()
            }
            _ if fleet.project.path_of("top").is_some() => vec![Vec::new()],
            _ => plain.filter(|name| !called.contains(name)).map(|name| vec![name]).collect(),
        };
        for sls in applies {
            let what = if sls.is_empty() { "the top file".into() } else { sls.join(" ") };
            let options = ApplyOptions { sls, ..ApplyOptions::default() };
            let report = apply_to(&fleet, &observing.hosts, options).await;
            observing.note(&what, &report, is_asked_for).await?;
        }
        let outermost = plans.iter().filter_map(|plan| plan.files().next());
        for name in
            if is_asked_for { orchestrations.iter().collect() } else { Vec::from_iter(outermost) }
        {
            let done = orchestrate(&fleet, procedures, vec![name.clone()], RunOptions::default());
            observing.note(name, &done.await.report, is_asked_for).await?;
        }
        Ok(observing)
    }

    /// So that a state which a later revision adds may find its answer. A host that fails here is
    /// reported when its lookups are saved.
    async fn ask_the_usual(&self) {
        let machines = self.hosts.iter().filter(|host| host.has_machine()).cloned();
        let asking = self.fleet.each(machines, |fleet, host| async move {
            let asked = host.settle(&fleet, |facts| facts.need(saltern_modules::usual_questions()));
            let asked = fleet.unless_stopped(async { Ok(asked.await?) }).await;
            host.link.rest().await;
            asked
        });
        asking.await;
    }

    /// Takes in how a dry run of `what` has ended. One that was refused has observed nothing, which
    /// is an error if the user has asked for it.
    pub async fn note(
        &mut self,
        what: &str,
        report: &Report<Applied>,
        is_asked_for: bool,
    ) -> Result<(), Vec<Diagnostic>> {
        self.fleet.forget().await;
        let findings = report.findings();
        let mut errors = findings.iter().map(|it| it.diagnostic).filter(|it| it.is_error());
        if is_asked_for && report.verdict() == Verdict::Invalid {
            return Err(errors.cloned().collect());
        }
        let of_host = || {
            report.hosts.iter().find_map(|(id, it)| Some(format!("{id}: {}", it.error.as_ref()?)))
        };
        self.findings.extend(errors.next().map(ToString::to_string).or_else(of_host).map(
            |cause| {
                Diagnostic::warning(
                    Code::NotChecked,
                    format!("{what} was not observed in full: {cause}"),
                )
                .hint("an offline dry run will report the rest as unknown")
            },
        ));
        Ok(())
    }
}
