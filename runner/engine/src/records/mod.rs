//! What a host keeps about applies: the reactions that are pending, and who changed it.
//!
//! ```text
//! pending/STATE.KIND.CAUSE   a reaction that is due; the names are digests
//! applies/ID                 one apply or exec that changed something
//! ```

mod applies;
mod ledger;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use saltern_contract::files::sha256;
use saltern_contract::{Failure, FailureKind, Given, HostQuestion};
use saltern_transport::{Output, Request, quote};

use crate::fleet::{Fleet, Host, RUNNER};
use crate::project::Settings;
pub(crate) use applies::Invocation;
pub use applies::{ApplyRecord, RecordedApply, recorded_applies, who};
pub(crate) use ledger::{Ledger, Pending};

/// The runner's own state folder, in the shell's words.
const USER_FOLDER: &str = r#""${XDG_STATE_HOME:-$HOME/.local/state}"/saltern"#;

/// Where root keeps them.
pub const SYSTEM_FOLDER: &str = "/var/lib/saltern";

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// Sets `$home` to the folder of a host's records.
pub fn find_home(settings: &Settings) -> String {
    match settings.journal.as_ref().and_then(|journal| journal.folder.as_deref()) {
        Some(folder) => format!("home={}\n", quote(folder)),
        None if settings.local => format!("home={USER_FOLDER}/host\n"),
        None => format!(
            "if [ -w /var/lib ]; then home={SYSTEM_FOLDER}; else home={USER_FOLDER}/host; fi\n"
        ),
    }
}

/// The runner keeps one folder for each project, roster and context.
pub fn find_runner_home(settings: &Settings) -> String {
    let roster = settings.roster.as_deref().filter(|_| !settings.local).map(real_path);
    let roster = roster.or_else(|| settings.roster_command.clone());
    let (folder, roster) = (real_path(&settings.folder), roster.unwrap_or_default());
    let context = settings.context.as_deref().unwrap_or_default();
    let digest = sha256(format!("{folder}\0{roster}\0{context}").as_bytes());
    format!("home={USER_FOLDER}/projects/{digest:.16}\n")
}

pub(crate) fn real_path(path: &Path) -> String {
    Path::new(".").join(path).canonicalize().unwrap_or_default().to_string_lossy().into()
}

/// Where one host's records are. Those of the runner, or of a playbook with no machine, are with the project's.
struct Store {
    keeper: Arc<Host>,
    find_home: String,
}

impl Store {
    /// None for a host of which no observations are saved.
    fn of(fleet: &Fleet, host: &Arc<Host>) -> Option<Self> {
        let settings = &fleet.project.settings;
        let (keeper, find_home) = match host.has_machine() && host.id != RUNNER {
            true => (host.clone(), find_home(settings)),
            false => (fleet.runner.clone(), find_runner_home(settings)),
        };
        let is_known = host.saved().is_none() || fleet.has_saved_observations();
        (is_known && keeper.has_machine()).then_some(Self { keeper, find_home })
    }

    /// It costs no round trip if it came with the grains.
    async fn left_over(&self, fleet: &Fleet) -> Result<Arc<LeftOver>, Failure> {
        let question = AskLeftOver(self.find_home.clone());
        let answer = self.keeper.settle(fleet, |facts| facts.host(&question)).await;
        self.keeper.facts.lock().await.take_uncertainty();
        // The command warns of a host that has no observations at all.
        answer.or_else(
            |it| if it.kind == FailureKind::Unknown { Ok(Arc::default()) } else { Err(it) },
        )
    }

    async fn simulate(&self, pending: Vec<Pending>) {
        let mut facts = self.keeper.facts.lock().await;
        let left_over = LeftOver { pending, unfinished_run: None };
        facts.simulate_host(&AskLeftOver(self.find_home.clone()), left_over);
        facts.dismiss_effects();
    }

    /// The script stops at its first error, and may call `private FOLDER`.
    async fn write(&self, script: &str) -> Result<(), Failure> {
        let private =
            r#"private() { [ -d "$1" ] || { mkdir -p "$home" && mkdir -p -m 700 "$1"; }; }"#;
        self.run("keep the host's records", &format!("set -e\n{private}\n{script}")).await.map(drop)
    }

    async fn run(&self, doing: &str, script: &str) -> Result<Output, Failure> {
        let request = Request::new(format!("{}{script}", self.find_home)).leaves_no_process();
        let shell = self.keeper.link.shell().await?;
        let shell = shell.ok_or_else(|| Failure::new("there is no such machine"))?;
        let output = shell.run(Request { timeout: Some(REQUEST_TIMEOUT), ..request }).await?;
        if output.succeeded() { Ok(output) } else { Err(Failure::of_command(doing, &output)) }
    }
}

/// What earlier runs have left undone on a host.
#[derive(Default)]
pub(crate) struct LeftOver {
    pub(crate) pending: Vec<Pending>,
    /// The orchestration that its lock names.
    pub(crate) unfinished_run: Option<String>,
}

/// With the script that sets `$home`. It starts no process.
#[derive(Clone, Debug)]
pub(crate) struct AskLeftOver(pub(crate) String);

impl HostQuestion for AskLeftOver {
    type Answer = LeftOver;

    fn name(&self) -> Option<String> {
        Some("pending reactions".into())
    }

    /// It is saltern's own, and no part of what a release installs.
    fn items(&self, _: &Self::Answer) -> Option<saltern_contract::Items> {
        Some(Default::default())
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then(LeftOver::default)
    }

    fn script(&self) -> String {
        let read = r#"for file in "$home"/pending/*; do
    [ -e "$file" ] || continue
    about=; read -r about <"$file"
    printf 'pending %s %s\n' "${file##*/}" "$about"
done
for file in "$home"/lock.*; do
    { read -r _ && read -r run; } 2>/dev/null <"$file" && printf 'lock %s %s\n' "${file##*.}" "$run"
done; :"#;
        format!("{}{read}", self.0)
    }

    fn parse(&self, output: Output) -> Result<LeftOver, Failure> {
        let text = String::from_utf8_lossy(&output.stdout);
        let after = |word: &'static str| {
            text.lines().filter_map(move |line| line.strip_prefix(word)?.split_once(' '))
        };
        let locks =
            after("lock ").filter_map(|(epoch, run)| Some((epoch.parse::<u64>().ok()?, run)));
        Ok(LeftOver {
            pending: after("pending ")
                .filter_map(|(name, about)| Pending::parse(name, about))
                .collect(),
            unfinished_run: locks
                .max()
                .map(|(_, run)| run.into())
                .filter(|run: &String| !run.is_empty()),
        })
    }
}
