//! Where the orchestrator calls on a roll.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Args, Module};
use saltern_model::{Diagnostic, list_briefly};

use super::declared::Declared;
use super::request::PLAN_KEY;
use super::{RollRequest, rehearsal, start, verbs};
use crate::journal::Plan;
use crate::orchestration::{OfflineCheck, Policy, Procedure, RestartPolicy, RunContext};
use crate::run::StateResult;
use crate::{Fleet, ResumeOptions, Settings};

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
        vec![verbs::module()]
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
        Ok(start::enter(fleet, &Declared::read(fleet).await?, &RollRequest::of(plan)?)?)
    }

    async fn step(
        &self,
        context: &Arc<RunContext>,
        name: &str,
        function: &str,
        args: &Args,
    ) -> StateResult {
        verbs::run(context, name, function, args).await.unwrap_or_else(StateResult::from)
    }

    async fn check_offline(
        &self,
        fleet: &Arc<Fleet>,
        sls: &mut Vec<String>,
        is_whole_project: bool,
    ) -> OfflineCheck {
        rehearsal::check(fleet, sls, is_whole_project).await
    }
}
