//! The flags that the commands of long runs share.

use clap::Args;
use jiff::civil::Time;
use jiff::tz::TimeZone;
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
    /// Start no host after this: a duration such as 90m, or a time such as 2030-01-31T05:00Z
    #[arg(long, value_name = "WHEN", value_parser = parse_deadline)]
    deadline: Option<Timestamp>,
    /// Start hosts only in this part of the day, such as 22:00-05:00 or '22:00-05:00 Europe/Berlin'
    #[arg(long, value_name = "FROM-TO", value_parser = |text: &str| end_of_window(text, Timestamp::now()))]
    window: Option<Timestamp>,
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
        "write a duration such as 90m, or a time with its offset such as 2030-01-31T05:00Z".into()
    })
}

/// A window that is closed is an error.
fn end_of_window(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let (times, zone) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let zone = match zone.trim() {
        "" => TimeZone::system(),
        name => TimeZone::get(name).map_err(|_| format!("there is no time zone `{name}`"))?,
    };
    let time = |text| Time::strptime("%H:%M", text).ok();
    let window = times.split_once('-').and_then(|(from, to)| time(from).zip(time(to)));
    let (from, to) =
        window.ok_or("write it as in 22:00-05:00, with a time zone after a space if you like")?;
    let now = now.to_zoned(zone);
    let next = |time| {
        let day = if now.time() < time { now.date() } else { now.date().tomorrow()? };
        day.to_datetime(time).to_zoned(now.time_zone().clone()).map(|it| it.timestamp())
    };
    let [opens, closes] = [from, to].map(|time| next(time).map_err(|error| error.to_string()));
    let (opens, closes) = (opens?, closes?);
    (closes <= opens).then_some(closes).ok_or_else(|| {
        format!(
            "it is {}, and the window opens at {}; run it then",
            now.strftime("%H:%M %Z"),
            from.strftime("%H:%M")
        )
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
    fn from(RunFlags { only, until, deadline, window, last, lock_options }: RunFlags) -> Self {
        let deadline = deadline.into_iter().chain(window).min();
        Self { only, until, deadline, last, lock_options: lock_options.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::end_of_window;

    #[test]
    fn a_window_ends_a_run_or_keeps_it_from_starting() {
        let at = |window, now: &str| {
            let end = end_of_window(window, format!("2030-01-31T{now}Z").parse().unwrap());
            end.map_or_else(|error| error, |it| it.to_string())
        };
        assert_eq!(at("22:00-5:00 UTC", "22:00"), "2030-02-01T05:00:00Z");
        assert_eq!(at("22:00-05:00 UTC", "04:59"), "2030-01-31T05:00:00Z");
        assert_eq!(at("09:00-11:00 UTC", "10:00"), "2030-01-31T11:00:00Z");
        assert!(
            at("22:00-05:00 UTC", "05:00")
                .contains("it is 05:00 UTC, and the window opens at 22:00")
        );
        assert!(at("09:00-11:00 UTC", "08:59").contains("opens at 09:00"));
        assert!(at("nightly", "05:00").contains("write it as in"));
    }
}
