//! The playbook, rendered for a made-up server: before a roll, and for `check`.

use std::sync::Arc;

use saltern_cluster::roll::Role;
use saltern_engine::{Fleet, HostError};
use saltern_model::{Code, Diagnostic, Value};
use saltern_orchestrator::{OfflineCheck, Orchestration, OrchestrationRef};

use super::start;
use crate::ROLLING;
use crate::config::Declared;
use crate::inventory::{Assessed, InstanceParams, Inventory, Leftovers, Spec};
use crate::join::JoinToken;
use crate::options::RollRequest;
use crate::reconcile::{Operation, Operations};

/// What rendering the playbook offline went through.
#[derive(Default)]
pub(crate) struct RenderedFiles {
    /// The orchestration files.
    pub(crate) files: Vec<String>,
    /// What the states of a joining server would find in the pillar.
    pub(crate) pillar: Value,
    pub(crate) findings: Vec<Diagnostic>,
}

/// A roll's files make sense only with what it puts in the pillar, so they are taken out of `sls`.
pub(crate) async fn check_files(
    fleet: &Arc<Fleet>,
    sls: &mut Vec<String>,
    is_whole_project: bool,
) -> OfflineCheck {
    let RenderedFiles { mut files, pillar, findings } = review(fleet).await;
    if files.is_empty() {
        let idle = fleet.project.take_copies(sls, "roll").into_iter().map(|name| {
            let message = format!("`{name}` is not checked, since the pillar has no `roll:groups`");
            Diagnostic::warning(Code::NotChecked, message).hint("declare the groups")
        });
        return OfflineCheck { not_checked: idle.collect(), ..OfflineCheck::default() };
    }
    if !is_whole_project && !sls.iter().any(|name| files.contains(name)) {
        return OfflineCheck::default();
    }
    sls.retain(|name| !files.contains(name));
    files.retain(|name| !fleet.project.is_shipped(name) || name == "roll");
    OfflineCheck { files, findings, pillar, ..OfflineCheck::default() }
}

/// Asks no cloud and no cluster. A pillar that declares no group gives nothing.
async fn review(fleet: &Arc<Fleet>) -> RenderedFiles {
    let mut all = RenderedFiles::default();
    let pillar = fleet.runner.pillar(fleet).await;
    if !pillar.is_ok_and(|pillar| pillar.traverse("roll:groups", ":").is_some()) {
        return all;
    }
    all.files.extend(["roll", "roll.adopt"].map(String::from));
    let request = RollRequest::default();
    let reviewing = async {
        let declared = Declared::read(fleet).await?;
        let fleet = start::with_rolling(fleet, &declared, &request)?;
        // `roll.adopt` has steps only for the servers that it is given.
        let servers = Value::map([(ROLLING, Value::map([("servers", Value::List(Vec::new()))]))]);
        for name in all.files.iter().filter(|name| !fleet.project.is_shipped(name)) {
            let mut source = OrchestrationRef::default();
            (source.sls, source.pillar) = (vec![name.clone()], servers.clone());
            Orchestration::render(&fleet, &source).await.map_err(HostError::into_diagnostics)?;
        }
        for group in &declared.groups {
            let operations = Operations { declared: &declared, group, request: &request };
            operations
                .render_offline(&fleet, &Spec::as_written(&fleet, group).await?, &mut all)
                .await?;
        }
        let mut base =
            Value::clone(&*fleet.runner.pillar(&fleet).await.map_err(HostError::into_diagnostics)?);
        base.merge(std::mem::take(&mut all.pillar));
        all.pillar = Value::map([(ROLLING, base.get(ROLLING).cloned())]);
        Ok::<_, Vec<Diagnostic>>(())
    };
    let findings = reviewing.await.err().unwrap_or_default();
    RenderedFiles { findings, ..all }
}

impl Operations<'_> {
    /// Finds a mistake in an admin's copy of a file, or in a hook, before anything is deleted.
    pub async fn render_offline(
        &self,
        fleet: &Arc<Fleet>,
        spec: &Spec,
        record: &mut RenderedFiles,
    ) -> Result<(), Vec<Diagnostic>> {
        let Self { declared, group, request } = *self;
        let params = InstanceParams::sample(group, 'a', 'a');
        let inventory = Inventory::sample(declared, group, &params.name);
        let is_refused =
            request.cloudonly && (spec.takes_token || group.joins_by_ssh || group.has_etcd);
        let Some(machine) = inventory.machines.first().filter(|_| !is_refused) else {
            return Ok(());
        };
        let join = self.join(
            &inventory,
            spec,
            machine,
            group.joins_by_ssh.then(|| JoinToken::sample('a')),
        )?;
        record.pillar = Value::map([(ROLLING, join.rolling.clone())]);
        let mut retire =
            self.retire(&inventory, &Assessed { machine, reasons: Vec::new(), fault: None })?;
        if !request.cloudonly && group.role != Role::Bastion {
            let server = retire.rolling.entry("server".into()).or_default();
            server.merge(Value::map([("node", &params.name)]));
        }
        let create = self.create(fleet, &inventory, spec, &params).await?;
        let operations =
            [self.sweep(&inventory, spec, &Leftovers::default(), &[])?, retire, join, create];
        let source = |it: &Operation| {
            it.source(vec![format!("roll.{}", it.kind.name())], it.kind.name(), None)
        };
        let mut sources: Vec<_> = operations.iter().map(source).collect();
        record.files.extend(sources.iter().flat_map(|source| source.sls.clone()));
        record.files.extend(group.hooks.clone());
        while let Some(source) = sources.pop() {
            record.files.extend(source.sls.clone());
            let orchestration =
                Orchestration::render(fleet, &source).await.map_err(HostError::into_diagnostics)?;
            sources.extend(orchestration.steps.into_iter().filter_map(|step| step.nested));
        }
        let is_missing = |sls: &&String| fleet.project.path_of(sls).is_none();
        match group.states.iter().find(is_missing) {
            Some(sls) => Err(group
                .invalid(format!("has `{sls}` under `states`, and there is no such SLS"))
                .into()),
            None => Ok(()),
        }
    }
}
