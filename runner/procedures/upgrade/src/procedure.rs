//! Where the orchestrator calls on an upgrade.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Failure, Module};
use saltern_engine::{Fleet, Host, Settings};
use saltern_journal::{Journal, Plan, PlannedStep, StepState};
use saltern_model::Diagnostic;
use saltern_orchestrator::{
    Extent, OfflineCheck, OfflinePlan, Policy, Procedure, RestartPolicy, ResumeOptions, RunContext,
};

use crate::{catalog, nodes, offline, progress, record};

pub struct UpgradeProcedure;

#[async_trait]
impl Procedure for UpgradeProcedure {
    fn claims(&self, plan: &Plan) -> bool {
        plan.release.is_some() && plan.procedure.is_empty()
    }

    fn title(&self, plan: &Plan) -> String {
        let title = plan.release.as_ref().map(|it| {
            let further = it.next.last().map(|last| format!(", on the way to {}", last.version));
            format!("upgrade of {} to {}{}", it.product, it.version, further.unwrap_or_default())
        });
        title.unwrap_or_else(|| "upgrade".into())
    }

    fn hooks_key(&self, plan: &Plan) -> String {
        plan.release.as_ref().map(|release| release.product.clone()).unwrap_or_default()
    }

    fn modules(&self, settings: &Settings) -> Vec<Module> {
        vec![record::module(settings)]
    }

    fn policy(&self) -> Policy {
        Policy { restart: RestartPolicy::ResumeOnly, has_work_at_finish: true, ..Policy::default() }
    }

    fn recall_hosts(&self, plan: &Plan) -> Vec<(String, String)> {
        let nodes = plan.release.iter().flat_map(|release| &release.nodes);
        nodes.filter_map(|(id, node)| Some((id.clone(), node.address.clone()?))).collect()
    }

    async fn reopen(
        &self,
        fleet: &Arc<Fleet>,
        plan: &mut Plan,
        options: &ResumeOptions,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        let Some(planned) = plan.release.as_mut().map(Arc::make_mut) else {
            return Ok(fleet.clone());
        };
        catalog::reopen(fleet, planned, options.release.as_deref(), &options.values).await
    }

    async fn on_start(&self, context: &RunContext) -> Result<(), Failure> {
        progress::begin(context).await
    }

    async fn on_host_step(
        &self,
        context: &RunContext,
        step: &PlannedStep,
        host: &Host,
        state: StepState,
    ) -> Result<(), Failure> {
        progress::mark(context, step, host, state).await
    }

    async fn on_finish(&self, context: &RunContext) -> Result<(), Failure> {
        nodes::untaint(&context.fleet, context.plan().release.as_deref())
            .await
            .into_iter()
            .for_each(|it| context.warn(it));
        progress::complete(context).await
    }

    async fn on_abort(&self, fleet: &Arc<Fleet>, journal: &Arc<Journal>) -> Option<Diagnostic> {
        let release = journal.run().plan.release.clone();
        let tainted = nodes::untaint(fleet, release.as_deref()).await;
        progress::abandon(fleet, journal).await.or(tainted)
    }

    async fn simulate_start(&self, fleet: &Fleet, plan: &Plan) {
        progress::simulate_start(fleet, plan.release.as_deref()).await;
    }

    async fn simulate_host_step(
        &self,
        fleet: &Fleet,
        plan: &Plan,
        step: &PlannedStep,
        host: &Host,
    ) {
        progress::simulate_host_step(
            fleet,
            host,
            plan.release.as_deref().filter(|_| step.takes_version),
        )
        .await;
    }

    async fn simulate_finish(&self, fleet: &Fleet, plan: &Plan) {
        progress::simulate_finish(fleet, plan.release.as_deref()).await;
    }

    async fn offline_plans(&self, fleet: &Arc<Fleet>, extent: Extent) -> Vec<OfflinePlan> {
        offline::plans(fleet, offline::releases(&fleet.project, extent)).await
    }

    async fn offline_plans_of(&self, fleet: &Arc<Fleet>, sls: &str) -> Vec<OfflinePlan> {
        offline::plans(fleet, offline::releases_that_run(fleet, sls)).await
    }

    async fn check_offline(
        &self,
        fleet: &Arc<Fleet>,
        sls: &mut Vec<String>,
        is_whole_project: bool,
    ) -> OfflineCheck {
        let mut releases = offline::releases(&fleet.project, Extent::All);
        releases.retain(|_| is_whole_project);
        if !fleet.project.take_copies(sls, "upgrade.kubeadm").is_empty() {
            releases.push(catalog::newest_shipped());
        }
        let mut plans = offline::plans(fleet, releases).await;
        if is_whole_project {
            plans.extend(offline::hooks_of_shipped(fleet).await);
        }
        OfflineCheck { plans, ..OfflineCheck::default() }
    }
}
