//! `upgrade plan` and `upgrade apply`. A plan is the dry run of the same steps.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::{Applied, Fleet, ReleaseSelector, Report, Verdict};
use saltern_journal::{JournalScan, Plan, PlannedRelease, PlannedStep, Run};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{
    ExecutionPlan, Launch, OptionValues, Orchestrated, Procedures, ResumeOptions, RunOptions,
    RunStatus, digest_inputs, new_plan, run_in_progress, scan_journals, unfinished_run,
    with_shipped_files_of,
};
use semver::Version;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::catalog::{Catalog, choose, or_setting};
use crate::host_versions::HostVersions;
use crate::manifest::{Release, parse_version};
use crate::nodes::Matched;
use crate::procedure::UpgradeProcedure;
use crate::record::VersionQuery;
use crate::{nodes, options, preflight, saved_plan};

/// Asks the admin whether to go on with a plan, given what its checks found. It may block
/// until the token is cancelled.
pub type Confirm = Arc<
    dyn Fn(&Plan, &Report<Applied>, &CancellationToken) -> Result<(), Diagnostic> + Send + Sync,
>;

#[derive(Clone, Default)]
pub struct Upgrade {
    pub selector: ReleaseSelector,
    /// The version of hosts that have no record and show none.
    pub from: Option<String>,
    pub options: OptionValues,
    pub run_options: RunOptions,
    /// Where a dry run saves its plan.
    pub save: Option<PathBuf>,
    /// A saved plan that must still hold.
    pub expect: Option<PathBuf>,
    pub confirm: Option<Confirm>,
}

pub async fn upgrade(fleet: &Arc<Fleet>, procedures: Procedures, upgrade: Upgrade) -> Orchestrated {
    upgrade
        .run(fleet, procedures)
        .await
        .unwrap_or_else(|errors| Orchestrated::refused(fleet, errors))
}

/// A release, and what the hosts have to say to it.
struct Goal {
    release: Release,
    version: Version,
    folder: Option<PathBuf>,
    versions: HostVersions,
    matched: Matched,
}

impl Upgrade {
    async fn run(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        let expected = self.expect.as_deref().map(saved_plan::load).transpose()?;
        let fleet = &match &expected {
            Some(plan) => with_shipped_files_of(fleet, plan, false)?,
            None => fleet.clone(),
        };
        let selector = or_setting(self.selector(expected.as_ref()), &fleet.project);
        let (release, version) = choose(&selector, &fleet.project)?;
        let assumed = self.from.as_deref().map(parse_version).transpose()?;
        let (fleet, matched) = match release.is_on_nodes {
            true => nodes::match_hosts(fleet).await?,
            false => (fleet.clone(), Matched::default()),
        };
        let fleet = &fleet;
        let mut hosts = fleet.targeted().await?;
        hosts.retain(|host| host.has_machine());
        let has_cluster =
            self.run_options.lock_options.names_cluster(fleet).unwrap_or(release.is_on_nodes);
        let mut scan = JournalScan::default();
        let runs = scan_journals(
            fleet,
            &mut scan,
            &hosts.iter().map(|host| host.id.as_str()).collect::<Vec<_>>(),
            has_cluster,
        )
        .await?;
        if let Some(run) = unfinished_run(procedures, &runs) {
            let is_same = run
                .plan
                .release
                .as_ref()
                .is_some_and(|its| its.product == release.product && its.version == version);
            let status = RunStatus::of(&UpgradeProcedure, run, scan.current_lock(&runs));
            return if is_same && expected.is_none() {
                self.resume_same(fleet, procedures, run, status, selector.release).await
            } else {
                Err(run_in_progress(procedures, run).into())
            };
        }
        let query = VersionQuery::new(
            &fleet.project.settings,
            &release.product,
            release.observe.clone(),
            has_cluster,
        );
        let versions = HostVersions::ask(fleet, hosts, &query, &version, assumed.as_ref()).await;
        self.start(
            fleet,
            procedures,
            Goal { release, version, folder: selector.release, versions, matched },
            expected,
            scan,
        )
        .await
    }

