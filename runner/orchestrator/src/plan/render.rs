//! An orchestration file, rendered for the runner, with the admin's hooks joined to its steps.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::{
    Checked, Fleet, HookSettings, HostError, Playbook, PreparedState, check_playbook,
};
use saltern_model::{Code, CompiledState, Diagnostic, Position, Value, glob_matches};
use tokio::task::block_in_place;

use super::step::{Body, Phase, Role, Rollout, Task, placed};

const MOST_NESTING: usize = 12;

/// Which files to render, and where their steps stand in the run.
#[derive(Clone, Default)]
pub struct OrchestrationRef {
    pub sls: Vec<String>,
    pub pillar: Value,
    /// If it is in other environments than the run.
    pub project: Option<Arc<saltern_engine::Project>>,
    /// Goes before each step's id.
    prefix: String,
    /// By stage. A hook's own steps have none.
    pub(super) hooks: Arc<IndexMap<String, HookSettings>>,
    /// The step that asked for it.
    pub position: Option<Position>,
    depth: usize,
}

impl OrchestrationRef {
    /// `subject` is the key of its hooks: a product, or the orchestration's name.
    pub(crate) fn top(fleet: &Fleet, sls: &[String], subject: &str) -> Self {
        let hooks = fleet.project.settings.hooks.get(subject).cloned().unwrap_or_default();
        Self { sls: sls.into(), hooks: Arc::new(hooks), ..Self::default() }
    }

    pub(crate) fn is_top(&self) -> bool {
        self.depth == 0
    }

    pub fn inner(&self, sls: Vec<String>, prefix: String, position: &Position) -> Self {
        Self {
            sls,
            prefix,
            position: Some(position.clone()),
            depth: self.depth + 1,
            ..Self::default()
        }
    }
}

pub struct Orchestration {
    pub(crate) source: OrchestrationRef,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) playbook: Playbook,
    /// Parallel to the playbook's states.
    pub steps: Vec<Step>,
    pub(crate) warnings: Vec<Diagnostic>,
}

#[derive(Clone)]
pub struct Step {
    pub(crate) name: String,
    pub(crate) task: Task,
    pub(crate) irreversible: Option<String>,
    pub(crate) before: Option<OrchestrationRef>,
    pub nested: Option<OrchestrationRef>,
    pub(crate) after: Option<OrchestrationRef>,
}

impl Orchestration {
    pub async fn render(fleet: &Fleet, source: &OrchestrationRef) -> Result<Self, HostError> {
        let rendered = Self::render_unplaced(fleet, source).await;
        rendered.map_err(|error| source.position.iter().fold(error, placed))
    }

    async fn render_unplaced(fleet: &Fleet, source: &OrchestrationRef) -> Result<Self, HostError> {
        if source.depth > MOST_NESTING {
            let message = format!("orchestrations are nested more than {MOST_NESTING} deep");
            let error = Diagnostic::error(Code::OrchestrationRecursion, message)
                .hint("look for one that runs itself");
            return Err(HostError::Invalid(error.into()));
        }
        let fleet = fleet.for_step(&source.project, &source.pillar);
        let Checked { playbook, warnings, .. } =
            fleet.unless_stopped(check_playbook(&fleet, &fleet.runner, &source.sls)).await?;
        let mut counts = HashMap::new();
        let step = |(state, prepared): (&CompiledState, _)| {
            let id = fleet.mask(&state.id).replace(char::is_control, " ");
            let count = counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
            let suffix = if *count > 1 { format!("#{count}") } else { String::new() };
            Step::read(format!("{}{id}{suffix}", source.prefix), state, prepared, &playbook, source)
        };
        let mut steps = block_in_place(|| {
            playbook
                .states
                .iter()
                .zip(&playbook.prepared_states)
                .map(step)
                .collect::<Result<Vec<_>, _>>()
        })?;
        steps
            .iter_mut()
            .flat_map(|step| &mut step.irreversible)
            .for_each(|why| *why = fleet.mask(why));
        Ok(Self { source: source.clone(), fleet, playbook, steps, warnings })
    }
}

impl Step {
    fn read(
        name: String,
        state: &CompiledState,
        prepared: &PreparedState,
        playbook: &Playbook,
        source: &OrchestrationRef,
    ) -> Result<Self, Vec<Diagnostic>> {
        let (mut task, mut irreversible, mut project) = (Task::Own, None, source.project.clone());
        if prepared.is_step {
            let mut findings = Vec::new();
            let args = playbook
                .preparer
                .bind(state, &mut findings)
                .and_then(|(_, args)| args)
                .ok_or(findings)?;
            task = Task::read(state, &args)?;
            if !matches!(task, Task::Procedure { .. }) {
                irreversible = args.text_if_declared("irreversible").map(String::from);
                let saltenv = state.args.get("saltenv").and_then(|it| it.value.scalar_text());
                if saltenv.is_some() || args.text_if_declared("pillarenv").is_some() {
                    let own = playbook
                        .preparer
                        .fleet
                        .project
                        .in_environments(saltenv.as_deref(), args.text_if_declared("pillarenv"));
                    project = Some(Arc::new(own.map_err(|errors| {
                        errors.into_iter().map(|it| it.at(&state.position)).collect::<Vec<_>>()
                    })?));
                }
            }
        }
        let hooks =
            source.hooks.iter().filter(|(key, _)| **key == name || glob_matches(key, &name));
        let hooked = |pick: fn(&HookSettings) -> &Vec<String>| {
            Some(hooks.clone().flat_map(|(_, hooks)| pick(hooks).clone()).collect::<Vec<_>>())
                .filter(|sls| !sls.is_empty())
        };
        let around = |sls, word| source.inner(sls, format!("{name}/{word}/"), &state.position);
        let mut nested = None;
        match &mut task {
            Task::Own | Task::Procedure { .. } => {}
            Task::Nested { sls, pillar } => {
                let inner = source.inner(sls.clone(), format!("{name}/"), &state.position);
                nested = Some(OrchestrationRef {
                    pillar: pillar.clone(),
                    project,
                    hooks: source.hooks.clone(),
                    ..inner
                });
            }
            Task::Hosts(rollout) => {
                let phase = |role, sls| Phase {
                    role,
                    body: Body::Sls(sls),
                    position: state.position.clone(),
                };
                let Rollout { phases, project: own, .. } = Arc::make_mut(rollout);
                *own = project;
                phases.splice(
                    ..0,
                    hooked(|hooks| &hooks.before_host).map(|sls| phase(Role::Before, sls)),
                );
                phases.extend(hooked(|hooks| &hooks.after_host).map(|sls| phase(Role::After, sls)));
            }
        }
        Ok(Self {
            before: hooked(|hooks| &hooks.before).map(|sls| around(sls, "before")),
            after: hooked(|hooks| &hooks.after).map(|sls| around(sls, "after")),
            name,
            task,
            irreversible,
            nested,
        })
    }
}
