//! The protocol's loop. Requests are answered in turn, and the check runs beside them.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use saltern_engine::Environment;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use url::Url;

use crate::cursor::Cursor;
use crate::findings::{self, Assigned, Findings, Part};
use crate::workspace::{Setup, Workspace, root_of};
use crate::{completion, definition, hover};

/// How long typing must pause before a check starts.
const PAUSE: Duration = Duration::from_millis(150);

type Failure = Box<dyn Error + Send + Sync>;

struct Server {
    connection: Connection,
    setup: Arc<Setup>,
    /// By real path: the editor's name for the file, and its text.
    buffers: BTreeMap<PathBuf, (String, String)>,
    /// By root, the projects that are to be checked, each with the file that was last edited.
    stale: BTreeMap<PathBuf, PathBuf>,
    checking: Option<Check>,
    /// By root, as last published.
    findings: HashMap<PathBuf, Findings>,
    /// By root, as of its last whole check.
    assigned: HashMap<PathBuf, Assigned>,
    /// For completion and jumps. Each lasts until its project's next check.
    workspaces: HashMap<PathBuf, Option<Arc<Workspace>>>,
}

struct Check {
    root: PathBuf,
    edited: PathBuf,
    environment: Environment,
    /// Of the edited file alone. One of the whole project follows.
    is_partial: bool,
    task: JoinHandle<(Findings, Assigned)>,
}

/// Blocks until the editor leaves. An error means that it did not shut the server down first.
pub fn serve(setup: Setup) -> Result<(), Failure> {
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "completionProvider": {"triggerCharacters": [".", ":", "/", "'", "\"", "|"]},
        "hoverProvider": true,
        "definitionProvider": true,
        "codeActionProvider": {"codeActionKinds": ["quickfix"]},
    }))?;
    let (buffers, stale, checking, findings, assigned, workspaces) = Default::default();
    Server {
        connection,
        setup: Arc::new(setup),
        buffers,
        stale,
        checking,
        findings,
        assigned,
        workspaces,
    }
    .run()?;
    Ok(threads.join()?)
}

impl Server {
    fn run(mut self) -> Result<(), Failure> {
        loop {
            let patience = match (&self.checking, self.stale.is_empty()) {
                (Some(_), _) => PAUSE / 50,
                (None, false) => PAUSE,
                (None, true) => Duration::from_secs(3600),
            };
            match self.connection.receiver.recv_timeout(patience) {
                Ok(Message::Request(request)) if self.connection.handle_shutdown(&request)? => {
                    self.stop_check();
                    return Ok(());
                }
                Ok(Message::Request(request)) => {
                    let response = self.answer(request);
                    self.connection.sender.send(response.into())?;
                }
                Ok(Message::Notification(notification)) => drop(self.notice(&notification)),
                Ok(Message::Response(_)) => {}
                Err(error) if error.is_timeout() => self.start_check(),
                Err(_) => return Err("the editor left without shutting the server down".into()),
            }
            if let Some(check) = self.checking.take_if(|check| check.task.is_finished()) {
                self.publish(check)?;
            }
        }
    }

    fn notice(&mut self, Notification { method, params }: &Notification) -> Option<()> {
        let (uri, file) = document(params)?;
        let text = match method.strip_prefix("textDocument/")? {
            "didOpen" => Some(params.pointer("/textDocument/text")?.as_str()?),
            "didChange" => {
                Some(params.get("contentChanges")?.as_array()?.last()?.get("text")?.as_str()?)
            }
            "didSave" | "didClose" => None,
            _ => return None,
        };
        self.stop_check();
        self.buffers.extend(text.map(|text| (file.clone(), (uri.into(), text.into()))));
        if method.ends_with("didClose") {
            self.buffers.remove(&file);
        }
        self.stale.insert(root_of(&file)?, file);
        if method.ends_with("didSave") {
            self.start_check();
        }
        Some(())
    }

    /// Has files read from the buffers, with `other` in place of one. No check may be running.
    fn share_buffers(&self, other: Option<(&Path, String)>) {
        let texts = self.buffers.iter().map(|(file, (_, text))| (file.clone(), text.clone()));
        saltern_playbook::set_unsaved(
            texts.chain(other.map(|(file, text)| (file.into(), text))).collect(),
        );
    }

    fn start_check(&mut self) {
        if self.checking.is_none()
            && let Some((root, edited)) = self.stale.pop_first()
        {
            self.share_buffers(None);
            let part = self.assigned.get(&root).and_then(|all| all.get(&edited)).cloned();
            self.spawn_check(root, edited, part);
        }
    }

    fn spawn_check(&mut self, root: PathBuf, edited: PathBuf, part: Option<Part>) {
        let (environment, is_partial) = (Environment::default(), part.is_some());
        let place = (root.clone(), edited.clone());
        let task =
            tokio::spawn(findings::check(self.setup.clone(), place, part, environment.clone()));
        self.checking = Some(Check { root, edited, environment, is_partial, task });
    }

