//! Whether an object has got where it should be.

use std::fmt;

use saltern_contract::Args;
use saltern_model::{Map, Value};
use serde_json::Value as Json;

use crate::json::{items, text};
use crate::{diff, kinds};

/// From best to worst.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Reached,
    NotYet(String),
    Hopeless(String),
}

impl Progress {
    pub fn of(self, name: &str) -> Self {
        match self {
            Self::Reached => self,
            Self::NotYet(seen) => Self::NotYet(format!("{name}: {seen}")),
            Self::Hopeless(seen) => Self::Hopeless(format!("{name}: {seen}")),
        }
    }
}

/// It prints as what follows "to be".
#[derive(Default)]
pub struct Expectation {
    /// Its type and status.
    condition: Option<(String, String)>,
    fields: Map,
    rolled_out: bool,
}

impl Expectation {
    pub fn from_args(args: &Args) -> Self {
        let fields = args.map("fields").cloned().unwrap_or_default();
        match args.text("condition") {
            None if fields.is_empty() => Self::usual(args.required_text("kind")),
            condition => {
                Self { condition: condition.map(parse_condition), fields, rolled_out: false }
            }
        }
    }

    fn usual(kind: &str) -> Self {
        let condition = match kind {
            "Node" | "Pod" => Some("Ready"),
            "Job" => Some("Complete"),
            kinds::DEFINITION => Some("Established"),
            _ => None,
        };
        let rolled_out = matches!(kind, "Deployment" | "DaemonSet" | "StatefulSet");
        Self { condition: condition.map(parse_condition), rolled_out, ..Self::default() }
    }

    pub fn is_readiness(&self) -> bool {
        let is_ready = |(name, status): &(String, String)| {
            name.eq_ignore_ascii_case("Ready") && status.eq_ignore_ascii_case("True")
        };
        self.condition.as_ref().is_some_and(is_ready)
    }

    pub fn progress(&self, object: &Json) -> Progress {
        let observed = object["status"]["observedGeneration"].as_i64();
        if has_simulated(observed.or(self.rolled_out.then_some(0)), object) {
            return Progress::NotYet("its controller has not seen the latest change".into());
        }
        let condition = self.condition.iter().map(|(name, status)| condition(object, name, status));
        let fields =
            self.fields.iter().map(|(path, value)| field(object, &path.to_string(), value));
        let rollout = self.rolled_out.then(|| rollout(object));
        condition.chain(fields).chain(rollout).max().unwrap_or(Progress::Reached)
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let condition = self.condition.iter().map(|(name, status)| match status.as_str() {
            "True" => name.clone(),
            other => format!("{name}={other}"),
        });
        let fields = self.fields.keys().map(|path| format!("as expected at {path}"));
        match condition.chain(fields).collect::<Vec<_>>().join(" and ") {
            _ if self.rolled_out => out.write_str("rolled out"),
            nothing if nothing.is_empty() => out.write_str("there"),
            parts => out.write_str(&parts),
        }
    }
}

fn parse_condition(written: &str) -> (String, String) {
    let (name, status) = written.split_once('=').unwrap_or((written, "True"));
    (name.into(), status.into())
}

fn has_simulated(observed: Option<i64>, object: &Json) -> bool {
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, now)| seen < now)
}

fn find_condition<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    items(&object["status"]["conditions"]).find(|it| text(&it["type"]).eq_ignore_ascii_case(name))
}

fn describe(condition: &Json) -> String {
    let state = format!("{}={}", text(&condition["type"]), text(&condition["status"]));
    let parts = [&state, text(&condition["reason"]), text(&condition["message"])];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

fn condition(object: &Json, name: &str, status: &str) -> Progress {
    let has_failed = |it: &&Json| object["kind"] == "Job" && it["status"] == "True";
    match (find_condition(object, name), find_condition(object, "Failed").filter(has_failed)) {
        (Some(found), _) if has_simulated(found["observedGeneration"].as_i64(), object) => {
            Progress::NotYet(format!("{name} dates from before the latest change"))
        }
        (Some(found), _) if text(&found["status"]).eq_ignore_ascii_case(status) => {
            Progress::Reached
        }
        (_, Some(failure)) => Progress::Hopeless(describe(failure)),
        (Some(found), None) => Progress::NotYet(describe(found)),
        (None, None) => Progress::NotYet(format!("no condition {name}")),
    }
}

fn field(object: &Json, path: &str, wanted: &Value) -> Progress {
    let at_path =
        |object: Json| Value::from(object).traverse(path, ":").cloned().unwrap_or_default();
    let found = at_path(object.clone());
    if found == *wanted
        || found.as_str().is_some_and(|text| Some(text.into()) == wanted.scalar_text())
    {
        return Progress::Reached;
    }
    Progress::NotYet(format!("{path} is {}", at_path(diff::hide_secret(object.clone(), None))))
}

/// As `kubectl rollout status` judges it.
fn rollout(object: &Json) -> Progress {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |key: &str| status[key].as_i64().unwrap_or(0);
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    let held_back = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let (wanted, updated, ready) = match text(&object["kind"]) {
        "DaemonSet" => (
            count("desiredNumberScheduled"),
            count("updatedNumberScheduled"),
            count("numberAvailable"),
        ),
        "StatefulSet" => (replicas, count("updatedReplicas"), count("readyReplicas")),
        _ => (replicas, count("updatedReplicas"), count("availableReplicas")),
    };
    let stalled = find_condition(object, "Progressing")
        .filter(|it| it["reason"] == "ProgressDeadlineExceeded");
    if updated >= wanted.saturating_sub(held_back) && ready >= wanted && count("replicas") <= wanted
    {
        Progress::Reached
    } else if let Some(stalled) = stalled {
        Progress::Hopeless(describe(stalled))
    } else {
        let old = count("replicas").saturating_sub(updated).max(0);
        Progress::NotYet(format!(
            "of {wanted} pods, {updated} updated and {ready} ready; {old} old"
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn progress(kind: &str, status: Json) -> Progress {
        let metadata = json!({"generation": 2});
        let object =
            json!({"kind": kind, "metadata": metadata, "spec": {"replicas": 2}, "status": status});
        Expectation::usual(kind).progress(&object)
    }

    #[test]
    fn a_rollout_is_done_only_when_its_status_is_new_and_the_old_pods_are_gone() {
        let done = |observed: i64, replicas: i64| {
            let mut status =
                json!({"updatedReplicas": 2, "availableReplicas": 2, "replicas": replicas});
            status["observedGeneration"] = observed.into();
            progress("Deployment", status) == Progress::Reached
        };
        assert_eq!([done(2, 2), done(1, 2), done(2, 3)], [true, false, false]);
        assert_ne!(progress("DaemonSet", json!({})), Progress::Reached);
    }

    #[test]
    fn a_failed_job_ends_the_wait() {
        let failed = json!({"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"});
        let verdict = Progress::Hopeless("Failed=True, BackoffLimitExceeded".into());
        assert_eq!(progress("Job", json!({"conditions": [failed]})), verdict);
    }
}
