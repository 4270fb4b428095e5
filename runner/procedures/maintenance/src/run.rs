//! From a task to its run: settle what it needs, make a dry run, ask, and start.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use saltern_engine::{Fleet, Report, Verdict};
use saltern_journal::{JournalScan, Plan};
use saltern_model::{Diagnostic, Value};
use saltern_orchestrator::{
    Confirm, ExecutionPlan, Launch, Orchestrated, Procedures, RunOptions, new_plan,
};
use tokio::task::block_in_place;

use crate::hosts::{by_role, etcd_hosts, with_machines};
use crate::procedure::{KEY, Stored};
use crate::{membership, reconfigure, restore};

pub enum Task {
    Restore {
        backup: PathBuf,
        identity: Option<PathBuf>,
    },
    Defrag,
    /// `batch` is of workers. With `force`, a drain takes bare pods and emptyDir data too.
    Patch {
        always_reboot: bool,
        batch: String,
        force: bool,
    },
    /// With `force`, edits by hand are lost.
    Reconfigure {
        batch: String,
        timeout: u32,
        force: bool,
    },
    Add {
        host: String,
        control_plane: bool,
        address: Option<String>,
    },
    Remove {
        node: String,
        force: bool,
    },
}

pub(crate) type Survey = Result<(Arc<Fleet>, Stored), Vec<Diagnostic>>;

impl Task {
    async fn survey(self, fleet: &Arc<Fleet>) -> Survey {
        match self {
            Self::Restore { backup, identity } => {
                restore::survey(fleet, &backup, identity.as_deref()).await
            }
            Self::Defrag => {
                let fleet = with_machines(fleet).await?;
                let hosts = Value::list(etcd_hosts(&fleet).await?.iter().map(|(host, _)| &host.id));
                let stored = Stored::new(
                    &fleet,
                    "defrag",
                    "defragmenting of etcd".into(),
                    Value::map([("hosts", hosts)]),
                );
                Ok((fleet, stored))
            }
            Self::Patch { always_reboot, batch, force } => {
                let (fleet, _, mut settings) = by_role(fleet).await?;
                settings.merge(Value::map([
                    ("always_reboot", Value::from(always_reboot)),
                    ("batch", batch.into()),
                    ("force", force.into()),
                ]));
                let stored = Stored::new(&fleet, "patch", "patching of the hosts".into(), settings);
                Ok((fleet, stored))
            }
            Self::Reconfigure { batch, timeout, force } => {
                reconfigure::survey(fleet, batch, timeout, force).await
            }
            Self::Add { host, control_plane, address } => {
                membership::adding(fleet, &host, control_plane, address).await
            }
            Self::Remove { node, force } => membership::removing(fleet, &node, force).await,
        }
    }
}

/// A fault that the dry run finds leaves no lock, and no run to abort.
pub async fn maintain(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    task: Task,
    mut run_options: RunOptions,
    confirm: Option<Confirm>,
) -> Orchestrated {
    // These are for when the API is down, or takes no writes.
    run_options.lock_options.no_cluster |= matches!(task, Task::Restore { .. } | Task::Defrag);
    let entering = async {
        let (fleet, stored) = task.survey(fleet).await?;
        let plan = Plan {
            sls: vec![format!("{KEY}.{}", stored.task)],
            only: run_options.only.clone(),
            procedure: [(KEY.into(), serde_json::json!(stored))].into_iter().collect(),
            ..new_plan(&fleet)
        };
        Ok((stored.enter(&fleet, &plan).await?, plan))
    };
    let entered: Result<_, Vec<Diagnostic>> = entering.await;
    let (fleet, plan) = match entered {
        Ok(entered) => entered,
        Err(errors) => return Orchestrated::refused(fleet, errors),
    };
    let launch = async |fleet: &Arc<Fleet>| {
        let edit = |execution: &mut ExecutionPlan, report: &mut Report<_>| {
            report.note(None, execution.put_last(&run_options.last, None));
            execution.uses_cluster = true;
            ControlFlow::Continue(())
        };
        Launch::prepare(
            fleet,
            procedures,
            plan.clone(),
            run_options.clone(),
            Report::starting(fleet),
            edit,
        )
        .await
    };
    let dry = fleet.as_dry_run();
    let (planned, mut foreseen) = match launch(&dry).await {
        Ok(launch) => {
            (launch.execution.plan.clone(), launch.start(&dry, JournalScan::default()).await)
        }
        Err(refused) => return refused,
    };
    if fleet.dry_run() {
        return foreseen;
    }
    if foreseen.report.verdict() != Verdict::Fine {
        foreseen.note = Some("the preliminary dry run failed, and nothing was written. Fix the above, and run the same command again".into());
        return foreseen;
    }
    if let Some(Err(error)) =
        confirm.map(|it| block_in_place(|| it(&planned, &foreseen, fleet.stop())))
    {
        return Orchestrated::refused(&fleet, error);
    }
    fleet.forget().await;
    match launch(&fleet).await {
        Ok(launch) => launch.start(&fleet, JournalScan::default()).await,
        Err(refused) => refused,
    }
}
