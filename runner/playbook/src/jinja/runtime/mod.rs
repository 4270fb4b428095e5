//! The hooks that translated templates call. Each is a filter whose first argument is the site.

pub mod batch;
mod calls;
mod imports;
mod lookup;
mod operators;
mod salt;
mod series;

use std::sync::Arc;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use saltern_model::{Code, Diagnostic};

pub use calls::{Global, call_method, is_callable};
pub use imports::{Module, folder_of};
pub use lookup::{attribute, item};
pub use operators::binary;
pub use salt::{SaltName, call_function};
pub use series::Series;

use super::builtins::{self, Table};
use super::fault::{Fault, Outcome};
use super::output::Capture;
use super::reuse::reads;
use super::secrecy::tracking_secrets;
use super::session::{Progress, Session, Step};
use super::sources::Site;
use super::values::{self, Dict, Flavor, Missing, Number, Python};
use super::{Data, locked};

pub type Hook = fn(&mut Step, &Value, &[Value]) -> Outcome;

/// After an error in one of these the render goes on, with a value that stays silent.
const OPERATIONS: &[(&str, Hook)] = &[
    ("_list", |_, items, _| Ok(values::list(items.try_iter()?))),
    ("_tuple", |_, items, _| Ok(values::tuple(items.try_iter()?))),
    ("_dict", |_, parts, _| {
        let mut parts = parts.try_iter()?;
        values::dict(std::iter::from_fn(|| Some((parts.next()?, parts.next()?))))
    }),
    ("_spelled", |_, number, rest| {
        let real = Number::of(number).map(Number::float);
        Ok(values::import(Data::from(real).spelled(&nth(rest, 0).text()?)))
    }),
    ("_blank", |_, _, _| Ok(Missing::Blank.value())),
    ("_attribute", |_, subject, rest| attribute(subject, nth(rest, 0), nth(rest, 1))),
    ("_item", |_, subject, rest| item(subject, nth(rest, 0), nth(rest, 1))),
    ("_slice", |step, subject, bounds| match subject.as_str() {
        Some(_) => tracking_secrets(step, std::slice::from_ref(subject), |step, it| {
            lookup::slice(step, nth(it, 0), bounds)
        }),
        None => lookup::slice(step, subject, bounds),
    }),
    ("_not", |_, value, _| Ok((!value.truth()?).into())),
    ("_negate", |_, value, _| operators::negate(value)),
    ("_operator", |step, left, rest| match &*nth(rest, 0).text()? {
        "%" => tracking_secrets(step, &[left.clone(), nth(rest, 1).clone()], |step, it| {
            binary(step, "%", nth(it, 0), nth(it, 1))
        }),
        operator => binary(step, operator, left, nth(rest, 1)),
    }),
    ("_comparisons", operators::comparisons),
    ("_filter", |step, input, rest| apply(step, Table::Filters, input, rest)),
    ("_test", |step, input, rest| apply(step, Table::Tests, input, rest)),
    ("_call", calls::call),
    ("_method", |step, subject, rest| {
        call_method(step, subject, (nth(rest, 0), nth(rest, 1)), rest.get(2..).unwrap_or_default())
    }),
];

/// An error in one of these leaves it unknown what should run next, so it ends the render.
const CONTROLS: &[(&str, Hook)] = &[
    ("_text", |step, text, _| {
        step.session.progress().trace.add_literal(&text.text()?, step.site)?;
        Ok(text.clone())
    }),
    ("_print", |step, value, _| {
        let mut text = String::new();
        print_into(step, value, &mut text).map(|()| Value::from_safe_string(text))
    }),
    ("_batch", batch::run),
    ("_decisive", |_, value, _| value.defined().cloned()),
    ("_done", |_, value, _| match Missing::of(value) {
        Some(Missing::Reported) => Err(Fault::Reported),
        _ => Ok(values::none()),
    }),
    ("_iterate", |_, value, _| Ok(value.items()?.into())),
    ("_named", |_, map, _| Ok(Value::from_pairs(map.expect_dict()?.pairs()))),
    ("_assign", assign),
    ("_open", |step, value, _| {
        open(step.session);
        Ok(value.clone())
    }),
    ("_close", |step, _, rest| Ok(close(step.session, nth(rest, 0).clone()).value.clone())),
    ("_macro", calls::define_macro),
    ("_omitted", |_, value, _| {
        Ok(matches!(Missing::of(value), Some(Missing::Parameter { .. })).into())
    }),
    ("_locate", imports::locate),
    ("_import", imports::import_alone),
    ("_import_text", imports::import_text),
    ("_leave", imports::leave),
    ("_refuse", refuse),
    ("_branch", |step, index, rest| {
        let file = Site(nth(rest, 0).expect_int()? as u64);
        let branch = (file, index.expect_int()? as usize);
        if step.session.progress().branches.insert(branch) {
            locked(&step.session.renderer.taken).insert(branch);
            reads::note(|reads| _ = reads.branches.insert(branch));
        }
        Ok(values::none())
    }),
];

/// These take no named arguments, so minijinja can lend them theirs.
const FREQUENT: [&str; 8] =
    ["_batch", "_text", "_print", "_item", "_attribute", "_operator", "_decisive", "_branch"];

