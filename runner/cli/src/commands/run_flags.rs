//! The flags that the commands of long runs share.

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use saltern_orchestrator::{LockOptions, OptionValues, RunOptions};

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

impl From<OptionFlags> for OptionValues {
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
pub struct RunFlags {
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
    lock_options: AccessFlags,
}

fn parse_deadline(text: &str) -> Result<Timestamp, String> {
    let span = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    let after = span.and_then(|span| Timestamp::now().checked_add(span));
    after.or_else(|_| text.parse()).map_err(|_| {
        "write a span such as 90m, or a time with its offset such as 2030-01-31T05:00Z".into()
    })
}

impl From<ReadFlags> for LockOptions {
    fn from(ReadFlags { no_cluster }: ReadFlags) -> Self {
        Self { no_cluster, take_over: false }
    }
}

impl From<AccessFlags> for LockOptions {
    fn from(AccessFlags { take_over, read }: AccessFlags) -> Self {
        Self { take_over, ..read.into() }
    }
}

impl From<RunFlags> for RunOptions {
    fn from(RunFlags { only, until, deadline, last, lock_options }: RunFlags) -> Self {
        Self { only, until, deadline, last, lock_options: lock_options.into() }
    }
}
