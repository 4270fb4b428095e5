//! `saltern cluster`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use saltern_maintenance::Task;
use saltern_orchestrator::LockOptions;

use super::run_flags::RunFlags;
use super::{Ended, confirm};
use crate::arguments::Common;
use crate::output::{self, RunPrinter};
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Cluster {
    /// Show versions, Nodes, etcd, certificates, due reboots and any unfinished run
    Status,
    /// Save etcd's snapshot with the PKI, the encryption configuration and the manifests
    Backup {
        /// [default: cluster-TIME.tar]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Encrypt it to this public key, with age; repeat it for several
        #[arg(long, value_name = "KEY")]
        recipient: Vec<String>,
    },
    /// Restore etcd from a backup or a snapshot, over SSH alone
    Restore {
        file: PathBuf,
        /// age's identity file, for a backup that is encrypted
        #[arg(long, value_name = "FILE")]
        identity: Option<PathBuf>,
        #[command(flatten)]
        how: How,
    },
    /// Give etcd's unused space back, and disarm its alarm NOSPACE
    Defrag {
        #[command(flatten)]
        how: How,
    },
    /// Write the cluster's configuration and its edits by hand into the project, as pillar and patches
    Adopt {
        /// Replace the files of an earlier adoption
        #[arg(long)]
        force: bool,
        /// List the edits and the files, and write nothing
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Take flags, certificate names, kubelet settings and patches from the pillar to the cluster
    Reconfigure {
        /// Workers at once after the first, or a percentage such as 25%
        #[arg(long, value_name = "N", default_value = "10%")]
        batch: String,
        /// Seconds for a component or a kubelet to come back, before it gets its old file again
        #[arg(long, value_name = "SECONDS", default_value_t = 240)]
        timeout: u32,
        /// Discard manual edits that the project does not have
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        how: How,
    },
    /// Update the hosts' packages, and drain and reboot those that are due
    Patch {
        /// Reboot every host, due or not
        #[arg(long)]
        reboot: bool,
        /// Workers at once, or a percentage such as 25%
        #[arg(long, value_name = "N", default_value = "1")]
        batch: String,
        /// Evict pods with no controller or with emptyDir data too
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        how: How,
    },
    /// Join a host that has an OS, a container runtime and Kubernetes' package repository
    Add {
        /// A host of the roster, or else what ssh takes
        host: String,
        /// As a control-plane host
        #[arg(long)]
        control_plane: bool,
        /// The address that its API server advertises [default: that of its default route]
        #[arg(long, value_name = "IP", requires = "control_plane")]
        address: Option<String>,
        #[command(flatten)]
        how: How,
    },
    /// Drain a Node, take its etcd member out, reset its host and delete it
    Remove {
        node: String,
        /// Evict pods with no controller or with emptyDir data too
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        how: How,
    },
}

#[derive(Args)]
pub struct How {
    /// Show the plan, and write nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    run_options: RunFlags,
}

pub async fn run(common: &Common, command: Cluster) -> Ended {
    let session = Session::open(common)?;
    let (task, How { dry_run, yes, run_options }) = match command {
        Cluster::Status => return status(common, &session).await,
        Cluster::Backup { out, recipient } => {
            let saved = session.with_fleet(false, async |fleet| {
                saltern_maintenance::backup(fleet, out.as_deref(), &recipient).await
            });
            let report = saved.await?.map_err(|errors| session.printer.refuse(errors))?;
            return Ok(session.printer.applied(&report, false));
        }
        Cluster::Restore { file, identity, how } => (Task::Restore { backup: file, identity }, how),
        Cluster::Adopt { force, dry_run } => {
            let adopting = session.with_fleet(true, async |fleet| {
                saltern_maintenance::adopt(fleet, force, dry_run).await
            });
            let adoption = adopting.await?.map_err(|errors| session.printer.refuse(errors))?;
            return Ok(output::adopted(&session.printer, &adoption, &common.place(), dry_run));
        }
        Cluster::Reconfigure { batch, timeout, force, how } => {
            (Task::Reconfigure { batch, timeout, force }, how)
        }
        Cluster::Defrag { how } => (Task::Defrag, how),
        Cluster::Patch { reboot, batch, force, how } => {
            (Task::Patch { always_reboot: reboot, batch, force }, how)
        }
        Cluster::Add { host, control_plane, address, how } => {
            (Task::Add { host, control_plane, address }, how)
        }
        Cluster::Remove { node, force, how } => (Task::Remove { node, force }, how),
    };
    let confirm = (!yes).then(|| confirm::ask_first(&session, "this command", "--dry-run"));
    let running = session.with_fleet(dry_run, async |fleet| {
        saltern_maintenance::maintain(fleet, PROCEDURES, task, run_options.into(), confirm).await
    });
    Ok(RunPrinter::new(&session.printer, common.place()).orchestrated(&running.await?, dry_run))
}

async fn status(common: &Common, session: &Session) -> Ended {
    let found = session.with_fleet(true, async |fleet| {
        let (fleet, status) = saltern_maintenance::status(fleet).await?;
        let has_api = !status.nodes.is_empty();
        let overview =
            if has_api { saltern_upgrade::cluster_overview(&fleet).await.ok() } else { None };
        let lock_options = LockOptions { no_cluster: !has_api, ..LockOptions::default() };
        Ok((status, overview, saltern_orchestrator::status(&fleet, PROCEDURES, lock_options).await))
    });
    let (status, overview, runs) = found.await?.map_err(|errors| session.printer.refuse(errors))?;
    Ok(output::cluster_status(
        &RunPrinter::new(&session.printer, common.place()),
        &status,
        overview.as_ref(),
        runs,
    ))
}