pub fn install(environment: &mut Environment<'static>) {
    for (hooks, stops) in [(OPERATIONS, false), (CONTROLS, true)] {
        for &(name, hook) in hooks {
            let run = move |state: &mut State, arguments: &[Value]| {
                run(state, hook, stops, arguments)
                    .ok_or_else(|| Error::from(ErrorKind::InvalidOperation))
            };
            if FREQUENT.contains(&name) {
                environment.add_filter(name, run);
            } else {
                environment.add_filter(name, move |state: &mut State, all: Rest<ValueOrKwargs>| {
                    run(state, &all.into_values())
                });
            }
        }
    }
}

/// `None` ends the render. The session holds the reason.
fn run(state: &mut State, hook: Hook, stops: bool, arguments: &[Value]) -> Option<Value> {
    let [subject, site, rest @ ..] = arguments else { return None };
    let (session, site) = (Session::of(state)?, Site::of(site)?);
    perform(&mut Step { state, session: &session, site }, hook, stops, subject, rest)
}

fn perform(
    step: &mut Step,
    hook: Hook,
    stops: bool,
    subject: &Value,
    rest: &[Value],
) -> Option<Value> {
    step.session.progress().site = step.site;
    warn_of_dry_run_flag(step.session, step.site, subject, rest);
    match hook(step, subject, rest).and_then(|value| step.charge_text(value)) {
        Ok(value) => Some(value),
        Err(fault) => {
            step.report(fault);
            let mut progress = step.session.progress();
            progress.stopped |= stops;
            (!progress.stopped).then(|| Missing::Reported.value())
        }
    }
}

/// A template that reads `opts.test` in a dry run may hide from it what the real run does.
fn warn_of_dry_run_flag(session: &Session, site: Site, subject: &Value, rest: &[Value]) {
    let is_opts = || {
        subject
            .dict()
            .zip(session.host.opts.dict())
            .is_some_and(|(it, opts)| std::ptr::eq(it, opts))
            || subject
                .downcast_object_ref::<SaltName>()
                .is_some_and(|it| it.0.starts_with("config"))
    };
    let view = &session.host.view;
    if rest.iter().any(|it| it.as_str() == Some("test"))
        && is_opts()
        && view.config.get("test") == Some(&true.into())
    {
        reads::note_unrepeatable();
        let warning = Diagnostic::warning(
            Code::NotChecked,
            "this reads `opts.test`, so the real run may have different states from this dry run",
        );
        view.functions.warn(
            warning
                .at(&session.position(site))
                .hint("`saltern show states` shows the states of the real run"),
        );
    }
}

fn nth(arguments: &[Value], index: usize) -> &Value {
    static ABSENT: Value = Value::UNDEFINED;
    arguments.get(index).unwrap_or(&ABSENT)
}

/// Applies the filter or test that the first of `rest` names.
pub fn apply(step: &mut Step, table: Table, input: &Value, rest: &[Value]) -> Outcome {
    let builtin = builtins::require(table, &nth(rest, 0).text()?)?;
    builtin.call(step, &[std::slice::from_ref(input), rest.get(1..).unwrap_or_default()].concat())
}

fn print_into(step: &Step, value: &Value, out: &mut String) -> Outcome<()> {
    let start = out.len();
    match values::for_output(value, out) {
        Ok(()) => {}
        Err(fatal @ Fault::Fatal(_)) => return Err(fatal),
        Err(fault) => step.report(fault),
    }
    let Progress { trace, last_capture, stopped, .. } = &mut *step.session.progress();
    trace.add_value(out.get(start..).unwrap_or_default(), step.site, last_capture.as_deref())?;
    if *stopped { Err(Fault::Reported) } else { Ok(()) }
}

/// Output goes aside from now on.
fn open(session: &Session) {
    let mut progress = session.progress();
    let outer = std::mem::take(&mut progress.trace);
    progress.suspended.push(outer);
}

/// `value` is the text that went aside since [`open`].
fn close(session: &Session, value: Value) -> Arc<Capture> {
    let mut progress = session.progress();
    let outer = progress.suspended.pop().unwrap_or_default();
    let trace = std::mem::replace(&mut progress.trace, outer);
    progress.last_capture.insert(Arc::new(Capture { value, trace })).clone()
}

fn assign(_: &mut Step, namespace: &Value, rest: &[Value]) -> Outcome {
    let fields = namespace.defined()?.downcast_object_ref::<Dict>();
    let Some(fields) = fields.filter(|fields| fields.flavor == Flavor::Namespace) else {
        let message = format!("`set` cannot change a part of {}", namespace.described());
        let hint = "use `{% do map.update({'key': value}) %}`, or a `namespace()`";
        return Err(Diagnostic::error(Code::TemplateError, message).hint(hint).into());
    };
    fields.insert(nth(rest, 0), nth(rest, 1).clone())?;
    Ok(values::none())
}

fn refuse(_: &mut Step, condition: &Value, rest: &[Value]) -> Outcome {
    if condition.truth()? {
        let message = format!("{} is not supported", nth(rest, 0));
        return Err(Diagnostic::error(Code::UnsupportedJinja, message)
            .hint(nth(rest, 1).text()?)
            .into());
    }
    Ok(values::none())
}
