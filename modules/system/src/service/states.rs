//! What each state of `service` asks of a unit.

use saltern_contract::files::Files;
use saltern_contract::{Args, Decision, Facts, Halt, Observed, Query, Signature, State, StateSpec};
use saltern_model::{Map, Value};

use super::unit::{Status, Unit};
use super::verbs::{Verb, to_change};
use crate::common::check_words;
use crate::script::refuse_unless_simulated;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Running,
    Dead,
    Enabled,
    Disabled,
    Masked,
    Unmasked,
}

impl Goal {
    pub fn state(self, signature: Signature) -> StateSpec {
        StateSpec::new(signature, move |args, _| {
            check_words(args, &["name"])?;
            Ok(Box::new(Service { goal: self, unit: Unit::named(args.name()), args: args.clone() }))
        })
    }

    fn reached(self) -> &'static str {
        match self {
            Self::Running => "already running",
            Self::Dead => "already stopped",
            Self::Enabled => "already enabled",
            Self::Disabled => "already disabled",
            Self::Masked => "already masked",
            Self::Unmasked => "not masked",
        }
    }
}

struct Service {
    goal: Goal,
    unit: Unit,
    args: Args,
}

impl State for Service {
    fn needs(&self) -> Vec<Query> {
        vec![Query::host(self.unit.clone())]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let status = facts.host(&self.unit)?;
        if facts.is_recording() {
            self.has_file(facts)?;
        }
        if !status.exists {
            match self.goal {
                Goal::Running | Goal::Enabled => self.expect_unit(facts)?,
                Goal::Masked => {}
                _ => return Ok(Decision::done("there is no such unit")),
            }
        } else if matches!(self.goal, Goal::Running | Goal::Enabled)
            && facts.has_simulated()
            && !self.has_file(facts)?
        {
            facts.mark_uncertain("an earlier state may remove the unit's file");
        }
        let verbs = self.verbs(&status)?;
        if verbs.is_empty() && !status.stale {
            return Ok(Decision::done(self.goal.reached()));
        }
        let change = to_change(&self.args, facts, &status, &verbs)?;
        Ok(if self.args.flag_if_declared("no_block") { change } else { change.then_confirm() }
            .into())
    }

    /// Being enabled does not make a service read its settings again.
    fn reacts_after(&self, changes: &Map) -> bool {
        !changes.keys().any(|done| done.to_string().contains("started"))
    }

    fn react(&self, facts: &Facts) -> Observed<Option<Decision>> {
        if self.goal != Goal::Running {
            return Ok(None);
        }
        let verb = match (self.args.flag("reload"), self.args.flag("force")) {
            (true, true) => Verb::ForceReload,
            (true, false) => Verb::Reload,
            (false, _) => Verb::Restart,
        };
        Ok(Some(to_change(&self.args, facts, &*facts.host(&self.unit)?, &[verb])?.into()))
    }
}

impl Service {
    fn has_file(&self, facts: &Facts) -> Observed<bool> {
        let files = facts.files();
        let entries = Files::together(self.unit.files().iter().map(|path| files.target(path)))?;
        Ok(entries.iter().any(Option::is_some))
    }

    /// Refuses, unless a dry run has simulated something that may bring the unit.
    fn expect_unit(&self, facts: &Facts) -> Observed<()> {
        if facts.has_simulated() && self.has_file(facts)? {
            facts.mark_uncertain("systemd has not read the unit's new files");
            return Ok(());
        }
        let name = &self.unit.0;
        if facts.is_invented() {
            let package = name.strip_suffix(".service").unwrap_or(name);
            if self.has_file(facts)? || crate::pkg::is_installed(facts, package)? {
                return Ok(());
            }
        }
        refuse_unless_simulated(
            facts,
            format!("there is no unit {name}; install it first, or check the name"),
        )
    }

    fn enable(&self) -> Option<bool> {
        match self.goal {
            Goal::Enabled => Some(true),
            Goal::Disabled => Some(false),
            _ => self.args.get_if_declared("enable").map(Value::is_truthy),
        }
    }

    fn verbs(&self, status: &Status) -> Observed<Vec<Verb>> {
        let runtime = self.args.flag_if_declared("runtime");
        let masked_so = status.install == if runtime { "masked-runtime" } else { "masked" };
        let mut verbs = Vec::new();
        match self.goal {
            Goal::Masked if !masked_so && status.install != "masked" => {
                verbs.push(Verb::Mask { runtime })
            }
            Goal::Unmasked if masked_so => verbs.push(Verb::Unmask { runtime }),
            Goal::Running | Goal::Enabled if status.is_masked() => verbs.push(self.unmask(status)?),
            // First, as a unit that was named by its alias cannot be found once it is disabled.
            Goal::Dead if !status.is_stopped() => verbs.push(Verb::Stop),
            _ => {}
        }
        match self.enable() {
            Some(true) if !status.is_enabled() => verbs.push(Verb::Enable),
            Some(false) if status.install == "enabled" => verbs.push(Verb::Disable),
            _ => {}
        }
        if self.goal == Goal::Running && !status.is_running() {
            verbs.push(Verb::Start);
        }
        Ok(verbs)
    }

    fn unmask(&self, status: &Status) -> Observed<Verb> {
        let runtime = status.install == "masked-runtime";
        let key = if runtime { "unmask_runtime" } else { "unmask" };
        match self.args.flag(key) {
            true => Ok(Verb::Unmask { runtime }),
            false => Err(Halt::refuse(format!("{} is masked; set `{key}: true`", self.unit.0))),
        }
    }
}
