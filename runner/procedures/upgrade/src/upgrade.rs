//! `upgrade plan` and `upgrade apply`. A plan is the dry run of the same steps.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use saltern_engine::{Applied, Fleet, ReleaseSelector, Report, Verdict};
use saltern_journal::{ChosenOptions, JournalScan, Plan, PlannedRelease, Run};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{
    Confirm, ExecutionPlan, Launch, Matched, OptionValues, Orchestrated, Procedures, ResumeOptions,
    RunOptions, RunStatus, digest_inputs, match_hosts, new_plan, run_in_progress, scan_journals,
    unfinished_run, with_shipped_files_of,
};
use semver::Version;
use tokio::task::block_in_place;

use crate::catalog::{Catalog, or_setting};
use crate::goal::{Goal, choose_version_steps};
use crate::host_versions::HostVersions;
use crate::manifest::parse_version;
use crate::options::Options;
use crate::procedure::UpgradeProcedure;
use crate::record::VersionQuery;
use crate::route::{Hop, Patches};
use crate::{nodes, options, preflight, saved_plan};

#[derive(Clone, Default)]
pub struct Upgrade {
    pub selector: ReleaseSelector,
    /// The version of hosts that have no record and show none.
    pub from: Option<String>,
    /// The versions to take of the series in between.
    pub via: Vec<String>,
    pub options: OptionValues,
    pub run_options: RunOptions,
    /// Where a dry run saves its plan.
    pub save: Option<PathBuf>,
    /// A saved plan that must still hold.
    pub expect: Option<PathBuf>,
    pub confirm: Option<Confirm>,
}

pub async fn upgrade(fleet: &Arc<Fleet>, procedures: Procedures, upgrade: Upgrade) -> Orchestrated {
    let done = upgrade.run(fleet, procedures, None).await;
    let done = done.unwrap_or_else(|errors| Orchestrated::refused(fleet, errors));
    upgrade.go_on(fleet, procedures, done).await
}

/// Resumes any run. After an upgrade's, it goes on with the releases that were to follow.
pub async fn resume(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    options: ResumeOptions,
) -> Orchestrated {
    let (values, run_options) = (options.values.clone(), options.run_options.clone());
    let done = saltern_orchestrator::resume(fleet, procedures, options).await;
    Upgrade { options: values, run_options, ..Upgrade::default() }
        .go_on(fleet, procedures, done)
        .await
}

/// What an earlier run or a saved plan has settled.
struct Settled {
    route: Vec<Hop>,
    options: ChosenOptions,
}

impl Upgrade {
    /// Takes each release that follows one that has finished. The admin has agreed to them all.
    async fn go_on(
        self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        mut done: Orchestrated,
    ) -> Orchestrated {
        let rest = Self { options: self.options, run_options: self.run_options, ..Self::default() };
        while done.report.verdict() == Verdict::Fine
            && let Some(run) = done.run.clone().filter(|run| run.state == "done")
            && let Some(planned) = run.release.clone().filter(|it| !it.next.is_empty())
        {
            fleet.forget().await;
            let running = async {
                let settled = Settled {
                    route: Hop::after(&planned, fleet)?,
                    options: planned.options.clone(),
                };
                rest.run(fleet, procedures, Some(settled)).await
            };
            let mut next =
                running.await.unwrap_or_else(|errors| Orchestrated::refused(fleet, errors));
            next.report.put_before(done.report);
            next.earlier_runs =
                [done.earlier_runs, vec![RunStatus { next: Vec::new(), ..run }]].concat();
            if next.run.is_none() && next.report.verdict() != Verdict::Fine {
                let reached = format!("{} is at {}", planned.product, planned.version);
                next.note = Some(format!(
                    "{reached}, and the next release has not begun. Fix the above, and run `saltern resume`"
                ));
            }
            done = next;
        }
        done
    }

