//! Jinja as Salt sets it up.
//!
//! `translate` turns a template into one that minijinja runs, `runtime` and `values` give it
//! Python's behaviour, and `builtins` holds the filters, tests, methods and functions.

mod builtins;
mod catalog;
mod fault;
mod host_templates;

mod outline;
mod output;
mod recording;
mod reuse;
mod runtime;
mod secrecy;
mod session;
mod sources;
#[cfg(test)]
mod tests;
mod translate;
mod values;

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use minijinja::{AutoEscape, Environment};
use saltern_model::{Call, Code, Diagnostic, FileTree, Map, Template};

pub use catalog::{Availability, CatalogEntry, availability, catalog, is_salt_state, unknown_name};
pub use host_templates::HostTemplates;
pub use outline::{Branch, Mention, NameKind, Outline};
pub(crate) use output::Rendered;
pub use recording::{Input, Recorded, record};
pub use reuse::Renders;
pub(crate) use session::HostData;

use crate::HostView;
use session::{Session, Step, Variables};
use sources::{Site, Sources};
use translate::Trimming;

/// Plain data, as opposed to a template's values.
type Data = saltern_model::Value;

/// Renders one tree's templates, parsing each once for the whole fleet.
#[derive(Clone)]
pub struct Renderer {
    sources: Arc<Sources>,
    environment: Arc<Environment<'static>>,
    loaded_yaml: Arc<saltern_model::Memo<Data>>,
    imports: Arc<reuse::imports::Imports>,
    /// Branches that were rendered, by the start of their file and their index in its outline.
    taken: Arc<Mutex<HashSet<(Site, usize)>>>,
    renders: Arc<OnceLock<Arc<Renders>>>,
}

