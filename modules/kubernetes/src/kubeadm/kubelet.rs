//! `kubelet_running`: done means that the Node says so.

use std::time::Duration;

use async_trait::async_trait;
use saltern_cluster::node::Node;
use saltern_contract::{
    Action, Change, Decision, Facts, Failure, Halt, HostQuestion, Kind, Observed, Outcome,
    Signature, State, StateSpec, Writer,
};
use saltern_transport::kube::{ObjectId, Resource};
use saltern_transport::{Output, Request};
use semver::Version;

use super::installation::PATH;
use crate::polling;
use crate::{check, simulated};

const LONGEST_LOOK: Duration = Duration::from_secs(10);
const LOG_LINES: usize = 8;

pub fn kubelet_running() -> StateSpec {
    let signature = Signature::new(
        "Ensures that the host's Node reports this kubelet version and is Ready. If not, restarts the kubelet and waits for it to report both.",
    )
    .optional("name", Kind::Text, "The Node's name. The id, by default.");
    let signature =
        check::with_version(signature).default("timeout", Kind::Number, 300, "Seconds.");
    StateSpec::new(signature, |args, _| {
        Ok(Box::new(Kubelet {
            node: Resource::NODE.object("", args.name()),
            version: check::version(args)?,
            timeout: args.seconds("timeout").unwrap_or_default(),
        }))
    })
}

#[derive(Clone)]
pub struct Kubelet {
    pub node: ObjectId,
    pub version: Version,
    pub timeout: Duration,
}

impl Kubelet {
    /// `since` is a second on the host's clock, which is also the one that stamps the heartbeat.
    fn shortfall(&self, node: &Node, since: i64) -> Option<String> {
        if node.kubelet.as_ref() != Some(&self.version) {
            let seen = node.kubelet.as_ref().map_or("no version".into(), Version::to_string);
            return Some(format!("it reports {seen}"));
        }
        let is_stale = node.heartbeat.is_none_or(|at| at.as_second() < since);
        let stale = || is_stale.then(|| "its Ready condition is from before the restart".into());
        node.unready.as_ref().map(|why| format!("it is not Ready: {why}")).or_else(stale)
    }
}

impl State for Kubelet {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let Self { node: id, version, .. } = self;
        let missing = || Halt::refuse(format!("there is no {id}; check that the host has joined"));
        let node = Node::from_json(&simulated::current(facts, id)?.ok_or_else(missing)?);
        if self.shortfall(&node, 0).is_none() && *facts.host(&IsActive)? {
            return Ok(Decision::done(format!("{id} reports {version}, and is Ready")));
        }
        let change = Change::new(
            format!("would restart the kubelet, and wait for {id} to report {version} and Ready"),
            format!("restarted the kubelet; {id} reports {version}, and is Ready"),
        );
        Ok(change.change("kubelet", version.to_string()).action(self.clone()).into())
    }
}

#[async_trait]
impl Action for Kubelet {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let script =
            format!("{PATH}date +%s && systemctl daemon-reload && systemctl restart kubelet");
        let restarted = writer.run(Request::new(script)).await?;
        let mut failure = match restarted.text().lines().next().map(str::parse) {
            Some(Ok(since)) if restarted.succeeded() => {
                match self.await_report(writer, since).await {
                    Ok(()) => return Ok(()),
                    Err(failure) => failure,
                }
            }
            _ => Failure::of_command("restart the kubelet", &restarted),
        };
        let log = writer.reader().ask(&LastLog).await.unwrap_or_else(|failure| failure.message);
        failure.message += &format!("\nThe kubelet's last log lines:\n{log}");
        Err(failure)
    }
}

impl Kubelet {
    /// The API may be away meanwhile, since this kubelet may be the one that runs it.
    async fn await_report(&self, writer: &Writer, since: i64) -> Result<(), Failure> {
        let cluster = writer.reader().cluster().one_attempt(LONGEST_LOOK);
        let what = format!("{} to report {} and Ready", self.node, self.version);
        let mut deadline = polling::deadline(what, self.timeout);
        loop {
            let last_seen = match cluster.get(&self.node).await {
                Ok(node) => self.shortfall(&Node::from_json(&node.unwrap_or_default()), since),
                Err(error) => Some(error.message),
            };
            let Some(last_seen) = last_seen else { return Ok(()) };
            deadline.not_yet(last_seen).await.map_err(polling::gave_up)?;
        }
    }
}

#[derive(Clone, Debug)]
struct IsActive;

impl HostQuestion for IsActive {
    type Answer = bool;

    fn name(&self) -> Option<String> {
        Some("kubelet active".into())
    }

    fn script(&self) -> String {
        format!("{PATH}systemctl is-active --quiet kubelet")
    }

    fn parse(&self, output: Output) -> Result<bool, Failure> {
        Ok(output.succeeded())
    }
}

#[derive(Clone, Debug)]
struct LastLog;

impl HostQuestion for LastLog {
    type Answer = String;

    fn script(&self) -> String {
        format!("{PATH}journalctl -u kubelet -n {LOG_LINES} -o cat --no-pager 2>&1")
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        Ok(output.text().lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n"))
    }
}
