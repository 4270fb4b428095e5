//! Logging in with the system's `ssh`: one process, one connection and one session a host.

mod askpass;
mod command;
mod diagnose;
mod jump;
mod login;
mod master;
pub(crate) mod mux;
mod persist;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::SecretString;
use tokio::sync::Semaphore;

pub use self::askpass::Askpass;
use self::command::Invocation;
use self::login::Failure;
pub(crate) use self::master::Master;
pub use self::persist::ControlPersist;
use crate::shell::link::Link;
use crate::{RosterEntry, TransportError};

/// By default sshd starts to drop connections once ten are waiting to log in.
const LOGINS_AT_ONCE: usize = 10;
/// Others may be logging in to the same server, so a dropped connection is tried again.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1200)];

/// Gives the sudo password, asking the user at most once for the whole run. It may block.
pub type PasswordSource = Arc<dyn Fn() -> Option<SecretString> + Send + Sync>;

#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub ssh_config: Option<PathBuf>,
    pub control_persist: ControlPersist,
    pub sudo_password: Option<PasswordSource>,
    pub askpass: Option<Arc<Askpass>>,
}

pub(crate) fn connect<'a>(
    host: &'a RosterEntry,
    options: &'a ConnectOptions,
) -> BoxFuture<'a, Result<(Link, Master), TransportError>> {
    Box::pin(async move {
        let mut ssh = Invocation::resolve(host, options).await?;
        let gate =
            options.askpass.as_ref().map_or_else(|| gate(ssh.first_hop()), |it| it.turn.clone());
        let (mut pauses, mut may_replace) = (PAUSES.into_iter(), true);
        loop {
            let mut turn = gate.acquire().await.ok();
            let master = Master::new(ssh.persistent.clone(), ssh.keep_alive())?;
            let failure = match login::log_in(&ssh, &master, options, &mut turn).await {
                Ok(link) => return Ok((link, master)),
                Err(failure) => failure,
            };
            if matches!(&failure, Failure::Ssh(said) if said.contains("Permission denied")) {
                options.askpass.iter().for_each(|askpass| askpass.forget());
            }
            drop(turn);
            if matches!(failure, Failure::Stale | Failure::OtherUser) {
                tracing::debug!(host = host.id, "the open master cannot be used");
                match matches!(failure, Failure::Stale) && std::mem::take(&mut may_replace) {
                    true => {
                        master.abandon();
                        ssh = Invocation::resolve(host, options).await?;
                    }
                    false => ssh.persistent = None,
                }
                continue;
            }
            if let Failure::Ssh(said) = &failure
                && diagnose::was_turned_away(said)
                && let Some(pause) = pauses.next()
            {
                tracing::debug!(host = host.id, "the server dropped the connection; trying again");
                tokio::time::sleep(pause).await;
                continue;
            }
            return Err(diagnose::explain(failure, &ssh));
        }
    })
}

/// Bounds the logins that pass through one server, for the whole process.
fn gate(first_hop: String) -> Arc<Semaphore> {
    static GATES: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let mut gates = GATES.lock().unwrap_or_else(PoisonError::into_inner);
    gates.entry(first_hop).or_insert_with(|| Semaphore::new(LOGINS_AT_ONCE).into()).clone()
}
