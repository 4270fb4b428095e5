//! Gathers a batch's replies, and knows when a request has taken too long. It does no I/O.

use std::time::Duration;

use tokio::time::Instant;

use super::Output;
use super::batch::Limits;
use super::frames::Frame;
use super::link::Side;
use super::wire::Order;

/// How long output may trail a script's exit before it is taken to be a daemon's.
const LINGER: Duration = Duration::from_millis(200);
/// How long a host may take to obey an order.
pub const GRACE_PERIOD: Duration = Duration::from_secs(15);
/// How long a request may take to reach the host and start, on the slowest link.
const START: Duration = Duration::from_secs(120);
/// Output kept of a whole batch, unless one request alone allows more.
const BATCH_OUTPUT: usize = 256 << 20;

/// Why the shell is of no further use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    Closed,
    Garbled,
    Silent,
}

pub struct Progress {
    requests: Vec<Running>,
    /// For each side, the request that it is about.
    cursors: [usize; 2],
    /// Bytes that may still be kept.
    room: usize,
    /// When the oldest unfinished request last moved on.
    since: Instant,
}

struct Running {
    limits: Limits,
    output: Output,
    pid: Option<u32>,
    relays: [Option<u32>; 2],
    exited: [bool; 2],
    released: bool,
}

impl Progress {
    pub fn new(limits: &[Limits]) -> Self {
        let running = |&limits| Running {
            limits,
            output: Output::default(),
            pid: None,
            relays: [None; 2],
            exited: [false; 2],
            released: false,
        };
        let both_sides = limits.iter().map(|limits| limits.output.saturating_mul(2));
        Self {
            requests: limits.iter().map(running).collect(),
            cursors: [0; 2],
            room: both_sides.fold(BATCH_OUTPUT, usize::max),
            since: Instant::now(),
        }
    }

    fn current(&self) -> usize {
        self.cursors[0].min(self.cursors[1])
    }

    pub fn is_complete(&self) -> bool {
        self.current() == self.requests.len()
    }

    /// The host has read the whole batch, so orders will reach the watcher.
    pub fn has_started(&self) -> bool {
        self.requests.first().is_some_and(|request| request.pid.is_some())
    }

    pub fn accept(&mut self, side: Side, frame: Frame) -> Result<(), Broken> {
        let (lane, current) = (side as usize, self.current());
        let index = self.cursors[lane];
        let Some(request) = self.requests.get_mut(index) else {
            return if matches!(frame, Frame::Data(_)) { Ok(()) } else { Err(Broken::Garbled) };
        };
        let on_stdout = side == Side::Stdout;
        match frame {
            Frame::Data(bytes) => {
                self.room -= request.keep(side, &bytes, self.room);
                return Ok(());
            }
            Frame::Relay(pid) if request.relays[lane].is_none() => request.relays[lane] = Some(pid),
            Frame::Started(pid) if on_stdout && request.pid.is_none() => request.pid = Some(pid),
            Frame::Exited(status) if !request.exited[lane] => {
                request.exited[lane] = true;
                if on_stdout {
                    request.output.status = status.into();
                }
            }
            Frame::Ended if request.exited[lane] => self.cursors[lane] += 1,
            _ => return Err(Broken::Garbled),
        }
        if index == current {
            self.since = Instant::now();
        }
        Ok(())
    }

    /// When [`Self::overdue`] is to be called, if nothing arrives first.
    pub fn deadline(&self) -> Option<Instant> {
        let request = self.requests.get(self.current())?;
        let allowed = match request.status() {
            Status::Waiting => START,
            Status::Running(_) => request.limits.timeout?,
            Status::Lingering => LINGER,
            Status::Ending => GRACE_PERIOD,
        };
        self.since.checked_add(allowed)
    }

    pub fn overdue(&mut self) -> Result<Vec<Order>, Broken> {
        self.since = Instant::now();
        let current = self.current();
        let request = self.requests.get_mut(current).ok_or(Broken::Silent)?;
        match request.status() {
            Status::Running(pid) => {
                request.output.timed_out = true;
                Ok(vec![Order::Stop(pid)])
            }
            Status::Lingering => {
                request.released = true;
                let relays = request.relays.into_iter().zip(self.cursors);
                let open = relays.filter_map(|(pid, cursor)| pid.filter(|_| cursor == current));
                Ok(open.map(Order::Release).collect())
            }
            Status::Waiting | Status::Ending => Err(Broken::Silent),
        }
    }

    pub fn into_outputs(self) -> Vec<Output> {
        self.requests.into_iter().map(|request| request.output).collect()
    }
}

enum Status {
    Waiting,
    Running(u32),
    /// The script has exited, but something holds its output open.
    Lingering,
    Ending,
}

impl Running {
    fn status(&self) -> Status {
        match (self.pid, self.exited) {
            (_, [true, true]) if !self.released => Status::Lingering,
            (_, [true, true]) => Status::Ending,
            _ if self.output.timed_out => Status::Ending,
            (Some(pid), _) => Status::Running(pid),
            (None, _) => Status::Waiting,
        }
    }

    /// Returns how many bytes were kept.
    fn keep(&mut self, side: Side, bytes: &[u8], room: usize) -> usize {
        let kept = match side {
            Side::Stdout => &mut self.output.stdout,
            Side::Stderr => &mut self.output.stderr,
        };
        let length = bytes.len().min(room).min(self.limits.output.saturating_sub(kept.len()));
        kept.extend_from_slice(&bytes[..length]);
        self.output.truncated |= length < bytes.len();
        length
    }
}
