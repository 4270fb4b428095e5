//! The command line.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::{ArgAction, Args, Parser, ValueEnum};
use saltern_engine::{ControlPersist, Settings};
use saltern_model::{Diagnostic, Value};

use crate::commands::Command;

const AFTER_HELP: &str = "\
Examples:
  saltern apply quickstart --local          A first run, into a scratch folder
  saltern init -C site                      Start a project
  saltern apply --dry-run                   What the top file would change, on every host
  saltern apply web --target 'G@roles:web'  Run states/web.sls on some hosts
  saltern check                             Find mistakes, with no host and no network
  saltern diff origin/main --facts facts    What a branch changes on each host
  saltern why file /etc/motd:3              Where that line comes from
  saltern test                              Run tests/**/*.test.yaml on simulated hosts
  saltern exec cmd.run uptime               Run one function on every host
  saltern upgrade plan --to 1.34.3          What upgrading a kubeadm cluster would take

Exit status:
  0  fine, also a dry run that would change things
  1  a state or a test failed, or a host was unreachable
  2  invalid input; nothing was touched
  3  changes are pending, with --fail-on-change";

/// Runs Salt's YAML playbooks with no agent, over SSH and the Kubernetes API.
#[derive(Parser)]
#[command(name = "saltern", version, after_help = AFTER_HELP, arg_required_else_help = true, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Junit,
    Github,
    Markdown,
}

impl Format {
    /// `check` and `diff` have these, and a dry run has Markdown.
    pub const FOR_REVIEW: [Self; 4] = [Self::Sarif, Self::Junit, Self::Github, Self::Markdown];

    pub fn is_for_review(self) -> bool {
        Self::FOR_REVIEW.contains(&self)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Project, hosts and output (defaults come from saltern.yaml)")]
pub struct Common {
    /// A flag may name a pipe, which can be read only once.
    #[arg(skip)]
    settings: OnceLock<Result<Settings, Diagnostic>>,
    /// The project folder [default: the current one]
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// A state root; repeat it for several [default: states/ or salt/]
    #[arg(long, global = true, value_name = "DIR")]
    states: Vec<PathBuf>,
    /// A pillar root [default: pillar/]
    #[arg(long, global = true, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// The one environment that the states come from [default: all that the top files name]
    #[arg(long, global = true, value_name = "NAME")]
    saltenv: Option<String>,
    /// The one environment that the pillar comes from [default: all]
    #[arg(long, global = true, value_name = "NAME")]
    pillarenv: Option<String>,
    /// Override pillar values: key=value, a:b=value, @FILE or a JSON map; repeat it for several
    #[arg(long, global = true, value_name = "VALUES")]
    pillar: Vec<String>,
    /// A YAML or JSON file of grains that override the hosts' own
    #[arg(long, global = true, value_name = "FILE")]
    grains: Option<PathBuf>,
    /// This machine is the one host
    #[arg(long, global = true, conflicts_with = "roster")]
    local: bool,
    /// A salt-ssh roster [default: roster]
    #[arg(long, global = true, value_name = "FILE")]
    roster: Option<PathBuf>,
    /// The cluster's Nodes are the hosts, with their roles and labels as grains
    #[arg(long, global = true, conflicts_with_all = ["roster", "local"])]
    nodes: bool,
    /// A Salt compound target, a list such as web1,web2, or @FILE with a host a line [default: *]
    #[arg(long, short, global = true, value_name = "EXPR")]
    target: Option<String>,
    /// Used in place of ~/.ssh/config
    #[arg(long, global = true, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// Keep SSH connections open for a time such as 10m, or `no` to neither keep nor reuse any [default: auto, as the ssh config says]
    #[arg(long, global = true, value_name = "TIME")]
    control_persist: Option<ControlPersist>,
    /// Let SSH ask for a password or a second factor on the terminal
    #[arg(long, global = true)]
    pub ask_pass: bool,
    /// Hosts worked on at once [default: 25]
    #[arg(long, global = true, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// Used in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, if it has several
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Reach the API through this host, with its admin.conf
    #[arg(long, global = true, value_name = "HOST")]
    kube_via: Option<String>,
    /// Facts that `facts save` recorded
    #[arg(long, global = true, value_name = "DIR")]
    facts: Option<PathBuf>,
    /// For hosts, why, render and graph: ask the hosts, and not the saved facts
    #[arg(long, global = true)]
    live: bool,
    /// Use only releases that a key in this allowed-signers file has signed
    #[arg(long, global = true, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// The form of the results. The last four are for `check` and `diff`; `apply` has markdown too, and `test` junit
    #[arg(long, global = true)]
    pub format: Option<Format>,
    /// List unchanged states too, and log to standard error; twice for more
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Common {
    /// The flags that lead another command to the same project, hosts and cluster. A pillar may
    /// hold secrets, so it is only alluded to.
    pub fn place(&self) -> Vec<String> {
        let paths = [
            ("-C", self.folder.as_slice()),
            ("--states", &self.states),
            ("--pillar-root", &self.pillar_root),
            ("--grains", self.grains.as_slice()),
            ("--roster", self.roster.as_slice()),
            ("--ssh-config", self.ssh_config.as_slice()),
            ("--kubeconfig", self.kubeconfig.as_slice()),
            ("--signers", self.signers.as_slice()),
        ];
        let paths = paths
            .into_iter()
            .flat_map(|(flag, paths)| paths.iter().map(move |path| (flag, path.to_str())));
        let pillar = self.pillar.first().map(|_| "AS_BEFORE");
        let names = [
            ("--saltenv", self.saltenv.as_deref()),
            ("--pillarenv", self.pillarenv.as_deref()),
            ("--context", self.context.as_deref()),
            ("--kube-via", self.kube_via.as_deref()),
            ("--pillar", pillar),
        ];
        let given = paths.chain(names).filter_map(|(flag, value)| Some([flag, value?])).flatten();
        let hosts = self.local.then_some("--local").or(self.nodes.then_some("--nodes"));
        let asks = self.ask_pass.then_some("--ask-pass");
        hosts.into_iter().chain(asks).chain(given).map(String::from).collect()
    }

    /// Whether a flag asks for the live hosts.
    pub fn wants_live_hosts(&self) -> bool {
        self.live || self.local || self.nodes || self.roster.is_some()
    }

    pub fn settings(&self) -> Result<Settings, Diagnostic> {
        self.settings.get_or_init(|| self.read_settings()).clone()
    }

    fn read_settings(&self) -> Result<Settings, Diagnostic> {
        let (mut pillar, folder) = (Value::Null, self.folder.clone().unwrap_or_default());
        for text in &self.pillar {
            pillar.merge(saltern_engine::parse_pillar(text, &folder)?);
        }
        let (target, listed) = self
            .target
            .as_deref()
            .map(|it| saltern_engine::parse_target(it, &folder))
            .transpose()?
            .unzip();
        Ok(Settings {
            states: self.states.clone(),
            pillar_root: self.pillar_root.clone(),
            pillar,
            saltenv: self.saltenv.clone(),
            pillarenv: self.pillarenv.clone(),
            grains: self.grains.clone(),
            local: self.local,
            on_nodes: self.nodes,
            roster: self.roster.clone(),
            target,
            listed_hosts: listed.unwrap_or_default(),
            ssh_config: self.ssh_config.clone(),
            control_persist: self.control_persist.clone(),
            concurrency: self.concurrency,
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            kube_via: self.kube_via.clone(),
            facts: self.facts.clone(),
            signers: self.signers.clone(),
            ..Settings::default()
        })
    }
}

pub fn parse() -> Result<Arguments, clap::Error> {
    Arguments::try_parse()
}
