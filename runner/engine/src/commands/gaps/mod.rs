//! `gaps`: what a Salt tree uses and saltern lacks, counted without rendering anything.

mod scan;
mod stubs;

use indexmap::IndexMap;
use saltern_contract::Signature;
use saltern_model::{Diagnostic, Position, RequisiteKind, Value};
use saltern_playbook::{Availability, NameKind, availability, is_salt_state};
use serde::Serialize;

pub use stubs::write_stubs;

use crate::Project;
use crate::prepare::COMMON;
use crate::project::Extension;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    State,
    Function,
    Argument,
    Filter,
    Renderer,
    ExtPillar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GapOrigin {
    Salt,
    /// The tree's own.
    Python,
    Stub,
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Gap {
    pub kind: GapKind,
    pub name: String,
    pub origin: GapOrigin,
    pub uses: usize,
    pub first: Position,
}

/// A loop counts once.
#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub all: usize,
    pub covered: usize,
    /// Into the tree's own Python, or a stub of it.
    pub own: usize,
}

#[derive(Default, Serialize)]
pub struct Gaps {
    /// The most used first.
    pub gaps: Vec<Gap>,
    pub states: Coverage,
    pub functions: Coverage,
    /// Options of Salt's that stop a run, and templates that could not be read.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
}

struct Counter<'a> {
    project: &'a Project,
    found: IndexMap<(GapKind, String), Gap>,
    totals: Gaps,
}

impl Coverage {
    fn add(&mut self, gap: Option<GapOrigin>) {
        self.all += 1;
        self.covered += usize::from(gap.is_none());
        self.own += usize::from(matches!(gap, Some(GapOrigin::Python | GapOrigin::Stub)));
    }
}

fn stub(signature: &Signature) -> Option<GapOrigin> {
    signature.todo.as_ref().map(|_| GapOrigin::Stub)
}