    async fn run(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        mut settled: Option<Settled>,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        let expected = self.expect.as_deref().map(saved_plan::load).transpose()?;
        let fleet = &match &expected {
            Some(plan) => with_shipped_files_of(fleet, plan, false)?,
            None => fleet.clone(),
        };
        let saved = expected.as_ref().and_then(|plan| plan.release.as_deref());
        let mut selector = or_setting(self.selector(saved), &fleet.project);
        // A plan may be for `1.34`, and then finds the newest patch.
        let series =
            selector.to.as_mut().filter(|to| fleet.dry_run() && to.split('.').count() == 2);
        let is_series = series.map(|to| to.push_str(".0")).is_some();
        let mut last = match settled.as_mut().and_then(|it| it.route.pop()) {
            Some(last) => last,
            None => Hop::chosen(&selector, fleet)?,
        };
        let assumed = self.from.as_deref().map(parse_version).transpose()?;
        let (fleet, matched) = match last.release.is_on_nodes {
            true => match_hosts(fleet).await?,
            false => (fleet.clone(), Matched::default()),
        };
        let fleet = &fleet;
        let mut hosts = fleet.targeted().await?;
        hosts.retain(|host| host.has_machine());
        let has_cluster =
            self.run_options.lock_options.names_cluster(fleet).unwrap_or(last.release.is_on_nodes);
        let (mut scan, ids) =
            (JournalScan::default(), Vec::from_iter(hosts.iter().map(|it| it.id.as_str())));
        let runs = scan_journals(fleet, &mut scan, &ids, has_cluster).await?;
        if let Some(run) = unfinished_run(procedures, &runs) {
            let its = run.plan.release.as_ref().filter(|its| its.product == last.release.product);
            let status = RunStatus::of(&UpgradeProcedure, run, scan.current_lock(&runs));
            return match its.filter(|its| *its.destination() == last.version && expected.is_none())
            {
                Some(its) => {
                    let folder = last.folder.filter(|_| its.next.is_empty());
                    self.resume_same(fleet, procedures, run, status, folder).await
                }
                None => Err(run_in_progress(procedures, run).into()),
            };
        }
        let (settings, release) = (&fleet.project.settings, &last.release);
        let query =
            VersionQuery::new(settings, &release.product, release.observe.clone(), has_cluster);
        let mut versions = HostVersions::ask(fleet, hosts, &query, assumed.as_ref()).await;
        let earlier_options =
            settled.as_ref().map(|it| &it.options).or(saved.map(|it| &it.options)).cloned();
        let mut route = match (settled, versions.oldest()) {
            (Some(settled), _) => [settled.route, vec![last.clone()]].concat(),
            (None, None) => Vec::new(),
            (None, Some((source, host))) => {
                let chosen =
                    self.chosen(fleet, &last, &last.release.options, earlier_options.clone());
                let options = last.release.options.values(&chosen.unwrap_or_default());
                let patches =
                    Patches { fleet, host: fleet.hosts.get(host), options, via: &self.via(saved)? };
                if is_series {
                    last.version = patches.newest(&last.release, "--to").await?;
                }
                patches.route(source, last.clone()).await?
            }
        }
        .into_iter();
        let (hop, next) = (route.next().unwrap_or(last), route.collect::<Vec<_>>());
        versions.aim_at(&hop, next.first());
        let goal = Goal { hop, next, versions, matched };
        self.start(fleet, procedures, goal, expected, earlier_options, scan).await
    }

    /// A saved plan names its release.
    fn selector(&self, saved: Option<&PlannedRelease>) -> ReleaseSelector {
        match saved {
            Some(planned) if self.selector.to.is_none() && self.selector.release.is_none() => {
                ReleaseSelector {
                    to: Some(planned.destination().to_string()),
                    release: planned.next.last().map_or(&planned.folder, |it| &it.folder).clone(),
                    product: Some(planned.product.clone()),
                }
            }
            _ => self.selector.clone(),
        }
    }

    /// It names those in between too.
    fn via(&self, saved: Option<&PlannedRelease>) -> Result<Vec<Version>, Diagnostic> {
        let Some(planned) = saved.filter(|_| self.via.is_empty()) else {
            return self.via.iter().map(|version| parse_version(version)).collect();
        };
        let all = [&planned.version].into_iter().chain(planned.next.iter().map(|it| &it.version));
        Ok(all.take(planned.next.len()).cloned().collect())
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
        self.ask(fleet, &run.plan, &Orchestrated::empty(fleet))?;
        let (run_options, values) = (self.run_options.clone(), self.options.clone());
        let options = ResumeOptions { run_options, release, values, ..ResumeOptions::default() };
        Ok(saltern_orchestrator::resume(fleet, procedures, options).await)
    }

    fn ask(&self, fleet: &Fleet, plan: &Plan, checked: &Orchestrated) -> Result<(), Diagnostic> {
        self.confirm
            .as_ref()
            .map_or(Ok(()), |confirm| block_in_place(|| confirm(plan, checked, fleet.stop())))
    }

