//! `expect`: reading it, and holding a run to it. Nothing that is unknown passes.

mod host;
mod matcher;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use saltern_engine::{Fleet, StateReport};
use saltern_model::{Code, Diagnostic, Position, Value, did_you_mean};

use crate::run::{Outcome, unknown};
use host::Check;
pub(crate) use host::look_up;
use matcher::Matcher;
use saltern_engine::given::{Fields, Node, each, optional};

const OF_STATES: &[&str] = &["changed", "failed", "unknown", "states"];

pub(crate) struct Expect {
    /// The run's.
    position: Position,
    /// Of all hosts together.
    common: OfHosts,
    hosts: IndexMap<String, (OfHosts, Position)>,
    objects: Vec<Check>,
    /// A part of the error that refuses the run.
    error: Option<(String, Position)>,
    returns: Option<(Matcher, Position)>,
}

#[derive(Default)]
struct OfHosts {
    changed: Option<Ids>,
    failed: Option<Ids>,
    unknown: Option<Ids>,
    states: IndexMap<String, (Matcher, Position)>,
    checks: Vec<Check>,
}

type Ids = (Vec<String>, Position);
type IsSo = fn(&StateReport) -> bool;

impl Expect {
    pub(crate) fn read(
        run: &Node,
        node: Option<&Node>,
        is_of_call: bool,
    ) -> Result<Self, Diagnostic> {
        let keys: &[&[&str]] = if is_of_call {
            &[&["returns", "error"]]
        } else {
            &[OF_STATES, host::KEYS, &["objects", "hosts", "error"]]
        };
        let fields = node.map(|it| it.fields(keys)).transpose()?.unwrap_or_default();
        let of_host = |_: &str, node: &Node| {
            Ok((OfHosts::read(&node.fields(&[OF_STATES, host::KEYS])?)?, node.position.clone()))
        };
        Ok(Self {
            position: run.position.clone(),
            common: OfHosts::read(&fields)?,
            hosts: each(&fields, "hosts", of_host)?,
            objects: Check::of_cluster(&fields)?,
            error: optional(&fields, "error", |it| Ok((it.text()?, it.position.clone())))?,
            returns: optional(&fields, "returns", |it| {
                Ok((Matcher::read(it)?, it.position.clone()))
            })?,
        })
    }

    fn parts(&self) -> impl Iterator<Item = &OfHosts> {
        [&self.common].into_iter().chain(self.hosts.values().map(|(own, _)| own))
    }

    /// It names no error, and no state as failed or unknown.
    pub(crate) fn ends_well(&self) -> bool {
        let mut lists = self.parts().flat_map(|it| [&it.failed, &it.unknown]).flatten();
        self.error.is_none() && lists.all(|(ids, _)| ids.is_empty())
    }

