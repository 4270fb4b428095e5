//! Checking one compiled state against its module, and having the module prepare it.

use std::sync::Arc;

use super::slots;
use saltern_contract::{Args, Context, Scope, StateBody, StateSpec};
use saltern_model::{
    Call, Code, CompiledState, Diagnostic, Map, RequisiteKind, Value, did_you_mean,
};
use saltern_playbook::{Compiled, HostTemplates, HostView};

use super::controls::Controls;
use super::inputs::{Inputs, Recorder};
use super::{PreparedState, Work, controls};
use crate::fleet::{Fleet, Host, HostError, HostFunctions, Tree};
use crate::project::{load_yaml, load_yaml_with};

/// Its methods block: they render templates, which may ask the host.
#[derive(Clone)]
pub struct Preparer {
    pub fleet: Arc<Fleet>,
    pub view: HostView,
    pub(crate) functions: Arc<HostFunctions>,
    pub host: Arc<Host>,
    /// The composite states that are being prepared, the outermost first.
    pub(super) within: Vec<String>,
    /// An earlier state has the grains and the pillar read again, so they may yet gain a key.
    awaits_refresh: bool,
}

impl Preparer {
    pub async fn new(fleet: &Arc<Fleet>, host: &Arc<Host>) -> Result<Self, HostError> {
        let (view, functions) = host.view(fleet, Tree::States).await?;
        Ok(Self {
            fleet: fleet.clone(),
            view,
            functions,
            host: host.clone(),
            within: Vec::new(),
            awaits_refresh: false,
        })
    }

    /// With the grains, the pillar and the mine as they are now.
    pub(crate) async fn refreshed(&self) -> Result<Self, HostError> {
        let fresh = Self::new(&self.fleet.with_pillar(&Value::Null), &self.host.renewed()).await?;
        Ok(Self { within: self.within.clone(), ..fresh })
    }

    /// Whether what it has rendered rests on answers that may change.
    pub fn has_looked_up(&self) -> bool {
        self.functions.lookups() > 0
    }

    pub(crate) fn take_warnings(&self) -> Vec<Diagnostic> {
        self.functions.take_warnings()
    }

    /// A step is None where `findings` has the reason. What the steps provide is left declared.
    pub(super) fn compile(
        &self,
        sls: &[String],
        context: &Map,
        findings: &mut Vec<Diagnostic>,
    ) -> (Vec<CompiledState>, Vec<Option<PreparedState>>) {
        let (compiled, prepared_states) = self.compile_listing(sls, context, findings);
        (compiled.states, prepared_states)
    }

    /// As [`Self::compile`], with all that the compiler says.
    pub fn compile_listing(
        &self,
        sls: &[String],
        context: &Map,
        findings: &mut Vec<Diagnostic>,
    ) -> (Compiled, Vec<Option<PreparedState>>) {
        let compiled = self.fleet.project.states.compile(&self.view, sls, context);
        let (diagnostics, states) = (compiled.diagnostics.clone(), &compiled.states);
        let warnings = self.functions.take_warnings();
        let knowing: Vec<_> = warnings.iter().filter_map(reader_of_dry_run_flag).collect();
        // An imported file may have had its say in any state.
        let is_imported = |file| !states.iter().any(|state| state.position.file == file);
        let reaches_all = knowing.iter().cloned().any(is_imported);
        findings.extend(diagnostics.into_iter().chain(warnings));
        let mut preparer = self.clone();
        let prepare = |(index, state): (_, &CompiledState)| {
            let may_wait =
                index > 0 || !self.within.is_empty() || self.fleet.has_saved_observations();
            let mut prepared = preparer.prepare(state, states, may_wait, findings)?;
            preparer.awaits_refresh |= prepared.refreshes();
            prepared.reads_dry_run_flag |= reaches_all || knowing.contains(&state.position.file);
            self.host.declared.add(&prepared.controls.provides);
            Some(prepared)
        };
        let prepared_states = states.iter().enumerate().map(prepare).collect();
        (compiled, prepared_states)
    }

