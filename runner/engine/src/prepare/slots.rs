//! Slots: arguments such as `__slot__:salt:cmd.run(hostname)`, evaluated at their state's turn.

use saltern_contract::{FunctionBody, Scope};
use saltern_model::{Argument, Call, Code, CompiledState, Diagnostic, RequisiteKind, Value};
use saltern_playbook::{NameKind, unknown_name};

use super::controls::{Controls, is_control};
use super::{PreparedState, Preparer, Work};

const MARK: &str = "__slot__:";

struct Slot {
    call: Call,
    /// Into the answer, with dots between its keys.
    path: String,
    /// What follows a `~`.
    appended: Option<String>,
}

/// The parts of a list up to its closing parenthesis, and what follows that if it has one.
pub(crate) fn split_arguments(list: &str, comment: Option<char>) -> (Vec<String>, Option<&str>) {
    let (mut parts, mut part, mut depth, mut quote) = (Vec::new(), String::new(), 0, None);
    let (mut characters, mut rest) = (list.char_indices(), None);
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => {
                part.extend([character].into_iter().chain(characters.next().map(|it| it.1)));
                continue;
            }
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (_, '"' | '\'') => quote = Some(character),
            _ if Some(character) == comment => {
                characters.find(|(_, it)| *it == '\n');
                continue;
            }
            (_, ')') if depth == 0 => {
                rest = list.get(at + 1..);
                break;
            }
            (_, ',') if depth == 0 => {
                parts.push(std::mem::take(&mut part));
                continue;
            }
            (_, '(' | '[' | '{') => depth += 1,
            (_, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        part.push(character);
    }
    let parts = parts.iter().chain([&part]).map(|it| it.trim().to_owned());
    (parts.filter(|it| !it.is_empty()).collect(), rest)
}

