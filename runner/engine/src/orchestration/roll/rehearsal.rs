//! The playbook, rendered for a made-up server: before a roll, and for `check`.

use std::sync::Arc;

use crate::orchestration::OfflineCheck;
use saltern_cluster::roll::Role;
use saltern_model::{Code, Diagnostic, Value};

use super::super::script::Script;
use super::assessment::Assessed;
use super::census::{Census, Leftovers};
use super::declared::Declared;
use super::errand::{Errand, Errands};
use super::joining::Invitation;
use super::spec::{Particulars, Spec};
use super::{ROLLING, RollRequest, start};
use crate::Fleet;
use crate::fleet::Setback;

/// What a rehearsal went through.
#[derive(Default)]
pub(crate) struct Rehearsal {
    /// The orchestration files.
    pub(crate) files: Vec<String>,
    /// What the states of a joining server would find in the pillar.
    pub(crate) pillar: Value,
    pub(crate) findings: Vec<Diagnostic>,
}

/// A roll's files make sense only with what it puts in the pillar, so they are taken out of `sls`.
pub(super) async fn check(
    fleet: &Arc<Fleet>,
    sls: &mut Vec<String>,
    is_whole_project: bool,
) -> OfflineCheck {
    let Rehearsal { mut files, pillar, findings } = review(fleet).await;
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
async fn review(fleet: &Arc<Fleet>) -> Rehearsal {
    let mut all = Rehearsal::default();
    let pillar = fleet.runner.pillar(fleet).await;
    if !pillar.is_ok_and(|pillar| pillar.traverse("roll:groups", ":").is_some()) {
        return all;
    }
    all.files.extend(["roll", "roll.adopt"].map(String::from));
    let request = RollRequest::default();
    let reviewing = async {
        let declared = Declared::read(fleet).await?;
        let fleet = start::enter(fleet, &declared, &request)?;
        for group in &declared.groups {
            let errands = Errands { declared: &declared, group, request: &request };
            errands.rehearse(&fleet, &Spec::as_written(&fleet, group).await?, &mut all).await?;
        }
        let mut base =
            Value::clone(&*fleet.runner.pillar(&fleet).await.map_err(Setback::into_diagnostics)?);
        base.merge(std::mem::take(&mut all.pillar));
        all.pillar = Value::map([(ROLLING, base.get(ROLLING).cloned())]);
        Ok::<_, Vec<Diagnostic>>(())
    };
    let findings = reviewing.await.err().unwrap_or_default();
    Rehearsal { findings, ..all }
}

impl Errands<'_> {
    /// Finds a mistake in an admin's copy of a file, or in a hook, before anything is deleted.
    pub async fn rehearse(
        &self,
        fleet: &Arc<Fleet>,
        spec: &Spec,
        record: &mut Rehearsal,
    ) -> Result<(), Vec<Diagnostic>> {
        let Self { declared, group, request } = *self;
        let particulars = Particulars::sample(group, 'a', 'a');
        let census = Census::sample(declared, group, &particulars.name);
        let is_refused =
            request.cloudonly && (spec.takes_token || group.joins_by_ssh || group.has_etcd);
        let Some(machine) = census.machines.first().filter(|_| !is_refused) else { return Ok(()) };
        let join = self.join(
            &census,
            spec,
            machine,
            group.joins_by_ssh.then(|| Invitation::sample('a')),
        )?;
        record.pillar = Value::map([(ROLLING, join.rolling.clone())]);
        let mut retire =
            self.retire(&census, &Assessed { machine, reasons: Vec::new(), fault: None })?;
        if !request.cloudonly && group.role != Role::Bastion {
            let server = retire.rolling.entry("server".into()).or_default();
            server.merge(Value::map([("node", &particulars.name)]));
        }
        let create = self.create(fleet, &census, spec, &particulars).await?;
        let errands = [self.sweep(&census, spec, &Leftovers::default())?, retire, join, create];
        let source = |it: &Errand| it.source(vec![format!("roll.{}", it.kind.name())], it.kind.name(), None);
        let mut sources: Vec<_> = errands.iter().map(source).collect();
        record.files.extend(sources.iter().flat_map(|source| source.sls.clone()));
        record
            .files
            .extend(group.hooks.clone());
        while let Some(source) = sources.pop() {
            record.files.extend(source.sls.clone());
            let script = Script::render(fleet, &source).await.map_err(Setback::into_diagnostics)?;
            sources.extend(script.stages.into_iter().filter_map(|stage| stage.nested));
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