impl Counter<'_> {
    fn note(&mut self, kind: GapKind, name: &str, origin: Option<GapOrigin>, first: &Position) {
        if let Some(origin) = origin {
            let new = || Gap { kind, name: name.into(), origin, uses: 0, first: first.clone() };
            self.found.entry((kind, name.into())).or_insert_with(new).uses += 1;
        }
    }

    fn origin_of(&self, function: &str) -> Option<GapOrigin> {
        match (self.project.registry.function(function), availability(NameKind::Function, function))
        {
            (Some(spec), _) => stub(&spec.signature),
            (_, Availability::Provided) => None,
            _ if self.project.python_function(function).is_some() => Some(GapOrigin::Python),
            (_, Availability::InSalt) => Some(GapOrigin::Salt),
            (_, Availability::Unknown) => Some(GapOrigin::Unknown),
        }
    }

    fn function(&mut self, name: &str, at: &Position) -> Option<GapOrigin> {
        let origin = self.origin_of(name);
        self.note(GapKind::Function, name, origin, at);
        self.totals.functions.add(origin);
        origin
    }

    fn state(&mut self, used: &scan::StateUse) {
        let scan::StateUse { function, arguments, name, position } = used;
        let project = self.project;
        let spec = project.registry.state(function);
        let mut origin = match spec {
            Some(spec) => stub(&spec.signature),
            None if project.in_python(Extension::State, function).is_some() => {
                Some(GapOrigin::Python)
            }
            None if is_salt_state(function) => Some(GapOrigin::Salt),
            // Without rendering, a slip cannot be told from a line of some text.
            None => return,
        };
        self.note(GapKind::State, function, origin, position);
        if let Some(signature) = spec.map(|it| &it.signature).filter(|_| origin.is_none()) {
            let is_taken = |key: &&String| {
                let is_variable =
                    signature.takes_variables && arguments.iter().any(|it| it == "template");
                let is_listed = |list: &[String]| list.contains(key);
                RequisiteKind::is_compiler_key(key)
                    || *key == "names"
                    || signature.parameter(key).or(COMMON.parameter(key)).is_some()
                    || is_listed(&signature.without_effect)
                    || (signature.extra.is_some() || is_variable)
                        && !is_listed(&signature.unsupported)
            };
            origin = self.calls(used, signature, name);
            // Those of a runner that is missing are that runner's.
            let is_judged = origin.is_none() || function != "salt.runner";
            for key in arguments.iter().filter(|key| is_judged && !is_taken(key)) {
                origin = Some(if signature.unsupported.contains(key) {
                    GapOrigin::Salt
                } else {
                    GapOrigin::Unknown
                });
                self.note(GapKind::Argument, &format!("{function}: {key}"), origin, position);
            }
        }
        self.totals.states.add(origin);
    }

    /// The functions that a state is there to call.
    fn calls(
        &mut self,
        used: &scan::StateUse,
        signature: &Signature,
        name: &str,
    ) -> Option<GapOrigin> {
        let is_function = |text: &&str| {
            text.split_once('.')
                .is_some_and(|(one, other)| [one, other].into_iter().all(saltern_modules::is_name))
        };
        let name = Some(name).filter(is_function);
        if used.function == "salt.runner" {
            let name = name.filter(|name| {
                signature
                    .parameter("name")
                    .is_none_or(|it| it.kind.coerce(&(*name).into()).is_none())
            })?;
            let origin = Some(if self.project.in_python(Extension::Runner, name).is_some() {
                GapOrigin::Python
            } else {
                GapOrigin::Salt
            });
            self.note(GapKind::Argument, &format!("salt.runner: {name}"), origin, &used.position);
            return origin;
        }
        let listed: Vec<_> =
            used.arguments.iter().map(String::as_str).filter(is_function).collect();
        let called = match used.function.as_str() {
            "salt.function" => Vec::from_iter(name.filter(|it| !it.starts_with("state."))),
            own if own.starts_with("module.") => {
                if listed.is_empty() {
                    Vec::from_iter(name)
                } else {
                    listed
                }
            }
            _ => Vec::new(),
        };
        called
            .into_iter()
            .fold(None, |worst, function| self.function(function, &used.position).or(worst))
    }

    fn file(&mut self, library: &saltern_playbook::Library, path: &str, has_states: bool) {
        let (Ok(file), Ok(bytes)) = (library.tree().find(path), library.tree().read(path)) else {
            return;
        };
        let Ok(text) = std::str::from_utf8(&bytes).map(|it| it.trim_start_matches('\u{feff}'))
        else {
            return;
        };
        if file.on_disk.is_none()
            || path.ends_with(".py")
            || path.split('/').any(|part| matches!(part, "test" | "tests"))
        {
            return;
        }
        let is_sls = path.ends_with(".sls");
        let renderers = scan::other_renderers(if is_sls { text } else { "" });
        for name in &renderers {
            let origin = self
                .origin_of(&format!("{name}.render"))
                .map(|it| if it == GapOrigin::Unknown { GapOrigin::Salt } else { it });
            self.note(GapKind::Renderer, name, origin, &Position::new(file.shown.clone(), 1));
        }
        if has_states
            && (is_sls || path.ends_with(".jinja") && text.contains("macro"))
            && renderers.iter().all(|it| *it == "gpg")
        {
            scan::states(text, &file.shown).iter().for_each(|used| self.state(used));
        }
        if renderers.iter().any(|it| it.starts_with("py"))
            || !(is_sls || text.contains("salt[") || text.contains("salt.") && text.contains("{%"))
        {
            return;
        }
        match library.renderer().outline(path) {
            Ok(outline) => {
                for it in outline.mentions {
                    match it.kind {
                        NameKind::Function => drop(self.function(&it.name, &it.position)),
                        NameKind::Filter
                            if availability(it.kind, &it.name) == Availability::InSalt =>
                        {
                            self.note(
                                GapKind::Filter,
                                &it.name,
                                Some(GapOrigin::Salt),
                                &it.position,
                            );
                        }
                        _ => {}
                    }
                }
            }
            Err(error) => {
                let warning = Diagnostic::warning(
                    saltern_model::Code::NotChecked,
                    format!("its functions were not counted: {}", error.message),
                );
                self.totals.diagnostics.push(Diagnostic { position: error.position, ..warning });
            }
        }
    }
}

pub fn gaps(project: &Project) -> Gaps {
    let mut counter = Counter { project, found: IndexMap::new(), totals: Gaps::default() };
    let mut seen = std::collections::HashSet::new();
    for (root, has_states) in [(&project.pillar, false), (&project.states, true)] {
        for library in root.environments() {
            let is_new = |path: &String| {
                seen.insert(library.tree().find(path).ok().and_then(|it| it.on_disk))
            };
            let paths: Vec<_> = library.tree().list("").into_iter().filter(is_new).collect();
            paths.iter().for_each(|path| counter.file(library, path, has_states));
        }
    }
    let sources =
        project.settings.ext_pillar.iter().flat_map(Value::items).filter_map(Value::as_map);
    for name in sources
        .flat_map(|it| it.keys())
        .map(Value::to_string)
        .filter(|it| !matches!(it.as_str(), "cmd_json" | "cmd_yaml"))
    {
        let origin = counter.origin_of(&format!("{name}.ext_pillar"));
        counter.note(GapKind::ExtPillar, &name, origin, &project.ext_pillar_place());
    }
    let Counter { found, mut totals, .. } = counter;
    totals.gaps = found.into_values().collect();
    totals
        .gaps
        .sort_by(|one, other| other.uses.cmp(&one.uses).then_with(|| one.name.cmp(&other.name)));
    let refusals = project.refusals.iter().cloned();
    totals
        .diagnostics
        .extend(refusals.map(|it| Diagnostic { severity: saltern_model::Severity::Warning, ..it }));
    totals
}
