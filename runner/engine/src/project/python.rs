//! What a tree defines in Python. It is never run: it is read to say where a function is.

use saltern_model::{Code, Diagnostic, FileTree, Position};

use super::{Project, salt_options};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extension {
    Module,
    State,
    Renderer,
    Pillar,
    Grains,
    Matcher,
    Runner,
}

const FOLDERS: [(&str, Extension); 7] = [
    ("runners", Extension::Runner),
    ("modules", Extension::Module),
    ("states", Extension::State),
    ("renderers", Extension::Renderer),
    ("pillar", Extension::Pillar),
    ("grains", Extension::Grains),
    ("matchers", Extension::Matcher),
];

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) extension: Extension,
    /// `module.function`
    pub(crate) name: String,
    /// As Python has them, such as `port=80` or `**kwargs`.
    pub(crate) parameters: Vec<String>,
    pub(crate) position: Position,
}

/// `_extensions` is where trees keep what a master's `extension_modules` names.
pub(super) fn definitions(tree: &dyn FileTree) -> Vec<Definition> {
    let mut found = Vec::new();
    for (name, extension) in FOLDERS {
        for folder in [format!("_{name}"), format!("_extensions/{name}")] {
            for path in tree.list(&folder) {
                let within = path.strip_prefix(&folder).unwrap_or_default().trim_start_matches('/');
                let stem = within.strip_suffix("/__init__.py").or(within.strip_suffix(".py"));
                if let Some(stem) = stem.filter(|stem| !stem.contains('/'))
                    && let (Ok(file), Ok(bytes)) = (tree.find(&path), tree.read(&path))
                {
                    found.extend(read(
                        &String::from_utf8_lossy(&bytes),
                        stem,
                        extension,
                        &file.shown,
                    ));
                }
            }
        }
    }
    found
}

fn read(text: &str, stem: &str, extension: Extension, file: &str) -> Vec<Definition> {
    let declared = text
        .lines()
        .find_map(|line| line.strip_prefix("__virtualname__")?.split(['"', '\'']).nth(1));
    let returned = || {
        let body = text.split_once("def __virtual__")?.1.lines().skip(1);
        let mut body = body.take_while(|line| !line.starts_with(char::is_alphabetic));
        body.find_map(|line| {
            line.trim()
                .strip_prefix("return ")?
                .strip_prefix(['"', '\''])?
                .split(['"', '\''])
                .next()
        })
    };
    let module = declared.or_else(returned).unwrap_or(stem);
    let (mut found, mut rest) = (Vec::new(), text);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let head = rest.strip_prefix("def ").and_then(|head| head.split_once('('));
        if let Some((name, list)) = head.filter(|(name, _)| !name.starts_with('_')) {
            // A name such as `list_` is exported without its last letter.
            let name = format!("{module}.{}", name.trim().trim_end_matches('_'));
            let (parameters, _) = crate::prepare::split_arguments(list, Some('#'));
            found.push(Definition {
                extension,
                name,
                parameters,
                position: Position::new(file, number),
            });
        }
        // Such as `get = _make_function("get")`.
        if let Some((name, value)) = line.split_once(" = ")
            && saltern_modules::is_name(name)
            && value.starts_with('_')
            && value.contains('(')
        {
            let parameters = vec!["*args".into(), "**kwargs".into()];
            found.push(Definition {
                extension,
                name: format!("{module}.{name}"),
                parameters,
                position: Position::new(file, number),
            });
        }
        rest = rest.get(line.len()..).unwrap_or_default();
    }
    found
}

impl Definition {
    pub(crate) fn module(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(crate) fn not_run(&self) -> Diagnostic {
        let message = format!(
            "`{}` is custom Python, at {}, and saltern does not run Python",
            self.name, self.position
        );
        Diagnostic::error(Code::UnsupportedFunction, message)
            .hint("port it to a module; `saltern gaps --write-stubs` starts one")
    }
}

impl Project {
    pub(crate) fn in_python(&self, extension: Extension, name: &str) -> Option<&Definition> {
        self.python.iter().find(|it| it.extension == extension && it.name == name)
    }

    /// As [`Self::in_python`], for whatever a template, a `#!` line or `ext_pillar` can call.
    pub fn python_function(&self, name: &str) -> Option<Diagnostic> {
        self.python_functions().find(|it| it.name == name).map(Definition::not_run)
    }

    pub(crate) fn python_functions(&self) -> impl Iterator<Item = &Definition> {
        self.python.iter().filter(|it| {
            matches!(it.extension, Extension::Module | Extension::Renderer | Extension::Pillar)
        })
    }

    pub(crate) fn ext_pillar_place(&self) -> Position {
        self.settings
            .salt_config
            .places
            .get("ext_pillar")
            .cloned()
            .unwrap_or_else(|| self.setting(&["ext_pillar"]))
    }

    pub(super) fn find_refusals(&self) -> Vec<Diagnostic> {
        let mut refusals = self.settings.salt_config.refusals.clone();
        let mut files = std::collections::HashSet::new();
        for it in &self.python {
            let folder = match it.extension {
                Extension::Grains
                    if self.registry.function(&format!("{}.grains", it.module())).is_none() =>
                {
                    "_grains"
                }
                Extension::Matcher => "_matchers",
                _ => continue,
            };
            if !self.settings.ignore_salt_options.iter().any(|name| name == folder)
                && files.insert(&it.position.file)
            {
                let advice =
                    salt_options::judge(folder, &true.into()).map_or("", |(_, advice)| advice);
                let message = format!(
                    "Salt would run the Python in `{folder}` for every host, and saltern does not"
                );
                refusals.push(salt_options::refusal(folder, message, advice).at(&it.position));
            }
        }
        refusals
    }

    /// Python that Salt would run in place of one of its own functions.
    pub(super) fn overridden(&self) -> impl Iterator<Item = Diagnostic> {
        let is_built_in = |it: &&Definition| {
            self.registry.versions_of(it.module()).iter().all(|version| version.origin.is_none())
                && match it.extension {
                    Extension::Module => self.has_function(&it.name),
                    Extension::State => self.registry.state(&it.name).is_some(),
                    _ => false,
                }
        };
        self.python.iter().filter(is_built_in).map(|it| {
            Diagnostic::warning(
                Code::NoEffect,
                format!("saltern runs its built-in `{}` instead of this Python file", it.name),
            )
            .at(&it.position)
            .hint("remove it, or port it to a module of another name")
        })
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        use saltern_playbook::{Availability, NameKind, availability};
        self.registry.function(name).is_some()
            || availability(NameKind::Function, name) == Availability::Provided
    }
}
