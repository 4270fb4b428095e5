//! Finding and running the files that a template imports or includes.

use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use saltern_model::{Code, Diagnostic, SourceError, clean_path};

use super::{close, nth, open};
use crate::jinja::Data;
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::output::Capture;
use crate::jinja::reuse::imports::text_of_import;
use crate::jinja::session::Step;
use crate::jinja::translate::Trimming;
use crate::jinja::values::{Python, none};

/// A file that has run: what it set, and what it printed.
#[derive(Debug)]
pub struct Module {
    pub exports: Value,
    pub output: Arc<Capture>,
    /// The output as YAML or as JSON, once it has been read so.
    pub loaded: [OnceLock<Arc<Data>>; 2],
}

impl Module {
    /// None if the value is no module.
    pub fn output_of(value: &Value) -> Option<Arc<Capture>> {
        value.downcast_object_ref::<Self>().map(|module| module.output.clone())
    }
}

impl Object for Module {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// minijinja's name for the first of the files that exists. If they may all be missing, and
/// are, an empty list of names.
pub fn locate(step: &mut Step, wanted: &Value, may_be_missing: &[Value]) -> Outcome {
    let choices = wanted.list().map_or_else(|| vec![wanted.clone()], |list| list.snapshot());
    let sources = &step.session.renderer.sources;
    for choice in &choices {
        let written = choice.as_str().ok_or_else(|| choice.is_not("a file's path"))?;
        if let Some(path) = resolve(step, written).map_err(Diagnostic::from)? {
            let name = step.session.trimming.name(&path);
            sources.get(&name)?;
            return Ok(name.into());
        }
    }
    if !may_be_missing.is_empty() {
        return Ok(Vec::<Value>::new().into());
    }
    let path = wanted.text()?;
    let message = format!("the template `{path}` does not exist");
    let hint = "paths start at the root of the tree, or with `./` at this file's folder";
    Err(Fault::unknown((Code::MissingTemplate, message), &path, sources.tree.list(""), hint))
}

fn resolve(step: &Step, written: &str) -> Result<Option<String>, SourceError> {
    let existing = |path: &str| {
        let path = clean_path(path)?;
        step.session.renderer.sources.has(&path).map(|exists| exists.then_some(path))
    };
    if !written.starts_with("./") && !written.starts_with("../") {
        let found = existing(written)?;
        if let Some(path) = &found {
            step.session.progress().folder = folder_of(path).into();
        }
        return Ok(found);
    }
    let as_salt = format!("{}/{written}", step.session.progress().folder);
    let beside = format!("{}/{written}", folder_of(Trimming::split_name(step.state.name()).1));
    existing(&as_salt).ok().flatten().map_or_else(|| existing(&beside), |path| Ok(Some(path)))
}

/// Imports a file without context, through the macro that the translation provides for it.
pub fn import_alone(step: &mut Step, name: &Value, rest: &[Value]) -> Outcome {
    let key = name.text()?.into_owned();
    if let Some(module) = step.session.progress().modules.get(&key) {
        return Ok(module.clone());
    }
    let translated = step.session.renderer.sources.translated(&key)?;
    if let Some(module) = translated.constant.as_ref().and_then(OnceLock::get) {
        step.session.progress().last_capture = Module::output_of(module);
        return Ok(module.clone());
    }
    let path = Trimming::split_name(&key).1;
    let folder = folder_of(path);
    let tpldir = if folder.is_empty() { "." } else { folder };
    let arguments = [
        name.clone(),
        step.site.0.into(),
        path.into(),
        tpldir.into(),
        folder.replace('/', ".").into(),
    ];
    open(step.session);
    nth(rest, 0).call(step.state, &arguments).map_err(|error| step.session.abort(error))?;
    let mut progress = step.session.progress();
    let module = std::mem::replace(&mut progress.last_module, none());
    progress.modules.insert(key, module.clone());
    translated.constant.iter().for_each(|kept| drop(kept.set(module.clone())));
    Ok(module)
}

/// As [`import_alone`], where only the file's text is used.
pub fn import_text(step: &mut Step, name: &Value, rest: &[Value]) -> Outcome {
    let session = step.session;
    let module = text_of_import(session, &name.text()?, || import_alone(step, name, rest))?;
    session.progress().last_capture = Module::output_of(&module);
    Ok(module)
}

/// Makes a module of what minijinja's `import` gave.
pub fn leave(step: &mut Step, exports: &Value, _: &[Value]) -> Outcome {
    let output = close(step.session, exports.to_string().into());
    let module =
        Value::from_object(Module { exports: exports.clone(), output, loaded: Default::default() });
    step.session.progress().last_module = module.clone();
    Ok(module)
}
