//! What a host, or the cluster, is expected to have after a run.

use std::sync::Arc;

use saltern_contract::{Facts, FailureKind, ServiceState};
use saltern_engine::{Fleet, Host, Tree, parse_call};
use saltern_model::{Call, CallError, Code, Diagnostic, Functions, Position, Value};
use tokio::task::block_in_place;

use super::matcher::{self, Matcher};
use crate::run::unknown;
use saltern_engine::given::{Fields, Node, absolute, each, optional, service};

pub(super) const KEYS: &[&str] = &["files", "packages", "services"];

/// One thing that is to be so.
pub(super) struct Check {
    pub(super) position: Position,
    subject: Subject,
    /// None if it is not to be there.
    wanted: Option<Vec<Matcher>>,
}

enum Subject {
    File(String),
    Package(String),
    Service(String),
    /// `Kind/name` or `Kind/namespace/name`
    Object(String),
}

impl Check {
    pub(super) fn of_host(fields: &Fields) -> Result<Vec<Self>, Diagnostic> {
        let files = each(fields, "files", |path, node| {
            absolute(path, node)?;
            Self::new(Subject::File(path.into()), node, file)
        })?;
        let packages = each(fields, "packages", |name, node| {
            Self::new(Subject::Package(name.into()), node, |node| Ok(vec![Matcher::read(node)?]))
        })?;
        let services = each(fields, "services", |name, node| {
            Self::new(Subject::Service(name.into()), node, |node| {
                let word = if service(node)? == Some(ServiceState::Running) {
                    "running"
                } else {
                    "stopped"
                };
                Ok(vec![Matcher::Equals(word.into())])
            })
        })?;
        Ok([files, packages, services].into_iter().flat_map(|it| it.into_values()).collect())
    }

    pub(super) fn of_cluster(fields: &Fields) -> Result<Vec<Self>, Diagnostic> {
        let objects = each(fields, "objects", |name, node| match name.split('/').count() {
            2 | 3 => {
                Self::new(Subject::Object(name.into()), node, |node| Ok(vec![Matcher::read(node)?]))
            }
            _ => Err(node
                .error(format!("`{name}` names no object"))
                .hint("write Kind/name, or Kind/namespace/name")),
        });
        Ok(objects?.into_values().collect())
    }

    fn new(
        subject: Subject,
        node: &Node,
        read: impl Fn(&Node) -> Result<Vec<Matcher>, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let wanted = match node.value {
            Value::Null => return Err(node.must_be("true, false or the expected properties")),
            Value::Bool(is_there) => is_there.then(Vec::new),
            _ => Some(read(node)?),
        };
        Ok(Self { position: node.position.clone(), subject, wanted })
    }

    pub(super) async fn make(
        &self,
        fleet: &Arc<Fleet>,
        host: &Arc<Host>,
    ) -> Result<(), Diagnostic> {
        let call = async |function, arguments: &[&str]| {
            let call = Call {
                positional: arguments.iter().map(|it| Value::from(*it)).collect(),
                ..parse_call(function, &[])
            };
            look_up(fleet, host, &call).await
        };
        let (what, found) = match &self.subject {
            Subject::File(path) => (
                path.clone(),
                describe_file(fleet, host, path, self.wanted.as_deref().unwrap_or_default())
                    .await?,
            ),
            Subject::Package(name) => {
                let version = call("pkg.version", &[name]).await?;
                (
                    format!("the package {name}"),
                    if version.is_truthy() { version } else { Value::Null },
                )
            }
            Subject::Service(name) => {
                let state = match call("service.status", &[name]).await?.is_truthy() {
                    true => Some("running"),
                    false => {
                        call("service.available", &[name]).await?.is_truthy().then_some("stopped")
                    }
                };
                (format!("the service {name}"), state.into())
            }
            Subject::Object(name) => {
                let mut parts: Vec<_> = name.split('/').collect();
                let (kind, own) = (parts.remove(0), parts.pop().unwrap_or_default());
                let namespace = parts.pop().unwrap_or("default");
                let arguments = [kind, own, namespace].map(Value::from).into();
                let get = Call {
                    positional: arguments,
                    ..parse_call("kubernetes.get", &["reveal=true".into()])
                };
                (name.clone(), look_up(fleet, host, &get).await?)
            }
        };
        let maker = host.facts.lock().await.first_side_effect().map(String::from);
        let failure = match (&self.wanted, maker) {
            (None, _) if !found.is_null() => format!("{what} is there"),
            (_, Some(id)) if found.is_null() && !matches!(self.subject, Subject::Object(_)) => {
                return Err(unknown(&what, &format!("`{id}` runs programs that may have made it")));
            }
            (Some(_), _) if found.is_null() => format!("{what} is not there"),
            (wanted, _) => {
                match wanted.iter().flatten().find_map(|it| self.mismatch(it, &what, &found)) {
                    Some(mismatch) => mismatch,
                    None => return Ok(()),
                }
            }
        };
        Err(Diagnostic::error(Code::TestFailed, failure))
    }

