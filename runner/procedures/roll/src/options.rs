//! What an admin has asked of a roll. The journal keeps it, so that a resume needs no flags.

use saltern_cluster::roll::{Amount, Role};
use saltern_journal::Plan;
use saltern_model::{Code, Diagnostic, did_you_mean};
use serde::{Deserialize, Serialize};

/// Where the journal's plan has them.
pub(crate) const PLAN_KEY: &str = "roll";

/// Spans are in seconds. This is a stored format, and `pillar.rolling.options` too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct RollRequest {
    /// Only these, if any are named.
    pub groups: Vec<String>,
    pub roles: Vec<String>,
    /// Every server that this roll has not made is stale.
    pub force: bool,
    /// So are these, by name or id.
    pub replace: Vec<String>,
    /// The kinds of loss that do not stop it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    pub cloudonly: bool,
    pub max_surge: Option<String>,
    pub max_unavailable: Option<String>,
    pub bastion_interval: f64,
    pub control_plane_interval: f64,
    pub node_interval: f64,
    pub post_drain_delay: f64,
    pub drain_timeout: f64,
    pub validation_timeout: f64,
    pub boot_timeout: f64,
    pub validate_count: u32,
    /// Goes on the servers that this roll makes.
    pub mark: String,
}

impl Default for RollRequest {
    fn default() -> Self {
        Self {
            groups: Vec::new(),
            roles: Vec::new(),
            force: false,
            replace: Vec::new(),
            allow: Vec::new(),
            cloudonly: false,
            max_surge: None,
            max_unavailable: None,
            bastion_interval: 15.0,
            control_plane_interval: 15.0,
            node_interval: 15.0,
            post_drain_delay: 5.0,
            drain_timeout: 900.0,
            validation_timeout: 900.0,
            boot_timeout: 600.0,
            validate_count: 2,
            mark: saltern_journal::random_word(),
        }
    }
}

impl RollRequest {
    pub(crate) fn of(plan: &Plan) -> Result<Self, Diagnostic> {
        Self::deserialize(plan.procedure.get(PLAN_KEY).unwrap_or(&serde_json::Value::Null)).map_err(
            |error| {
                Diagnostic::error(
                    Code::JournalUnreadable,
                    format!("the journal lacks the roll's options: {error}"),
                )
                .hint("run `saltern roll --yes`, which continues from the servers' current state")
            },
        )
    }

    pub(crate) fn interval(&self, role: Role) -> f64 {
        match role {
            Role::Bastion => self.bastion_interval,
            Role::ControlPlane => self.control_plane_interval,
            Role::Node => self.node_interval,
        }
    }

    pub(crate) fn roles(&self) -> Result<Vec<Role>, Diagnostic> {
        let role = |name: &String| {
            Role::named(name).ok_or_else(|| {
                let hint = did_you_mean(name, Role::NAMES)
                    .unwrap_or_else(|| format!("the roles are {}", Role::NAMES.join(", ")));
                Diagnostic::error(Code::Usage, format!("there is no role `{name}`")).hint(hint)
            })
        };
        self.roles.iter().map(role).collect()
    }

    /// The surge and the unavailability that the flags ask for.
    pub(crate) fn amounts(&self) -> Result<[Option<Amount>; 2], Diagnostic> {
        let read = |flag, text: &Option<String>| {
            text.as_deref().map(str::parse::<Amount>).transpose().map_err(|error| {
                Diagnostic::error(Code::Usage, format!("{flag}: {error}")).hint("write 2, or 25%")
            })
        };
        Ok([
            read("--max-surge", &self.max_surge)?,
            read("--max-unavailable", &self.max_unavailable)?,
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use saltern_orchestrator::Procedure;

    #[test]
    fn a_roll_in_the_journals_first_format_stays_readable() {
        let plan: Plan =
            serde_json::from_str(include_str!("../../../../tests/frozen/plan-1.json")).unwrap();
        assert_eq!(crate::RollProcedure.title(&plan), "roll of nodes");
        let roll = RollRequest::of(&plan).unwrap();
        assert_eq!((roll.force, roll.max_surge.as_deref()), (true, Some("25%")));
        assert_eq!((roll.mark.as_str(), roll.drain_timeout), ("5f0c9a7e41d2b368", 60.0));
    }
}
