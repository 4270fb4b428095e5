//! One render: its variables, its errors and the trace of its output.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use minijinja::value::{Enumerator, Object};
use minijinja::{State, Value};
use saltern_model::{Code, Diagnostic, Map, Position};

use super::builtins::{self, Table};
use super::fault::{Fault, MAX_ERRORS, Outcome, check_bytes, reserve};
use super::output::{Capture, Trace};
use super::runtime::{Global, SaltName};
use super::sources::Site;
use super::translate::Trimming;
use super::values::{Flavor, Missing, Python, Root, import_shared};
use super::{Data, Renderer, locked};
use crate::HostView;

const SELF: &str = "__session";

/// A host's data as templates hold it. Renders that share one see each other's changes.
#[derive(Clone)]
pub struct HostData {
    pub view: HostView,
    pub(super) grains: Value,
    pub(super) pillar: Value,
    pub(super) opts: Value,
    /// Of those three.
    pub(super) roots: [Arc<Root>; 3],
}

impl HostData {
    pub fn new(view: &HostView) -> Self {
        // Formulas ask these in order to learn which of Salt's features they may use.
        let mut opts = Data::map([("__cli", "salt-call"), ("file_client", "local")]);
        if view.config.as_map().is_some() {
            opts.merge(Data::clone(&view.config));
        }
        let roots = [view.grains.clone(), view.pillar.clone(), Arc::new(opts)].map(Root::new);
        let [grains, pillar, opts] = &roots;
        Self {
            view: view.clone(),
            grains: grains.import(Flavor::Plain),
            pillar: pillar.import(Flavor::Ordered),
            opts: opts.import(Flavor::Plain),
            roots,
        }
    }

    /// Whether a template has changed the grains, the pillar or `opts`.
    pub fn is_changed(&self) -> bool {
        self.roots.iter().any(|root| root.is_changed())
    }
}

pub type Variables = foldhash::HashMap<String, Value>;

pub fn variables(context: &Map) -> Variables {
    let variable = |(name, data): (&Data, &Data)| {
        (name.to_string(), import_shared(&Arc::new(data.clone()), Flavor::Ordered))
    };
    context.iter().map(variable).collect()
}

/// It is also the outermost scope, where every name that no template has set is looked up.
pub struct Session {
    pub renderer: Renderer,
    pub host: HostData,
    pub trimming: Trimming,
    /// How many renders this one is inside of.
    pub nesting: usize,
    variables: Variables,
    /// Those of `variables` that the context did not set.
    of_host: Vec<&'static str>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub struct Progress {
    /// Of the last step, for errors that minijinja raises by itself.
    pub site: Site,
    pub errors: Vec<Diagnostic>,
    pub stopped: bool,
    pub trace: Trace,
    /// The traces that a macro, import or block has interrupted.
    pub suspended: Vec<Trace>,
    pub last_capture: Option<Arc<Capture>>,
    pub last_module: Value,
    /// Those that it has taken.
    pub branches: foldhash::HashSet<(Site, usize)>,
    /// A file that is imported without context runs once in a render.
    pub modules: HashMap<String, Value>,
    /// Where Salt starts a relative import: beside the last file that was named in full.
    pub folder: String,
}

impl Session {
    pub fn new(
        renderer: &Renderer,
        host: &HostData,
        mut variables: Variables,
        (trimming, nesting): (Trimming, usize),
    ) -> Self {
        let own = [
            ("grains", host.grains.clone()),
            ("pillar", host.pillar.clone()),
            ("opts", host.opts.clone()),
            ("salt", Value::from_object(SaltName::default())),
            ("saltenv", host.view.saltenv.as_str().into()),
        ];
        let names = own.iter().map(|(name, _)| *name);
        let of_host = names.filter(|name| !variables.contains_key(*name)).collect();
        for (name, value) in own {
            variables.entry(name.into()).or_insert(value);
        }
        let folder = variables.get("tpldir").and_then(Value::as_str).unwrap_or_default().into();
        let progress = Mutex::new(Progress { folder, ..Progress::default() });
        let (renderer, host) = (renderer.clone(), host.clone());
        Self { renderer, host, trimming, nesting, variables, of_host, progress }
    }

