//! Writing a host's records as one playbook runs: intent before each change, and the rest after.

use std::sync::Arc;

use saltern_contract::{Failure, FailureKind};
use saltern_transport::quote;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::applies::{ApplyRecord, Invocation};
use super::{LeftOver, Store};
use crate::fleet::{Fleet, Host};

const FORMAT: u32 = 1;

/// A reaction that is due. Its file's name says all that is needed to run it, so that a full disk
/// loses only the words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pending {
    /// The key of the state that reacts.
    pub(crate) state: String,
    /// `watch`, `onchanges` or `listen`
    pub(crate) kind: String,
    /// The key of the state that changed.
    pub(crate) cause: String,
    about: About,
}

/// As messages name them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct About {
    format: u32,
    state: String,
    sls: String,
}

impl Pending {
    pub(crate) fn new([state, kind, cause]: [&str; 3], id: String, sls: String) -> Self {
        let about = About { format: FORMAT, state: id, sls };
        Self { state: state.into(), kind: kind.into(), cause: cause.into(), about }
    }

    pub(super) fn parse(name: &str, about: &str) -> Option<Self> {
        let [state, kind, cause] = name.split('.').collect::<Vec<_>>()[..] else { return None };
        let about = serde_json::from_str(about).unwrap_or_default();
        Some(Self { about, ..Self::new([state, kind, cause], String::new(), String::new()) })
    }

    /// "`reload` of web.config"
    pub(crate) fn describe(&self) -> String {
        match &self.about {
            About { state, sls, .. } if !state.is_empty() => format!("`{state}` of {sls}"),
            _ => "a state whose name was not kept".into(),
        }
    }

    fn file(&self) -> String {
        format!(
            r#""$home"/pending/{}"#,
            quote(&format!("{}.{}.{}", self.state, self.kind, self.cause))
        )
    }
}

pub(crate) struct Ledger {
    store: Option<Store>,
    /// In a test, what stays pending is left in the host's facts.
    simulated: Option<Store>,
    /// None in an orchestration, which has its journal.
    invocation: Option<Arc<Invocation>>,
    pub(crate) left_over: Arc<LeftOver>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with whether this run has noted it.
    pending: Vec<(Pending, bool)>,
    /// No longer pending, and still on the host.
    cleared: Vec<Pending>,
    has_begun: bool,
    warning: Option<String>,
    has_warned: bool,
}

impl Ledger {
    /// One that keeps nothing.
    pub(crate) fn none() -> Self {
        Self {
            store: None,
            simulated: None,
            invocation: None,
            left_over: Arc::default(),
            state: Mutex::default(),
        }
    }

    pub(crate) async fn open(
        fleet: &Fleet,
        host: &Arc<Host>,
        invocation: Option<Arc<Invocation>>,
    ) -> Result<Self, Failure> {
        let Some(store) = Store::of(fleet, host) else { return Ok(Self::none()) };
        let left_over = store.left_over(fleet).await?;
        let pending = left_over.pending.iter().map(|it| (it.clone(), false)).collect();
        let state = Mutex::new(State { pending, ..State::default() });
        let (store, simulated) = match fleet.dry_run() {
            true => (None, fleet.is_test().then_some(store)),
            false => (Some(store), None),
        };
        Ok(Self { store, simulated, invocation, left_over, state })
    }

    /// Drops all that earlier runs have left pending.
    pub(crate) async fn forget(&mut self) -> Result<(), Failure> {
        self.left_over = Arc::default();
        self.clear(|_, _| true).await;
        self.flush().await
    }