    /// A warning for each module that no version of fits this host.
    pub fn unsatisfied_modules(&self) -> Vec<Diagnostic> {
        let registry = &self.fleet.project.registry;
        let choices = registry.names().filter_map(|name| self.functions.choose(name).ok());
        choices.filter_map(|choice| choice.unsatisfied()).collect()
    }

    /// With `may_wait`, a failed lookup is left for the state's turn: an earlier state may be
    /// about to make what it looks for.
    pub fn prepare(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        may_wait: bool,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<PreparedState> {
        match slots::has_any(state) {
            true => self.await_slots(state, playbook, findings),
            false => self.prepare_as_written(state, playbook, may_wait, findings),
        }
    }

    pub(super) fn prepare_as_written(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        may_wait: bool,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<PreparedState> {
        let library = self.library(state).map_err(|error| findings.push(error)).ok()?;
        let lookups = self.functions.lookups();
        let (spec, args) = self.bind(state, findings)?;
        let controls = Controls::read(self, state, playbook, spec, findings);
        if !self.host.has_machine() && spec.scope == Scope::Host {
            findings.push(needs_a_host(state));
        }
        let args = args?;
        let recorder = self.fleet.keeps_inputs().then(|| Recorder::new(library.tree().clone()));
        let prepared = match &spec.body {
            StateBody::Own(prepare) => {
                let prepare = |context: &Context| match &recorder {
                    Some(recorder) => recorder.watch(context, |watched| prepare(&args, watched)),
                    None => prepare(&args, context),
                };
                self.with_context(state, playbook, prepare).map(Work::State)
            }
            StateBody::Playbook(sls) => {
                self.composite(state, sls, &spec.signature, &args, findings)
            }
        };
        let warnings = self.functions.take_warnings();
        let reads_dry_run_flag = warnings.iter().any(|it| reader_of_dry_run_flag(it).is_some());
        findings.extend(warnings.into_iter().map(|warning| warning.at(&state.function_position)));
        let is_offline = self.fleet.has_saved_observations();
        let can_wait = |error: &Diagnostic| {
            may_wait
                && (error.code == Code::LookupFailed
                    || is_offline && error.code == Code::NotChecked)
        };
        let prepared = match prepared {
            Ok(prepared) => Some(prepared),
            Err(errors) if errors.iter().all(can_wait) => None,
            Err(errors) if self.awaits_refresh && errors.iter().all(lacks_data) => {
                let unchecked = |error: Diagnostic| {
                    let message = format!(
                        "{}, unless an earlier refresh of the grains or pillar provides it",
                        error.message
                    );
                    Diagnostic {
                        position: error.position,
                        ..Diagnostic::warning(Code::NotChecked, message)
                    }
                };
                findings.extend(errors.into_iter().map(unchecked));
                None
            }
            Err(errors) => {
                findings.extend(errors.into_iter().map(|error| error.at(&state.function_position)));
                return None;
            }
        };
        let live = self.functions.lookups() > lookups || prepared.is_none() || self.awaits_refresh;
        let is_command = (spec.is_command)(&args);
        let inputs =
            recorder.map(|recorder| Box::new(Inputs { args, sources: recorder.sources() }));
        Some(PreparedState {
            inputs,
            work: prepared,
            scope: spec.scope,
            is_command,
            is_step: spec.is_step,
            controls: controls?,
            live,
            reads_dry_run_flag,
            shared: None,
            claims: Default::default(),
        })
    }

    /// Of the version of its module that this host gets.
    pub fn spec_of(&self, state: &CompiledState) -> Result<&StateSpec, Diagnostic> {
        let project = &self.fleet.project;
        (project
            .registry
            .choose_state(&state.function, &|wanted| self.functions.version_of(wanted)))
        .and_then(|spec| spec.ok_or_else(|| unknown_state(state, project)))
        .map_err(|error| error.at(&state.function_position))
    }

    /// Finds the state's function and checks its arguments.
    pub fn bind(
        &self,
        state: &CompiledState,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<(&StateSpec, Option<Args>)> {
        let spec = self.spec_of(state).map_err(|error| findings.push(error)).ok()?;
        let written = state.args.iter().map(|(key, argument)| (key.as_str(), argument));
        let own = written.filter(|(key, _)| {
            !RequisiteKind::is_compiler_key(key) && !controls::is_control(key, &spec.signature)
        });
        let given = [("name", &state.name)].into_iter().chain(own);
        Some((
            spec,
            spec.signature.bind(&state.function, &state.function_position, given, findings),
        ))
    }

    /// The environment that its `salt://` paths are in.
    fn library(&self, state: &CompiledState) -> Result<&saltern_playbook::Library, Diagnostic> {
        let own = &self.fleet.project.states;
        match state.args.get("saltenv").filter(|it| !it.value.is_null()) {
            Some(named) => {
                own.environment(&named.value.to_string()).map_err(|it| it.at(&named.position))
            }
            None => Ok(own),
        }
    }

    pub(super) fn with_context<T>(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        work: impl FnOnce(&Context) -> T,
    ) -> T {
        let library = self.library(state).unwrap_or(&self.fleet.project.states);
        let other = (library.name() != self.view.saltenv).then(|| library.view(&self.view));
        let host = other.as_ref().unwrap_or(&self.view);
        let templates = HostTemplates { renderer: library.renderer(), host, sls: &state.sls };
        work(&Context {
            host_id: &self.view.id,
            grains: &self.view.grains,
            pillar: &self.view.pillar,
            files: library.tree(),
            peer: &|id| {
                self.fleet.hosts.get(id).map(|host| saltern_contract::Peer::new(host.link.clone()))
            },
            templates: &templates,
            functions: self.functions.as_ref(),
            callable: &|call: &Call| self.callable(call, &state.function_position, state, playbook),
            load_yaml,
            load_yaml_with,
            state,
            playbook,
        })
    }
}

pub(super) fn needs_a_host(state: &CompiledState) -> Diagnostic {
    Diagnostic::error(
        Code::NoHosts,
        format!("`{}` acts on a host, and no host is given", state.function),
    )
    .at(&state.function_position)
    .hint("give --roster FILE, or --local for this machine")
}

fn lacks_data(error: &Diagnostic) -> bool {
    matches!(error.code, Code::UndefinedVariable | Code::MissingContents)
}

fn unknown_state(state: &CompiledState, project: &crate::Project) -> Diagnostic {
    if let Some(definition) = project.in_python(crate::project::Extension::State, &state.function) {
        return definition.not_run();
    }
    if saltern_playbook::is_salt_state(&state.function) {
        return Diagnostic::error(
            Code::UnsupportedFunction,
            format!("saltern does not implement Salt's state `{}`", state.function),
        )
        .hint("use `cmd.run` with `unless`, or write the state in a module under `_modules/`");
    }
    let (module, known) = (state.module(), &project.registry.state_names());
    let siblings: Vec<_> =
        known.iter().filter_map(|name| name.strip_prefix(module)?.strip_prefix('.')).collect();
    let hint = did_you_mean(&state.function, known).unwrap_or_else(|| match siblings.as_slice() {
        [] => format!(
            "`saltern modules` lists the modules; a new one is _modules/{module}/module.yaml"
        ),
        some => format!("`{module}` has {}", some.join(", ")),
    });
    Diagnostic::error(
        Code::UnknownStateFunction,
        format!("there is no state function `{}`", state.function),
    )
    .at(&state.function_position)
    .hint(hint)
}

/// The file that a template's warning of `opts.test` is about. Ours only add a message by it.
fn reader_of_dry_run_flag(warning: &Diagnostic) -> Option<Arc<str>> {
    let file = &warning.position.as_ref()?.file;
    (warning.code == Code::NotChecked && !file.starts_with(crate::SHIPPED_PREFIX))
        .then(|| file.clone())
}
