//! The `salt[...]` functions that reach a host, the cluster or the rest of the fleet.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use saltern_contract::{
    Args, Facts, Failure, FailureKind, FunctionBody, FunctionSpec, Halt, Observed, Signature,
};
use saltern_model::{Call, CallError, Code, Diagnostic, Functions, Position, Value};
use saltern_modules::program::{VERSION_FUNCTION, version_in};
use saltern_modules::{Choice, Requirement};
use saltern_playbook::{ASSUME_MATCH, HostTemplates, HostView};
use semver::Version;
use tokio::runtime::Handle;

use super::host::Host;
use super::{Fleet, INTERRUPTED};
use crate::saved_facts::{SavedHost, spell};

const MOST_NESTED_MACROS: usize = 16;

/// What is being rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// No other host can be asked yet.
    Grains,
    /// No host's pillar can be consulted yet.
    Pillar,
    States,
}

pub struct HostFunctions {
    me: Weak<Self>,
    pub(super) fleet: Arc<Fleet>,
    pub(super) host: Arc<Host>,
    pub(super) tree: Tree,
    grains: Arc<Value>,
    pillar: Arc<Value>,
    runtime: Handle,
    pub(super) lookups: AtomicUsize,
    macro_depth: AtomicUsize,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl HostFunctions {
    pub(super) fn new(
        fleet: Arc<Fleet>,
        host: Arc<Host>,
        tree: Tree,
        grains: Arc<Value>,
        pillar: Arc<Value>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            fleet,
            host,
            tree,
            grains,
            pillar,
            runtime: Handle::current(),
            lookups: AtomicUsize::new(0),
            macro_depth: AtomicUsize::new(0),
            warnings: Mutex::default(),
        })
    }

    pub(super) fn view(self: &Arc<Self>) -> HostView {
        let project = &self.fleet.project;
        let mut config = Value::from(project.settings.salt_config.own.clone());
        config.merge(Value::map([
            ("id", self.host.id.as_str().into()),
            ("test", (self.fleet.dry_run() && !self.fleet.is_test()).into()),
            ("nodegroups", project.settings.nodegroups.clone()),
        ]));
        let optional = [
            ("saltenv", &project.settings.saltenv.as_ref().map(Value::from)),
            ("pillarenv", &project.settings.pillarenv.as_ref().map(Value::from)),
            ("jinja_env", &project.settings.jinja_env),
            ("jinja_sls_env", &project.settings.jinja_sls_env),
        ];
        config.merge(Value::map(
            optional.into_iter().filter_map(|(key, given)| Some((key, given.clone()?))),
        ));
        if self.tree == Tree::Pillar && self.host.id != super::RUNNER && self.fleet.is_of_profiles()
        {
            config.merge(Value::map([(ASSUME_MATCH, true)]));
        }
        HostView {
            id: self.host.id.clone(),
            grains: self.grains.clone(),
            pillar: self.pillar.clone(),
            config: Arc::new(config),
            states: project.states.tree().clone(),
            saltenv: project.states.name().into(),
            functions: self.clone(),
        }
    }

    /// The version of a module that this host gets, as things stand.
    pub(crate) fn choose(&self, module: &str) -> Result<Choice<'_>, Diagnostic> {
        self.fleet.project.registry.choose(module, &|wanted| self.version_of(wanted))
    }

    pub(crate) fn spec(&self, function: &str) -> Result<Option<&FunctionSpec>, Diagnostic> {
        self.fleet.project.registry.choose_function(function, &|wanted| self.version_of(wanted))
    }

    pub(crate) fn version_of(&self, wanted: &Requirement) -> Result<Option<Version>, Diagnostic> {
        if let Some(declared) = self.host.declared.get(&wanted.program) {
            self.lookups.fetch_add(1, Ordering::Relaxed);
            return Ok(Some(declared));
        }
        if !self.host.has_machine() {
            return Ok(None);
        }
        let positional = vec![wanted.program.as_str().into(), wanted.command.clone().into()];
        match self.call(&Call { function: VERSION_FUNCTION.into(), positional, ..Call::default() })
        {
            Ok(found) => Ok(found.as_str().and_then(version_in)),
            Err(CallError::Failed(error)) => Err(error),
            Err(CallError::Unknown) => Ok(None),
        }
    }

    /// Each render has a budget of its own, so a macro that calls itself is stopped here.
    pub(super) fn nested(
        &self,
        function: &str,
        render: impl FnOnce(&HostTemplates) -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        let depth = self.macro_depth.fetch_add(1, Ordering::Relaxed);
        let answer = match self.me.upgrade().filter(|_| depth < MOST_NESTED_MACROS) {
            Some(me) => {
                let renderer = self.fleet.project.states.renderer();
                render(&HostTemplates { renderer, host: &me.view(), sls: "" })
            }
            None => Err(Diagnostic::error(
                Code::ModuleRecursion,
                format!("`{function}` is nested too deeply"),
            )
            .hint("look for functions that call each other without end")),
        };
        self.macro_depth.fetch_sub(1, Ordering::Relaxed);
        answer
    }

    /// Counts the answers that a change to the host could make stale.
    pub(crate) fn lookups(&self) -> usize {
        self.lookups.load(Ordering::Relaxed)
    }

    pub(crate) fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The renderer knows the line of the call, and adds it to an error that has none.
    fn bind(&self, signature: &Signature, call: &Call) -> Result<Args, Diagnostic> {
        let mut findings = Vec::new();
        let args = signature.bind_call(call, &Position::new("", 0), &mut findings);
        let findings = findings.into_iter().map(|found| Diagnostic { position: None, ..found });
        let (errors, warnings): (Vec<_>, Vec<_>) = findings.partition(Diagnostic::is_error);
        warnings.into_iter().for_each(|warning| self.warn(warning));
        let unexplained = || {
            Diagnostic::error(
                Code::InvalidArgument,
                format!("`{}` was called with invalid arguments", call.function),
            )
        };
        args.ok_or_else(|| errors.into_iter().next().unwrap_or_else(unexplained))
    }

    fn look_up(
        &self,
        call: &Call,
        spec: &FunctionSpec,
        args: &Args,
        body: &(dyn Fn(&Args, &Facts) -> Observed<Value> + Sync),
    ) -> Result<Value, Diagnostic> {
        // Some functions, such as `file.basename`, ask the host nothing.
        match body(args, &Facts::default()) {
            Ok(value) => return Ok(value),
            Err(Halt::Failed(failure)) => return Err(lookup_failed(&call.function, &failure)),
            Err(Halt::Needs(_)) => self.lookups.fetch_add(1, Ordering::Relaxed),
        };
        let spelled = || spell(&call.function, args.chosen());
        if self.runs_a_command(&call.function) {
            self.fleet.admit_command(&self.host.id, spelled())?;
        }
        let saved = self.host.saved();
        let from_saved = |saved: &SavedHost| match spec
            .declared_version
            .and_then(|name| self.host.declared.get(&name(args)))
        {
            Some(version) => Ok(version.to_string().into()),
            None => saved.answer(call, &spelled()),
        };
        if let Some(saved) = saved.filter(|_| !self.fleet.has_saved_observations()) {
            return from_saved(saved);
        }
        let decide = |facts: &Facts| {
            let given =
                facts.given(|it| it.lookups.get(&spelled()).or(it.lookups.get(&call.function)));
            given.cloned().map_or_else(|| body(args, facts), Ok)
        };
        let answer = self.wait_for(async {
            // A test's later runs see what the earlier ones did in the cluster.
            let is_of_cluster = self.fleet.is_test() && call.function.starts_with("kubernetes.");
            let answer = match (is_of_cluster, self.host.reader(&self.fleet).await) {
                (_, Err(failure)) => Err(failure),
                (true, Ok(reader)) => {
                    self.fleet.cluster_facts.lock().await.settle(&reader, decide).await
                }
                (false, Ok(reader)) => self.host.facts.lock().await.settle(&reader, decide).await,
            };
            match (answer, saved) {
                (Err(Failure { kind: FailureKind::Unknown, .. }), Some(saved)) => from_saved(saved),
                (answer, _) => answer.map_err(|failure| lookup_failed(&call.function, &failure)),
            }
        });
        if let Some(lookup_recorder) = self.fleet.lookup_recorder() {
            lookup_recorder.write(&self.host.id, spelled(), &answer);
        }
        answer
    }

    /// An answer that only this machine can get, and only in a live run.
    pub(super) fn unless_saved(
        &self,
        call: &Call,
        spelled: String,
        live: impl FnOnce() -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        self.lookups.fetch_add(1, Ordering::Relaxed);
        if let Some(saved) = self.host.saved() {
            let given = self.wait_for(async {
                let facts = self.host.facts.lock().await;
                Ok(facts
                    .given(|it| it.lookups.get(&spelled).or(it.lookups.get(&call.function)))
                    .cloned())
            });
            return given?.map_or_else(|| saved.answer(call, &spelled), Ok);
        }
        let answer = live();
        self.fleet.lookup_recorder().inspect(|all| all.write(&self.host.id, spelled, &answer));
        answer
    }

    /// The other built-in lookups run only scripts of saltern's own, which read.
    fn runs_a_command(&self, function: &str) -> bool {
        let module = function.split('.').next().unwrap_or(function);
        matches!(module, "cmd" | "http" | "program")
            || self.fleet.project.registry.versions_of(module).iter().any(|it| it.origin.is_some())
    }

    pub(super) fn wait_for<T>(
        &self,
        work: impl Future<Output = Result<T, Diagnostic>>,
    ) -> Result<T, Diagnostic> {
        let done = self.runtime.block_on(self.fleet.stop().run_until_cancelled(work));
        done.unwrap_or_else(|| Err(Diagnostic::error(Code::HostUnreachable, INTERRUPTED)))
    }
}

