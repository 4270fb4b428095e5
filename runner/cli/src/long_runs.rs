//! The subcommands of long runs: `orchestrate`, `upgrade`, `status`, `resume`, `abort`, `history`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use crate::procedures::PROCEDURES;
use clap::{Args, Subcommand};
use jiff::{SignedDuration, Timestamp};
use saltern_engine::{
    Access, Applied, Choice, Confirm, Course, Given, Plan, Report, Resumption, Upgrade, Wanted,
};
use saltern_model::{Code, Diagnostic};
use tokio_util::sync::CancellationToken;

use crate::arguments::Common;
use crate::output::{self, Status};
use crate::session::Session;

const UPGRADE_HELP: &str = "\
Examples:
  saltern upgrade plan --to 1.34.3                     Every problem, then the steps
  saltern upgrade apply --to 1.34.3 --set batch=3      Three workers at a time
  saltern upgrade plan --to 1.34.3 --set folder=DIR    What to carry in to a site with no internet
  saltern upgrade apply --release acme-2.4.2           A vendor's release";

#[derive(Subcommand)]
pub enum LongRun {
    /// Run steps across hosts in order, with a journal that survives the runner
    #[command(alias = "orch")]
    Orchestrate {
        /// The orchestration file, such as `orch.deploy`
        sls: String,
        /// Show what every step would change, and write nothing
        #[arg(long, short = 'n')]
        dry_run: bool,
        /// Exit with 3 if the dry run finds changes
        #[arg(long, requires = "dry_run")]
        fail_on_change: bool,
        #[command(flatten)]
        course: CourseFlags,
    },
    /// Take a kubeadm cluster, or another product, to the version of a release
    #[command(arg_required_else_help = true, after_help = UPGRADE_HELP)]
    Upgrade {
        #[command(subcommand)]
        command: Option<UpgradeCommand>,
        /// The version; with no command, this shows the plan
        #[arg(long, value_name = "VERSION")]
        to: Option<String>,
    },
    /// Show the unfinished run or the last one: its lock, its steps and the next command
    Status(ReadFlags),
    /// Go on with the unfinished run
    Resume {
        /// Go on although the playbooks or the pillar have changed
        #[arg(long)]
        accept_changes: bool,
        /// Run again this step's command whose outcome is unknown
        #[arg(long, value_name = "STEP")]
        retry: Vec<String>,
        /// Go past what is stuck in this step, or past the whole step if it has not started
        #[arg(long, value_name = "STEP")]
        skip: Vec<String>,
        /// The run's release, if it lies elsewhere on this machine
        #[arg(long, value_name = "DIR")]
        release: Option<PathBuf>,
        #[command(flatten)]
        options: OptionFlags,
        #[command(flatten)]
        course: CourseFlags,
    },
    /// Give up the unfinished run; nothing is undone
    Abort(AccessFlags),
    /// List the recorded runs, and who started, resumed or took over each
    History(ReadFlags),
}

#[derive(Subcommand)]
pub enum UpgradeCommand {
    /// Show the steps and what they would change, and write nothing
    Plan {
        #[command(flatten)]
        release: ReleaseFlags,
        /// Save the plan, for `upgrade apply --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        read: ReadFlags,
    },
    /// Run the upgrade, or go on with it
    Apply {
        #[command(flatten)]
        release: ReleaseFlags,
        /// Refuse if the hosts or the playbooks have moved since this plan was saved
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        course: CourseFlags,
    },
}

#[derive(Args)]
pub struct ReleaseFlags {
    /// The version, from the project's releases/ or the shipped ones
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// A release's folder
    #[arg(long, value_name = "DIR")]
    release: Option<PathBuf>,
    /// The product, if several have that version
    #[arg(long, value_name = "NAME")]
    product: Option<String>,
    /// The version of hosts that have no record and show none
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    #[command(flatten)]
    options: OptionFlags,
}

#[derive(Args)]
pub struct OptionFlags {
    /// An option of the release. The journal keeps it, so it must not be a secret
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_option)]
    set: Vec<(String, String)>,
    /// Why; it is recorded with those options
    #[arg(long, value_name = "TEXT", requires = "set")]
    reason: Option<String>,
}

fn parse_option(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as in --set batch=2")?;
    Ok((key.trim().replace('-', "_"), value.into()))
}

impl From<OptionFlags> for Given {
    fn from(OptionFlags { set, reason }: OptionFlags) -> Self {
        Self { values: set, reason }
    }
}

#[derive(Args)]
pub struct ReadFlags {
    /// Leave the cluster's Lease and journal out, and go by the hosts' alone
    #[arg(long)]
    no_cluster: bool,
}

#[derive(Args)]
pub struct AccessFlags {
    /// Take a lock that has expired; this is recorded
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Args)]
pub struct CourseFlags {
    /// Run this stage alone; repeat it for several
    #[arg(long, value_name = "STAGE", alias = "stage")]
    only: Vec<String>,
    /// Pause once this stage has run
    #[arg(long, value_name = "STAGE")]
    until: Option<String>,
    /// Start no host after this: a span such as 90m, or a time such as 2030-01-31T05:00Z
    #[arg(long, value_name = "WHEN", value_parser = parse_deadline)]
    deadline: Option<Timestamp>,
    /// Take this host after all others, in each step that has batches; repeat it for several
    #[arg(long, value_name = "HOST")]
    last: Vec<String>,
    #[command(flatten)]
    access: AccessFlags,
}

