//! `saltern facts`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Subcommand;
use saltern_engine::{Environment, Fleet, FleetObservations};
use saltern_model::Diagnostic;
use saltern_orchestrator::Extent;
use saltern_review::Observing;
use saltern_upgrade::Upgrade;

use super::Ended;
use super::upgrade::ReleaseFlags;
use crate::arguments::Common;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Facts {
    /// Ask the hosts and the cluster, and write their answers, less any secret, into a folder
    Save {
        #[arg(value_name = "DIR")]
        into: PathBuf,
        /// What to observe [default: the top file's, the orchestrations and the releases]
        #[arg(requires = "observe")]
        sls: Vec<String>,
        /// Also record what the states observe in a dry run, for --offline and `saltern test`
        #[arg(long)]
        observe: bool,
        #[command(flatten, next_help_heading = "An upgrade to observe")]
        release: ReleaseFlags,
    },
}

pub async fn run(common: &Common, Facts::Save { into, sls, observe, release }: Facts) -> Ended {
    let session = Session::open(common)?;
    // Beside the project, unless the shell's own folder has it already.
    let folder = if into.exists() { into } else { session.project.settings.folder.join(into) };
    let upgrade = Upgrade::from(release);
    let is_observing = observe || upgrade.selector != Default::default();
    let environment = Environment {
        lookup_recorder: Some(Default::default()),
        observations: is_observing.then(|| Arc::new(FleetObservations::recording())),
        ..session.environment(false)
    };
    let saved = session
        .with_fleet_in(environment, async |fleet| {
            let observing = match is_observing {
                true => Some(dry_runs(fleet, &sls, upgrade).await?),
                false => None,
            };
            saltern_review::save_facts(fleet, PROCEDURES, &folder, observing).await
        })
        .await?;
    let report = saved.map_err(|errors| session.printer.refuse(errors))?;
    Ok(session.printer.saved(&report, &folder.to_string_lossy()))
}

async fn dry_runs(
    fleet: &Arc<Fleet>,
    sls: &[String],
    upgrade: Upgrade,
) -> Result<Observing, Vec<Diagnostic>> {
    let mut observing = Observing::playbooks(fleet, PROCEDURES, sls).await?;
    let is_asked_for = upgrade.selector != Default::default();
    let selectors = match is_asked_for {
        true => vec![upgrade.selector.clone()],
        false if sls.is_empty() => saltern_upgrade::releases(&fleet.project, Extent::All),
        false => Vec::new(),
    };
    for selector in selectors {
        let folder = selector.release.as_ref().map(|it| it.display().to_string());
        let what = format!("the upgrade to {}", selector.to.clone().or(folder).unwrap_or_default());
        let upgrade = Upgrade { selector, ..upgrade.clone() };
        let planned = saltern_upgrade::upgrade(&observing.fleet, PROCEDURES, upgrade).await;
        // A plan that finds a fault in the cluster has still observed it.
        observing.note(&what, &planned.report, is_asked_for && planned.steps.is_empty()).await?;
    }
    Ok(observing)
}
