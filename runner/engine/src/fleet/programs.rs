//! Programs that run on the runner to give an answer. None runs offline.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use saltern_contract::{Args, Failure, FunctionSpec};
use saltern_model::{Call, Code, Diagnostic, Map, Value};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::process::{Child, ChildStdout, Command};

use super::HostFunctions;
use super::functions::lookup_failed;
use crate::saved_facts::spell;

const SILENCE: Duration = Duration::from_secs(300);
const MOST_OUTPUT: u64 = 64 << 20;

/// A line that a module's program prints.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Message {
    Call {
        call: String,
        #[serde(default)]
        args: Vec<Value>,
        #[serde(default)]
        kwargs: indexmap::IndexMap<String, Value>,
    },
    Error {
        error: String,
    },
    Return {
        r#return: Value,
    },
}

struct Running {
    child: Child,
    output: BufReader<Take<ChildStdout>>,
    errors: std::fs::File,
}

impl Running {
    fn start(words: &[impl AsRef<std::ffi::OsStr>], folder: &Path) -> std::io::Result<Self> {
        let (program, arguments) = words.split_first().ok_or(std::io::ErrorKind::NotFound)?;
        let errors = tempfile::tempfile()?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(Path::new(".").join(folder)).kill_on_drop(true);
        // A Python helper must not leave its cache in the project, least of all in a dry run.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone()?)
            .spawn()?;
        let output = child.stdout.take().ok_or(std::io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, output: BufReader::new(output.take(MOST_OUTPUT)), errors })
    }

    /// Sends a line, and gives the next one that it prints. That is empty at the end.
    async fn exchange(&mut self, message: &serde_json::Value) -> Result<String, String> {
        if let Some(input) = &mut self.child.stdin {
            // One that needs no input may have ended already.
            let _ = input.write_all(format!("{message}\n").as_bytes()).await;
        }
        let mut line = String::new();
        self.output.read_line(&mut line).await.map_err(|error| error.to_string())?;
        Ok(line)
    }

    /// All else that it prints, if it then succeeds.
    async fn finish(&mut self) -> Result<String, String> {
        drop(self.child.stdin.take());
        let mut text = String::new();
        self.output.read_to_string(&mut text).await.map_err(|error| error.to_string())?;
        if self.output.get_ref().limit() == 0 {
            return Err(format!("it printed more than {} MiB", MOST_OUTPUT >> 20));
        }
        let status = self.child.wait().await.map_err(|error| error.to_string())?;
        let mut said = String::new();
        let _ = self
            .errors
            .rewind()
            .and_then(|()| (&self.errors).take(8 << 10).read_to_string(&mut said));
        if status.success() { Ok(text) } else { Err(format!("{status}\n{said}").trim_end().into()) }
    }
}

fn failed(name: &str, cause: String) -> Diagnostic {
    lookup_failed(name, &Failure::new(cause))
}

impl HostFunctions {
    fn patiently<T>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Diagnostic> {
        let silent = |_| Err(format!("it did not answer in {} minutes", SILENCE.as_secs() / 60));
        self.wait_for(async {
            tokio::time::timeout(SILENCE, work)
                .await
                .unwrap_or_else(silent)
                .map_err(|it| failed(name, it))
        })
    }

    /// What a shell command prints, in the project's folder.
    pub(super) fn output_of(&self, name: &str, command: &str) -> Result<String, Diagnostic> {
        self.patiently(name, async {
            let running =
                Running::start(&["sh", "-c", command], &self.fleet.project.settings.folder);
            running.map_err(|error| format!("cannot start sh: {error}"))?.finish().await
        })
    }

    pub(super) fn of_program(
        &self,
        call: &Call,
        spec: &FunctionSpec,
        args: &Args,
        command: &[String],
        folder: &Path,
    ) -> Result<Value, Diagnostic> {
        let name = call.function.as_str();
        let spelled = spell(name, args.chosen());
        self.fleet.admit_command(&self.host.id, spelled.clone())?;
        let converse = |templates: &saltern_playbook::HostTemplates| {
            let mut running = self.patiently(name, async {
                Running::start(command, folder)
                    .map_err(|error| format!("cannot start `{}`: {error}", command.join(" ")))
            })?;
            let arguments: Map = args.with_unset(&spec.signature);
            let mut message =
                json!({"function": name, "id": self.host.id, "args": Value::from(arguments)});
            loop {
                let line = self.patiently(name, running.exchange(&message))?;
                match serde_json::from_str(&line) {
                    // An answer that is missing ends the program, which so cannot go on without it.
                    Ok(Message::Call { call, args, kwargs }) => {
                        let call = Call { function: call, positional: args, named: kwargs };
                        message =
                            json!({"return": templates.renderer.call(templates.host, &call)?});
                    }
                    Ok(Message::Error { error }) => return Err(failed(name, error)),
                    // A missing key would read as null.
                    Ok(Message::Return { r#return }) if line.contains("\"return\"") => {
                        return self.patiently(name, running.finish()).map(|_| r#return);
                    }
                    _ => {
                        self.patiently(name, running.finish())?;
                        let error = failed(
                            name,
                            "its program printed no line of JSON with `return`, `error` or `call`"
                                .into(),
                        );
                        return Err(error.hint("send all other output to standard error"));
                    }
                }
            }
        };
        self.unless_saved(call, spelled, || self.nested(name, converse))
    }

    /// Never saved: it may hold Secrets, and rest on any file or URL.
    pub(super) fn kustomized(&self, source: &str) -> Result<Value, Diagnostic> {
        let name = "kustomize.build";
        if self.host.saved().is_some() {
            let error = Diagnostic::error(
                Code::NotChecked,
                format!("kustomize is not run offline, for {source}"),
            );
            return Err(error.hint("`saltern apply --dry-run` shows what it changes"));
        }
        self.fleet.admit_command(&self.host.id, format!("{name}({source})"))?;
        let file = self
            .fleet
            .project
            .states
            .tree()
            .find(&saltern_model::salt_path(source).unwrap_or_default())?;
        let folder = file.on_disk.as_deref().and_then(Path::parent).unwrap_or(Path::new("/"));
        let built = self.patiently(name, async {
            let running = Running::start(&["kubectl", "kustomize", "."], folder);
            running
                .map_err(|error| {
                    format!("cannot start kubectl: {error}; install it on this machine")
                })?
                .finish()
                .await
        });
        built.map(Value::from).map_err(|error| Diagnostic { code: Code::InvalidManifest, ..error })
    }
}