    /// It is started again after the next pause.
    fn stop_check(&mut self) {
        if let Some(Check { root, edited, environment, task, .. }) = self.checking.take() {
            environment.stop.cancel();
            let _ = Handle::current().block_on(task);
            self.stale.entry(root).or_insert(edited);
        }
    }

    fn publish(
        &mut self,
        Check { root, edited, task, is_partial, .. }: Check,
    ) -> Result<(), Failure> {
        let (mut found, assigned) = Handle::current()
            .block_on(task)
            .unwrap_or_else(|crash| (findings::crashed(&edited, &crash), Assigned::new()));
        let mut before = self.findings.remove(&root).unwrap_or_default();
        if is_partial {
            before.insert(edited.clone(), found.remove(&edited).unwrap_or_default());
            self.send_findings(&edited, &before)?;
            self.findings.insert(root.clone(), before);
            self.spawn_check(root, edited, None);
            return Ok(());
        }
        self.workspaces.remove(&root);
        let cleared = before.keys().chain([&edited]).filter(|file| !found.contains_key(*file));
        for file in cleared.chain(found.keys()).collect::<indexmap::IndexSet<_>>() {
            self.send_findings(file, &found)?;
        }
        self.assigned.insert(root.clone(), assigned);
        self.findings.insert(root, found);
        Ok(())
    }

    fn send_findings(&self, file: &Path, all: &Findings) -> Result<(), Failure> {
        let text = saltern_engine::read_if_present(file).ok().flatten().unwrap_or_default();
        let each = all.get(file).into_iter().flatten().map(|it| it.to_json(&text));
        let params = json!({"uri": self.uri_of(file), "diagnostics": each.collect::<Vec<_>>()});
        let notification = Notification::new("textDocument/publishDiagnostics".into(), params);
        Ok(self.connection.sender.send(notification.into())?)
    }

    fn uri_of(&self, file: &Path) -> Option<String> {
        let open = self.buffers.get(file).map(|(uri, _)| uri.clone());
        open.or_else(|| Some(Url::from_file_path(file).ok()?.into()))
    }

    fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        let result = match method.as_str() {
            "textDocument/completion" => {
                self.at(&params).map(|(workspace, cursor)| completion::at(&workspace, &cursor))
            }
            "textDocument/definition" => self.definition(&params),
            "textDocument/hover" => self.hover(&params),
            "textDocument/codeAction" => self.fixes(&params),
            _ => {
                return Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("saltern does not offer {method}"),
                );
            }
        };
        Response::new_ok(id, result)
    }

    fn at(&mut self, params: &Json) -> Option<(Arc<Workspace>, Cursor)> {
        let (_, file) = document(params)?;
        let root = root_of(&file)?;
        if !self.workspaces.contains_key(&root) {
            // A check that is running has the same buffers already.
            if self.checking.is_none() {
                self.share_buffers(None);
            }
            self.workspaces.insert(root.clone(), Workspace::open(&self.setup, &root).map(Arc::new));
        }
        let cursor =
            Cursor::new(file.clone(), &self.buffers.get(&file)?.1, params.get("position")?)?;
        Some((self.workspaces.get(&root)?.clone()?, cursor))
    }

    fn definition(&mut self, params: &Json) -> Option<Json> {
        let (workspace, cursor) = self.at(params)?;
        let places = definition::at(&workspace, &cursor).into_iter().filter_map(|position| {
            let (uri, line) = (
                self.uri_of(&Path::new(&*position.file).canonicalize().ok()?)?,
                position.line.saturating_sub(1),
            );
            let start = json!({"line": line, "character": 0});
            Some(json!({"uri": uri, "range": {"start": start, "end": start}}))
        });
        Some(places.collect())
    }

    fn hover(&mut self, params: &Json) -> Option<Json> {
        let (workspace, cursor) = self.at(params)?;
        let mut parts = Vec::from_iter(hover::about(&workspace, &cursor));
        if let Some(text) = hover::probing(&workspace, &cursor) {
            self.stop_check();
            self.share_buffers(Some((&cursor.file, text)));
            parts.extend(hover::values(&self.setup, &workspace, &cursor));
            self.share_buffers(None);
        }
        (!parts.is_empty())
            .then(|| json!({"contents": {"kind": "plaintext", "value": parts.join("\n\n")}}))
    }

    fn fixes(&self, params: &Json) -> Option<Json> {
        let (uri, file) = document(params)?;
        let line = |end| params.pointer(end)?.as_u64();
        let (lines, (_, text)) =
            (line("/range/start/line")?..=line("/range/end/line")?, self.buffers.get(&file)?);
        let found = self.findings.get(&root_of(&file)?)?.get(&file)?.iter();
        Some(
            found
                .filter(|it| lines.contains(&(it.line as u64)))
                .flat_map(|it| it.fixes(uri, text))
                .collect(),
        )
    }
}

fn document(params: &Json) -> Option<(&str, PathBuf)> {
    let uri = params.pointer("/textDocument/uri")?.as_str()?;
    let file = Url::parse(uri).ok()?.to_file_path().ok()?;
    Some((uri, file.canonicalize().unwrap_or(file)))
}
