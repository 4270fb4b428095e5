//! Reading what a host is said to have: by a test's `given`, or by a state's `effects`.

mod document;

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_contract::{Given, GivenFile, GivenResult, ServiceState};
use saltern_model::{Diagnostic, Position, Value};
use saltern_transport::Output;

pub use document::{Fields, Node, each, optional};

/// What can be said of a host at any time.
pub const CONTENTS: &[&str] = &[
    "files",
    "packages",
    "repository",
    "services",
    "programs",
    "products",
    "users",
    "groups",
    "commands",
    "lookups",
    "effects",
];
const EFFECTS: &[&str] =
    &["files", "packages", "services", "programs", "users", "groups", "commands", "idempotent"];

/// Of a package or a program that is only said to be there.
const SOME_VERSION: &str = "1.0";

pub(crate) fn effects(value: &Value, position: &Position) -> Result<Given, Diagnostic> {
    contents(&Node::of_argument(value, "effects", position).fields(&[EFFECTS])?)
}

pub fn contents(fields: &Fields) -> Result<Given, Diagnostic> {
    const RESULTS: &[(&str, GivenResult)] = &[
        ("unchanged", GivenResult::Unchanged),
        ("changed", GivenResult::Changed),
        ("failed", GivenResult::Failed),
    ];
    let effects = |_: &str, node: &Node| {
        contents(&node.fields(&[&["result", "idempotent"], CONTENTS])?).map(Arc::new)
    };
    Ok(Given {
        os_family: None,
        users: optional(fields, "users", Node::texts)?.unwrap_or_default(),
        groups: optional(fields, "groups", Node::texts)?.unwrap_or_default(),
        files: each(fields, "files", file)?,
        packages: versions(fields, "packages")?,
        repository: each(fields, "repository", |_, node| node.texts())?,
        services: each(fields, "services", |_, node| service(node))?,
        programs: versions(fields, "programs")?,
        products: each(fields, "products", |_, node| {
            let version = node.text()?.parse::<semver::Version>();
            Ok(version.map_err(|_| node.must_be("a version such as 2.4.1"))?.to_string())
        })?,
        commands: each(fields, "commands", |_, node| output(node))?,
        lookups: each(fields, "lookups", |_, node| Ok(node.value.clone()))?,
        effects: each(fields, "effects", effects)?,
        result: optional(fields, "result", |node| node.one_of(RESULTS))?,
        is_idempotent: optional(fields, "idempotent", Node::flag)?.unwrap_or(false),
    })
}

pub fn absolute(path: &str, node: &Node) -> Result<(), Diagnostic> {
    let error = || node.error(format!("the path `{path}` is not absolute")).hint("start it with /");
    path.starts_with('/').then_some(()).ok_or_else(error)
}

fn file(path: &str, node: &Node) -> Result<Option<GivenFile>, Diagnostic> {
    absolute(path, node)?;
    let is_folder = path.ends_with('/');
    if node.is_absence() && !(is_folder && node.value.is_null()) {
        return Ok(None);
    }
    let empty = (!is_folder).then(String::new);
    let fields = match node.value {
        Value::Null | Value::Bool(_) => Fields::new(),
        Value::Map(_) | Value::List(_) => {
            node.fields(&[&["contents", "link", "mode", "user", "group"]])?
        }
        _ => return Ok(Some(GivenFile { contents: Some(node.text()?), ..GivenFile::default() })),
    };
    Ok(Some(GivenFile {
        contents: optional(&fields, "contents", Node::text)?.or(empty),
        link: optional(&fields, "link", Node::text)?,
        mode: optional(&fields, "mode", Node::mode)?,
        user: optional(&fields, "user", Node::text)?,
        group: optional(&fields, "group", Node::text)?,
    }))
}

/// A list of names, or a map of them to versions.
fn versions(fields: &Fields, key: &str) -> Result<IndexMap<String, Option<String>>, Diagnostic> {
    if let Some(names) = fields.get(key).filter(|node| node.value.as_map().is_none()) {
        return Ok(names
            .texts()?
            .into_iter()
            .map(|name| (name, Some(SOME_VERSION.into())))
            .collect());
    }
    each(fields, key, |_, node| match node.value {
        _ if node.is_absence() => Ok(None),
        Value::Bool(_) => Ok(Some(SOME_VERSION.into())),
        _ => node.text().map(Some),
    })
}

pub fn service(node: &Node) -> Result<Option<ServiceState>, Diagnostic> {
    let states = [
        ("running", Some(ServiceState::Running)),
        ("stopped", Some(ServiceState::Stopped)),
        ("false", None),
    ];
    if node.is_absence() { Ok(None) } else { node.one_of(&states) }
}

/// What a command prints, or its status, or whether it succeeds.
fn output(node: &Node) -> Result<Output, Diagnostic> {
    let status = |node: &Node| {
        node.value
            .as_int()
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| node.must_be("an exit status"))
    };
    Ok(match node.value {
        Value::Bool(succeeds) => Output { status: i32::from(!succeeds), ..Output::default() },
        Value::Int(_) => Output { status: status(node)?, ..Output::default() },
        Value::Map(_) => {
            let fields = node.fields(&[&["status", "stdout", "stderr"]])?;
            let bytes = |key| {
                optional(&fields, key, Node::text).map(|it| it.unwrap_or_default().into_bytes())
            };
            let status = optional(&fields, "status", status)?.unwrap_or(0);
            Output {
                status,
                stdout: bytes("stdout")?,
                stderr: bytes("stderr")?,
                ..Output::default()
            }
        }
        _ => Output { stdout: node.text()?.into_bytes(), ..Output::default() },
    })
}
