//! Where the orchestrator calls on a roll.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Args, Module};
use saltern_engine::{Fleet, Settings, StateResult};
use saltern_journal::Plan;
use saltern_model::{Diagnostic, list_briefly};
use saltern_orchestrator::{
    OfflineCheck, Policy, Procedure, RestartPolicy, ResumeOptions, RunContext,
};

use crate::commands::{check_files, with_rolling};
use crate::config::Declared;
use crate::options::{PLAN_KEY, RollRequest};
use crate::reconcile::{module, run_state};

pub struct RollProcedure;

#[async_trait]
impl Procedure for RollProcedure {
    fn claims(&self, plan: &Plan) -> bool {
        plan.procedure.contains_key(PLAN_KEY)
    }

    fn title(&self, plan: &Plan) -> String {
        format!("roll of {}", list_briefly(&RollRequest::of(plan).unwrap_or_default().groups))
    }

    fn modules(&self, _: &Settings) -> Vec<Module> {
        vec![module()]
    }

    fn policy(&self) -> Policy {
        Policy {
            restart: RestartPolicy::ReplacesOwnKind,
            finds_its_hosts: true,
            ..Policy::default()
        }
    }

    async fn reopen(
        &self,
        fleet: &Arc<Fleet>,
        plan: &mut Plan,
        options: &ResumeOptions,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        options.refuse_values()?;
        Ok(with_rolling(fleet, &Declared::read(fleet).await?, &RollRequest::of(plan)?)?)
    }

    async fn step(
        &self,
        context: &Arc<RunContext>,
        name: &str,
        function: &str,
        args: &Args,
    ) -> StateResult {
        run_state(context, name, function, args).await.unwrap_or_else(StateResult::from)
    }

    async fn check_offline(
        &self,
        fleet: &Arc<Fleet>,
        sls: &mut Vec<String>,
        is_whole_project: bool,
    ) -> OfflineCheck {
        check_files(fleet, sls, is_whole_project).await
    }
}