    /// The earlier options or else the project's, and then the flags'.
    fn chosen(
        &self,
        fleet: &Fleet,
        hop: &Hop,
        declared: &Options,
        earlier: Option<ChosenOptions>,
    ) -> Result<ChosenOptions, Diagnostic> {
        let usual =
            fleet.project.settings.options.get(&hop.release.product).filter(|_| earlier.is_none());
        let mut chosen = earlier.unwrap_or_default();
        declared.choose(&mut chosen, &options::in_settings(usual))?;
        // What is chosen already was checked against the release that has it.
        let mut given = self.options.clone();
        given.values.retain(|(key, _)| declared.0.contains_key(key) || !chosen.contains_key(key));
        declared.choose(&mut chosen, &given)?;
        Ok(chosen)
    }

    async fn start(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        goal: Goal,
        expected: Option<Plan>,
        earlier_options: Option<ChosenOptions>,
        scan: JournalScan,
    ) -> Result<Orchestrated, Vec<Diagnostic>> {
        let Hop { release, version, folder } = &goal.hop;
        let catalog = Catalog::of(&fleet.project, folder.as_deref());
        let Some((source, _)) = goal.versions.oldest() else {
            return Err(goal.why_no_source(&catalog));
        };
        let declared =
            goal.next.iter().chain([&goal.hop]).flat_map(|hop| hop.release.options.0.clone());
        let mut planned = PlannedRelease {
            nodes: goal.matched.nodes.clone(),
            left_out: goal.matched.left_out.clone(),
            hosts: goal.due(goal.versions.0.keys()),
            options: self.chosen(
                fleet,
                &goal.hop,
                &Options(declared.collect()),
                earlier_options,
            )?,
            next: goal.versions.foresee(&goal.hop, &goal.next),
            ..release.planned(version, source, folder.clone())
        };
        goal.keep_silent_hosts(&mut planned);
        let (outside, fleet) = (fleet, &release.enter(fleet, &planned)?);
        let mut report = Report::starting(fleet);
        report.note(None, nodes::without_a_host(&goal.matched).into_iter().collect());
        let plan = Plan {
            sls: vec![release.orchestration.clone()],
            release: Some(planned.into()),
            ..new_plan(fleet)
        };
        let mut late = Vec::new();
        let edit = |execution: &mut ExecutionPlan, report: &mut Report<Applied>| {
            let hosts = choose_version_steps(execution);
            let is_asked_for = expected.is_some() || !goal.next.is_empty();
            if report.verdict() == Verdict::Fine && goal.is_reached_on(&hosts) && !is_asked_for {
                let product = &release.product;
                return ControlFlow::Break(format!(
                    "nothing to do: {product} is at {version} on every host"
                ));
            }
            let mut errors = goal.versions.objections(&hosts, release, version, &catalog);
            // A plan goes on past these, so that the release's own checks have their say too.
            let goes_on = fleet.dry_run() && release.check.is_some();
            late.extend(errors.extract_if(.., |error| goes_on && error.code != Code::Downgrade));
            goal.leave_out_finished_hosts(&mut execution.plan, &hosts);
            let last = expected.iter().flat_map(|plan| &plan.last).chain(&self.run_options.last);
            let sits_out = |host: &&String| {
                !goal.next.is_empty() && goal.versions.is(host, |it| it.is_complete)
            };
            errors.extend(
                execution
                    .put_last(&last.filter(|it| !sits_out(it)).cloned().collect::<Vec<_>>(), None),
            );
            let digested = expected.as_ref().unwrap_or(&execution.plan);
            (execution.plan.inputs, execution.plan.salt) =
                (block_in_place(|| digest_inputs(&fleet.project, digested)), digested.salt.clone());
            errors.extend(expected.as_ref().and_then(|it| {
                saved_plan::moved(procedures, Some(&fleet.project), it, &execution.plan)
            }));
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
        let plan = launch.execution.plan.clone();
        let checker = preflight::Checker { fleet: outside, procedures, plan: &plan, goal: &goal };
        if !fleet.dry_run() {
            let checked = checker.before_writing(fleet).await;
            if checked.report.verdict() != Verdict::Fine {
                return Ok(checked);
            }
            self.ask(fleet, &plan, &checked)?;
            return Ok(launch.start(fleet, scan).await);
        }
        let done = checker.complete(launch.start(fleet, scan).await).await;
        // A plan with a problem in it is not one to approve.
        let file = self.save.as_deref().filter(|_| done.report.verdict() == Verdict::Fine);
        Ok(done.and(Vec::from_iter(file.and_then(|file| saved_plan::save(&plan, file).err()))))
    }
}
