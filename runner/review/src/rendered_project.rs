//! One side of a diff: a project's work, rendered host by host.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use saltern_engine::{Fleet, Host, HostError, Preparer, RUNNER};
use saltern_model::{Code, Diagnostic, has_errors};
use saltern_orchestrator::{Extent, OfflinePlan, Procedures};
use tokio::task::block_in_place;

use crate::orchestrations;
use crate::rendering::{Rendering, as_reviewed, playbook_names};
use crate::work::HostWork;

pub(crate) struct RenderedProject {
    fleet: Arc<Fleet>,
    /// What an apply would be given. None if only orchestrations were named.
    applied: Option<Vec<String>>,
    /// With no top file to go by, or no real host for it to name, any of these may be applied.
    others: Vec<String>,
    plans: Vec<Arc<OfflinePlan>>,
    /// What is wrong with their steps.
    findings: Vec<Diagnostic>,
    rendered: Mutex<HashSet<String>>,
}

#[derive(Default)]
pub(crate) struct Rendered {
    pub(crate) work: HostWork,
    pub(crate) is_complete: bool,
    pub(crate) has_looked_up: bool,
    pub(crate) findings: Vec<Diagnostic>,
    files: Vec<String>,
}

impl Rendered {
    fn of(preparer: &Preparer, mut rendering: Rendering) -> Self {
        rendering
            .findings
            .retain(|found| !matches!(found.code, Code::NoTopFile | Code::NoTopMatch));
        let prepared_states =
            rendering.states.iter().zip(rendering.prepared_states.iter().map(Option::as_ref));
        let (work, is_complete) =
            (HostWork::of(preparer, prepared_states), rendering.is_complete());
        Self {
            work,
            is_complete,
            has_looked_up: preparer.has_looked_up(),
            findings: rendering.findings,
            files: rendering.files,
        }
    }

    fn append(&mut self, more: Self) {
        self.work.append(more.work);
        self.is_complete &= more.is_complete;
        self.has_looked_up |= more.has_looked_up;
        self.findings.extend(more.findings);
        self.files.extend(more.files);
    }

    /// None unless it was rendered whole.
    pub(crate) fn digest(&self) -> Option<String> {
        self.is_complete.then(|| self.work.digest())
    }

    pub(crate) fn without_work(self) -> Self {
        Self { work: HostWork::default(), files: Vec::new(), ..self }
    }
}

impl RenderedProject {
    /// The fleet must keep inputs.
    pub(crate) fn of_apply(fleet: Arc<Fleet>, sls: &[String]) -> Self {
        let (others, plans, findings, rendered) = Default::default();
        Self { fleet, applied: Some(sls.to_vec()), others, plans, findings, rendered }
    }

    /// With no `sls`: the top file, every orchestration, and what saltern.yaml asks of `procedures`.
    pub(crate) async fn of(fleet: Arc<Fleet>, sls: &[String], procedures: Procedures) -> Self {
        let project = fleet.project.clone();
        let names = if sls.is_empty() { playbook_names(&project) } else { sls.to_vec() };
        let orchestrations = orchestrations::orchestrations_among(&fleet, &names).await;
        let plain: Vec<_> =
            names.into_iter().filter(|name| !orchestrations.contains(name)).collect();
        let procedures = if sls.is_empty() { procedures } else { Procedures(&[]) };
        let configured =
            orchestrations::of_procedures(&fleet, procedures, Extent::Configured).await;
        let mut side = Self::of_apply(fleet.clone(), &[]);
        side.plans = orchestrations::outermost(&fleet, &orchestrations, configured).await;
        side.findings = side.plans.iter().flat_map(|it| it.findings.clone()).collect();
        if !sls.is_empty() {
            side.applied = Some(plain).filter(|plain| !plain.is_empty());
        } else if fleet.is_of_profiles() || project.path_of("top").is_none() {
            let called: HashSet<_> = side.plans.iter().flat_map(|plan| plan.files()).collect();
            side.others = plain.into_iter().filter(|name| !called.contains(name)).collect();
        }
        side
    }

    pub(crate) fn of_plans(fleet: Arc<Fleet>, plans: Vec<OfflinePlan>) -> Self {
        let findings = plans.iter().flat_map(|it| it.findings.clone()).collect();
        let plans = plans.into_iter().map(Arc::new).collect();
        Self { applied: None, plans, findings, ..Self::of_apply(fleet, &[]) }
    }

    /// The command that runs what `sls` named.
    pub(crate) fn command(&self, sls: &[String]) -> String {
        let words = match (&self.applied, sls) {
            (Some(applied), _) => [&["apply".into()], applied.as_slice()].concat(),
            (None, [only]) => vec!["orchestrate".into(), only.clone()],
            (None, _) => vec!["orchestrate SLS".into()],
        };
        words.join(" ")
    }

    pub(crate) fn is_only_an_apply(&self) -> bool {
        self.applied.is_some() && self.others.is_empty() && self.plans.is_empty()
    }

    pub(crate) fn has_long_runs(&self) -> bool {
        !self.plans.is_empty()
    }

    pub(crate) async fn render(&self, id: &str) -> Result<Rendered, HostError> {
        let rendered = match self.fleet.hosts.get(id) {
            Some(host) => self.render_host(host).await,
            None => self.render_host(&self.fleet.runner).await,
        };
        let rendered = rendered.or_else(|error| match error {
            HostError::Invalid(errors) => {
                let findings =
                    errors.into_iter().map(|found| as_reviewed(found, self.fleet.is_of_profiles()));
                Ok(Rendered { findings: findings.collect(), ..Rendered::default() })
            }
            stopped => Err(stopped),
        })?;
        self.rendered
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(rendered.files.iter().cloned());
        Ok(rendered)
    }

    async fn render_host(&self, host: &Arc<Host>) -> Result<Rendered, HostError> {
        let mut whole = Rendered { is_complete: true, ..Rendered::default() };
        if host.id == RUNNER {
            (whole.findings, whole.is_complete) =
                (self.findings.clone(), !has_errors(&self.findings));
        } else if let Some(sls) = &self.applied {
            let preparer = self.fleet.unless_stopped(Preparer::new(&self.fleet, host)).await?;
            block_in_place(|| {
                whole.append(Rendered::of(&preparer, Rendering::of(&preparer, sls)));
                for name in &self.others {
                    if !whole.files.contains(name) {
                        whole.append(Rendered::of(
                            &preparer,
                            Rendering::of(&preparer, std::slice::from_ref(name)),
                        ));
                    }
                }
            });
            host.link.rest().await;
        }
        for plan in &self.plans {
            orchestrations::render_for_host(plan, host, |_, preparer, it| {
                Rendered::of(preparer, it)
            })
            .await?
            .into_iter()
            .for_each(|step| whole.append(step));
        }
        Ok(whole)
    }

    /// The playbooks that no host has rendered.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let rendered = self.rendered.lock().unwrap_or_else(PoisonError::into_inner);
        playbook_names(&self.fleet.project)
            .into_iter()
            .filter(|name| !rendered.contains(name))
            .collect()
    }
}