    pub fn has_in_context(&self, name: &str) -> bool {
        self.variables.contains_key(name) && !self.of_host.contains(&name)
    }

    pub fn of(state: &mut State) -> Option<Arc<Self>> {
        state.get_extension().cloned().or_else(|| {
            let session = state.lookup(SELF)?.downcast_object::<Self>()?;
            Some(state.get_or_insert_extension(session).clone())
        })
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        locked(&self.progress)
    }

    pub fn position(&self, site: Site) -> Position {
        self.renderer.sources.files.position(site)
    }

    /// Records an error at `site`, unless it knows a better place.
    pub fn report(&self, fault: Fault, site: Site) {
        let fatal = matches!(fault, Fault::Fatal(_));
        let error = match fault {
            Fault::Error(error) | Fault::Fatal(error) => error.at(&self.position(site)),
            Fault::Variable(name) => return self.report(undefined(&name, Vec::new()), site),
            Fault::Reported => return,
        };
        let mut progress = self.progress();
        if !progress.stopped && !progress.errors.contains(&error) {
            progress.errors.push(error);
        }
        progress.stopped |= fatal || progress.errors.len() >= MAX_ERRORS;
    }

    /// Ends the render after minijinja has given up.
    pub fn abort(&self, error: minijinja::Error) -> Fault {
        let site = self.progress().site;
        self.report(error.into(), site);
        self.progress().stopped = true;
        Fault::Reported
    }
}

fn undefined(name: &str, known: Vec<String>) -> Fault {
    let name = name.trim_start_matches("__");
    let hint = match name {
        "caller" => "call the macro with `{% call ... %}`",
        _ => "set it first; an imported file sees its importer's variables only `with context`",
    };
    Fault::unknown((Code::UndefinedVariable, format!("`{name}` is undefined")), name, known, hint)
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Session")
    }
}

impl Object for Session {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        let global = || builtins::find(Table::Globals, name).map(Global).map(Value::from_object);
        Some(self.variables.get(name).cloned().or_else(global).unwrap_or_else(|| match name {
            SELF => Value::from_dyn_object(self.clone()),
            _ => Missing::Variable(name.into()).value(),
        }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let own = self.variables.keys().map(|name| Value::from(name.as_str()));
        Enumerator::Values(own.chain(builtins::names(Table::Globals).map(Value::from)).collect())
    }
}

/// One step of a render.
pub struct Step<'a, 'template, 'env> {
    pub state: &'a mut State<'template, 'env>,
    pub session: &'a Session,
    pub site: Site,
}

impl Step<'_, '_, '_> {
    pub fn report(&self, fault: Fault) {
        let fault = match fault {
            Fault::Variable(name) => undefined(&name, self.variable_names()),
            other => other,
        };
        self.session.report(fault, self.site);
    }

    pub fn variable_names(&self) -> Vec<String> {
        let is_set = |name: &str| self.state.lookup(name).is_some_and(|it| !it.is_missing());
        let names = self.state.known_variables().into_iter().map(String::from);
        names.filter(|name| !name.starts_with("__") && is_set(name)).collect()
    }

    /// minijinja charges as much again. At its rate alone, a loop that keeps all that it makes
    /// would hold over a gigabyte before it was stopped.
    pub fn charge_text(&self, value: Value) -> Outcome {
        let bytes = value.as_str().map_or(0, str::len);
        check_bytes(bytes)?;
        let items = value.list().map_or(0, |_| value.len().unwrap_or(0));
        reserve(bytes + items * size_of::<Value>())?;
        self.state.consume_fuel(bytes as u64 / 64)?;
        Ok(value)
    }

    /// Pays for work on the items of lists and maps, which minijinja cannot see.
    pub fn charge(&self, values: &[Value]) -> Outcome<()> {
        let containers = values.iter().filter(|value| value.list().is_some());
        let items: usize = containers.filter_map(Value::len).sum();
        Ok(self.state.consume_fuel(items as u64 / 16)?)
    }
}
