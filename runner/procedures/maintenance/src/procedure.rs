//! Where the orchestrator calls on these procedures, and what its journal keeps of them.

use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexMap;
use saltern_engine::Fleet;
use saltern_journal::Plan;
use saltern_model::{Code, Diagnostic, Value};
use saltern_orchestrator::{OfflineCheck, Policy, Procedure, RestartPolicy, ResumeOptions};
use serde::{Deserialize, Serialize};

use crate::membership;

/// In the plan and in the pillar, and the folder of the playbooks.
pub(crate) const KEY: &str = "maintenance";
const FORMAT: u32 = 1;

/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    format: u32,
    /// As the command has it.
    pub(crate) task: String,
    /// Follows "the".
    title: String,
    /// By host, for a resume with no roster.
    addresses: IndexMap<String, String>,
    /// The playbooks' `pillar.maintenance`. It holds no secret.
    pub(crate) settings: Value,
}

impl Stored {
    pub(crate) fn new(fleet: &Fleet, task: &str, title: String, settings: Value) -> Self {
        let addresses =
            fleet.hosts.values().filter_map(|it| Some((it.id.clone(), it.destination()?.into())));
        Self { format: FORMAT, task: task.into(), title, addresses: addresses.collect(), settings }
    }

    fn of(plan: &Plan) -> Result<Self, Diagnostic> {
        let stored = plan.procedure.get(KEY).and_then(|it| Self::deserialize(it).ok());
        stored.filter(|it| it.format <= FORMAT).ok_or_else(|| {
            Diagnostic::error(Code::SalternTooOld, "a newer saltern started this run")
                .hint("upgrade saltern first")
        })
    }

    /// The fleet that its playbooks are rendered for.
    pub(crate) async fn enter(
        &self,
        fleet: &Arc<Fleet>,
        plan: &Plan,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        let mut pillar = Value::map([(KEY, self.settings.clone())]);
        match self.task.as_str() {
            "add" => pillar.merge(membership::joining(fleet, &self.settings, &plan.salt).await?),
            "remove" => {}
            _ => return Ok(fleet.with_pillar(&pillar)),
        }
        // The host that comes or goes may have no Node.
        let mut hosts = fleet.hosts.clone();
        for (id, address) in self.addresses.iter().filter(|(id, _)| !fleet.hosts.contains_key(*id))
        {
            hosts.insert(id.clone(), fleet.node_host(id, address)?);
        }
        Ok(fleet.with_hosts(hosts.into_values()).with_pillar(&pillar))
    }
}

pub struct MaintenanceProcedure;

#[async_trait]
impl Procedure for MaintenanceProcedure {
    fn claims(&self, plan: &Plan) -> bool {
        plan.procedure.contains_key(KEY)
    }

    fn title(&self, plan: &Plan) -> String {
        Stored::of(plan).map_or("maintenance".into(), |it| it.title)
    }

    fn policy(&self) -> Policy {
        Policy { restart: RestartPolicy::ResumeOnly, ..Policy::default() }
    }

    fn recall_hosts(&self, plan: &Plan) -> Vec<(String, String)> {
        Stored::of(plan).unwrap_or_default().addresses.into_iter().collect()
    }

    async fn reopen(
        &self,
        fleet: &Arc<Fleet>,
        plan: &mut Plan,
        options: &ResumeOptions,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        options.refuse_values()?;
        Stored::of(plan)?.enter(fleet, plan).await
    }

    async fn check_offline(
        &self,
        fleet: &Arc<Fleet>,
        sls: &mut Vec<String>,
        _: bool,
    ) -> OfflineCheck {
        let warning = |name: String| {
            Diagnostic::warning(
                Code::NotChecked,
                format!("{name} is part of a `saltern cluster` command, which needs the hosts"),
            )
            .hint("try that command with --dry-run")
        };
        let not_checked = fleet.project.take_copies(sls, KEY).into_iter().map(warning).collect();
        OfflineCheck { not_checked, ..OfflineCheck::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::Stored;

    #[test]
    fn format_1_opens_whole() {
        let samples = include_str!("../../../../tests/frozen/maintenance-1.json");
        let opened: Vec<Stored> = serde_json::from_str(samples).unwrap();
        assert_eq!(json!(opened), serde_json::from_str::<Json>(samples).unwrap());
    }
}
