//! `salt['a.b']` and `salt.a.b`.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use saltern_model::{Call, CallError};

use crate::jinja::builtins::{self, Given, Table};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::reuse::reads::{self, Request};
use crate::jinja::session::{Session, Step};
use crate::jinja::values::{Flavor, Python, export, import_shared};
use crate::jinja::{NameKind, unknown_name};

const EXCLUDE: &str = "exclude_minion";

/// `salt` itself, with an empty name, or one of its modules or functions.
#[derive(Debug, Default)]
pub struct SaltName(pub String);

impl SaltName {
    fn below(&self, part: &str) -> String {
        if self.0.is_empty() { part.into() } else { format!("{}.{part}", self.0) }
    }

    pub fn child(&self, part: &str) -> Value {
        Value::from_object(Self(self.below(part)))
    }

    pub fn has(&self, session: &Session, part: &str) -> bool {
        Self(self.below(part)).exists(session)
    }

    pub fn exists(&self, session: &Session) -> bool {
        reads::note_unrepeatable();
        let own = builtins::names(Table::Functions).map(String::from);
        let is_within = |name: String| name == self.0 || name.starts_with(&self.below(""));
        own.chain(session.host.view.functions.names()).any(is_within)
    }
}

impl Object for SaltName {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

pub fn call_function(step: &mut Step, name: &str, arguments: &[Value]) -> Outcome {
    if let Some(builtin) = builtins::find(Table::Functions, name) {
        return builtin.call(step, arguments);
    }
    let Given { positional, named } = Given::new(arguments)?;
    let named = named.into_iter().map(|(name, value)| Ok((name, export(&value)?)));
    let mut call = Call {
        function: name.into(),
        positional: positional.iter().map(export).collect::<Outcome<_>>()?,
        named: named.collect::<Outcome<_>>()?,
    };
    // Left out here, so that all hosts still share one answer.
    let excludes_self = name == "mine.get" && call.named.get(EXCLUDE) == Some(&true.into());
    if excludes_self {
        call.named.shift_remove(EXCLUDE);
        reads::note_unrepeatable();
    }
    let functions = &step.session.host.view.functions;
    let unknown = || unknown_name(NameKind::Function, name, &functions.names()).into();
    // A template that has failed only looks for more errors: it runs nothing on a host.
    if !step.session.progress().errors.is_empty() {
        let exists = SaltName(name.into()).exists(step.session);
        return Err(if exists { Fault::Reported } else { unknown() });
    }
    let answer = reads::unnoted(|| functions.call_shared(&call));
    functions.place_warnings(&|| step.session.position(step.site));
    match answer {
        Ok(answer) => {
            reads::note(|reads| {
                reads.is_incomplete |= !functions.is_offline();
                reads.requests.push(Request::Call(call, step.site, answer.clone()));
            });
            let answer = import_shared(&answer, Flavor::Plain);
            match answer.dict().filter(|_| excludes_self) {
                Some(all) => all.without(&step.session.host.view.id),
                None => Ok(answer),
            }
        }
        Err(CallError::Unknown) => Err(unknown()),
        Err(CallError::Failed(error)) => Err(error.into()),
    }
}
