//! What the runner sends: the text that `host.sh` reads.

use std::hash::{BuildHasher, RandomState};

use super::{Request, quote};

/// Starts every signal in a reply. It is rare in text, which makes the search quick.
pub const ESCAPE: u8 = 0x1e;

/// A random word that tells the protocol's own lines from what a command prints or reads.
#[derive(Clone)]
pub struct Mark(String);

/// A request's standard input, as it travels.
pub enum Feed<'a> {
    Nothing,
    Inline(&'a [u8]),
    /// Follows as [`Order::Data`].
    Streamed,
}

/// What the watcher can be told while a batch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// This many bytes of input follow.
    Data(usize),
    /// The input is whole.
    Sent,
    /// End the request that has this process id.
    Stop(u32),
    /// End the relay that has this process id.
    Release(u32),
    Abort,
    Done,
}

impl Mark {
    pub fn random() -> Self {
        // The standard hasher's keys come from the system's random source.
        let keyed = RandomState::new();
        Self(format!("{:016x}{:016x}", keyed.hash_one(0), keyed.hash_one(1)))
    }

    /// How each signal begins.
    pub fn prefix(&self) -> String {
        format!("{}{} ", char::from(ESCAPE), self.0)
    }

    /// A command that says `ready` on both outputs.
    pub fn greeting(&self) -> String {
        let say = format!(r#"printf "\036%s ready\n" {}"#, self.0);
        format!("{say}; {say} >&2")
    }

    /// `host.sh`, less what only people need: bash reads its input one byte at a time.
    pub fn prelude(&self) -> String {
        let lines = include_str!("host.sh").lines().map(str::trim);
        let code: Vec<_> =
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        format!("_saltern_mark={}\n{}\n", self.0, code.join("\n"))
    }

    pub fn order(&self, order: Order) -> String {
        let mark = &self.0;
        match order {
            Order::Data(length) => format!("{mark} data {length}\n"),
            Order::Sent => format!("{mark} sent\n"),
            Order::Stop(pid) => format!("{mark} stop {pid}\n"),
            Order::Release(pid) => format!("{mark} release {pid}\n"),
            Order::Abort => format!("{mark} abort\n"),
            Order::Done => format!("{mark} done\n{mark} next\n"),
        }
    }
}

/// One line of a [`batch`].
pub fn command(request: &Request, feed: Feed) -> String {
    let script = quote(&request.script);
    let run = match request {
        Request { output_limit: 0, .. } => {
            format!("_saltern_direct 'exec >/dev/null 2>&1;'{script}")
        }
        Request { may_leave_processes: true, .. } => format!("_saltern_relayed {script}"),
        _ => format!("_saltern_direct {script}"),
    };
    match feed {
        Feed::Nothing => format!("{run} </dev/null\n"),
        Feed::Inline(bytes) => format!("_saltern_feed '{}' | {run}\n", printf_format(bytes)),
        Feed::Streamed => format!("{run}\n"),
    }
}

/// One compound command, so that a batch that is cut short does not parse and none of it runs.
pub fn batch(commands: &str) -> String {
    format!("_saltern_watch | {{\n{commands}}}; _saltern_next\n")
}

/// Plain ASCII that `printf` turns back into `bytes`, in any locale. It holds no single quote.
pub fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::with_capacity(bytes.len());
    for &byte in bytes {
        let plain = matches!(byte, b' '..=b'~' | b'\n') && !matches!(byte, b'\'' | b'\\');
        if byte == b'%' {
            format.push_str("%%");
        } else if plain && !(byte == b'-' && format.is_empty()) {
            format.push(char::from(byte));
        } else {
            format.push('\\');
            format.extend([6, 3, 0].map(|shift| char::from(b'0' + ((byte >> shift) & 7))));
        }
    }
    format
}
