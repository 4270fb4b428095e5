//! `certificates_loaded`: restarting the control plane's pods with no API and no runtime's tool.

use saltern_cluster::static_pod::StaticPod;
use saltern_contract::files::sha256;
use saltern_contract::{
    Change, Decision, Facts, Failure, HostQuestion, Observed, Script, Signature, State, StateSpec,
};
use saltern_model::Value;
use saltern_transport::{Output, Request, quote};

use super::installation::{Inspect, PATH};

const FUNCTIONS: &str = include_str!("restart.sh");

pub fn certificates_loaded() -> StateSpec {
    let signature = Signature::new(
        "Restarts, one after another, the host's control-plane pods that are not running or were started before their certificates changed. It works with the API down.",
    );
    StateSpec::new(signature, |_, _| Ok(Box::new(Loaded)))
}

struct Loaded;

impl State for Loaded {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (host, mut due) = (facts.host(&Inspect)?, Vec::new());
        // By name, etcd comes first and the API server next, which is the order that they need.
        for (component, manifest) in &host.manifests {
            let process = Process::of(manifest);
            if !*facts.host(&process)? {
                due.push((component.as_str(), process));
            }
        }
        if due.is_empty() {
            return Ok(Decision::done("every pod is newer than its certificates"));
        }
        let names: Vec<_> = due.iter().map(|(component, _)| *component).collect();
        let shown = names.join(", ");
        let mut change =
            Change::new(format!("would restart {shown}"), format!("restarted {shown}"))
                .change("restarted", Value::list(names));
        for (component, Process { digest, .. }) in due {
            let request = Request::new(format!("{PATH}{FUNCTIONS}restart {digest}"));
            change = change.action(Script::new(format!("restart {component}"), request));
        }
        Ok(change.into())
    }
}

/// Whether it runs, and started after its files were written.
#[derive(Clone, Debug)]
struct Process {
    /// Of its arguments, a line each.
    digest: String,
    files: Vec<String>,
}

impl Process {
    fn of(manifest: &StaticPod) -> Self {
        let arguments: String =
            manifest.command_line().iter().skip(1).map(|it| format!("{it}\n")).collect();
        let values = manifest.flags().into_iter().map(|(_, value)| value);
        let files = values.filter(|value| value.ends_with(".crt") || value.ends_with(".conf"));
        Self { digest: sha256(arguments.as_bytes()), files: files.map(String::from).collect() }
    }
}

impl HostQuestion for Process {
    type Answer = bool;

    fn name(&self) -> Option<String> {
        Some(format!("static pod {}", self.digest))
    }

    fn script(&self) -> String {
        let files: Vec<_> = self.files.iter().map(|file| quote(file)).collect();
        format!("{FUNCTIONS}standing {} {}", self.digest, files.join(" "))
    }

    fn parse(&self, output: Output) -> Result<bool, Failure> {
        match output.text().as_str() {
            "fresh" => Ok(true),
            "stale" | "absent" => Ok(false),
            _ => Err(Failure::of_command("find the pod's process", &output)),
        }
    }
}
