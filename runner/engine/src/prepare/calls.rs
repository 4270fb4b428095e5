//! Checking a function call that will be made later: a guard, `module.run` or `exec`.

use saltern_contract::{Callable, FunctionBody};
use saltern_model::{Call, CompiledState, Diagnostic, Position};

use super::Preparer;
use crate::fleet::mine;

impl Preparer {
    pub(super) fn callable(
        &self,
        call: &Call,
        position: &Position,
        state: &CompiledState,
        playbook: &[CompiledState],
    ) -> Result<Callable, Vec<Diagnostic>> {
        let project = &self.fleet.project;
        let as_a_template_would = || {
            let answer = project.states.renderer().call(&self.view, call);
            answer.map(Callable::Known).map_err(|error| error.at(position).into())
        };
        let spec = self.functions.spec(&call.function).map_err(|error| error.at(position))?;
        let Some(spec) = spec.filter(|_| call.function != mine::GET) else {
            return as_a_template_would();
        };
        let mut findings = Vec::new();
        let Some(args) = spec.signature.bind_call(call, position, &mut findings) else {
            return Err(findings);
        };
        findings.into_iter().for_each(|warning| self.view.functions.warn(warning));
        match &spec.body {
            FunctionBody::Lookup(body) => Ok(Callable::Lookup(body.clone(), args)),
            FunctionBody::Template(_) => as_a_template_would(),
            FunctionBody::Change(prepare) => self
                .with_context(state, playbook, |context| prepare(&args, context))
                .map(Callable::Change),
        }
    }

    /// For a call that no state makes. `position` is where it was asked for.
    pub(crate) fn lone_callable(
        &self,
        call: &Call,
        position: &Position,
    ) -> Result<Callable, Vec<Diagnostic>> {
        self.callable(call, position, &CompiledState::lone(&call.function, position), &[])
    }
}