    /// Each has a place in the test's file.
    pub(crate) async fn failures(&self, fleet: &Arc<Fleet>, outcome: &Outcome) -> Vec<Diagnostic> {
        let mut all = self.of_errors(outcome);
        if !all.is_empty() {
            return all;
        }
        let is_named = |(host, state): &&(String, StateReport),
                        list: fn(&OfHosts) -> &Option<Ids>| {
            let own = self.hosts.get(host).map(|(own, _)| own);
            [Some(&self.common), own]
                .into_iter()
                .flatten()
                .flat_map(list)
                .any(|(ids, _)| ids.iter().any(|id| fleet.mask(id) == fleet.mask(&state.id)))
        };
        let surprises =
            outcome.states.iter().filter(|it| is_failed(&it.1) && !is_named(it, |it| &it.failed));
        for (host, state) in surprises {
            let failure =
                failed(format!("{} failed: {}", title(fleet, host, state), state.comment));
            let facts = fleet.hosts.get(host).unwrap_or(&fleet.runner).facts.lock().await;
            let hint =
                |id| format!("if `{id}` makes what is missing, say so under `effects` in `given`");
            all.push(Diagnostic { hint: facts.first_side_effect().map(hint), ..failure });
        }
        let mut doubts = outcome
            .states
            .iter()
            .filter(|it| it.1.uncertainty.is_some() && !is_named(it, |it| &it.unknown));
        if let Some((host, state)) = doubts.next() {
            let more = match doubts.count() {
                0 => String::new(),
                more => format!(" (and so are {more} after it)"),
            };
            all.push(unknown(
                &format!("{}{more}", title(fleet, host, state)),
                state.uncertainty.as_deref().unwrap_or_default(),
            ));
        }
        all.iter_mut().for_each(|it| it.position = Some(self.position.clone()));
        // The rest would only repeat the cause.
        if !all.is_empty() {
            return all;
        }
        all.extend(self.common.failures(fleet, outcome, None).await);
        for (id, (own, position)) in &self.hosts {
            match fleet.hosts.contains_key(id) {
                true => all.extend(own.failures(fleet, outcome, Some(id)).await),
                false => all.push(failed(format!("the test has no host `{id}`")).at(position)),
            }
        }
        for check in &self.objects {
            all.extend(
                check.make(fleet, &fleet.runner).await.err().map(|it| placed(it, &check.position)),
            );
        }
        if let Some((matcher, position)) = &self.returns {
            let mismatches = outcome.returned.iter().filter_map(|(host, value)| {
                matcher.mismatch(&format!("the answer{}", on(fleet, host)), value)
            });
            all.extend(mismatches.map(|it| failed(it).at(position)));
        }
        all
    }

    fn of_errors(&self, outcome: &Outcome) -> Vec<Diagnostic> {
        let is_expected = |error: &Diagnostic| {
            error.code != Code::NotChecked
                && self.error.as_ref().is_some_and(|(part, _)| error.message.contains(part))
        };
        match &self.error {
            _ if outcome.errors.iter().any(is_expected) => Vec::new(),
            Some((_, position)) if outcome.errors.is_empty() => {
                vec![failed("the run had no error".into()).at(position)]
            }
            _ => Vec::from_iter(IndexSet::<_>::from_iter(
                outcome.errors.iter().map(|it| placed(it.clone(), &self.position)),
            )),
        }
    }

    /// Of the same run made again.
    pub(crate) fn second_run_failure(&self, fleet: &Fleet, again: &Outcome) -> Option<Diagnostic> {
        let states = || again.states.iter();
        let doubt = || {
            states().find_map(|(host, it)| {
                Some(unknown(&title(fleet, host, it), it.uncertainty.as_ref()?))
            })
        };
        let fault = || {
            let (host, state) = states().find(|(_, it)| it.changed || it.failed())?;
            let verb = if state.failed() { "fails" } else { "changes something" };
            let failure =
                failed(format!("{} {verb}: {}", title(fleet, host, state), state.comment));
            state.uncertainty.is_none().then(|| failure.hint("guard it, as with `creates` or `onchanges`; or say `idempotent: false` in the run"))
        };
        let failure =
            placed(again.errors.first().cloned().or_else(fault).or_else(doubt)?, &self.position);
        Some(Diagnostic { message: format!("in a second run, {}", failure.message), ..failure })
    }
}

impl OfHosts {
    fn read(fields: &Fields) -> Result<Self, Diagnostic> {
        let ids = |key| optional(fields, key, |node| Ok((node.texts()?, node.position.clone())));
        let state = |_: &str, node: &Node| {
            node.fields(&[&["function", "name", "comment", "changes"]])?;
            Ok((Matcher::read(node)?, node.position.clone()))
        };
        Ok(Self {
            changed: ids("changed")?,
            failed: ids("failed")?,
            unknown: ids("unknown")?,
            states: each(fields, "states", state)?,
            checks: Check::of_host(fields)?,
        })
    }

