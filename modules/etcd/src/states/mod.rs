//! The states, and the arguments that they share.

pub mod checks;
pub mod keys;
pub mod membership;
mod selector;
pub mod snapshot;
pub mod space;

use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Context, Decision, Facts, Failure, Kind, Observed, Outcome, Query, Signature,
    State, StateSpec, Wait, Writer,
};
use saltern_model::Diagnostic;

use crate::change;
use crate::client::{Access, Client};
use crate::identity::ThisHost;
use crate::status::{ClusterStatus, Depth};
use crate::url::Url;

/// What every etcd state knows.
pub struct Setting {
    access: Access,
    host: ThisHost,
    timeout: Duration,
}

impl Setting {
    fn status(&self, facts: &Facts, depth: Depth) -> Observed<ClusterStatus> {
        Ok(change::status(facts, &self.access, depth)?.map_err(Failure::from)?)
    }

    fn write(&self, url: &Url, doing: &str, call: &'static str, body: serde_json::Value) -> Write {
        let (access, url, timeout) =
            (self.access.clone(), url.clone(), self.timeout.max(Duration::from_secs(20)));
        Write { access, url, doing: doing.into(), call, body, timeout }
    }

    fn wait(&self, what: String, last_seen: String) -> Decision {
        let interval = Duration::from_secs(1);
        Decision::Wait(Wait { what, last_seen, timeout: self.timeout, interval })
    }
}

/// For a function.
fn access_of(args: &Args) -> Result<Access, Failure> {
    Access::from_args(args).map_err(as_failure)
}

fn as_failure(invalid: Diagnostic) -> Failure {
    Failure::new(format!("{}; {}", invalid.message, invalid.hint.unwrap_or_default()))
}

/// One call that changes something, and no state's view of it.
struct Write {
    access: Access,
    url: Url,
    /// Follows "could not".
    doing: String,
    call: &'static str,
    body: serde_json::Value,
    timeout: Duration,
}

#[async_trait]
impl Action for Write {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let client = Client::new(writer.reader(), &self.access).await?;
        match client.write_within(self.timeout, &self.url, self.call, &self.body).await {
            // Another member, or the API server, was first.
            Err(error) if error.to_string().contains("has been compacted") => Ok(()),
            written => written.map_err(|error| error.into_failure(&self.doing)),
        }
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.mark_simulated();
    }
}

type Decide<T> = fn(&T, &Setting, &Facts) -> Observed<Decision>;

/// A state from the reading of its own arguments and from its decision.
fn state<T: Send + Sync + 'static>(
    signature: Signature,
    read: fn(&Args) -> Result<T, Diagnostic>,
    decide: Decide<T>,
) -> StateSpec {
    let about = "The hosts file in which names in peer URLs are looked up before DNS.";
    let signature =
        Access::declare(signature).default("hosts_file", Kind::Path, "/etc/hosts", about);
    StateSpec::new(signature, move |args: &Args, context: &Context| {
        match (Access::from_args(args), read(args)) {
            (Ok(access), Ok(own)) => {
                let timeout = args
                    .get_if_declared("timeout")
                    .and_then(|_| args.seconds("timeout"))
                    .unwrap_or_default();
                let setting = Setting { access, host: ThisHost::new(args, context), timeout };
                Ok(Box::new(EtcdState { own, setting, decide }))
            }
            (access, own) => Err(access.err().into_iter().chain(own.err()).collect()),
        }
    })
}

struct EtcdState<T> {
    own: T,
    setting: Setting,
    decide: Decide<T>,
}

impl<T: Send + Sync> State for EtcdState<T> {
    fn needs(&self) -> Vec<Query> {
        self.setting.host.needs()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        (self.decide)(&self.own, &self.setting, facts)
    }
}
