//! What a command found or did, host by host. This is the JSON document, format 1.

use indexmap::IndexMap;
use saltern_model::{Diagnostic, Map, Position, Secrets, Severity, Value};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use crate::state_reports::StateReports;

const FORMAT: u32 = 1;

/// `T` is what the command has to say of each host.
#[derive(Clone)]
pub struct Report<T> {
    pub hosts: IndexMap<String, HostReport<T>>,
    findings: IndexMap<Diagnostic, Vec<String>>,
    failed: bool,
    /// Masked in every finding.
    secrets: Secrets,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HostReport<T> {
    /// Why the host could not be reached, or could not be finished.
    pub error: Option<String>,
    #[serde(flatten)]
    pub body: T,
}

/// What `show` or `exec` learned of a host, under a key that says what it is.
pub type Answers = IndexMap<&'static str, Value>;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Applied {
    pub states: StateReports,
    /// States that never had their turn, after `failhard`, a lost host or an interruption.
    pub not_run: usize,
    /// The author's own commands that a dry run ran to learn something.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StateReport {
    pub id: String,
    pub sls: String,
    pub function: String,
    pub name: String,
    /// None for a change that a dry run predicts.
    pub result: Option<bool>,
    pub changed: bool,
    /// Why a dry run cannot be sure of this.
    #[serde(flatten, serialize_with = "as_flag")]
    pub uncertainty: Option<String>,
    pub comment: String,
    #[serde(serialize_with = "as_json_map")]
    pub changes: Map,
    #[serde(flatten)]
    pub position: Position,
    /// It failed only because a state that it needs had failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// Its requisites kept it from running.
    #[serde(skip)]
    pub held_back: bool,
}

/// A diagnostic, once, with the hosts that it holds for. None means the project as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Finding<'a> {
    pub diagnostic: &'a Diagnostic,
    pub hosts: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// A state failed, or a host was unreachable.
    Failed,
    /// The input is wrong, and nothing was touched.
    Invalid,
}

impl<T> Report<T> {
    pub fn new(secrets: &Secrets) -> Self {
        let (hosts, findings) = Default::default();
        Self { hosts, findings, failed: false, secrets: secrets.clone() }
    }

    /// For input that is refused before any host is known.
    pub fn invalid(diagnostics: Vec<Diagnostic>) -> Self {
        let mut report = Self::new(&Secrets::default());
        report.note(None, diagnostics);
        report
    }

    pub fn verdict(&self) -> Verdict {
        if self.findings.keys().any(|found| found.is_error() && !found.is_outage()) {
            Verdict::Invalid
        } else if self.failed || self.findings.keys().any(Diagnostic::is_outage) {
            Verdict::Failed
        } else {
            Verdict::Fine
        }
    }

    pub fn make_warnings_errors(&mut self) {
        let findings = std::mem::take(&mut self.findings).into_iter();
        let as_error = |(found, hosts)| (Diagnostic { severity: Severity::Error, ..found }, hosts);
        self.findings = findings.map(as_error).collect();
    }

    /// Errors first, each kind in the order of files and lines.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        let each = self.findings.iter().map(|(diagnostic, hosts)| Finding { diagnostic, hosts });
        let mut findings: Vec<_> = each.collect();
        findings.sort_by_key(|found| (found.diagnostic.severity, &found.diagnostic.position));
        findings
    }

    pub fn note(&mut self, host: Option<&str>, diagnostics: Vec<Diagnostic>) {
        let secrets = &self.secrets;
        for diagnostic in diagnostics {
            let message = secrets.mask(&diagnostic.message);
            let hint = diagnostic.hint.as_deref().map(|hint| secrets.mask(hint));
            let hosts =
                self.findings.entry(Diagnostic { message, hint, ..diagnostic }).or_default();
            if hosts.last().map(String::as_str) != host {
                hosts.extend(host.map(String::from));
            }
        }
    }

    pub fn fail(&mut self) {
        self.failed = true;
    }

    /// `failed` is for what only the body can tell.
    pub fn record(&mut self, host: &str, report: HostReport<T>, failed: bool) {
        self.failed |= failed || report.error.is_some();
        self.hosts.insert(host.into(), report);
    }
}

impl Report<Applied> {
    /// Takes in what the same command did before.
    pub fn put_before(&mut self, mut earlier: Self) {
        for (host, report) in std::mem::take(&mut self.hosts) {
            earlier.hosts.entry(host).or_default().extend(report);
        }
        earlier.findings.append(&mut self.findings);
        *self = Self { failed: self.failed || earlier.failed, ..earlier };
    }

    pub fn any_state(&self, is_meant: impl Fn(&StateReport) -> bool) -> bool {
        self.hosts.values().any(|host| host.body.states.unpacked().iter().any(&is_meant))
    }
}

impl Applied {
    pub fn failed(&self) -> bool {
        self.states.has_failure()
    }
}

impl HostReport<Applied> {
    /// Adds what the same host did later.
    pub fn extend(&mut self, later: Self) {
        self.error = later.error.or(self.error.take());
        self.body.states.extend(later.body.states);
        self.body.not_run += later.body.not_run;
        for probe in later.body.probes {
            if !self.body.probes.contains(&probe) {
                self.body.probes.push(probe);
            }
        }
    }
}

impl StateReport {
    pub fn failed(&self) -> bool {
        self.result == Some(false)
    }
}

impl<T: Default> HostReport<T> {
    pub fn failure(error: String) -> Self {
        Self { error: Some(error), body: T::default() }
    }
}

impl<T: Serialize> Serialize for Report<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("format", &FORMAT)?;
        document.serialize_entry("ok", &(self.verdict() == Verdict::Fine))?;
        document.serialize_entry("hosts", &self.hosts)?;
        if !self.findings.is_empty() {
            document.serialize_entry("diagnostics", &self.findings())?;
        }
        document.end()
    }
}

impl Serialize for Finding<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Diagnostic { severity, code, message, position, hint, .. } = self.diagnostic;
        let mut entry = serializer.serialize_map(None)?;
        entry.serialize_entry("file", &position.as_ref().map(|at| &at.file))?;
        entry.serialize_entry("line", &position.as_ref().map(|at| at.line))?;
        entry.serialize_entry("severity", severity)?;
        entry.serialize_entry("code", code)?;
        entry.serialize_entry("message", message)?;
        entry.serialize_entry("hint", hint)?;
        entry.serialize_entry("hosts", self.hosts)?;
        entry.end()
    }
}

/// `uncertain`, and `uncertain_because` if it is.
pub fn as_flag<S: Serializer>(reason: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(None)?;
    fields.serialize_entry("uncertain", &reason.is_some())?;
    reason.iter().try_for_each(|reason| fields.serialize_entry("uncertain_because", reason))?;
    fields.end()
}

fn as_json_map<S: Serializer>(map: &Map, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(map.iter().map(|(key, value)| (key.to_string(), value)))
}