impl Renderer {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        let sources = Arc::new(Sources::new(tree));
        let mut environment = Environment::empty();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_auto_reload(false);
        environment.set_debug(false);
        environment.set_fuel(Some(fault::FUEL));
        runtime::install(&mut environment);
        let loaded = sources.clone();
        environment
            .set_loader(move |name| Ok(loaded.translated(name).ok().map(|it| it.code.clone())));
        let (loaded_yaml, imports, taken, renders) = Default::default();
        Self { sources, environment: Arc::new(environment), loaded_yaml, imports, taken, renders }
    }

    /// Checks a template's syntax.
    pub fn parse(&self, path: &str) -> Result<(), Diagnostic> {
        self.sources.get(&Trimming::default().name(path)).map(drop)
    }

    /// What a template names, also in branches that no host takes. A path that starts with `./`
    /// or `../` is given from the root of the tree.
    pub fn outline(&self, path: &str) -> Result<Outline, Diagnostic> {
        let mut outline = self.sources.get(&Trimming::default().name(path))?.outline.clone();
        for mention in outline.mentions.iter_mut().filter(|it| it.kind == NameKind::Template) {
            if mention.name.starts_with("./") || mention.name.starts_with("../") {
                let joined = format!("{}/{}", runtime::folder_of(path), mention.name);
                mention.name = saltern_model::clean_path(&joined).unwrap_or(joined);
            }
        }
        Ok(outline)
    }

    /// The path of every template that was read so far, in order.
    pub fn paths(&self) -> Vec<String> {
        let paths = self.sources.all().into_iter().map(|(path, _)| path);
        paths.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Starts noting which branches are rendered. Call it before any template is read.
    pub fn record_branches(&self) {
        self.sources.records_branches.store(true, Ordering::Relaxed);
    }

    /// The branches of all templates read so far that no render took, in order. One inside
    /// another such branch is left out.
    pub fn branches_never_rendered(&self) -> Vec<Branch> {
        let (taken, mut never) = (locked(&self.taken), Vec::new());
        for (_, file) in self.sources.all() {
            let was_taken = |index: usize| taken.contains(&(file.start, index));
            for (index, branch) in file.outline.branches.iter().enumerate() {
                if !was_taken(index) && branch.parent.is_none_or(was_taken) {
                    never.push(branch.clone());
                }
            }
        }
        never.sort();
        never.dedup();
        never
    }

    /// Renders an SLS, top or pillar file. A BOM is dropped and CRLF reads as LF. `context`
    /// holds `sls`, `tpldir` and their kin, beside the host's `grains`, `pillar` and `salt`.
    /// The errors are as many as could be found.
    pub(crate) fn render(
        &self,
        path: &str,
        host: &HostData,
        context: &Map,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        self.run_outermost(Template::File(path), host, context, Purpose::Sls)
    }

    /// Calls a `salt[...]` function as a template would, for `exec` and the mine.
    pub fn call(&self, host: &HostView, call: &Call) -> Result<Data, Diagnostic> {
        let session =
            Session::new(self, &HostData::new(host), Variables::default(), Default::default());
        let mut state = self.environment.empty_state();
        let mut step = Step { state: &mut state, session: &session, site: Site::default() };
        let named = call.named.iter().map(|(name, it)| (name.clone(), values::import(it.clone())));
        let named = named.collect::<minijinja::value::Kwargs>().into();
        let arguments: Vec<_> =
            call.positional.iter().cloned().map(values::import).chain([named]).collect();
        runtime::call_function(&mut step, &call.function, &arguments)
            .and_then(|answer| values::export(&answer))
            .map_err(|fault| match fault {
                fault::Fault::Error(error) | fault::Fault::Fatal(error) => error,
                _ => first_error(std::mem::take(&mut session.progress().errors)),
            })
    }

    fn run(
        &self,
        template: Template,
        host: &HostData,
        variables: Variables,
        purpose: Purpose,
    ) -> Result<Run, Vec<Diagnostic>> {
        recording::begin(&host.view);
        let run = self.evaluate(template, host, variables, purpose);
        recording::end(template, run.as_ref().ok().map(|run| &run.rendered));
        run
    }

    fn evaluate(
        &self,
        template: Template,
        host: &HostData,
        variables: Variables,
        purpose: Purpose,
    ) -> Result<Run, Vec<Diagnostic>> {
        let trimming = purpose.trimming(host)?;
        let nesting = if let Purpose::File { nesting } = purpose { nesting } else { 0 };
        let (name, translated) = match template {
            Template::File(path) => (trimming.name(path), self.sources.get(&trimming.name(path))?),
            Template::Inline(text, at) => (String::new(), self.sources.inline(text, at, trimming)?),
        };
        let session = Arc::new(Session::new(self, host, variables, (translated.trimming, nesting)));
        session.progress().site = translated.start;
        let compiled = match template {
            Template::File(_) => self.environment.get_template(&name),
            Template::Inline(..) => self.environment.template_from_named_str("", &translated.code),
        };
        let outermost = minijinja::Value::from_dyn_object(session.clone());
        let finished = compiled.and_then(|compiled| {
            let captured = compiled.render_captured(outermost)?;
            let fuel = captured.state().fuel_levels().map_or(0, |(used, _)| used);
            Ok((captured.into_output(), fuel))
        });
        let finished = finished.map_err(|error| session.abort(error));
        let progress = std::mem::take(&mut *session.progress());
        let (Ok((mut text, fuel)), true) = (finished, progress.errors.is_empty()) else {
            return Err(progress.errors);
        };
        text.push_str(if translated.ends_with_newline { "\n" } else { "" });
        let rendered = Rendered::new(text, progress.trace, translated.start, &self.sources.files);
        Ok(Run { rendered, fuel })
    }
}

#[derive(Clone, Copy)]
enum Purpose {
    Sls,
    /// Any other text, from inside `nesting` other renders.
    File {
        nesting: usize,
    },
}

impl Purpose {
    fn trimming(self, host: &HostData) -> Result<Trimming, Diagnostic> {
        let setting = if matches!(self, Self::Sls) { "jinja_sls_env" } else { "jinja_env" };
        Trimming::default().with(host.view.config.get(setting).unwrap_or(&Data::Null))
    }
}

struct Run {
    rendered: Rendered,
    fuel: u64,
}

/// For callers that take one error. Its hint says where the others are.
fn first_error(errors: Vec<Diagnostic>) -> Diagnostic {
    let mut errors = errors.into_iter();
    let unexplained = || Diagnostic::error(Code::TemplateError, "the template failed");
    let mut first = errors.next().unwrap_or_else(unexplained);
    for other in errors {
        let also = format!("\nalso: {other}");
        first.hint = Some(first.hint.unwrap_or_default() + &also);
    }
    first
}

/// No lock is held across a step that can fail half way, so a poisoned one is still sound.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
