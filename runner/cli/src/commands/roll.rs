//! `saltern roll`

use crate::procedures::PROCEDURES;
use clap::{Args, Subcommand};
use jiff::SignedDuration;
use saltern_engine::Verdict;
use saltern_model::Code;
use saltern_orchestrator::LockOptions;
use saltern_roll::{Adoption, RollRequest};

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::{self, RunPrinter, Status};
use crate::session::Session;

#[derive(Args)]
pub struct Roll {
    #[command(subcommand)]
    command: Option<RollCommand>,
    /// Replace the servers, or go on with that. Without it, nothing is written
    #[arg(long, short)]
    yes: bool,
    /// Exit with 3 unless every group is Ready
    #[arg(long, conflicts_with = "yes")]
    fail_on_change: bool,
    /// Only these groups
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    instance_group: Vec<String>,
    /// Only the groups of these roles: bastion, control-plane, node
    #[arg(long, value_name = "ROLE", value_delimiter = ',')]
    instance_group_roles: Vec<String>,
    /// Replace servers that are current too
    #[arg(long)]
    force: bool,
    /// Replace this server although it is current
    #[arg(long, value_name = "SERVER", value_delimiter = ',')]
    replace: Vec<String>,
    /// Delete servers although their replacements would lack this
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = saltern_roll::LOSSES.map(|(kind, _)| kind))]
    allow: Vec<String>,
    /// Leave the cluster out: no drain, no validation, no Lease
    #[arg(long)]
    cloudonly: bool,
    /// Servers beyond a group's size, or a percentage such as 25%; not for the control plane [default: 0]
    #[arg(long, value_name = "N")]
    max_surge: Option<String>,
    /// Servers out of service at once, or a percentage; not for the control plane [default: 1, or 0 with a surge]
    #[arg(long, value_name = "N")]
    max_unavailable: Option<String>,
    /// The pause after each new bastion, such as 30s or 2m [default: 15s]
    #[arg(long, value_name = "SPAN", value_parser = seconds)]
    bastion_interval: Option<f64>,
    /// The pause after each new control-plane server [default: 15s]
    #[arg(long, value_name = "SPAN", value_parser = seconds, alias = "master-interval")]
    control_plane_interval: Option<f64>,
    /// The pause after each wave of new nodes [default: 15s]
    #[arg(long, value_name = "SPAN", value_parser = seconds)]
    node_interval: Option<f64>,
    /// The pause between a drain and the delete [default: 5s]
    #[arg(long, value_name = "SPAN", value_parser = seconds)]
    post_drain_delay: Option<f64>,
    /// How long a drain may take [default: 15m]
    #[arg(long, value_name = "SPAN", value_parser = timeout)]
    drain_timeout: Option<f64>,
    /// How long a server may take to join, and the cluster to validate [default: 15m]
    #[arg(long, value_name = "SPAN", value_parser = timeout)]
    validation_timeout: Option<f64>,
    /// How long a server may take to be ACTIVE, to answer over SSH, or to be deleted [default: 10m]
    #[arg(long, value_name = "SPAN", value_parser = timeout)]
    boot_timeout: Option<f64>,
    /// How often in a row the cluster has to validate after a new server [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    validate_count: Option<u32>,
    /// Take a lock that has expired; this is recorded
    #[arg(long, requires = "yes")]
    take_over: bool,
}

#[derive(Subcommand)]
enum RollCommand {
    /// Make servers that exist members of a group, which lets a later roll delete them
    Adopt {
        group: String,
        /// Names or ids
        #[arg(required = true, value_name = "SERVER")]
        servers: Vec<String>,
        /// They were made as the group is declared now, so they are not stale
        #[arg(long)]
        as_current: bool,
        /// Show what would change, and write nothing
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
}

fn seconds(text: &str) -> Result<f64, String> {
    let span = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    let span = span.ok().filter(|span| !span.is_negative());
    span.map(|span| span.as_secs_f64()).ok_or_else(|| "write a duration such as 30s or 15m".into())
}

fn timeout(text: &str) -> Result<f64, String> {
    Some(seconds(text)?)
        .filter(|span| *span > 0.0)
        .ok_or_else(|| "a timeout must be greater than 0".into())
}

impl From<Roll> for RollRequest {
    fn from(flags: Roll) -> Self {
        let usual = Self::default();
        Self {
            groups: flags.instance_group,
            roles: flags.instance_group_roles,
            force: flags.force,
            replace: flags.replace,
            allow: flags.allow,
            cloudonly: flags.cloudonly,
            max_surge: flags.max_surge,
            max_unavailable: flags.max_unavailable,
            bastion_interval: flags.bastion_interval.unwrap_or(usual.bastion_interval),
            control_plane_interval: flags
                .control_plane_interval
                .unwrap_or(usual.control_plane_interval),
            node_interval: flags.node_interval.unwrap_or(usual.node_interval),
            post_drain_delay: flags.post_drain_delay.unwrap_or(usual.post_drain_delay),
            drain_timeout: flags.drain_timeout.unwrap_or(usual.drain_timeout),
            validation_timeout: flags.validation_timeout.unwrap_or(usual.validation_timeout),
            boot_timeout: flags.boot_timeout.unwrap_or(usual.boot_timeout),
            validate_count: flags.validate_count.unwrap_or(usual.validate_count),
            mark: usual.mark,
        }
    }
}

pub async fn run(common: &Common, mut flags: Roll) -> Ended {
    let session = Session::open(common)?;
    let printer = &session.printer;
    if let Some(RollCommand::Adopt { group, servers, as_current, dry_run }) = flags.command.take() {
        let adoption = Adoption { group, servers, as_current };
        let report =
            session.with_fleet(dry_run, async |fleet| saltern_roll::adopt(fleet, adoption).await);
        return Ok(printer.applied(&report.await?, dry_run));
    }
    // The whole of a group would be replaced by one who meant a part of it.
    if session.project.settings.target.as_deref().is_some_and(|target| target != "*") {
        let error = saltern_model::Diagnostic::error(
            Code::Usage,
            "a roll chooses groups, and takes no --target",
        );
        return Err(printer.refuse(
            error.hint("use --instance-group, and --target '*' if saltern.yaml sets one").into(),
        ));
    }
    let Roll { yes, fail_on_change, take_over, .. } = flags;
    if !yes {
        let preview = session.with_fleet(true, async |fleet| {
            saltern_roll::preview(fleet, flags.into()).await.with_warnings()
        });
        let preview = preview.await?;
        return Ok(match printer.roll_preview(&preview) {
            Status::Fine if fail_on_change && preview.has_work() => Status::Pending,
            status => status,
        });
    }
    let done = session.with_fleet(false, async |fleet| {
        let preview = saltern_roll::preview(fleet, flags.into()).await;
        if printer.format == Format::Text && preview.report.verdict() == Verdict::Fine {
            session.progress.say(&output::roll_table(&preview, printer.verbose));
        }
        saltern_roll::roll(fleet, PROCEDURES, preview, LockOptions { take_over, no_cluster: false })
            .await
    });
    Ok(RunPrinter::new(printer, common.place()).orchestrated(&done.await?, false))
}
