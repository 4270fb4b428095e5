//! Checking one compiled state against its module, and having the module prepare it.

use std::sync::Arc;

use saltern_contract::{Args, Context, Scope, StateSpec};
use saltern_model::{Call, CompiledState, Diagnostic, RequisiteKind, did_you_mean};
use saltern_playbook::{HostTemplates, HostView};

use super::Step;
use super::controls::{self, Controls};
use crate::Fleet;
use crate::fleet::{Host, HostFunctions, LOOKUP_FAILED, Setback, Stage};
use crate::project::load_yaml;

/// Its methods block: they render templates, which may ask the host.
pub(crate) struct Preparer {
    pub(super) fleet: Arc<Fleet>,
    pub(crate) view: HostView,
    functions: Arc<HostFunctions>,
    has_machine: bool,
}

impl Preparer {
    pub(crate) async fn new(fleet: &Arc<Fleet>, host: &Arc<Host>) -> Result<Self, Setback> {
        let (view, functions) = host.view(fleet, Stage::States).await?;
        Ok(Self { fleet: fleet.clone(), view, functions, has_machine: host.has_machine() })
    }

    pub(crate) fn take_warnings(&self) -> Vec<Diagnostic> {
        self.functions.take_warnings()
    }

    /// A step is None where `findings` has the reason.
    pub(super) fn steps(
        &self,
        states: &[CompiledState],
        findings: &mut Vec<Diagnostic>,
    ) -> Vec<Option<Step>> {
        findings.extend(self.functions.take_warnings());
        let each = states.iter().enumerate();
        each.map(|(index, state)| self.step(state, states, index > 0, findings)).collect()
    }

    /// With `may_wait`, a failed lookup is left for the state's turn: an earlier state may be
    /// about to make what it looks for.
    pub(crate) fn step(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        may_wait: bool,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<Step> {
        let lookups = self.functions.lookups();
        let (spec, args) = self.bind(state, findings)?;
        let controls = Controls::read(self, state, playbook, &spec.signature, findings);
        if !self.has_machine && spec.scope == Scope::Host {
            findings.push(needs_a_host(state));
        }
        let args = args?;
        let prepared = self.with_context(state, playbook, |context| (spec.prepare)(&args, context));
        let warnings = self.functions.take_warnings().into_iter();
        findings.extend(warnings.map(|warning| warning.at(&state.function_position)));
        let prepared = match prepared {
            Ok(prepared) => Some(prepared),
            Err(errors) if may_wait && errors.iter().all(|error| error.code == LOOKUP_FAILED) => {
                None
            }
            Err(errors) => {
                findings.extend(errors.into_iter().map(|error| error.at(&state.function_position)));
                return None;
            }
        };
        let live = self.functions.lookups() > lookups || prepared.is_none();
        Some(Step { state: prepared, scope: spec.scope, controls: controls?, live, shared: None })
    }

    /// Finds the state's function and checks its arguments.
    pub(crate) fn bind(
        &self,
        state: &CompiledState,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<(&StateSpec, Option<Args>)> {
        let registry = &self.fleet.project.registry;
        let Some(spec) = registry.state(&state.function) else {
            findings.push(unknown_state(state, &registry.state_names()));
            return None;
        };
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

    pub(super) fn with_context<T>(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        work: impl FnOnce(&Context) -> T,
    ) -> T {
        let renderer = self.fleet.project.states.renderer().clone();
        let templates = HostTemplates { renderer, host: self.view.clone(), sls: state.sls.clone() };
        work(&Context {
            host_id: &self.view.id,
            grains: &self.view.grains,
            pillar: &self.view.pillar,
            files: &self.view.states,
            templates: &templates,
            functions: self.functions.as_ref(),
            callable: &|call: &Call| self.callable(call, &state.function_position, state, playbook),
            load_yaml,
            state,
            playbook,
        })
    }
}

fn needs_a_host(state: &CompiledState) -> Diagnostic {
    Diagnostic::error(
        "no-hosts",
        format!("`{}` acts on a host, and no host is given", state.function),
    )
    .at(&state.function_position)
    .hint("give --roster FILE, or --local for this machine")
}

fn unknown_state(state: &CompiledState, known: &[String]) -> Diagnostic {
    let module = state.module();
    let siblings: Vec<_> =
        known.iter().filter_map(|name| name.strip_prefix(module)?.strip_prefix('.')).collect();
    let hint = did_you_mean(&state.function, known).unwrap_or_else(|| match siblings.as_slice() {
        [] => format!(
            "`saltern modules` lists the modules; Python ones are not run, so write `{module}` as \
             _modules/{module}/module.yaml"
        ),
        some => format!("`{module}` has {}", some.join(", ")),
    });
    Diagnostic::error(
        "unknown-state-function",
        format!("there is no state function `{}`", state.function),
    )
    .at(&state.function_position)
    .hint(hint)
}
