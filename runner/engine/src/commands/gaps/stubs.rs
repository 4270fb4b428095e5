//! Modules that declare what a tree's Python does, and refuse to run until they are filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use saltern_model::{Code, Diagnostic, Value};
use saltern_modules::{MODULES_FOLDER, is_name};

use super::{Gap, GapKind, GapOrigin};
use crate::Project;
use crate::project::{Definition, Extension};

/// The files that were written, and a warning for each module that is there already.
pub fn write_stubs(project: &Project, gaps: &[Gap]) -> (Vec<PathBuf>, Vec<Diagnostic>) {
    let is_used = |it: &&Definition| {
        let (kind, name) = match it.extension {
            Extension::State => (GapKind::State, it.name.as_str()),
            Extension::Module => (GapKind::Function, it.name.as_str()),
            Extension::Renderer if it.name.ends_with(".render") => (GapKind::Renderer, it.module()),
            Extension::Pillar if it.name.ends_with(".ext_pillar") => {
                (GapKind::ExtPillar, it.module())
            }
            Extension::Grains => {
                return project.registry.function(&format!("{}.grains", it.module())).is_none();
            }
            _ => return false,
        };
        gaps.iter()
            .any(|gap| gap.origin == GapOrigin::Python && gap.kind == kind && gap.name == name)
    };
    let mut modules = BTreeMap::<_, Vec<_>>::new();
    project
        .python
        .iter()
        .filter(is_used)
        .for_each(|it| modules.entry(it.module()).or_default().push(it));
    let (mut written, mut findings) = (Vec::new(), Vec::new());
    for (name, definitions) in modules {
        let root = project.settings.states.first().cloned().unwrap_or_default();
        let folder = root.join(MODULES_FOLDER).join(name);
        let file = folder.join("module.yaml");
        if !is_name(name) || file.exists() || !project.registry.versions_of(name).is_empty() {
            let warning = Diagnostic::warning(
                Code::DuplicateModule,
                format!(
                    "no stub was written for `{name}`, since that name is taken or is not a valid module name"
                ),
            );
            findings.push(
                warning.hint(
                    "add the missing functions to that module, or port it under another name",
                ),
            );
            continue;
        }
        match std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&file, manifest(name, &definitions)))
        {
            Ok(()) => written.push(file),
            Err(error) => findings.push(
                Diagnostic::error(
                    Code::UnwritableFile,
                    format!("cannot write `{}`: {error}", file.display()),
                )
                .hint("check the folder's mode"),
            ),
        }
    }
    (written, findings)
}

fn manifest(name: &str, definitions: &[&Definition]) -> String {
    let mut text = format!("api: 2\nname: {name}\nversion: 0.1.0\n");
    for (section, is_state) in [("states", true), ("functions", false)] {
        let own = definitions.iter().filter(|it| (it.extension == Extension::State) == is_state);
        let members: BTreeMap<_, _> = own.rev().map(|it| member(it)).collect();
        if !members.is_empty() {
            text += &format!("{section}:\n");
            text.extend(members.iter().map(|(name, body)| format!("  {name}:\n{body}")));
        }
    }
    text
}

fn member(definition: &Definition) -> (&str, String) {
    let own = definition.name.rsplit('.').next().unwrap_or_default();
    let parameters = definition.parameters.as_slice();
    // Salt gives these what a module here reads as `grains`, `pillar` and `saltenv`.
    let (name, parameters) = match definition.extension {
        Extension::Grains => ("grains", &[][..]),
        Extension::Renderer => (own, &["data".to_owned(), "argline=''".into()][..]),
        Extension::Pillar => (own, parameters.get(2..).unwrap_or_default()),
        Extension::State => (own, parameters.get(1..).unwrap_or_default()),
        _ => (own, parameters),
    };
    let (mut args, mut takes_others) = (String::new(), false);
    for parameter in parameters.iter().filter(|it| !matches!(it.as_str(), "*" | "/")) {
        let (key, default) = parameter
            .split_once('=')
            .map_or((parameter.as_str(), None), |(key, it)| (key, Some(it.trim())));
        let key = key.split(':').next().unwrap_or(key).trim();
        match (key.strip_prefix('*'), default) {
            (Some(rest), _) if is_name(rest) => {
                args += &format!("      {rest}: {{variadic: true}}\n")
            }
            _ if !is_name(key) => takes_others = true,
            (_, None) => args += &format!("      {key}: {{required: true}}\n"),
            (_, Some("None")) => args += &format!("      {key}: {{}}\n"),
            (_, Some(python)) => {
                args += &match literal(python) {
                    Some(value) => format!("      {key}: {{default: {}}}\n", value.to_json()),
                    None => format!(
                        "      {key}: {{about: {}}}\n",
                        Value::from(format!("The default was {python}.")).to_json()
                    ),
                }
            }
        }
    }
    let todo = Value::from(format!("port {}", definition.position)).to_json();
    let args = if args.is_empty() { args } else { format!("    args:\n{args}") };
    let extra = if takes_others { "    extra_args: Any others.\n" } else { "" };
    (name, format!("{args}{extra}    todo: {todo}\n"))
}

/// The literals that Python and YAML read alike.
fn literal(python: &str) -> Option<Value> {
    let value = crate::load_yaml(python).ok().filter(|_| !python.contains('\\'))?;
    match &value {
        Value::Text(_) => python.starts_with(['"', '\'']).then_some(value),
        Value::List(_) | Value::Map(_) => (!value.is_truthy()).then_some(value),
        Value::Int(_) | Value::Float(_) => {
            let written = value.to_json().to_string();
            (written == python).then_some(value)
        }
        _ => Some(value),
    }
}