    /// Comes before a change. One note for each state and kind is enough. Only the loss of the host
    /// forbids the change: a host with nowhere to keep notes can still be managed.
    pub(crate) async fn before_change(&self, due: Vec<Pending>) -> Result<(), Failure> {
        let Some(store) = self.store.as_ref().or(self.simulated.as_ref()) else { return Ok(()) };
        let (mut state, mut script) = (self.state.lock().await, String::new());
        for new in due {
            if !state
                .pending
                .iter()
                .any(|(old, _)| (&old.state, &old.kind) == (&new.state, &new.kind))
            {
                let (file, about) =
                    (new.file(), serde_json::to_string(&new.about).unwrap_or_default());
                script += &format!("printf '%s\\n' {} >{file} || [ -e {file} ]\n", quote(&about));
                state.pending.push((new, true));
            }
        }
        if self.simulated.is_some() {
            return Ok(());
        }
        if !script.is_empty() {
            let folder = r#""$home/pending""#;
            script = format!("private {folder}\n{script}sync -- {folder} 2>/dev/null || :\n");
        }
        if let Some(invocation) = self.invocation.as_ref().filter(|_| !state.has_begun) {
            state.has_begun = true;
            script += &invocation.record().await.save_script();
        }
        match Self::write(store, &mut state, &script).await {
            Err(failure) if failure.kind != FailureKind::HostLost => {
                if !std::mem::replace(&mut state.has_warned, true) {
                    state.warning = Some(format!(
                        "{failure}\nthis run may be missing from `saltern history`, and a failed `watch`, `onchanges` or `listen` reaction may not be retried; set `journal.folder` in saltern.yaml to keep the records elsewhere"
                    ).replace('\n', "; "));
                }
                Ok(())
            }
            written => written,
        }
    }

    pub(crate) async fn take_warning(&self) -> Option<String> {
        self.state.lock().await.warning.take()
    }

    pub(crate) async fn is_empty(&self) -> bool {
        self.state.lock().await.pending.is_empty()
    }

    /// Whether the next apply will find a reaction of this state pending.
    pub(crate) async fn keeps(&self, key: &str) -> bool {
        self.store.is_some()
            && self.state.lock().await.pending.iter().any(|(it, _)| it.state == key)
    }

    /// The host hears of it with the next write. `is_over` is told whether this run noted it.
    pub(crate) async fn clear(&self, is_over: impl Fn(&Pending, bool) -> bool) {
        let mut state = self.state.lock().await;
        let over: Vec<_> =
            state.pending.extract_if(.., |(it, is_new)| is_over(it, *is_new)).collect();
        state.cleared.extend(over.into_iter().map(|(it, _)| it));
    }

    pub(crate) async fn flush(&self) -> Result<(), Failure> {
        let Some(store) = &self.store else { return Ok(()) };
        let mut state = self.state.lock().await;
        if state.cleared.is_empty() { Ok(()) } else { Self::write(store, &mut state, ":").await }
    }

    /// `finish` fills in the record, and says whether there is anything to keep.
    pub(crate) async fn close(
        &self,
        finish: impl FnOnce(&mut ApplyRecord) -> bool,
    ) -> Result<(), Failure> {
        if let Some(store) = &self.simulated {
            let pending = self.state.lock().await.pending.drain(..).map(|(it, _)| it).collect();
            store.simulate(pending).await;
        }
        let has_begun = self.state.lock().await.has_begun;
        let Some((store, invocation)) =
            self.store.as_ref().zip(self.invocation.as_ref()).filter(|_| has_begun)
        else {
            return self.flush().await;
        };
        let mut record = invocation.record().await;
        let script =
            if finish(&mut record) { record.save_script() } else { record.removal_script() };
        Self::write(store, &mut *self.state.lock().await, &script).await
    }

    async fn write(store: &Store, state: &mut State, script: &str) -> Result<(), Failure> {
        if script.is_empty() {
            return Ok(());
        }
        let files: Vec<_> = state.cleared.iter().map(Pending::file).collect();
        let removal = if files.is_empty() {
            String::new()
        } else {
            format!("rm -f -- {}\n", files.join(" "))
        };
        store.write(&format!("{removal}{script}")).await?;
        state.cleared.clear();
        Ok(())
    }
}
