//! The states, and the arguments that they share.

pub mod checks;
pub mod membership;
mod selector;
pub mod snapshot;

use std::time::Duration;

use saltern_contract::{
    Args, Context, Decision, Facts, Failure, Kind, Observed, Query, Signature, State, StateSpec,
    Wait,
};
use saltern_model::Diagnostic;

use crate::change;
use crate::client::Access;
use crate::identity::ThisHost;
use crate::status::{ClusterStatus, Depth};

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

    fn wait(&self, what: String, last_seen: String) -> Decision {
        let interval = Duration::from_secs(1);
        Decision::Wait(Wait { what, last_seen, timeout: self.timeout, interval })
    }
}

type Decide<T> = fn(&T, &Setting, &Facts) -> Observed<Decision>;

/// A state from the reading of its own arguments and from its decision.
fn state<T: Send + Sync + 'static>(
    signature: Signature,
    read: fn(&Args) -> Result<T, Diagnostic>,
    decide: Decide<T>,
) -> StateSpec {
    let about = "Where the names in peer URLs are looked up, before DNS.";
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