    /// A saved plan names its release.
    fn selector(&self, expected: Option<&Plan>) -> ReleaseSelector {
        match expected.and_then(|plan| plan.release.as_ref()) {
            Some(planned) if self.selector.to.is_none() && self.selector.release.is_none() => {
                ReleaseSelector {
                    to: Some(planned.version.to_string()),
                    release: planned.folder.clone(),
                    product: Some(planned.product.clone()),
                }
            }
            _ => self.selector.clone(),
        }
    }

    /// The same upgrade again takes up the unfinished one.
    async fn resume_same(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        run: &Run,
        status: RunStatus,
        release: Option<PathBuf>,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        if fleet.dry_run() && self.save.is_some() {
            return Err(run_in_progress(procedures, run).into());
        }
        if fleet.dry_run() {
            return Ok(Orchestrated {
                run: Some(status),
                note: Some("this upgrade is in progress".into()),
                ..Orchestrated::empty(fleet)
            });
        }
        self.ask(fleet, &run.plan, &Report::empty(fleet))?;
        let (run_options, values) = (self.run_options.clone(), self.options.clone());
        let options = ResumeOptions { run_options, release, values, ..ResumeOptions::default() };
        Ok(saltern_orchestrator::resume(fleet, procedures, options).await)
    }

    fn ask(&self, fleet: &Fleet, plan: &Plan, checked: &Report<Applied>) -> Result<(), Diagnostic> {
        self.confirm
            .as_ref()
            .map_or(Ok(()), |confirm| block_in_place(|| confirm(plan, checked, fleet.stop())))
    }

    /// The options are a saved plan's or else the project's, and then the flags'.
    fn planned(
        &self,
        fleet: &Fleet,
        goal: &Goal,
        source: &Version,
        expected: Option<&Plan>,
    ) -> Result<PlannedRelease, Diagnostic> {
        let Goal { release, versions, .. } = goal;
        let mut planned = release.planned(&goal.version, source, goal.folder.clone());
        planned.nodes = goal.matched.nodes.clone();
        planned.hosts = goal.due(versions.0.keys());
        match expected.and_then(|plan| plan.release.as_ref()) {
            Some(saved) => planned.options = saved.options.clone(),
            None => {
                let usual = fleet.project.settings.options.get(&release.product);
                release.options.choose(&mut planned.options, &options::in_settings(usual))?;
            }
        }
        release.options.choose(&mut planned.options, &self.options)?;
        Ok(planned)
    }

    async fn start(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        goal: Goal,
        expected: Option<Plan>,
        scan: JournalScan,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        let catalog = Catalog::of(&fleet.project, goal.folder.as_deref());
        let Some(source) = goal.versions.oldest() else { return Err(goal.why_no_source(&catalog)) };
        let planned = self.planned(fleet, &goal, source, expected.as_ref())?;
        let fleet = &goal.release.enter(fleet, &planned)?;
        let mut report = Report::starting(fleet);
        report.note(None, goal.matched.warnings.clone());
        let plan = Plan {
            sls: vec![goal.release.orchestration.clone()],
            release: Some(planned.into()),
            ..new_plan(fleet)
        };
        let mut late = Vec::new();
        let edit = |execution: &mut ExecutionPlan, report: &mut Report<Applied>| {
            let hosts = choose_version_steps(execution);
            if report.verdict() == Verdict::Fine && goal.is_reached_on(&hosts) && expected.is_none()
            {
                let (product, version) = (&goal.release.product, &goal.version);
                return ControlFlow::Break(format!(
                    "nothing to do: {product} is at {version} on every host"
                ));
            }
            let mut errors =
                goal.versions.objections(&hosts, &goal.release, &goal.version, &catalog);
            // A plan goes on past these, so that the release's own checks have their say too.
            let goes_on = fleet.dry_run() && goal.release.check.is_some();
            late.extend(errors.extract_if(.., |error| goes_on && error.code != Code::Downgrade));
            goal.leave_out_finished_hosts(&mut execution.plan, &hosts);
            let last = expected.iter().flat_map(|plan| &plan.last).chain(&self.run_options.last);
            errors.extend(execution.put_last(&last.cloned().collect::<Vec<_>>(), None));
            let digested = expected.as_ref().unwrap_or(&execution.plan);
            (execution.plan.inputs, execution.plan.salt) =
                (block_in_place(|| digest_inputs(&fleet.project, digested)), digested.salt.clone());
            errors.extend(
                expected
                    .as_ref()
                    .and_then(|expected| saved_plan::moved(procedures, expected, &execution.plan)),
            );
            report.note(None, errors);
            ControlFlow::Continue(())
        };
        let mut launch =
            match Launch::prepare(fleet, procedures, plan, self.run_options.clone(), report, edit)
                .await
            {
                Ok(launch) => launch,
                Err(answer) => return Ok(answer.and(late)),
            };
        launch.report.note(None, late);
        self.launch(fleet, procedures, launch, scan, goal.release.check.as_deref()).await
    }

