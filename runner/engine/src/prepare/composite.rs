//! Preparing a loadable module's state that is made of other states.

use saltern_contract::{Args, Signature};
use saltern_model::{Code, CompiledState, Diagnostic, Map, Value};

use super::preparer::Preparer;
use super::{Playbook, Work};

impl Preparer {
    pub(super) fn composite(
        &self,
        state: &CompiledState,
        sls: &str,
        signature: &Signature,
        args: &Args,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Work, Vec<Diagnostic>> {
        let mut preparer = self.clone();
        preparer.within.push(state.function.clone());
        if self.within.contains(&state.function) {
            let message =
                format!("a composite state calls itself: {}", preparer.within.join(" → "));
            return Err(Diagnostic::error(Code::ModuleRecursion, message)
                .hint("use a Jinja loop instead")
                .into());
        }
        let extra = args.extra(signature).into_iter().map(|pair| Value::map([pair]));
        let mut context = Map::from_iter([
            ("name".into(), args.get("name").cloned().into()),
            ("args".into(), args.with_unset(signature).into()),
        ]);
        context.extend(signature.extra.as_ref().map(|_| ("extra_args".into(), Value::list(extra))));
        let mut findings = Vec::new();
        let (states, prepared_states) =
            preparer.compile(&[format!("salt://{sls}")], &context, &mut findings);
        let (mut errors, others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(Diagnostic::is_error);
        warnings.extend(others);
        match prepared_states.into_iter().collect() {
            Some(prepared_states) if errors.is_empty() => {
                Ok(Work::Composite(Playbook { states, prepared_states, preparer }))
            }
            _ => {
                for error in &mut errors {
                    error.message += &format!(
                        ", in `{}` as used at {}",
                        state.function, state.function_position
                    );
                }
                Err(errors)
            }
        }
    }
}
