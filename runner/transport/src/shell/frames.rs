//! Splits what a host sends into commands' output and the protocol's signals.

use std::io::BufRead;

use super::wire::{ESCAPE, Mark};

const LONGEST_SIGNAL: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Data(Vec<u8>),
    /// The shell is up.
    Ready,
    /// sudo wants a password.
    Password,
    Relay(u32),
    Started(u32),
    Exited(u8),
    /// No more output belongs to this request.
    Ended,
    Aborted,
    /// Marked as a signal, but none that we know.
    Garbled,
}

/// Holds back no more than one unfinished signal.
pub struct Decoder {
    prefix: Vec<u8>,
    pending: Vec<u8>,
}

impl Decoder {
    pub fn new(mark: &Mark) -> Self {
        Self { prefix: mark.prefix().into_bytes(), pending: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// `None` until more is pushed.
    pub fn pop(&mut self) -> Option<Frame> {
        let data = self.data_length();
        if data > 0 {
            let rest = self.pending.split_off(data);
            return Some(Frame::Data(std::mem::replace(&mut self.pending, rest)));
        }
        let line = self.pending.get(self.prefix.len()..)?;
        let (frame, length) = match line.iter().take(LONGEST_SIGNAL).position(|&byte| byte == b'\n')
        {
            Some(end) => (signal(&line[..end]).unwrap_or(Frame::Garbled), end + 1),
            None if line.len() < LONGEST_SIGNAL => return None,
            None => (Frame::Garbled, 0),
        };
        self.pending.drain(..self.prefix.len() + length);
        Some(frame)
    }

    /// How many bytes come before the first that may start a signal.
    fn data_length(&self) -> usize {
        let mut rest = self.pending.as_slice();
        loop {
            let common = rest.len().min(self.prefix.len());
            if rest[..common] == self.prefix[..common] {
                return self.pending.len() - rest.len();
            }
            // `skip_until` is the standard library's memchr.
            let mut after = &rest[1..];
            let skipped = after.skip_until(ESCAPE).unwrap_or(0);
            rest = if skipped > 0 && rest[skipped] == ESCAPE { &rest[skipped..] } else { &[] };
        }
    }
}

fn signal(line: &[u8]) -> Option<Frame> {
    let line = str::from_utf8(line).ok()?;
    Some(match line.split_once(' ').unwrap_or((line, "")) {
        ("ready", "") => Frame::Ready,
        ("password", "") => Frame::Password,
        ("relay", pid) => Frame::Relay(pid.parse().ok()?),
        ("started", pid) => Frame::Started(pid.parse().ok()?),
        ("exited", status) => Frame::Exited(status.parse().ok()?),
        ("ended", "") => Frame::Ended,
        ("aborted", "") => Frame::Aborted,
        _ => return None,
    })
}
