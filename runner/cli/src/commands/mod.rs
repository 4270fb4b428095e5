//! The commands, one a file, each from its flags to an exit status.

mod abort;
mod apply;
mod check;
mod cluster;
mod confirm;
mod diff;
mod exec;
mod facts;
mod fetch;
mod gaps;
mod graph;
mod history;
mod hosts;
mod init;
mod lsp;
mod modules;
mod orchestrate;
mod release;
mod render;
mod resume;
mod roll;
mod run_flags;
mod show;
mod status;
mod test;
mod upgrade;
mod why;

use clap::{CommandFactory, Subcommand};

use crate::arguments::Arguments;
use crate::output::{self, Status};
use run_flags::{AccessFlags, ReadFlags};

/// Either way the output has been written: an error is only an early way out.
type Ended = Result<Status, Status>;

#[derive(Subcommand)]
pub enum Command {
    /// Run states on the hosts
    Apply(apply::Apply),
    /// Show each host's compiled states, pillar, grains or top file matches
    Show(show::Show),
    /// List the hosts in a table, with some of their grains
    Hosts(hosts::Hosts),
    /// Print an SLS or a template after Jinja has run
    Render(render::Render),
    /// Explain where a pillar value, a file on a host or a state comes from
    Why(why::Why),
    /// Draw the order of a playbook or an orchestration, as Mermaid
    Graph(graph::Graph),
    /// Call one function on each host
    Exec(exec::Exec),
    /// List the modules, and show which version each host gets and why
    Modules(modules::Modules),
    /// Find mistakes in the playbooks, with no host and no network
    Check(check::Check),
    /// List what a Salt tree uses that saltern does not support, the most used first
    Gaps(gaps::Gaps),
    /// Show what differs on each host since a git revision, with no host and no network
    Diff(diff::Diff),
    /// Run the playbook tests, on simulated or saved hosts
    Test(test::Test),
    /// Fetch the formulas and modules that saltern.yaml names, and write saltern.lock
    Fetch(fetch::Fetch),
    /// Record what `check`, `diff` and an offline dry run need to know of the hosts
    #[command(subcommand)]
    Facts(facts::Facts),
    /// Run steps across hosts in order, with a journal that survives the runner
    #[command(alias = "orch")]
    Orchestrate(orchestrate::Orchestrate),
    /// Take a kubeadm cluster, or another product, to the version of a release
    #[command(arg_required_else_help = true, after_help = upgrade::HELP)]
    Upgrade(Box<upgrade::UpgradeFlags>),
    /// Check, pack, sign and verify a release, or gather Kubernetes for a site with no internet
    #[command(subcommand, after_help = release::HELP)]
    Release(Box<release::Release>),
    /// Maintain a kubeadm cluster: its status, backups, patches and hosts
    #[command(subcommand)]
    Cluster(Box<cluster::Cluster>),
    /// Show the unfinished run or the last one: its lock, its steps and the next command
    Status(ReadFlags),
    /// Continue the unfinished run
    Resume(resume::Resume),
    /// Give up the unfinished run; nothing is undone
    Abort(AccessFlags),
    /// List who changed the hosts and when: applies, execs and orchestrations
    History(ReadFlags),
    /// Show which OpenStack servers are stale, and with --yes replace them a few at a time
    Roll(Box<roll::Roll>),
    /// Serve an editor: findings, completion, hover and jumps, on standard input and output
    Lsp(lsp::Lsp),
    /// Write a small project to start from
    Init,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

pub async fn dispatch(Arguments { command, common }: Arguments) -> Status {
    let ended = match command {
        Command::Apply(flags) => apply::run(&common, flags).await,
        Command::Show(flags) => show::run(&common, flags).await,
        Command::Hosts(flags) => hosts::run(&common, flags).await,
        Command::Render(flags) => render::run(&common, flags).await,
        Command::Why(flags) => why::run(&common, flags).await,
        Command::Graph(flags) => graph::run(&common, flags).await,
        Command::Exec(flags) => exec::run(&common, flags).await,
        Command::Modules(flags) => modules::run(&common, flags).await,
        Command::Check(flags) => check::run(&common, flags).await,
        Command::Gaps(flags) => gaps::run(&common, flags),
        Command::Diff(flags) => diff::run(&common, flags).await,
        Command::Test(flags) => test::run(&common, flags).await,
        Command::Facts(flags) => facts::run(&common, flags).await,
        Command::Orchestrate(flags) => orchestrate::run(&common, flags).await,
        Command::Upgrade(flags) => upgrade::run(&common, *flags).await,
        Command::Release(command) => release::run(&common, *command).await,
        Command::Fetch(flags) => fetch::run(&common, flags).await,
        Command::Cluster(command) => cluster::run(&common, *command).await,
        Command::Status(flags) => status::run(&common, flags).await,
        Command::Resume(flags) => resume::run(&common, flags).await,
        Command::Abort(flags) => abort::run(&common, flags).await,
        Command::History(flags) => history::run(&common, flags).await,
        Command::Roll(flags) => roll::run(&common, *flags).await,
        Command::Lsp(flags) => lsp::run(&common, flags),
        Command::Init => init::run(&common),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "saltern", &mut script);
            Ok(output::print(&String::from_utf8_lossy(&script), Status::Fine))
        }
        Command::Man => {
            let mut page = Vec::new();
            let status = clap_mangen::Man::new(Arguments::command()).render(&mut page);
            Ok(output::print(
                &String::from_utf8_lossy(&page),
                status.map_or(Status::Failed, |()| Status::Fine),
            ))
        }
    };
    ended.unwrap_or_else(|status| status)
}
