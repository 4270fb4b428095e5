//! A reaction is noted on the host before the change that causes it, and cleared when it has
//! succeeded. So a failure or a lost link between the two only puts it off until the next run.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use saltern_contract::Failure;
use saltern_contract::files::sha256;
use saltern_model::{Code, CompiledState, Diagnostic, RequisiteKind as Kind};

use super::requisites::History;
use super::result::StateResult;
use crate::fleet::Fleet;
use crate::prepare::{Playbook, Work};
use crate::records::{Ledger, Pending, real_path};

/// A reaction that an earlier run has left, by the indexes of this playbook's states.
pub(super) struct Due {
    pub(super) state: usize,
    /// `Watch`, `Onchanges` or `Listen`
    pub(super) kind: Kind,
    /// None if the playbook no longer has that state.
    pub(super) cause: Option<usize>,
}

/// Of one playbook, or of the parts of one composite state.
pub(super) struct Reactions<'a> {
    fleet: &'a Fleet,
    pub(super) ledger: &'a Ledger,
    playbook: &'a Playbook,
    outer: Option<Cause<'a>>,
    keys: OnceLock<Vec<String>>,
    /// For each state, those that react to it.
    reactors: OnceLock<HashMap<usize, Vec<(usize, Kind)>>>,
}

/// A state that may be about to change something.
#[derive(Clone, Copy)]
pub(super) struct Cause<'a> {
    pub(super) reactions: &'a Reactions<'a>,
    pub(super) index: usize,
    /// Nothing reacts to what a state does as a listener.
    pub(super) listening: bool,
}

/// Each requisite that makes a state react, with its plain kind.
pub(crate) fn triggers(state: &CompiledState) -> impl Iterator<Item = (Kind, &[usize])> {
    state.requisites.iter().filter_map(|requisite| {
        let kind = match requisite.kind {
            Kind::Watch | Kind::WatchAny => Kind::Watch,
            Kind::Onchanges | Kind::OnchangesAny => Kind::Onchanges,
            Kind::Listen => Kind::Listen,
            _ => return None,
        };
        Some((kind, requisite.targets.as_slice()))
    })
}

fn inner_playbooks(playbook: &Playbook) -> impl Iterator<Item = (usize, &Playbook)> {
    playbook.prepared_states.iter().enumerate().filter_map(|(index, it)| match &it.work {
        Some(Work::Composite(inner)) => Some((index, inner)),
        _ => None,
    })
}

pub(super) fn has_any(playbook: &Playbook) -> bool {
    playbook.states.iter().any(|state| triggers(state).next().is_some())
        || inner_playbooks(playbook).any(|(_, inner)| has_any(inner))
}

impl<'a> Cause<'a> {
    pub(super) async fn before_change(self) -> Result<(), Failure> {
        self.reactions.ledger.before_change(self.pending()).await
    }

    /// Also those of the composite states that it is a part of.
    pub(super) fn pending(self) -> Vec<Pending> {
        let Reactions { fleet, playbook, outer, .. } = self.reactions;
        let own = self.reactions.reactors().get(&self.index).filter(|_| !self.listening);
        let own = own.into_iter().flatten().filter_map(|(index, kind)| {
            let state = playbook.states.get(*index)?;
            let keys = [self.reactions.key(*index), kind.key(), self.reactions.key(self.index)];
            let id: String = fleet.mask(&state.id).chars().take(80).collect();
            Some(Pending::new(keys, id, state.sls.clone()))
        });
        own.chain(outer.map(Cause::pending).unwrap_or_default()).collect()
    }

    /// The reactions among the parts of this composite state.
    pub(super) fn within(self, inner: &'a Playbook) -> Reactions<'a> {
        Reactions {
            outer: Some(self),
            ..Reactions::new(self.reactions.fleet, self.reactions.ledger, inner)
        }
    }
}

impl<'a> Reactions<'a> {
    pub(super) fn new(fleet: &'a Fleet, ledger: &'a Ledger, playbook: &'a Playbook) -> Self {
        Self {
            fleet,
            ledger,
            playbook,
            outer: None,
            keys: OnceLock::new(),
            reactors: OnceLock::new(),
        }
    }

    pub(super) fn cause(&self, index: usize, listening: bool) -> Cause<'_> {
        Cause { reactions: self, index, listening }
    }

    /// Fixing a state may change its function or its name, so the name counts only where `names`
    /// makes it necessary. Projects that run on this machine are kept apart.
    fn key(&self, index: usize) -> &str {
        let keys = self.keys.get_or_init(|| {
            let (states, settings) = (&self.playbook.states, &self.fleet.project.settings);
            let scope = match self.outer {
                Some(outer) => outer.reactions.key(outer.index).into(),
                None if settings.local => real_path(&settings.folder),
                None => String::new(),
            };
            let mut counts = HashMap::<_, usize>::new();
            states.iter().for_each(|it| *counts.entry((&it.id, it.module())).or_default() += 1);
            let key = |state: &CompiledState| {
                let (CompiledState { sls, id, .. }, module) = (state, state.module());
                let has_twins = counts.get(&(id, module)) > Some(&1);
                let name = if has_twins { state.name.value.to_string() } else { String::new() };
                format!(
                    "{:.16}",
                    sha256(format!("{scope}\0{sls}\0{id}\0{module}\0{name}").as_bytes())
                )
            };
            states.iter().map(key).collect()
        });
        keys.get(index).map_or("", String::as_str)
    }

