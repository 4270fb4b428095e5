//! The `salt[...]` functions that reach a host, the cluster or the rest of the fleet.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use saltern_contract::{Args, Failure, FailureKind, FunctionBody, Signature};
use saltern_model::{Call, CallError, Diagnostic, Functions, Position, Value};
use tokio::runtime::Handle;

use super::{Fleet, Host, mine};

/// The code of a lookup that the host or the cluster answered with an error.
pub(crate) const LOOKUP_FAILED: &str = "lookup-failed";

/// What is being rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    /// No host's pillar can be consulted yet.
    Pillar,
    States,
}

pub(crate) struct HostFunctions {
    fleet: Arc<Fleet>,
    host: Arc<Host>,
    stage: Stage,
    runtime: Handle,
    lookups: AtomicUsize,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl HostFunctions {
    pub(super) fn new(fleet: Arc<Fleet>, host: Arc<Host>, stage: Stage) -> Self {
        let runtime = Handle::current();
        Self {
            fleet,
            host,
            stage,
            runtime,
            lookups: AtomicUsize::new(0),
            warnings: Mutex::default(),
        }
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
            Diagnostic::error("invalid-argument", format!("`{}` was called wrongly", call.function))
        };
        args.ok_or_else(|| errors.into_iter().next().unwrap_or_else(unexplained))
    }

    fn wait_for<T>(
        &self,
        work: impl Future<Output = Result<T, Diagnostic>>,
    ) -> Result<T, Diagnostic> {
        let done = self.runtime.block_on(self.fleet.stop().run_until_cancelled(work));
        done.unwrap_or_else(|| Err(Diagnostic::error("host-unreachable", super::INTERRUPTED)))
    }
}

impl Functions for HostFunctions {
    fn call(&self, call: &Call) -> Result<Value, CallError> {
        let spec =
            self.fleet.project.registry.function(&call.function).ok_or(CallError::Unknown)?;
        let args = self.bind(&spec.signature, call).map_err(CallError::Failed)?;
        let answer = match &spec.body {
            FunctionBody::Lookup(_) if call.function == mine::GET => {
                self.wait_for(self.fleet.mine.get(&self.fleet, &self.host.id, &args, self.stage))
            }
            FunctionBody::Lookup(body) => {
                self.lookups.fetch_add(1, Ordering::Relaxed);
                self.wait_for(async {
                    let answer = self.host.settle(&self.fleet, |facts| body(&args, facts)).await;
                    answer.map_err(|failure| lookup_failed(&call.function, &failure))
                })
            }
            FunctionBody::Change(_) => {
                let message =
                    format!("`{}` changes things, so a template may not call it", call.function);
                Err(Diagnostic::error("write-in-template", message)
                    .hint("call it from a `module.run` state"))
            }
        };
        answer.map_err(CallError::Failed)
    }

    fn names(&self) -> Vec<String> {
        self.fleet.project.registry.function_names()
    }

    fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }
}

fn lookup_failed(function: &str, failure: &Failure) -> Diagnostic {
    let code =
        if failure.kind == FailureKind::HostLost { "host-unreachable" } else { LOOKUP_FAILED };
    Diagnostic::error(code, format!("`{function}` failed: {failure}"))
}
