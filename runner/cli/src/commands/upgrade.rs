//! `saltern upgrade`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use saltern_engine::ReleaseSelector;
use saltern_orchestrator::{Orchestrated, RunOptions};
use saltern_review::Expecting;
use saltern_upgrade::Upgrade;

use super::run_flags::{OptionFlags, ReadFlags, RunFlags};
use super::{Ended, confirm};
use crate::arguments::Common;
use crate::output::{self, RunPrinter};
use crate::procedures::PROCEDURES;
use crate::session::Session;

pub const HELP: &str = "\
Examples:
  saltern upgrade plan                                 What the cluster runs, and where it can go
  saltern upgrade plan --to 1.34.3                     Every problem, then the steps
  saltern upgrade apply --to 1.34.3 --set batch=3      Three workers at a time
  saltern upgrade plan --to 1.34.3 --set folder=DIR    Which files a site with no internet needs
  saltern upgrade apply --release acme-2.4.2.tgz       A vendor's release";

#[derive(Args)]
pub struct UpgradeFlags {
    #[command(subcommand)]
    command: Option<UpgradeCommand>,
    /// The version; with no command, this shows the plan
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
}

#[derive(Subcommand)]
enum UpgradeCommand {
    /// Show the steps and what they would change, and write nothing
    Plan {
        #[command(flatten)]
        release: ReleaseFlags,
        /// Save the plan, for `upgrade apply --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Ask no host: go by what `facts save --observe` has recorded
        #[arg(long, conflicts_with = "out")]
        offline: bool,
        #[command(flatten)]
        read: ReadFlags,
    },
    /// Run the upgrade, or continue it
    Apply {
        #[command(flatten)]
        release: ReleaseFlags,
        /// Refuse if the hosts or the playbooks have changed since this plan was saved
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Refuse any work but that with this digest, which `saltern diff` prints
        #[arg(long, value_name = "DIGEST", conflicts_with = "plan")]
        expect: Option<String>,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        run_options: RunFlags,
    },
}

#[derive(Args)]
pub struct ReleaseFlags {
    /// The version, from the project's releases/ or the shipped ones
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// A release's bundle or folder
    #[arg(long, value_name = "FILE|DIR")]
    release: Option<PathBuf>,
    /// The product, if several have that version
    #[arg(long, value_name = "NAME")]
    product: Option<String>,
    /// The version of hosts that have no record and show none
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// The patch version to use for an intermediate minor; by default the newest available
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    via: Vec<String>,
    #[command(flatten)]
    options: OptionFlags,
}

impl From<ReleaseFlags> for Upgrade {
    fn from(ReleaseFlags { to, release, product, from, via, options }: ReleaseFlags) -> Self {
        Self {
            selector: ReleaseSelector { to, release, product },
            from,
            via,
            options: options.into(),
            ..Self::default()
        }
    }
}

pub async fn run(common: &Common, UpgradeFlags { command, to }: UpgradeFlags) -> Ended {
    let offline = matches!(command, Some(UpgradeCommand::Plan { offline: true, .. }));
    let session = Session::open_for_run(common, &[], offline)?;
    let digest = match &command {
        Some(UpgradeCommand::Apply { expect, .. }) => expect.clone(),
        _ => None,
    };
    let (dry_run, mut upgrade) =
        command.map_or_else(|| (true, Upgrade::default()), |it| upgrade_of(it, &session));
    upgrade.selector.to = upgrade.selector.to.or(to);
    if digest.is_some() {
        upgrade
            .confine_to_review(&session.project)
            .map_err(|errors| session.printer.refuse(errors))?;
    }
    let done = session
        .with_approved_fleet(common, (digest, Expecting::Upgrade), dry_run, async |fleet| {
            let overview = match dry_run && upgrade.save.is_none() {
                true => saltern_upgrade::overview(fleet, &upgrade.selector).await,
                false => None,
            };
            match overview {
                Some(Ok(overview)) => (Orchestrated::empty(fleet), Some(overview)),
                Some(Err(error)) => (Orchestrated::refused(fleet, error), None),
                None => (saltern_upgrade::upgrade(fleet, PROCEDURES, upgrade).await, None),
            }
        })
        .await?;
    Ok(match done {
        (done, Some(overview)) => output::overview(&session.printer, &done.report, &overview),
        (done, None) => {
            RunPrinter::new(&session.printer, common.place()).orchestrated(&done, dry_run)
        }
    })
}

/// Whether it is a dry run, and what to do.
fn upgrade_of(command: UpgradeCommand, session: &Session) -> (bool, Upgrade) {
    match command {
        UpgradeCommand::Plan { release, out, read, .. } => {
            let run_options = RunOptions { lock_options: read.into(), ..RunOptions::default() };
            (true, Upgrade { save: out, run_options, ..release.into() })
        }
        UpgradeCommand::Apply { release, plan, yes, run_options, .. } => (
            false,
            Upgrade {
                expect: plan,
                run_options: run_options.into(),
                confirm: (!yes)
                    .then(|| confirm::ask_first(session, "the upgrade", "`saltern upgrade plan`")),
                ..release.into()
            },
        ),
    }
}