    /// What is said of a file's text is about its contents.
    fn mismatch(&self, matcher: &Matcher, what: &str, found: &Value) -> Option<String> {
        let is_of_contents =
            matches!(self.subject, Subject::File(_)) && !matches!(matcher, Matcher::Has(_));
        match found.get("contents").filter(|_| is_of_contents) {
            Some(Value::Null) => Some(format!("{what} is not a file that can be read")),
            Some(contents) => matcher.mismatch(what, contents),
            None => matcher.mismatch(what, found),
        }
    }
}

fn file(node: &Node) -> Result<Vec<Matcher>, Diagnostic> {
    if node.value.as_map().is_none() {
        return Ok(vec![Matcher::Equals(node.text()?.into())]);
    }
    let fields = node.fields(&[matcher::KEYS, &["contents", "mode", "user", "group", "link"]])?;
    let text = |key| optional(&fields, key, Node::text);
    let mode = optional(&fields, "mode", Node::mode)?.map(|mode| format!("{mode:04o}"));
    let attributes = [
        ("mode", mode),
        ("user", text("user")?),
        ("group", text("group")?),
        ("link", text("link")?),
    ];
    let attributes = attributes
        .into_iter()
        .filter_map(|(key, it)| Some((key.into(), Matcher::Equals(it?.into()))));
    let has_parts = matcher::KEYS.iter().any(|key| fields.contains_key(*key));
    let parts = has_parts.then(|| Matcher::of_text(&fields)).transpose()?;
    let contents = text("contents")?.map(|it| Matcher::Equals(it.into()));
    Ok(contents.into_iter().chain(parts).chain([Matcher::Has(attributes.collect())]).collect())
}

/// Nothing if it is not there. Only what `wanted` is about is asked, since the rest may be unknown.
async fn describe_file(
    fleet: &Fleet,
    host: &Host,
    path: &str,
    wanted: &[Matcher],
) -> Result<Value, Diagnostic> {
    let asks = |key: &str| {
        wanted.iter().any(|matcher| match matcher {
            Matcher::Has(entries) => entries.iter().any(|(its, _)| its == key),
            _ => key == "contents",
        })
    };
    let describe = |facts: &Facts| {
        let files = facts.files();
        let Some(entry) = files.entry(path)? else { return Ok(Value::Null) };
        let target = files.target(path)?.unwrap_or(entry.clone());
        let bytes = (target.is_file() && asks("contents")).then(|| files.read(path)).transpose()?;
        let (uid, gid) = (target.uid.to_string(), target.gid.to_string());
        let user = asks("user").then(|| files.user(&uid)).transpose()?.flatten();
        let group = asks("group").then(|| files.group(&gid)).transpose()?.flatten();
        Ok(Value::map([
            (
                "contents",
                Value::from(bytes.flatten().map(|it| String::from_utf8_lossy(&it).into_owned())),
            ),
            ("mode", format!("{:04o}", target.mode & 0o7777).into()),
            ("user", user.map_or(uid, |it| it.name).into()),
            ("group", group.map_or(gid, |it| it.name).into()),
            ("link", entry.link_target().into()),
        ]))
    };
    host.facts.lock().await.take_uncertainty();
    let found = host.settle(fleet, describe).await;
    match (found, host.facts.lock().await.take_uncertainty()) {
        (_, Some(reason)) => Err(unknown(path, &reason)),
        (Err(failure), _) if failure.kind == FailureKind::Unknown => {
            Err(unknown(path, &failure.message))
        }
        (found, _) => found.map_err(|failure| Diagnostic::error(Code::TestFailed, failure.message)),
    }
}

/// As a template would. An answer that is uncertain is an error.
pub(crate) async fn look_up(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    call: &Call,
) -> Result<Value, Diagnostic> {
    let doubt = async || {
        host.facts.lock().await.take_uncertainty().or(fleet
            .cluster_facts
            .lock()
            .await
            .take_uncertainty())
    };
    let (_, functions) = host
        .view(fleet, Tree::States)
        .await
        .map_err(|it| Diagnostic::error(Code::TestFailed, it.describe()))?;
    doubt().await;
    let answer = block_in_place(|| functions.call(call));
    match (answer, doubt().await) {
        (_, Some(reason)) => Err(unknown(&format!("`{}`", call.function), &reason)),
        (Ok(value), _) => Ok(value),
        (Err(CallError::Failed(error)), _) => Err(error),
        (Err(CallError::Unknown), _) => Err(Diagnostic::error(
            Code::UnknownFunction,
            format!("there is no function `{}`", call.function),
        )),
    }
}