    fn index_of(&self, key: &str) -> Option<usize> {
        (0..self.playbook.states.len()).find(|index| self.key(*index) == key)
    }

    fn reactors(&self) -> &HashMap<usize, Vec<(usize, Kind)>> {
        self.reactors.get_or_init(|| {
            let mut reactors = HashMap::<_, Vec<_>>::new();
            for (index, state) in self.playbook.states.iter().enumerate() {
                for (kind, targets) in triggers(state) {
                    targets
                        .iter()
                        .for_each(|it| reactors.entry(*it).or_default().push((index, kind)));
                }
            }
            reactors
        })
    }

    fn find(&self, pending: &Pending) -> Option<Due> {
        let state = self.index_of(&pending.state)?;
        let mut kinds = triggers(self.playbook.states.get(state)?).map(|(kind, _)| kind);
        let kind = kinds.find(|kind| kind.key() == pending.kind)?;
        Some(Due { state, kind, cause: self.index_of(&pending.cause) })
    }

    pub(super) fn due(&self) -> Vec<Due> {
        self.ledger.left_over.pending.iter().filter_map(|pending| self.find(pending)).collect()
    }

    fn will_run(&self, pending: &Pending) -> bool {
        let inside = |(index, inner)| self.cause(index, false).within(inner).will_run(pending);
        self.find(pending).is_some() || inner_playbooks(self.playbook).any(inside)
    }

    /// Brings the notes up to date with how a state has ended, and says in its comment what the
    /// admin would not expect.
    pub(super) async fn settle(
        &self,
        cause: Cause<'_>,
        history: &History,
        result: &mut StateResult,
    ) {
        let Cause { index, listening, .. } = cause;
        // Another host may have made a change in the cluster for this one.
        if result.changed() && !result.host_lost() {
            let _ = cause.before_change().await;
        }
        if let Some(warning) = self.ledger.take_warning().await {
            result.comment += &format!("\n{}{warning}", saltern_contract::WARNING);
        }
        if self.ledger.is_empty().await || result.host_lost() {
            return;
        }
        let key = self.key(index);
        let is_known = !(result.failed() && self.fleet.stop().is_cancelled());
        if !result.changed() && is_known && !listening {
            self.ledger.clear(|pending, is_new| is_new && pending.cause == key).await;
        }
        if result.failed() {
            if !result.held_back() && self.ledger.keeps(key).await {
                result.comment += "\nits reaction stays pending, and the next run tries it again";
            }
            return;
        }
        if result.changed() && history.is_due(index, listening) {
            result.comment += " (pending since an earlier run)";
        }
        // A change that failed half way has not been reacted to, except by a listener.
        let has_reacted = |pending: &Pending| match pending.kind == Kind::Listen.key() {
            true => listening,
            false => {
                !listening
                    && !self.index_of(&pending.cause).is_some_and(|it| history.has_failed(it))
            }
        };
        self.ledger.clear(|pending, _| pending.state == key && has_reacted(pending)).await;
        if result.changed() {
            // If the note stays, the reaction is repeated, which is the lesser evil.
            if let Err(failure) = self.ledger.flush().await {
                let cause = failure.message.replace('\n', "; ");
                result.comment += &format!(
                    "\n{}the next apply may react once more: {cause}",
                    saltern_contract::WARNING
                );
            }
        }
    }
}

/// What earlier runs have left on the host, and this apply will not finish.
pub(crate) fn left_undone(
    fleet: &Fleet,
    ledger: &Ledger,
    playbook: &Playbook,
    forgets: bool,
) -> Vec<Diagnostic> {
    let reactions = Reactions::new(fleet, ledger, playbook);
    let pending = ledger.left_over.pending.iter().filter(|it| forgets || !reactions.will_run(it));
    let mut seen = HashSet::new();
    let pending =
        pending.map(Pending::describe).filter(|it| seen.insert(it.clone())).map(|state| {
            let warning = |text| Diagnostic::warning(Code::ReactionPending, text);
            match forgets {
                true => warning(format!(
                    "the pending reaction of {state} is forgotten, and will not run"
                )),
                false => warning(format!(
                    "a reaction of {state} is pending, and this apply does not include that state"
                ))
                .hint(
                    "apply the SLS that has it, or drop it with `saltern apply --forget-reactions`",
                ),
            }
        });
    let run = ledger.left_over.unfinished_run.iter().map(|run| {
        let message =
            format!("run {run} is unfinished on this host, and this apply may undo its work");
        Diagnostic::warning(Code::RunUnfinished, message).hint(
            "`saltern status` shows it; `saltern resume` finishes it, and `saltern abort` ends it",
        )
    });
    pending.chain(run).collect()
}
