//! A decided change: one description, which a dry run shows and a real run carries out.

use std::any::Any;
use std::time::Duration;

use async_trait::async_trait;
use saltern_model::{Map, Value};
use saltern_transport::Request;

use crate::{Facts, Failure, WARNING, Writer};

#[async_trait]
pub trait Action: Any + Send + Sync {
    /// May add to `outcome` what only doing it can tell, such as a command's output.
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure>;

    /// Lays the effect over the facts. An action that cannot say leaves later states uncertain.
    fn simulate(&self, facts: &mut Facts) {
        facts.mark_unknown_effect();
    }

    /// A plain file write touches only what [`Self::simulate`] records, so a real run may keep the
    /// other file facts. Any other action drops them all.
    fn is_plain_file_write(&self) -> bool {
        false
    }
}

/// What a state or function reports.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub comment: String,
    /// Empty if nothing changed. A unified diff goes under `diff`.
    pub changes: Map,
    /// What a function returns.
    pub value: Value,
}

pub struct Change {
    would: String,
    did: String,
    changes: Map,
    actions: Vec<Box<dyn Action>>,
    uncertainty: Option<String>,
    confirmed: bool,
    notice: bool,
    lengthy: bool,
    reboot: Option<Duration>,
}

impl Change {
    /// The comments of a dry run and of a real one: "would create", "created".
    pub fn new(would: impl Into<String>, did: impl Into<String>) -> Self {
        Self {
            would: would.into(),
            did: did.into(),
            changes: Map::default(),
            actions: Vec::new(),
            uncertainty: None,
            confirmed: false,
            notice: false,
            lengthy: false,
            reboot: None,
        }
    }

    /// A change that both kinds of run report.
    pub fn change(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.changes.insert(key.into(), value.into());
        self
    }

    /// A line that both kinds of run show among their warnings.
    pub fn warning(mut self, text: impl std::fmt::Display) -> Self {
        let line = format!("\n{WARNING}{text}");
        self.would += &line;
        self.did += &line;
        self
    }

    pub fn action(mut self, action: impl Action + 'static) -> Self {
        self.actions.push(Box::new(action));
        self
    }

    /// The real run may find that nothing changes, or be refused.
    pub fn uncertain(self, reason: &str) -> Self {
        Self { uncertainty: Some(reason.into()), ..self }
    }

    /// Reporting the change is all there is to do, so even a dry run gives a result.
    pub fn notice(self) -> Self {
        Self { notice: true, ..self }
    }

    pub fn is_notice(&self) -> bool {
        self.notice
    }

    /// It takes long, so other hosts' cluster states do not wait for it.
    pub fn lengthy(self) -> Self {
        Self { lengthy: true, ..self }
    }

    pub fn is_lengthy(&self) -> bool {
        self.lengthy
    }

    /// Afterwards the state decides again, and fails unless it is then done.
    pub fn then_confirm(self) -> Self {
        Self { confirmed: true, ..self }
    }

    /// The actions restart the host. The engine expects to lose it, and waits this long for it
    /// to come back with a new boot id.
    pub fn reboots(self, timeout: Duration) -> Self {
        Self { reboot: Some(timeout), ..self }
    }

    pub fn reboot_timeout(&self) -> Option<Duration> {
        self.reboot
    }

    pub fn wants_confirming(&self) -> bool {
        self.confirmed
    }

    /// Its one action and what it reports, if that is an `A` and the change asks nothing more.
    pub(crate) fn into_only_action<A: Action>(mut self) -> Option<(Box<A>, Outcome)> {
        let action: Box<dyn Any> = self.actions.pop()?;
        let is_all = self.actions.is_empty() && !self.confirmed && self.reboot.is_none();
        let outcome = Outcome { comment: self.did, changes: self.changes, value: Value::Null };
        Some((action.downcast().ok().filter(|_| is_all)?, outcome))
    }

    /// The dry run.
    pub fn simulate(self, facts: &mut Facts) -> Outcome {
        if let Some(reason) = &self.uncertainty {
            facts.mark_uncertain(reason);
        }
        if !self.actions.is_empty() {
            facts.mark_simulated();
        }
        self.actions.iter().for_each(|action| action.simulate(facts));
        Outcome { comment: self.would, changes: self.changes, value: Value::Null }
    }

    /// The real run. If the first action fails, the planned changes are not reported, but what
    /// the action itself added is.
    pub async fn perform(self, writer: &Writer, facts: &mut Facts) -> (Outcome, Option<Failure>) {
        let planned = self.changes;
        facts.has_written |= !self.actions.is_empty();
        let mut outcome =
            Outcome { comment: self.did, changes: planned.clone(), value: Value::Null };
        for (index, action) in self.actions.iter().enumerate() {
            match action.perform(writer, &mut outcome).await {
                Ok(()) if action.is_plain_file_write() => {
                    action.simulate(facts);
                    facts.forget_all_but_files();
                }
                Ok(()) => facts.forget(),
                Err(failure) => {
                    facts.forget();
                    outcome.changes.retain(|key, value| planned.get(key) != Some(value));
                    if index > 0 {
                        let progress = format!("{index} of {} steps", self.actions.len());
                        outcome.changes.insert("partly done".into(), progress.into());
                    }
                    return (outcome, Some(failure));
                }
            }
        }
        (outcome, None)
    }
}

type Effect = Box<dyn Fn(&mut Facts) + Send + Sync>;

/// The usual action: one script on the host, which must exit 0.
pub struct Script {
    doing: String,
    request: Request,
    effect: Effect,
}

impl Script {
    /// `doing` follows "could not": "restart nginx".
    pub fn new(doing: impl Into<String>, request: Request) -> Self {
        Self { doing: doing.into(), request, effect: Box::new(Facts::mark_unknown_effect) }
    }

    /// Says what the script does, so that a dry run stays certain after it.
    pub fn with_effect(self, effect: impl Fn(&mut Facts) + Send + Sync + 'static) -> Self {
        Self { effect: Box::new(effect), ..self }
    }
}

#[async_trait]
impl Action for Script {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        writer.must(&self.doing, self.request.clone()).await.map(drop)
    }

    fn simulate(&self, facts: &mut Facts) {
        (self.effect)(facts);
    }
}
