//! The record of each apply or exec that changed a host: who, when, which revision, which states.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use jiff::Timestamp;
use saltern_contract::Failure;
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_transport::quote;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::Store;
use crate::fleet::{Fleet, Host};
use crate::report::StateReport;

const FORMAT: u32 = 1;
const KEPT_RECORDS: usize = 50;
const MOST_STATES: usize = 50;
const LONGEST_ID: usize = 120;

/// As a host stores it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ApplyRecord {
    pub format: u32,
    /// The same on each host of the command. Ids sort by time.
    pub id: String,
    pub at: Timestamp,
    pub who: String,
    /// `apply` and its SLS names, or `exec` and its function. Arguments may be secret.
    pub command: Vec<String>,
    /// The project's commit, with `-dirty` if it had other changes.
    pub revision: Option<String>,
    /// False while it runs, and if the runner or the link was lost.
    pub finished: bool,
    pub changed: Vec<String>,
    pub failed: Vec<String>,
    /// How many states the two lists have no room for.
    pub more: usize,
}

impl ApplyRecord {
    /// False if nothing has changed.
    pub(crate) fn finish(&mut self, states: &[StateReport]) -> bool {
        let failed = states.iter().filter(|it| it.failed() && !it.blocked);
        let changed = states.iter().filter(|it| it.changed && !it.failed());
        let all = failed.clone().count() + changed.clone().count();
        self.failed = failed.take(MOST_STATES).map(label).collect();
        self.changed = changed.take(MOST_STATES).map(label).collect();
        self.more = all - self.failed.len() - self.changed.len();
        self.finished = true;
        states.iter().any(|state| state.changed)
    }

    fn file(&self) -> String {
        format!(r#""$home"/applies/{}"#, quote(&self.id))
    }

    /// The oldest make room. This one stays, even if a clock has jumped.
    pub(super) fn save_script(&self) -> String {
        let (file, json) = (self.file(), quote(&serde_json::to_string(self).unwrap_or_default()));
        format!(
            r#"private "$home/applies"
new=$home/applies/.new.$$; trap '[ ! -e "$new" ] || rm -f -- "$new"' EXIT
printf '%s\n' {json} >"$new"; mv -f -- "$new" {file}
set -- "$home"/applies/*
while [ $# -gt {KEPT_RECORDS} ]; do [ "$1" = {file} ] || rm -f -- "$1"; shift; done
"#
        )
    }

    pub(super) fn removal_script(&self) -> String {
        format!("rm -f -- {}\n", self.file())
    }
}

/// An id that is a command or a URL may hold a secret that nobody has declared, so its place stands
/// for it.
fn label(state: &StateReport) -> String {
    let is_plain = state.id.len() <= LONGEST_ID
        && !state.id.contains("://")
        && state.id.chars().all(|it| it.is_alphanumeric() || "/._-+~".contains(it));
    match is_plain {
        true => format!("{} {}", state.function, state.id),
        false => format!("{} at line {} of {}", state.function, state.position.line, state.sls),
    }
}

/// `user@machine`
pub fn who() -> String {
    let user = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
    let user = user.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy())
}

/// One command, for all its hosts. git is asked only once something changes.
pub(crate) struct Invocation {
    command: Vec<String>,
    folder: PathBuf,
    record: OnceCell<ApplyRecord>,
}

impl Invocation {
    pub(crate) fn new(fleet: &Fleet, verb: &str, names: &[String]) -> Arc<Self> {
        let names = names.iter().take(MOST_STATES).map(|name| fleet.mask(name));
        let command = [verb.into()].into_iter().chain(names).collect();
        let folder = PathBuf::from(".").join(&fleet.project.settings.folder);
        Arc::new(Self { command, folder, record: OnceCell::new() })
    }

    pub(super) async fn record(&self) -> ApplyRecord {
        let begin = || async {
            let at = Timestamp::now();
            ApplyRecord {
                format: FORMAT,
                id: format!("{}-{:04x}", at.strftime("%Y%m%d-%H%M%S%.3f"), fastrand::u16(..)),
                at: Timestamp::from_second(at.as_second()).unwrap_or(at),
                who: who(),
                command: self.command.clone(),
                revision: self.revision().await,
                finished: false,
                changed: Vec::new(),
                failed: Vec::new(),
                more: 0,
            }
        };
        self.record.get_or_init(begin).await.clone()
    }

    /// For `exec`, whose one function is all that there is to list.
    pub(crate) async fn record_call(
        &self,
        fleet: &Fleet,
        host: &Arc<Host>,
        failed: bool,
    ) -> Result<(), Failure> {
        let Some(store) = Store::of(fleet, host) else { return Ok(()) };
        let mut record = ApplyRecord { finished: true, ..self.record().await };
        let list = if failed { &mut record.failed } else { &mut record.changed };
        list.extend(self.command.last().cloned());
        store.write(&record.save_script()).await
    }

    async fn revision(&self) -> Option<String> {
        let mut git = tokio::process::Command::new("git");
        git.args(["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", "."]);
        let status = git.current_dir(&self.folder).stdin(Stdio::null()).output().await.ok()?;
        let status = String::from_utf8_lossy(&status.stdout);
        let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
        let is_dirty = status.lines().any(|line| !line.starts_with('#'));
        Some(format!("{}{}", commit.get(..12)?, if is_dirty { "-dirty" } else { "" }))
    }
}

#[derive(Serialize)]
pub struct RecordedApply {
    pub host: String,
    #[serde(flatten)]
    pub record: ApplyRecord,
}

/// What the targeted hosts have, oldest first, and warnings about what could not be read.
pub async fn recorded_applies(fleet: &Arc<Fleet>) -> (Vec<RecordedApply>, Vec<Diagnostic>) {
    const READ: &str = r#"for file in "$home"/applies/*; do
    [ ! -e "$file" ] || { line=; read -r line <"$file"; printf '%s\n' "$line"; }
done"#;
    let unread = |what: String| {
        Diagnostic::warning(
            Code::NotChecked,
            format!("could not read the record of applies {what}"),
        )
    };
    let hosts = match fleet.targeted().await {
        Ok(hosts) => hosts,
        Err(error) => return (Vec::new(), vec![unread(format!("on any host: {}", error.message))]),
    };
    let answers = fleet.each(hosts.clone(), |fleet, host| async move {
        let Some(store) = Store::of(&fleet, &host) else { return Ok(String::new()) };
        let read = async { Ok(store.run("read the records", READ).await?.text()) };
        let text = fleet.unless_stopped(read).await;
        host.link.rest().await;
        text
    });
    let (mut applies, mut silent, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
    for (host, answer) in hosts.iter().zip(answers.await) {
        let Ok(text) = answer else {
            silent.push(host.id.clone());
            continue;
        };
        for line in text.lines() {
            match serde_json::from_str::<ApplyRecord>(line).ok().filter(|it| it.format == FORMAT) {
                Some(record) => applies.push(RecordedApply { host: host.id.clone(), record }),
                None => damaged.push(host.id.clone()),
            }
        }
    }
    damaged.dedup();
    applies.sort_by(|one, other| one.record.id.cmp(&other.record.id));
    let gaps = [
        (silent, "no answer"),
        (damaged, "a record is damaged, or was written by a newer saltern"),
    ];
    let gaps = gaps.iter().filter(|(hosts, _)| !hosts.is_empty());
    (
        applies,
        gaps.map(|(hosts, why)| unread(format!("on {}: {why}", list_briefly(hosts)))).collect(),
    )
}