    /// With no `only`, of all hosts.
    async fn failures(
        &self,
        fleet: &Arc<Fleet>,
        outcome: &Outcome,
        only: Option<&String>,
    ) -> Vec<Diagnostic> {
        let is_meant = |host: &String| only.is_none_or(|id| id == host);
        let states = || outcome.states.iter().filter(|(host, _)| is_meant(host));
        let place = only.map(|id| format!(" on {id}")).unwrap_or_default();
        let no_such_state = |id: &String| {
            let near = did_you_mean(id, states().map(|(_, it)| &it.id));
            Diagnostic { hint: near, ..failed(format!("no state `{id}` has run{place}")) }
        };
        let lists: [(_, _, IsSo); 3] = [
            (&self.changed, "changed", |it| it.changed && it.uncertainty.is_none()),
            (&self.failed, "failed", is_failed),
            (&self.unknown, "unknown", |it| it.uncertainty.is_some()),
        ];
        let mut all = Vec::new();
        for ((ids, position), key, is_so) in
            lists.into_iter().filter_map(|(list, key, is_so)| Some((list.as_ref()?, key, is_so)))
        {
            let wanted: IndexSet<_> = ids.iter().map(|id| fleet.mask(id)).collect();
            let found: IndexSet<_> =
                states().filter(|(_, it)| is_so(it)).map(|(_, it)| fleet.mask(&it.id)).collect();
            let list = |ids: &IndexSet<String>| {
                format!("[{}]", Vec::from_iter(ids.iter().cloned()).join(", "))
            };
            let failure = match wanted
                .iter()
                .find(|id| !states().any(|(_, it)| fleet.mask(&it.id) == **id))
            {
                Some(id) => Some(no_such_state(id)),
                None => (wanted != found).then(|| {
                    failed(format!("`{key}`{place} is {}, and not {}", list(&found), list(&wanted)))
                }),
            };
            all.extend(failure.map(|it| it.at(position)));
        }
        for (id, (matcher, position)) in &self.states {
            let own: Vec<_> =
                states().filter(|(_, it)| fleet.mask(&it.id) == fleet.mask(id)).collect();
            // One id may stand for several states, of which one has to match.
            let mismatch = |(host, it): &&(String, StateReport)| {
                let fields = [
                    ("function", Value::from(&it.function)),
                    ("name", (&it.name).into()),
                    ("comment", (&it.comment).into()),
                    ("changes", it.changes.clone().into()),
                ];
                matcher.mismatch(&format!("`{id}`{}", on(fleet, host)), &Value::map(fields))
            };
            let failure = match own.iter().map(mismatch).collect::<Option<Vec<_>>>() {
                Some(mismatches) => {
                    mismatches.into_iter().next().map_or_else(|| no_such_state(id), failed)
                }
                None => continue,
            };
            all.push(failure.at(position));
        }
        for host in fleet.hosts.values().filter(|host| is_meant(&host.id)) {
            for check in &self.checks {
                let Err(failure) = check.make(fleet, host).await else { continue };
                let message = format!("{}{}", failure.message, on(fleet, &host.id));
                all.push(placed(Diagnostic { message, ..failure }, &check.position));
            }
        }
        all
    }
}

/// A state that was only blocked by another's failure does not count.
fn is_failed(state: &StateReport) -> bool {
    state.failed() && !state.blocked
}

fn failed(message: String) -> Diagnostic {
    Diagnostic::error(Code::TestFailed, message)
}

/// The place that it had goes into its message.
fn placed(failure: Diagnostic, position: &Position) -> Diagnostic {
    let own = failure.position.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
    Diagnostic { message: own + &failure.message, position: Some(position.clone()), ..failure }
}

fn on(fleet: &Fleet, host: &str) -> String {
    if fleet.hosts.len() > 1 { format!(" on {host}") } else { String::new() }
}

fn title(fleet: &Fleet, host: &str, state: &StateReport) -> String {
    format!("`{}` ({}){}", state.id, state.position, on(fleet, host))
}