    async fn launch(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        launch: Launch,
        scan: JournalScan,
        check: Option<&str>,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        let plan = launch.execution.plan.clone();
        if !fleet.dry_run() {
            let checked = match check {
                Some(stage) => preflight::simulate(fleet, procedures, &plan, stage).await,
                None => Orchestrated::empty(fleet),
            };
            if checked.report.verdict() != Verdict::Fine {
                return Ok(checked);
            }
            self.ask(fleet, &plan, &checked.report)?;
        }
        let done = launch.start(fleet, scan).await;
        // A plan with a problem in it is not one to approve.
        let file = self.save.as_deref().filter(|_| done.report.verdict() == Verdict::Fine);
        Ok(done.and(Vec::from_iter(file.and_then(|file| saved_plan::save(&plan, file).err()))))
    }
}

impl Goal {
    fn is_reached_on(&self, hosts: &[String]) -> bool {
        let is_there = |host: &String| {
            self.versions
                .is(host, |it| it.version.as_ref() == Some(&self.version) && !it.is_unsettled)
        };
        !hosts.is_empty() && hosts.iter().all(is_there)
    }

    /// `hosts` are those that some step gives the new version.
    fn leave_out_finished_hosts(&self, plan: &mut Plan, hosts: &[String]) {
        let is_due = |host: &String| !self.versions.is(host, |source| source.is_complete);
        let bearing =
            plan.steps.iter_mut().filter(|step| step.takes_version || step.upgrades.is_some());
        bearing.for_each(|step| step.hosts.retain(is_due));
        if let Some(release) = &mut plan.release {
            Arc::make_mut(release).hosts = self.due(hosts);
        }
    }

    /// Those of `hosts` that have the release still before them, with their versions.
    fn due<'a>(&self, hosts: impl IntoIterator<Item = &'a String>) -> IndexMap<String, Version> {
        let due = hosts.into_iter().filter(|host| !self.versions.is(host, |it| it.is_complete));
        due.filter_map(|host| Some((host.clone(), self.versions.version(host)?.clone()))).collect()
    }

    fn why_no_source(&self, catalog: &Catalog) -> Vec<Diagnostic> {
        let hosts: Vec<_> = self.versions.0.keys().cloned().collect();
        if hosts.is_empty() {
            return Diagnostic::error(
                Code::NoHosts,
                "an upgrade acts on hosts, and no host is given",
            )
            .hint("give --roster FILE, or --local for this machine")
            .into();
        }
        self.versions.objections(&hosts, &self.release, &self.version, catalog)
    }
}

/// Settles which steps give hosts the new version, and returns those hosts. If the release does
/// not say, they are the steps that go in batches, or failing those, all that apply states.
pub(crate) fn choose_version_steps(execution: &mut ExecutionPlan) -> Vec<String> {
    let own = |name: &str| !name.contains("/before/") && !name.contains("/after/");
    let steps = &execution.plan.steps;
    let pick = |test: &dyn Fn(&PlannedStep) -> bool| {
        Some(steps.iter().map(test).collect::<Vec<_>>()).filter(|picks| picks.contains(&true))
    };
    let picks = pick(&|step| step.takes_version)
        .or_else(|| pick(&|step| own(&step.name) && execution.goes_in_batches(&step.name)))
        .or_else(|| pick(&|step| own(&step.name) && !step.hosts.is_empty()))
        .unwrap_or_default();
    let mut hosts = indexmap::IndexSet::new();
    for (step, is_picked) in execution.plan.steps.iter_mut().zip(picks) {
        step.takes_version = is_picked;
        hosts.extend(step.hosts.iter().filter(|_| is_picked).cloned());
    }
    hosts.into_iter().collect()
}
