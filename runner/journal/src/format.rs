//! Every stored type: the journal's entries, the locks, and the lines of a host's record of a step.
//!
//! Released binaries have written these. A field or variant keeps its stored name, and a new field
//! needs a default.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT: u32 = 1;

/// The journal has one a line. Each runner of a run writes a segment of its own, which opens with
/// the format's version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub(crate) at: Timestamp,
    #[serde(flatten)]
    pub(crate) entry: Entry,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "kebab-case")]
pub enum Entry {
    Opened {
        format: u32,
        holder: Holder,
        has_cluster: bool,
        /// The runner whose lock this one took.
        took_over: Option<Holder>,
    },
    /// Again whenever changed playbooks are accepted.
    Planned {
        plan: Plan,
    },
    /// A step that a nested orchestration turned out to have when its turn came.
    Added {
        step: PlannedStep,
    },
    /// An intent or an outcome, of a step or of one host in it.
    Marked {
        step: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        #[serde(rename = "standing")]
        state: StepState,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
    Chose {
        step: String,
        choice: Override,
    },
    Closed {
        #[serde(rename = "closing")]
        outcome: RunOutcome,
        note: String,
    },
}

/// What a run is to do. `upgrade plan --out` saves the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub sls: Vec<String>,
    /// The stages that the whole run is limited to.
    pub only: Vec<String>,
    /// What `--target` was, if it left hosts out.
    pub target: Option<String>,
    pub steps: Vec<PlannedStep>,
    /// A digest of each input. `salt` keeps those of the pillar from being looked up.
    pub inputs: BTreeMap<String, String>,
    pub salt: String,
    pub release: Option<Arc<PlannedRelease>>,
    /// The hosts that `--last` has moved to the end of their steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last: Vec<String>,
    /// What a procedure needs to go on with the run, under its own name.
    #[serde(flatten)]
    pub procedure: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlannedStep {
    /// The ids from the top orchestration down, joined by `/`.
    pub name: String,
    pub function: String,
    pub hosts: Vec<String>,
    /// Hosts that could not be asked whether they match the target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsure: Vec<String>,
    pub irreversible: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts: Option<String>,
    /// In a release: this is its hosts' turn to take the new version.
    pub takes_version: bool,
    /// In a release: what its hosts' states are named after.
    pub upgrades: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedRelease {
    pub product: String,
    pub version: Version,
    /// The oldest version that any host had.
    pub source: Version,
    /// The version that each of its hosts had.
    pub hosts: IndexMap<String, Version>,
    /// As it was given to `--release`.
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<PlannedBundle>,
    /// The command that prints a host's version.
    pub observe: Option<String>,
    #[serde(default)]
    pub started: Timestamp,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub options: ChosenOptions,
    /// By host, if the release's hosts are the cluster's Nodes.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub nodes: IndexMap<String, PlannedNode>,
    /// The cluster's other Nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The releases that follow this one on the way to the version that was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<NextRelease>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextRelease {
    pub version: Version,
    /// Where it is, if `--release` led to it.
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<PlannedBundle>,
    /// Those that are expected to take it.
    #[serde(default)]
    pub hosts: Vec<String>,
}

/// The file that a release came in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedBundle {
    pub digest: String,
    /// None if the project named no signers.
    pub signer: Option<String>,
}

impl std::fmt::Display for PlannedBundle {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.signer {
            Some(signer) => write!(out, "the bundle {}, signed by {signer}", self.digest),
            None => write!(out, "the bundle {}, with no signature checked", self.digest),
        }
    }
}

impl PlannedRelease {
    /// Its own, and those of the releases that follow.
    pub fn bundles(&self) -> impl Iterator<Item = &PlannedBundle> {
        self.bundle.iter().chain(self.next.iter().flat_map(|it| &it.bundle))
    }

    /// The version that was asked for.
    pub fn destination(&self) -> &Version {
        self.next.last().map_or(&self.version, |last| &last.version)
    }
}

pub type ChosenOptions = IndexMap<String, Chosen>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chosen {
    pub value: String,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedNode {
    pub name: String,
    pub is_control_plane: bool,
    /// What `ssh` was given.
    pub address: Option<String>,
}

impl Plan {
    /// What an admin has chosen, as the flags that said so.
    pub fn choices(&self) -> Vec<String> {
        let options = self.release.iter().flat_map(|release| &release.options);
        let options = options.map(|(key, Chosen { value, reason })| match reason {
            Some(reason) => format!("--set {key}={value}, for this reason: {reason}"),
            None => format!("--set {key}={value}"),
        });
        options.chain(self.last.iter().map(|host| format!("--last {host}"))).collect()
    }

    /// Each host once, in the order of the steps.
    pub fn hosts(&self) -> indexmap::IndexSet<&str> {
        self.steps.iter().flat_map(|step| &step.hosts).map(String::as_str).collect()
    }
}

/// How far a step, or a host in it, has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepState {
    #[default]
    Waiting,
    Started,
    Changed,
    Unchanged,
    Failed,
    /// A command's outcome cannot be learned.
    Undecided,
    /// By `--skip`.
    Skipped,
}

impl StepState {
    pub fn done(changed: bool) -> Self {
        if changed { Self::Changed } else { Self::Unchanged }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Changed | Self::Unchanged | Self::Skipped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Override {
    Retry,
    Skip,
}

/// How a runner left the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunOutcome {
    Done,
    Aborted,
    Paused,
    Failed,
    Interrupted,
}

impl RunOutcome {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Aborted)
    }
}

/// What the Lease and each host's lock say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub run: String,
    pub epoch: u64,
    pub holder: Holder,
    /// It expires this long after it was last renewed.
    pub(crate) seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// `user@machine`
    pub(crate) who: String,
    pub(crate) pid: u32,
    /// None where there is no `/proc`.
    pub(crate) process: Option<Process>,
}

/// Tells a process from any other that has had its id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub(crate) machine: String,
    pub(crate) born: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StateMark {
    Started,
    Changed,
    Unchanged,
    Failed,
}

/// Names are digests, so no line can hold a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StateLine {
    pub(crate) state: String,
    pub(crate) mark: StateMark,
    /// States of one module and name share it, as `service.dead` and `service.running` do.
    #[serde(default)]
    pub(crate) subject: String,
    /// It acts without looking first.
    #[serde(default)]
    pub(crate) is_command: bool,
    /// The boot id that it is about to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reboots: Option<String>,
}
