//! A scratch project folder, and the real binary run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A project whose playbooks may write under `pillar.root`, the folder `root/`.
pub struct Project {
    folder: TempDir,
    binary: PathBuf,
}

/// A new [`Project`] for the binary under test: the one that `SALTERN` names, or else this build's.
#[macro_export]
macro_rules! project {
    () => {
        $crate::Project::new(
            std::env::var_os("SALTERN").unwrap_or(env!("CARGO_BIN_EXE_saltern").into()),
        )
    };
}

impl Project {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        // Cargo starts the tests in their crate's folder, which is not where the user stands.
        let binary = Path::new(REPOSITORY).join(binary.into());
        let project = Self { folder: TempDir::new().unwrap(), binary };
        for folder in ["root", "home"] {
            fs::create_dir(project.path(folder)).unwrap();
        }
        project
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Copies what a folder of this repository holds.
    pub fn copy(&self, folder: &str, into: &str) -> &Self {
        self.sh(&format!("mkdir -p ./{into} && cp -R '{REPOSITORY}/{folder}/.' ./{into}"));
        self
    }

    /// Commits all that is there, in a git repository of its own.
    pub fn commit(&self) -> &Self {
        self.sh("git init -q && git add -A && git -c user.name=test -c user.email=test@example.test commit -qm test");
        self
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(self.folder()).env("HOME", self.path("home"));
        Run::from(shell.output().unwrap()).exits(0).stdout
    }

    /// Writes `states/main.sls`.
    pub fn main(&self, sls: &str) -> &Self {
        self.write("states/main.sls", sls)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn exists(&self, relative: &str) -> bool {
        self.path(relative).symlink_metadata().is_ok()
    }

    /// The binary in this folder, cut off from the user's own home and cluster.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).current_dir(self.folder()).stdin(Stdio::null());
        command
            .env("HOME", self.path("home"))
            .env_remove("KUBECONFIG")
            .env_remove("XDG_STATE_HOME");
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    /// Runs on this machine with `pillar.root` set.
    pub fn local(&self, args: &[&str]) -> Run {
        let pillar = json!({"root": self.path("root")}).to_string();
        self.run(&[args, &["--local", "--pillar", &pillar]].concat())
    }

    pub fn apply(&self) -> Run {
        self.local(&["apply", "main", "--format", "json"])
    }

    pub fn dry_run(&self) -> Run {
        self.local(&["apply", "main", "--dry-run", "--format", "json"])
    }
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "no `{text}` in:\n{}", self.output());
        self
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }

    /// Every host's states, in run order.
    #[track_caller]
    pub fn states(&self) -> Vec<Value> {
        let report = self.json();
        let hosts = report["hosts"].as_object().unwrap().values();
        hosts.flat_map(|host| host["states"].as_array().unwrap().clone()).collect()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> Value {
        let found = self.states().into_iter().find(|state| state["id"] == id);
        found.unwrap_or_else(|| panic!("no state `{id}` in:\n{}", self.output()))
    }

    /// The ids of the states that changed, or would.
    #[track_caller]
    pub fn changed(&self) -> Vec<String> {
        let changed = self.states().into_iter().filter(|state| state["changed"] == true);
        changed.map(|state| state["id"].as_str().unwrap().to_owned()).collect()
    }

    /// Each diagnostic as `file:line code`.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        let report = self.json();
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let line = |found: &Value| {
            format!("{}:{} {}", text(&found["file"]), found["line"], text(&found["code"]))
        };
        report["diagnostics"].as_array().into_iter().flatten().map(line).collect()
    }
}
