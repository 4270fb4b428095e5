//! The simulated hosts of a release check: making them, running on them, and going back in time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use saltern_contract::{Facts, Given, Snapshot};
use saltern_engine::given::Node;
use saltern_engine::{
    Environment, Event, Fleet, Observer, Project, RUNNER, ReleaseSelector, Tree, load_yaml,
};
use saltern_model::{Code, Diagnostic, Map, Template, Templates};
use saltern_orchestrator::{Orchestrated, Procedures};
use saltern_playbook::HostTemplates;
use saltern_upgrade::{Release, Upgrade, upgrade};
use semver::Version;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::file::Test;
use crate::given::Setting;
use crate::hosts;
use crate::run::Outcome;

/// So that one waits while the other is upgraded.
const USUAL_HOSTS: [&str; 2] = ["host1", "host2"];

pub(super) struct Simulation<'a> {
    pub(super) project: &'a Arc<Project>,
    pub(super) procedures: Procedures,
    environment: &'a Environment,
    pub(super) release: &'a Release,
    pub(super) version: &'a Version,
    pub(super) source: &'a Version,
    test: Test,
}

/// All that is known of the hosts, the runner and the cluster at one time.
pub(super) struct Moment {
    facts: Vec<Facts>,
    /// By host. The cluster has no name.
    pub(super) snapshots: BTreeMap<Option<String>, Snapshot>,
}

impl Moment {
    pub(super) async fn of(fleet: &Fleet) -> Self {
        hosts::commit(fleet).await;
        let mut facts = Vec::new();
        for known in hosts::all_facts(fleet) {
            facts.push(known.lock().await.clone());
        }
        let names = fleet.hosts.keys().cloned().chain([RUNNER.into()]).map(Some).chain([None]);
        let mut snapshots: BTreeMap<_, _> = names.zip(facts.iter().map(Facts::snapshot)).collect();
        // The runner is an admin's own machine.
        snapshots.entry(Some(RUNNER.into())).or_default().items.clear();
        Self { facts, snapshots }
    }
}

impl<'a> Simulation<'a> {
    pub(super) async fn new(
        project: &'a Arc<Project>,
        procedures: Procedures,
        environment: &'a Environment,
        release: &'a Release,
        version: &'a Version,
        source: &'a Version,
    ) -> Result<Self, Vec<Diagnostic>> {
        let test = Test {
            name: None,
            position: release.place_of("given"),
            settings: Vec::new(),
            runs: Vec::new(),
        };
        let mut this = Self { project, procedures, environment, release, version, source, test };
        let mut setting = match &release.given {
            Some(path) => this.read_given(path).await?,
            None => Setting::default(),
        };
        if setting.hosts.is_empty() {
            setting.hosts.extend(USUAL_HOSTS.map(|id| (id.into(), Default::default())));
        }
        this.test.settings.push(Arc::new(setting));
        Ok(this)
    }

    async fn read_given(&self, path: &str) -> Result<Setting, Vec<Diagnostic>> {
        let fleet = self.release.installing(&*self.fleet(None, None).await?, self.version)?;
        let at = |error: Diagnostic| error.at(&self.test.position);
        let file = fleet.project.tree.find(path).map_err(|error| at(error.into()))?;
        let (host, _) =
            fleet.runner.view(&fleet, Tree::Pillar).await.map_err(|it| it.into_diagnostics())?;
        let templates =
            HostTemplates { renderer: fleet.project.states.renderer(), host: &host, sls: "" };
        let versions = [("source", self.source), ("version", self.version)]
            .map(|(name, it)| (name.into(), it.to_string().into()));
        let text =
            block_in_place(|| templates.render(Template::File(path), &Map::from_iter(versions)))
                .map_err(at)?;
        let value = load_yaml(&text).map_err(|cause| {
            at(Diagnostic::error(Code::YamlSyntax, format!("{}, {cause}", file.shown)))
        })?;
        Ok(Setting::read(&Node::root(&value, &file.shown, &text), false)?)
    }

    /// New hosts, or those of an earlier moment.
    pub(super) async fn fleet(
        &self,
        moment: Option<&Moment>,
        stop: Option<&Arc<Stop>>,
    ) -> Result<Arc<Fleet>, Diagnostic> {
        let environment = Environment {
            observer: stop.map(|it| it.clone() as _),
            stop: stop.map_or(&self.environment.stop, |it| &it.token).clone(),
            ..self.environment.clone()
        };
        let fleet = hosts::set_up(self.project, &environment, None, &self.test).await?;
        for (number, facts) in hosts::all_facts(&fleet).into_iter().enumerate() {
            let mut facts = facts.lock().await;
            moment
                .and_then(|it| it.facts.get(number))
                .into_iter()
                .for_each(|then| facts.clone_from(then));
            facts.make_assumptions();
        }
        hosts::commit(&fleet).await;
        Ok(fleet)
    }

    /// Has each host's record say that it runs the old version.
    pub(super) async fn record_source(&self, fleet: &Fleet) {
        let products = [(self.release.product.clone(), self.source.to_string())].into();
        let given = Arc::new(Given { products, ..Given::default() });
        for host in fleet.hosts.values() {
            // Only a file can fail to be laid.
            let _ = hosts::lay(fleet, host, given.clone()).await;
        }
    }

    pub(super) async fn upgrade(&self, fleet: &Arc<Fleet>) -> Orchestrated {
        let selector = ReleaseSelector {
            to: Some(self.version.to_string()),
            release: self.release.folder().cloned(),
            product: Some(self.release.product.clone()),
        };
        Box::pin(upgrade(fleet, self.procedures, Upgrade { selector, ..Upgrade::default() })).await
    }

    /// It stops a run at its point with this number, counted from 1.
    pub(super) fn stop_at(&self, point: usize) -> Arc<Stop> {
        Arc::new(Stop {
            point,
            token: self.environment.stop.child_token(),
            passed: 0.into(),
            has_changed: true.into(),
            place: OnceLock::new(),
        })
    }
}

/// With no `sls`, the top file's.
pub(super) async fn apply(fleet: &Arc<Fleet>, sls: &[String]) -> Outcome {
    let (mut outcome, hosts) = (Outcome::default(), Vec::from_iter(fleet.hosts.values().cloned()));
    outcome.apply(fleet, &hosts, sls, None, &mut Default::default()).await;
    outcome
}

/// A run can be stopped after each state that has made a change, and before the step that follows.
pub(super) struct Stop {
    point: usize,
    token: CancellationToken,
    pub(super) passed: AtomicUsize,
    /// Since the last step that was a point.
    has_changed: AtomicBool,
    /// "after `migrate`"
    pub(super) place: OnceLock<String>,
}

impl Observer for Stop {
    fn observe(&self, event: Event) {
        let place = match event {
            Event::StepStarted { step } if self.has_changed.swap(false, Ordering::Relaxed) => {
                format!("before the step `{step}`")
            }
            Event::StateFinished { state, .. }
                if state.changed && !state.function.starts_with("salt.") =>
            {
                self.has_changed.store(true, Ordering::Relaxed);
                format!("after `{}`", state.id)
            }
            _ => return,
        };
        if self.passed.fetch_add(1, Ordering::Relaxed) + 1 == self.point {
            self.place.get_or_init(|| place);
            self.token.cancel();
        }
    }
}
