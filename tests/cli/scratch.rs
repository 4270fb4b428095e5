//! A project for file states, run with GNU tools, with BusyBox, or by a user who is not root.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use saltern_testkit::{Project, Run, project};
use serde_json::Value;

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Plain,
    BusyBox,
    Unprivileged,
}

impl Setting {
    /// `tests/run` installs BusyBox. A plain `cargo test` has only what every machine has.
    pub fn shells() -> Vec<Self> {
        let busybox = std::env::var_os("SALTERN_ALL_SHELLS").map(|_| Self::BusyBox);
        [Self::Plain].into_iter().chain(busybox).collect()
    }
}

pub struct Scratch {
    project: Project,
    setting: Setting,
}

impl Deref for Scratch {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Scratch {
    /// `ROOT` in the playbook stands for the folder `root/`.
    pub fn new(sls: &str) -> Self {
        Self::with(Setting::Plain, sls)
    }

    pub fn with(setting: Setting, sls: &str) -> Self {
        let scratch = Self { project: project!(), setting };
        scratch.playbook(sls);
        if setting == Setting::BusyBox {
            scratch.sh("mkdir ../bin && busybox --install -s ../bin");
        }
        if scratch.drops_root() {
            // The build folder may be closed to other users.
            let copy = scratch.path("saltern");
            fs::hard_link(scratch.binary(), &copy)
                .or_else(|_| fs::copy(scratch.binary(), &copy).map(drop))
                .unwrap();
            scratch.sh(&format!("chmod 755 .. && chown {NOBODY}:{NOBODY} . ../home"));
        }
        scratch
    }

    pub fn playbook(&self, sls: &str) -> &Self {
        self.main(&sls.replace("ROOT", self.path("root").to_str().unwrap()));
        self
    }

    pub fn is_root(&self) -> bool {
        self.folder().metadata().unwrap().uid() == 0
    }

    fn drops_root(&self) -> bool {
        self.setting == Setting::Unprivileged && self.is_root()
    }

    /// Runs a script in `root/`, and returns what it prints.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.path("root"));
        Run::from(command.output().unwrap()).exits(0).stdout
    }

    pub fn link(&self, relative: &str, target: &str) -> &Self {
        symlink(target, self.path(relative)).unwrap();
        self
    }

    pub fn mode(&self, relative: &str) -> u32 {
        self.path(relative).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Gives what is in `root/` to the user who runs the playbook.
    pub fn hand_over(&self) -> &Self {
        if self.drops_root() {
            self.sh(&format!("chown -hR {NOBODY}:{NOBODY} ."));
        }
        self
    }

    pub fn saltern(&self, args: &[&str]) -> Run {
        let program = if self.drops_root() { self.path("saltern") } else { self.binary().into() };
        let mut command = Command::new(program);
        command.args(args).args(["--local", "--format", "json"]);
        command.current_dir(self.folder()).env("HOME", self.path("home"));
        if self.setting == Setting::BusyBox {
            command.env("PATH", self.path("bin"));
        }
        if self.drops_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.output().unwrap().into()
    }

    pub fn apply(&self) -> Run {
        self.saltern(&["apply", "main"])
    }

    /// Fails if it writes anything.
    #[track_caller]
    pub fn dry_run(&self) -> Run {
        let before = self.snapshot();
        let run = self.saltern(&["apply", "main", "--dry-run"]);
        assert_eq!(self.snapshot(), before, "the dry run wrote");
        run
    }

    /// Saves what `main` observes. The offline dry run must then be the live one, unless a file was
    /// saved as a digest. Says whether they were compared.
    #[track_caller]
    pub fn is_the_same_offline(&self) -> bool {
        let saved =
            self.saltern(&["facts", "save", "home/facts", "--observe", "main"]).exits(0).json();
        let (live, offline) = (
            self.dry_run(),
            self.saltern(&["apply", "main", "--dry-run", "--offline", "--facts", "home/facts"]),
        );
        let mut hosts = saved["hosts"].as_object().unwrap().values();
        let is_whole = hosts.all(|host| host["files_saved_as_digests"][0].is_null());
        for (live, offline) in live.states().iter().zip(&offline.states()) {
            if offline.to_string().contains("digest") && !is_whole {
                return false;
            }
            assert_eq!(live, offline);
        }
        assert_eq!(live.stdout, offline.stdout);
        true
    }

    /// A dry run, then the real one, which must do just what was predicted.
    #[track_caller]
    pub fn apply_as_predicted(&self) -> Run {
        let (predicted, real) = (self.dry_run(), self.apply());
        let essence = |state: &Value| {
            let keys = ["id", "changed", "changes", "uncertain"];
            (state["result"] != false, keys.map(|key| state[key].clone()))
        };
        assert_eq!(predicted.status, real.status, "{}\n{}", predicted.output(), real.output());
        for (predicted, real) in predicted.states().iter().zip(&real.states()) {
            assert_eq!(essence(predicted), essence(real), "\n{predicted}\n{real}");
        }
        real
    }

    /// As [`Self::apply_as_predicted`], with success, and then nothing is left to do.
    #[track_caller]
    pub fn converge(&self) -> Run {
        let first = self.apply_as_predicted().exits(0);
        self.stays().exits(0);
        first
    }

    /// An apply that neither reports a change nor makes one.
    #[track_caller]
    pub fn stays(&self) -> Run {
        let (before, run) = (self.snapshot(), self.apply());
        let acted =
            |state: &Value| state["changed"] == true && state["changes"]["not done"].is_null();
        assert!(!run.states().iter().any(acted), "{}", run.output());
        // A failed attempt is recorded.
        let counts = |(path, _): &(String, _)| run.status == Some(0) || !path.contains("/home");
        let [before, after] =
            [before, self.snapshot()].map(|it| it.into_iter().filter(counts).collect::<Vec<_>>());
        assert_eq!(after, before, "an apply wrote and did not say so");
        run
    }

    /// Any write to anything moves its inode or its change time.
    fn snapshot(&self) -> BTreeMap<String, (u64, i64, i64)> {
        fn visit(path: &Path, seen: &mut BTreeMap<String, (u64, i64, i64)>) {
            let Ok(found) = path.symlink_metadata() else { return };
            seen.insert(
                path.display().to_string(),
                (found.ino(), found.ctime(), found.ctime_nsec()),
            );
            if found.is_dir() {
                path.read_dir()
                    .into_iter()
                    .flatten()
                    .for_each(|it| visit(&it.unwrap().path(), seen));
            }
        }
        let mut seen = BTreeMap::new();
        ["root", "home"].iter().for_each(|folder| visit(&self.path(folder), &mut seen));
        seen
    }
}