fn parse_deadline(text: &str) -> Result<Timestamp, String> {
    let span = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    let after = span.and_then(|span| Timestamp::now().checked_add(span));
    after.or_else(|_| text.parse()).map_err(|_| {
        "write a span such as 90m, or a time with its offset such as 2030-01-31T05:00Z".into()
    })
}

impl From<ReadFlags> for Access {
    fn from(ReadFlags { no_cluster }: ReadFlags) -> Self {
        Self { no_cluster, take_over: false }
    }
}

impl From<AccessFlags> for Access {
    fn from(AccessFlags { take_over, read }: AccessFlags) -> Self {
        Self { take_over, ..read.into() }
    }
}

impl From<CourseFlags> for Course {
    fn from(CourseFlags { only, until, deadline, last, access }: CourseFlags) -> Self {
        Self { only, until, deadline, last, access: access.into() }
    }
}

impl From<ReleaseFlags> for Upgrade {
    fn from(ReleaseFlags { to, release, product, from, options }: ReleaseFlags) -> Self {
        Self {
            wanted: Wanted { to, release, product },
            from,
            options: options.into(),
            ..Self::default()
        }
    }
}

pub async fn dispatch(common: &Common, command: LongRun) -> Result<Status, Status> {
    let session = Session::open(common)?;
    let printer = output::RunPrinter::new(&session.printer, common.place());
    match command {
        LongRun::Orchestrate { sls, dry_run, fail_on_change, course } => {
            let sls = sls.split(',').map(String::from).collect();
            let done = session
                .with_fleet(dry_run, async |fleet| {
                    saltern_engine::orchestrate(fleet, PROCEDURES, sls, course.into()).await
                })
                .await?;
            Ok(match printer.orchestrated(&done, dry_run) {
                Status::Fine if fail_on_change && done.steps.iter().any(|step| step.changed) => {
                    Status::Pending
                }
                status => status,
            })
        }
        LongRun::Upgrade { command, to } => {
            let (dry_run, mut upgrade) =
                command.map_or_else(|| (true, Upgrade::default()), |it| upgrade_of(it, &session));
            upgrade.wanted.to = upgrade.wanted.to.or(to);
            let done = session
                .with_fleet(dry_run, async |fleet| {
                    saltern_engine::upgrade(fleet, PROCEDURES, upgrade).await
                })
                .await?;
            Ok(printer.orchestrated(&done, dry_run))
        }
        LongRun::Resume { accept_changes, retry, skip, release, options, course } => {
            let retries = retry.into_iter().map(|step| (step, Choice::Retry));
            let choices =
                retries.chain(skip.into_iter().map(|step| (step, Choice::Skip))).collect();
            let (course, values) = (course.into(), options.into());
            let resumption = Resumption { course, accept_changes, choices, release, values };
            let done = session
                .with_fleet(false, async |fleet| {
                    saltern_engine::resume(fleet, PROCEDURES, resumption).await
                })
                .await?;
            Ok(printer.orchestrated(&done, false))
        }
        LongRun::Status(flags) => Ok(printer.status(
            &session
                .with_fleet(true, async |fleet| {
                    saltern_engine::status(fleet, PROCEDURES, flags.into()).await
                })
                .await?,
        )),
        LongRun::Abort(flags) => Ok(printer.status(
            &session
                .with_fleet(false, async |fleet| {
                    saltern_engine::abort(fleet, PROCEDURES, flags.into()).await
                })
                .await?,
        )),
        LongRun::History(flags) => {
            let (report, runs) = session
                .with_fleet(true, async |fleet| {
                    saltern_engine::history(fleet, PROCEDURES, flags.into()).await
                })
                .await?;
            Ok(printer.history(&report, &runs))
        }
    }
}

/// Whether it is a dry run, and what to do.
fn upgrade_of(command: UpgradeCommand, session: &Session) -> (bool, Upgrade) {
    match command {
        UpgradeCommand::Plan { release, out, read } => {
            let course = Course { access: read.into(), ..Course::default() };
            (true, Upgrade { save: out, course, ..release.into() })
        }
        UpgradeCommand::Apply { release, plan, yes, course } => {
            let progress = session.progress.clone();
            let confirm: Confirm =
                Arc::new(move |plan, checked, stop| progress.suspend(|| ask(plan, checked, stop)));
            (
                false,
                Upgrade {
                    expect: plan,
                    course: course.into(),
                    confirm: (!yes).then_some(confirm),
                    ..release.into()
                },
            )
        }
    }
}

fn ask(plan: &Plan, checked: &Report<Applied>, stop: &CancellationToken) -> Result<(), Diagnostic> {
    output::tell(&output::outline(plan, checked));
    if !std::io::stdin().is_terminal() {
        let error = Diagnostic::error(
            Code::NotConfirmed,
            "an upgrade asks first, and there is no terminal to ask on",
        );
        return Err(error.hint("review it with `saltern upgrade plan`, and add --yes"));
    }
    output::tell("Type `yes` to go on:");
    match typed_line(stop) {
        Some(answer) if ["yes", "y"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Diagnostic::error(Code::NotConfirmed, "the upgrade was not confirmed")
            .hint("`saltern upgrade plan` shows it in full")),
    }
}

/// None on an interrupt, which does not end a read: that is left behind on its thread.
fn typed_line(stop: &CancellationToken) -> Option<String> {
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    tokio::runtime::Handle::current().block_on(stop.run_until_cancelled(line))?.ok()??.ok()
}
