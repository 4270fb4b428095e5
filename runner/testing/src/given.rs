//! Reading `given`: what a test says of its hosts and its cluster.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_contract::{Given, GivenFile, GivenResult, ServiceState};
use saltern_model::{Diagnostic, Position, Value};
use saltern_transport::Output;

use crate::document::{Fields, Node, each, optional};

/// What can be said of a host at any time.
const CONTENTS: &[&str] = &[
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
/// What a host is, which no run changes.
const IDENTITY: &[&str] = &["host", "profile", "grains"];
const CLUSTER: &[&str] = &["kubernetes", "objects"];

/// Of a package or a program that is only said to be there.
const SOME_VERSION: &str = "1.0";

/// One `given`.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    pub(crate) pillar: Value,
    pub(crate) kubernetes: Option<String>,
    pub(crate) objects: Vec<(Value, Position)>,
    /// For every host.
    pub(crate) common: HostSetting,
    pub(crate) hosts: IndexMap<String, HostSetting>,
}

#[derive(Clone, Default)]
pub(crate) struct HostSetting {
    /// Of the saved facts.
    pub(crate) saved: Option<(String, Position)>,
    pub(crate) profile: Option<(String, Position)>,
    pub(crate) grains: Value,
    pub(crate) given: Arc<Given>,
    pub(crate) position: Option<Position>,
}

impl Setting {
    /// A run's own `given` says what has happened since the last run, and so has fewer keys.
    pub(crate) fn read(node: &Node, is_of_run: bool) -> Result<Self, Diagnostic> {
        let [identity, cluster] = if is_of_run { [&[][..]; 2] } else { [IDENTITY, CLUSTER] };
        let fields = node.fields(&[identity, &["pillar", "hosts"], CONTENTS, cluster])?;
        let object = |node: &Node| match node
            .value
            .traverse("metadata:name", ":")
            .zip(node.value.get("kind"))
        {
            Some(_) => Ok((node.map()?, node.position.clone())),
            None => Err(node.must_be("an object with a `kind` and a `metadata.name`")),
        };
        let objects = fields.get("objects").map(Node::items).unwrap_or_default();
        Ok(Self {
            pillar: optional(&fields, "pillar", Node::map)?.unwrap_or_default(),
            kubernetes: optional(&fields, "kubernetes", Node::text)?,
            objects: objects.iter().map(object).collect::<Result<_, _>>()?,
            common: HostSetting::read(node, &fields)?,
            hosts: each(&fields, "hosts", |_, node| {
                HostSetting::read(node, &node.fields(&[identity, CONTENTS])?)
            })?,
        })
    }

    /// What it says of that host, the more particular last.
    pub(crate) fn of(&self, id: &str) -> impl Iterator<Item = &HostSetting> {
        [&self.common].into_iter().chain(self.hosts.get(id))
    }
}

impl HostSetting {
    fn read(node: &Node, fields: &Fields) -> Result<Self, Diagnostic> {
        let placed = |node: &Node| Ok((node.text()?, node.position.clone()));
        Ok(Self {
            saved: optional(fields, "host", placed)?,
            profile: optional(fields, "profile", placed)?,
            grains: optional(fields, "grains", Node::map)?.unwrap_or_default(),
            given: Arc::new(contents(fields)?),
            position: Some(node.position.clone()),
        })
    }
}

fn contents(fields: &Fields) -> Result<Given, Diagnostic> {
    const RESULTS: &[(&str, GivenResult)] = &[
        ("unchanged", GivenResult::Unchanged),
        ("changed", GivenResult::Changed),
        ("failed", GivenResult::Failed),
    ];
    let effects =
        |_: &str, node: &Node| contents(&node.fields(&[&["result"], CONTENTS])?).map(Arc::new);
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
    })
}

pub(crate) fn absolute(path: &str, node: &Node) -> Result<(), Diagnostic> {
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

pub(crate) fn service(node: &Node) -> Result<Option<ServiceState>, Diagnostic> {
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