impl Functions for HostFunctions {
    fn call(&self, call: &Call) -> Result<Value, CallError> {
        self.call_shared(call).map(Arc::unwrap_or_clone)
    }

    fn is_offline(&self) -> bool {
        self.host.saved().is_some() && !self.fleet.has_saved_observations()
    }

    fn call_shared(&self, call: &Call) -> Result<Arc<Value>, CallError> {
        let in_python = || {
            self.fleet
                .project
                .python_function(&call.function)
                .map_or(CallError::Unknown, CallError::Failed)
        };
        let spec = self.spec(&call.function).map_err(CallError::Failed)?.ok_or_else(in_python)?;
        let args = self.bind(&spec.signature, call).map_err(CallError::Failed)?;
        let answer = match &spec.body {
            FunctionBody::Engine(function) => {
                return self.of_engine(*function, call, spec, &args).map_err(CallError::Failed);
            }
            FunctionBody::Refresh(answer) => Ok(answer.clone()),
            FunctionBody::Program { command, folder } => {
                self.of_program(call, spec, &args, command, folder)
            }
            FunctionBody::Lookup(body) => self.look_up(call, spec, &args, body.as_ref()),
            FunctionBody::Template(body) => {
                self.nested(&call.function, |templates| body(&args, templates))
            }
            FunctionBody::Change(_) => {
                let message =
                    format!("`{}` changes things, so a template may not call it", call.function);
                Err(Diagnostic::error(Code::WriteInTemplate, message)
                    .hint("call it from a `module.run` state"))
            }
        };
        answer.map(Arc::new).map_err(CallError::Failed)
    }

    fn names(&self) -> Vec<String> {
        let project = &self.fleet.project;
        // A template that asks whether one exists must not take the other branch in silence.
        project
            .registry
            .function_names()
            .into_iter()
            .chain(project.python_functions().map(|it| it.name.clone()))
            .collect()
    }

    fn secrets(&self) -> Option<&saltern_model::Secrets> {
        Some(&self.fleet.project.secrets)
    }

    fn place_warnings(&self, position: &dyn Fn() -> Position) {
        for warning in self.warnings.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            warning.position.get_or_insert_with(position);
        }
    }

    fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }
}

pub(super) fn lookup_failed(function: &str, failure: &Failure) -> Diagnostic {
    let code = if failure.kind == FailureKind::HostLost {
        Code::HostUnreachable
    } else {
        Code::LookupFailed
    };
    Diagnostic::error(code, format!("`{function}` failed: {failure}"))
}
