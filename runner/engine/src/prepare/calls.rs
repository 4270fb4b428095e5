//! Checking a function call that will be made later: a guard, `module.run` or `exec`.

use saltern_contract::{Callable, FunctionBody};
use saltern_model::{Call, CompiledState, Diagnostic, Position, Value};

use super::preparer::Preparer;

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
        let Some(spec) = spec else {
            return as_a_template_would();
        };
        let mut findings = Vec::new();
        let Some(args) = spec.signature.bind_call(call, position, &mut findings) else {
            return Err(findings);
        };
        findings.into_iter().for_each(|warning| self.view.functions.warn(warning));
        match &spec.body {
            FunctionBody::Lookup(body) => Ok(Callable::Lookup(body.clone(), args)),
            FunctionBody::Template(_) | FunctionBody::Program { .. } | FunctionBody::Engine(_) => {
                as_a_template_would()
            }
            FunctionBody::Refresh(answer) => Ok(Callable::Refresh(answer.clone())),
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

/// Reads `key=value` as a named argument, as Salt does. Numbers, booleans and values in brackets
/// are YAML; any other argument is text as it stands.
pub fn parse_call(function: &str, arguments: &[String]) -> Call {
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let typed = |text: &str| match saltern_playbook::load_yaml(text) {
        Ok(value @ (Value::List(_) | Value::Map(_)))
            if text.starts_with(['[', '{']) && !text.starts_with("[ ") =>
        {
            value
        }
        Ok(value @ (Value::Int(_) | Value::Float(_) | Value::Bool(_))) if !text.contains(' ') => {
            value
        }
        _ => text.into(),
    };
    let mut call = Call { function: function.into(), ..Call::default() };
    for argument in arguments {
        match argument.split_once('=').filter(|(key, value)| is_key(key) && !value.starts_with('='))
        {
            Some((key, value)) => drop(call.named.insert(key.into(), typed(value))),
            None => call.positional.push(typed(argument)),
        }
    }
    call
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_text_whatever_yaml_would_make_of_it() {
        let written = ["echo a: b # c", "[ -e x ]", "A=1 env", "1.30", "cwd=/tmp", "ports=[1, 2]"];
        let call = parse_call("f.g", &written.map(String::from));
        let texts: Vec<_> = call.positional.iter().map(ToString::to_string).collect();
        assert_eq!(texts, written[..4]);
        assert_eq!(call.named["ports"], Value::list([1, 2]));
    }
}