fn unquoted(text: &str) -> String {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    let double = || Some(inside('"')?.replace("\\\"", "\"").replace(r"\\", r"\"));
    inside('\'').map(String::from).or_else(double).unwrap_or_else(|| text.into())
}

impl Slot {
    /// As in Salt, every argument is text.
    fn parse(text: &str) -> Result<Self, Diagnostic> {
        let read = || {
            let (function, list) =
                text.strip_prefix(MARK)?.strip_prefix("salt:")?.split_once('(')?;
            let (arguments, rest) = split_arguments(list, None);
            let (path, appended) =
                rest?.split_once('~').map_or((rest?, None), |(path, it)| (path, Some(it)));
            let path = if path.trim().is_empty() { "" } else { path.trim().strip_prefix('.')? };
            let mut call = Call::new(function.trim(), []);
            for argument in arguments {
                match argument
                    .split_once('=')
                    .filter(|(key, _)| saltern_modules::is_name(key.trim()))
                {
                    Some((key, value)) => {
                        drop(call.named.insert(key.trim().into(), unquoted(value.trim()).into()))
                    }
                    None => call.positional.push(unquoted(&argument).into()),
                }
            }
            Some(Self { call, path: path.into(), appended: appended.map(|it| unquoted(it.trim())) })
        };
        read().ok_or_else(|| {
            Diagnostic::error(Code::BadSlot, "this slot cannot be read")
                .hint("write `__slot__:salt:module.function(ARGUMENTS)`, and after it any `.key` or `~ text`")
        })
    }

    fn value(&self, answer: &Value) -> Result<Value, Diagnostic> {
        let function = &self.call.function;
        let unfit = |what: String| {
            Diagnostic::error(Code::LookupFailed, format!("the answer of `{function}` {what}"))
                .hint("correct the slot")
        };
        let found =
            if self.path.is_empty() { Some(answer) } else { answer.traverse(&self.path, ".") };
        match (found.ok_or_else(|| unfit(format!("has no `{}`", self.path)))?, &self.appended) {
            (found, None) => Ok(found.clone()),
            (Value::Text(text), Some(more)) => Ok(format!("{text}{more}").into()),
            (other, _) => Err(unfit(format!("is {}, and `~` needs text", other.kind()))),
        }
    }
}

fn is_in(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.starts_with(MARK),
        Value::List(items) => items.iter().any(is_in),
        Value::Map(map) => map.values().any(is_in),
        _ => false,
    }
}

fn arguments(state: &CompiledState) -> impl Iterator<Item = (&str, &Argument)> {
    let own = state.args.iter().filter(|(key, _)| !RequisiteKind::is_compiler_key(key));
    own.map(|(key, argument)| (key.as_str(), argument)).chain([("name", &state.name)])
}

pub(super) fn has_any(state: &CompiledState) -> bool {
    arguments(state).any(|(_, argument)| is_in(&argument.value))
}

type Evaluate<'a> = &'a dyn Fn(&Slot) -> Result<Value, Diagnostic>;

fn fill(value: &mut Value, evaluate: Evaluate) -> Result<(), Diagnostic> {
    match value {
        Value::Text(text) if text.starts_with(MARK) => *value = evaluate(&Slot::parse(text)?)?,
        Value::List(items) => items.iter_mut().try_for_each(|item| fill(item, evaluate))?,
        Value::Map(map) => map.values_mut().try_for_each(|item| fill(item, evaluate))?,
        _ => {}
    }
    Ok(())
}

fn filled(state: &CompiledState, evaluate: Evaluate) -> Result<CompiledState, Diagnostic> {
    let mut state = state.clone();
    let own = state.args.iter_mut().filter(|(key, _)| !RequisiteKind::is_compiler_key(key));
    for Argument { value, position } in own.map(|(_, it)| it).chain([&mut state.name]) {
        fill(value, evaluate).map_err(|error| error.at(position))?;
    }
    Ok(state)
}

impl Preparer {
    /// Checks what can be checked without calling the slots' functions.
    pub(super) fn await_slots(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        findings: &mut Vec<Diagnostic>,
    ) -> Option<PreparedState> {
        let mut found = Vec::new();
        let bound = self.bind(state, &mut found);
        let slotted: Vec<_> = arguments(state).filter(|(_, it)| is_in(&it.value)).collect();
        found.retain(|it| {
            it.code != Code::ArgumentType
                || !slotted.iter().any(|(_, slot)| it.position.as_ref() == Some(&slot.position))
        });
        found
            .extend(filled(state, &|slot| self.check_slot(&slot.call).map(|()| Value::Null)).err());
        let is_sound = !saltern_model::has_errors(&found);
        findings.append(&mut found);
        let (spec, _) = bound.filter(|_| is_sound)?;
        if let Some((key, slot)) =
            slotted.iter().find(|(key, _)| spec.is_step || is_control(key, &spec.signature))
        {
            let error = Diagnostic::error(
                Code::BadSlot,
                format!("`{key}` is read before the state runs, so it cannot have a slot"),
            );
            findings.push(error.at(&slot.position).hint("call the function from Jinja"));
            return None;
        }
        if spec.scope == Scope::Host && !self.host.has_machine() {
            findings.push(super::preparer::needs_a_host(state));
        }
        if self.host.saved().is_some() && !self.fleet.has_saved_observations() {
            let warning = Diagnostic::warning(
                Code::NotChecked,
                format!("`{}` has a slot, which is evaluated only when the state runs", state.id),
            );
            findings.push(warning.at(&state.position).hint("a dry run shows what it does"));
        }
        Some(PreparedState {
            work: Some(Work::Slots),
            scope: spec.scope,
            // Nothing says that its arguments would be the same a second time.
            is_command: true,
            is_step: false,
            controls: Controls::read(self, state, playbook, spec, findings)?,
            live: false,
            reads_dry_run_flag: false,
            shared: None,
            inputs: None,
            claims: Default::default(),
        })
    }

    fn check_slot(&self, call: &Call) -> Result<(), Diagnostic> {
        let (project, name) = (&self.fleet.project, &call.function);
        let Some(spec) = self.functions.spec(name)? else {
            let unknown =
                || unknown_name(NameKind::Function, name, &project.registry.function_names());
            return if project.has_function(name) {
                Ok(())
            } else {
                Err(project.python_function(name).unwrap_or_else(unknown))
            };
        };
        if matches!(spec.body, FunctionBody::Change(_)) {
            let error = Diagnostic::error(
                Code::WriteInTemplate,
                format!("`{name}` changes things, so a slot may not call it"),
            );
            return Err(error.hint("call it from a `module.run` state"));
        }
        let mut findings = Vec::new();
        spec.signature.bind_call(call, &saltern_model::Position::new("", 0), &mut findings);
        findings
            .into_iter()
            .find(Diagnostic::is_error)
            .map_or(Ok(()), |error| Err(Diagnostic { position: None, ..error }))
    }

    /// What a function answers stays text, even if it looks like a slot.
    pub(crate) fn evaluate_slots(
        &self,
        state: &CompiledState,
        playbook: &[CompiledState],
        findings: &mut Vec<Diagnostic>,
    ) -> Option<PreparedState> {
        let renderer = self.fleet.project.states.renderer();
        let state = filled(state, &|slot| slot.value(&renderer.call(&self.view, &slot.call)?));
        self.prepare_as_written(
            &state.map_err(|error| findings.push(error)).ok()?,
            playbook,
            false,
            findings,
        )
    }
}
