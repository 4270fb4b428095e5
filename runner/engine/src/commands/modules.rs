//! `modules`: what each module offers, and which version each host gets.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_contract::{FunctionBody, Module, Signature};
use saltern_model::{Code, Diagnostic, Value, did_you_mean};
use saltern_modules::Choice;
use saltern_playbook::{CatalogEntry, NameKind, catalog};
use serde::Serialize;
use tokio::task::block_in_place;

use super::{Answer, scan};
use crate::fleet::{Fleet, Host, Tree};
use crate::prepare::COMMON;
use crate::project::Project;
use crate::report::{Answers, Report};

/// One usable version of a module.
#[derive(Serialize)]
pub struct Declaration {
    pub name: String,
    pub version: String,
    pub about: String,
    /// Its manifest, unless it is built in.
    pub source: Option<String>,
    pub states: IndexMap<String, Member>,
    pub functions: IndexMap<String, Member>,
}

#[derive(Serialize)]
pub struct Member {
    pub about: String,
    pub since: String,
    pub deprecated: Option<String>,
    /// For a function: it changes things, so templates may not call it.
    pub writes: bool,
    pub args: IndexMap<String, Argument>,
    /// What other named arguments are for.
    pub extra_args: Option<String>,
    /// Salt's arguments that are refused.
    pub unsupported: Vec<String>,
}

#[derive(Serialize)]
pub struct Argument {
    pub r#type: String,
    pub about: String,
    pub required: bool,
    pub default: Option<Value>,
    pub since: String,
    pub aliases: Vec<String>,
    pub deprecated: Option<String>,
}

impl Member {
    /// The arguments that every state takes.
    pub fn common() -> Self {
        Self::of(&COMMON, false)
    }

    fn of(signature: &Signature, writes: bool) -> Self {
        let args = signature.parameters.iter().map(|parameter| {
            let argument = Argument {
                r#type: parameter.kind.describe(),
                about: parameter.about.clone(),
                required: parameter.required,
                default: parameter.default.clone(),
                since: parameter.since.to_string(),
                aliases: parameter.aliases.clone(),
                deprecated: parameter.deprecated.clone(),
            };
            (parameter.name.clone(), argument)
        });
        Self {
            about: signature.about.clone(),
            since: signature.since.to_string(),
            deprecated: signature.deprecated.clone(),
            writes,
            args: args.collect(),
            extra_args: signature.extra.clone(),
            unsupported: signature.unsupported.clone(),
        }
    }
}

/// All modules, or those that `name` means: a module, or one state or function of it.
pub fn declarations(project: &Project, name: Option<&str>) -> Result<Vec<Declaration>, Diagnostic> {
    let registry = &project.registry;
    let known = || {
        registry
            .names()
            .map(String::from)
            .chain(registry.state_names())
            .chain(registry.function_names())
    };
    if let Some(name) = name.filter(|name| !known().any(|other| other == *name)) {
        let hint = did_you_mean(name, known()).unwrap_or("`saltern modules` lists them".into());
        return Err(Diagnostic::error(
            Code::UnknownModule,
            format!("there is no module, state or function `{name}`"),
        )
        .hint(hint));
    }
    let member = name.and_then(|name| name.split_once('.')).map(|(_, member)| member);
    let named = registry.candidates().filter(|candidate| is_meant(&candidate.name, name));
    let declared = named.filter_map(|candidate| {
        let source = candidate.origin.as_ref().map(|origin| origin.file.to_string());
        Some(declare(candidate.module.as_ref().ok()?, source, member))
    });
    Ok(declared.collect())
}

/// What templates have without any module, by heading: each name, its parameters and its meaning.
pub fn template_names() -> [(&'static str, Vec<[&'static str; 3]>); 4] {
    let kinds = [
        ("Functions of `salt`", NameKind::Function),
        ("Filters", NameKind::Filter),
        ("Tests", NameKind::Test),
        ("Global functions", NameKind::Global),
    ];
    let row = |entry: &CatalogEntry| [entry.name, entry.parameters, entry.about];
    kinds.map(|(heading, kind)| (heading, catalog(kind).iter().map(row).collect()))
}

fn is_meant(module: &str, name: Option<&str>) -> bool {
    name.is_none_or(|name| name.split('.').next() == Some(module))
}

fn declare(module: &Module, source: Option<String>, only: Option<&str>) -> Declaration {
    let listed = |members: Vec<(&String, Member)>| {
        let kept = members.into_iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let mut members: IndexMap<_, _> =
            kept.map(|(name, member)| (name.clone(), member)).collect();
        members.sort_keys();
        members
    };
    let states =
        module.states.iter().map(|(name, spec)| (name, Member::of(&spec.signature, false)));
    let functions = module.functions.iter().map(|(name, spec)| {
        (name, Member::of(&spec.signature, matches!(spec.body, FunctionBody::Change(_))))
    });
    Declaration {
        name: module.name.clone(),
        version: module.version.to_string(),
        about: module.about.clone(),
        source,
        states: listed(states.collect()),
        functions: listed(functions.collect()),
    }
}

/// Each host's choice among the versions of every module that leaves any. A host is contacted only
/// if some version has `requires`.
pub async fn modules(fleet: &Arc<Fleet>, name: Option<&str>) -> Report<Answers> {
    let project = &fleet.project;
    let has_choice = |module: &&str| {
        project.settings.modules.contains_key(*module)
            || project
                .registry
                .versions_of(module)
                .iter()
                .any(|candidate| candidate.origin.is_some())
    };
    let names = project.registry.names().filter(|module| is_meant(module, name)).filter(has_choice);
    let names: Arc<[String]> = names.map(String::from).collect();
    scan(fleet, "modules", |fleet, host| choices(fleet, host, names.clone())).await
}

async fn choices(fleet: Arc<Fleet>, host: Arc<Host>, names: Arc<[String]>) -> Answer {
    let registry = &fleet.project.registry;
    let asks_host = names
        .iter()
        .flat_map(|name| registry.versions_of(name))
        .any(|each| !each.requires.is_empty());
    let functions = if asks_host { Some(host.view(&fleet, Tree::Pillar).await?.1) } else { None };
    let choose = |name: &String| {
        let choice = match &functions {
            Some(functions) => functions.choose(name),
            None => registry.choose(name, &|_| Ok(None)),
        };
        Ok((name.clone(), describe(&choice?)))
    };
    let all = block_in_place(|| names.iter().map(choose).collect::<Result<Vec<_>, Diagnostic>>());
    Ok((Value::map(all.map_err(Vec::from)?), Vec::new()))
}

fn describe(choice: &Choice) -> Value {
    let version = |candidate: &saltern_modules::Candidate| {
        Value::from(candidate.version.as_ref().map(ToString::to_string))
    };
    let versions = choice.reasons.iter().map(|(candidate, reason)| {
        let source = candidate.origin.as_ref().map(|origin| &*origin.file);
        Value::map([
            ("version", version(candidate)),
            ("source", source.into()),
            ("reason", reason.into()),
        ])
    });
    Value::map([("chosen", choice.chosen.map(version).into()), ("versions", Value::list(versions))])
}
