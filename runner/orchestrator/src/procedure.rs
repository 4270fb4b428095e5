//! What an upgrade or a roll adds to a plain orchestration.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Args, Failure, Module};
use saltern_engine::{Fleet, Host, Settings, StateResult};
use saltern_journal::{Journal, Plan, PlannedStep, StepState};
use saltern_model::{Code, Diagnostic, Value};

use crate::execute::RunContext;
use crate::options::ResumeOptions;
use crate::plan::OfflinePlan;

/// A procedure's steps are playbooks. This is the rest, and each default is what `orchestrate` does.
#[async_trait]
pub trait Procedure: Send + Sync {
    /// Whether this is a plan of its own.
    fn claims(&self, plan: &Plan) -> bool;

    /// Follows "the": "upgrade of acme to 2.4.2".
    fn title(&self, plan: &Plan) -> String;

    /// The key of its hooks in `saltern.yaml`.
    fn hooks_key(&self, plan: &Plan) -> String {
        plan.sls.join(",")
    }

    /// Its states and functions.
    fn modules(&self, _settings: &Settings) -> Vec<Module> {
        Vec::new()
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    /// For a resume with no roster: each host's id and the address that the plan has for it.
    fn recall_hosts(&self, _plan: &Plan) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The fleet that a resume needs. The plan takes in the options that the resume is given.
    async fn reopen(
        &self,
        fleet: &Arc<Fleet>,
        _plan: &mut Plan,
        options: &ResumeOptions,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        options.refuse_values()?;
        Ok(fleet.clone())
    }

    /// Once the journal is open, on a resume too. No `on_*` method is called in a dry run.
    async fn on_start(&self, _context: &RunContext) -> Result<(), Failure> {
        Ok(())
    }

    /// A host has started, finished or failed a step.
    async fn on_host_step(
        &self,
        _context: &RunContext,
        _step: &PlannedStep,
        _host: &Host,
        _state: StepState,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// Every step has finished. An error fails the run after all.
    async fn on_finish(&self, _context: &RunContext) -> Result<(), Failure> {
        Ok(())
    }

    /// May give a warning.
    async fn on_abort(&self, _fleet: &Arc<Fleet>, _journal: &Arc<Journal>) -> Option<Diagnostic> {
        None
    }

    /// Lays what [`Self::on_start`] would write over the hosts' facts, for a check or a dry run.
    async fn simulate_start(&self, _fleet: &Fleet, _plan: &Plan) {}

    /// The same for [`Self::on_host_step`].
    async fn simulate_host_step(
        &self,
        _fleet: &Fleet,
        _plan: &Plan,
        _step: &PlannedStep,
        _host: &Host,
    ) {
    }

    /// The same for [`Self::on_finish`], in a playbook test.
    async fn simulate_finish(&self, _fleet: &Fleet, _plan: &Plan) {}

    /// Does the work of one of its own states that is declared a step. A resume runs such a step
    /// again even if it has finished, so it must work from what it observes.
    async fn step(
        &self,
        _context: &Arc<RunContext>,
        _name: &str,
        function: &str,
        _args: &Args,
    ) -> StateResult {
        let module = function.split('.').next().unwrap_or(function);
        StateResult::failure(format!("only `saltern {module}` runs this"))
    }

    /// Its runs that the project has, rendered with no host.
    async fn offline_plans(&self, _fleet: &Arc<Fleet>, _extent: Extent) -> Vec<OfflinePlan> {
        Vec::new()
    }

    /// Those of its runs that start from the orchestration `sls`.
    async fn offline_plans_of(&self, _fleet: &Arc<Fleet>, _sls: &str) -> Vec<OfflinePlan> {
        Vec::new()
    }

    /// Its part of `check`. It takes the files that it has dealt with out of `sls`, which are all
    /// of the project's if `is_whole_project`.
    async fn check_offline(
        &self,
        _fleet: &Arc<Fleet>,
        _sls: &mut Vec<String>,
        _is_whole_project: bool,
    ) -> OfflineCheck {
        OfflineCheck::default()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub restart: RestartPolicy,
    /// [`Procedure::on_finish`] does work, so `--until` pauses before it even after the last step.
    pub has_work_at_finish: bool,
    /// Its hosts join in mid-run, so the roster need not have them.
    pub finds_its_hosts: bool,
}

/// Which new run may take the place of an unfinished one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RestartPolicy {
    /// Any, once it has ended in a plain failure, as in Salt.
    #[default]
    AfreshAfterFailure,
    ResumeOnly,
    /// One of the same procedure, which starts from what it finds and so loses nothing.
    ReplacesOwnKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What `saltern.yaml` asks for.
    Configured,
    All,
}

#[derive(Default)]
pub struct OfflineCheck {
    /// Still to be rendered for each host.
    pub plans: Vec<OfflinePlan>,
    /// The SLS files that it has rendered itself, and what is wrong with them.
    pub files: Vec<String>,
    pub findings: Vec<Diagnostic>,
    /// A warning for each file that it could not check.
    pub not_checked: Vec<Diagnostic>,
    /// What it would add to the pillar of hosts, whose SLS files may count on that.
    pub pillar: Value,
}

/// A plain `orchestrate`.
pub(crate) struct Plain;

impl Procedure for Plain {
    fn claims(&self, plan: &Plan) -> bool {
        plan.release.is_none() && plan.procedure.is_empty()
    }

    fn title(&self, plan: &Plan) -> String {
        format!("orchestration {}", plan.sls.join(","))
    }
}

/// What a later saltern has started.
struct Unknown;

#[async_trait]
impl Procedure for Unknown {
    fn claims(&self, _: &Plan) -> bool {
        false
    }

    fn title(&self, plan: &Plan) -> String {
        format!("run of {}", plan.sls.join(","))
    }

    fn policy(&self) -> Policy {
        Policy { restart: RestartPolicy::ResumeOnly, finds_its_hosts: true, ..Policy::default() }
    }

    async fn reopen(
        &self,
        _: &Arc<Fleet>,
        plan: &mut Plan,
        _: &ResumeOptions,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        let message = format!(
            "the {} belongs to a procedure that this saltern does not have",
            self.title(plan)
        );
        Err(Diagnostic::error(Code::SalternTooOld, message).hint("upgrade saltern first").into())
    }
}

/// Those that the program has.
#[derive(Clone, Copy)]
pub struct Procedures(pub &'static [&'static dyn Procedure]);

impl Procedures {
    pub fn of(self, plan: &Plan) -> &'static dyn Procedure {
        let mut all = self.0.iter().copied().chain([&Plain as &dyn Procedure]);
        all.find(|procedure| procedure.claims(plan)).unwrap_or(&Unknown)
    }

    pub fn title(self, plan: &Plan) -> String {
        self.of(plan).title(plan)
    }

    /// For `Project::open`: `salt`, and each procedure's own.
    pub fn modules(self, settings: &Settings) -> Vec<Module> {
        let own = self.0.iter().flat_map(|procedure| procedure.modules(settings));
        [crate::plan::module()].into_iter().chain(own).collect()
    }
}
