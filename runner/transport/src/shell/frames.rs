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

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::shell::batch::Limits;
    use crate::shell::link::Side;
    use crate::shell::progress::Progress;

    fn decode(mark: &Mark, bytes: &[u8], step: usize) -> Vec<Frame> {
        let (mut decoder, mut frames) = (Decoder::new(mark), Vec::new());
        for piece in bytes.chunks(step) {
            decoder.push(piece);
            frames.extend(std::iter::from_fn(|| decoder.pop()));
            assert!(decoder.pending.len() < decoder.prefix.len() + LONGEST_SIGNAL);
        }
        frames
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn output_survives_however_it_is_split(
            pieces in prop::collection::vec((any::<Vec<u8>>(), 0..33_usize), 0..5),
            step in 1..80_usize,
        ) {
            let mark = Mark::random();
            let prefix = mark.prefix().into_bytes();
            let near_misses = pieces.iter().flat_map(|(bytes, cut)| [&prefix[..*cut], b"!", bytes].concat());
            let output: Vec<u8> = near_misses.chain([ESCAPE]).collect();
            let mut frames = decode(&mark, &[&output, &prefix, b"exited 7\n".as_slice()].concat(), step);
            prop_assert_eq!(frames.pop(), Some(Frame::Exited(7)));
            let data = frames.into_iter().flat_map(|frame| match frame {
                Frame::Data(bytes) => bytes,
                signal => panic!("{signal:?} came from output"),
            });
            prop_assert_eq!(data.collect::<Vec<_>>(), output);
        }

        #[test]
        fn a_host_that_knows_the_mark_cannot_pass_the_limits(
            lines in prop::collection::vec(
                (any::<bool>(), "(started [0-9]{1,12}|exited [0-9]{1,3}|ended|relay 9|.{0,30})\n[a-z]{0,9}"),
                0..30,
            ),
            step in 1..80_usize,
        ) {
            let mark = Mark::random();
            let mut progress = Progress::new(&[Limits { timeout: None, output: 4 }; 2]);
            for (on_stdout, line) in lines {
                let side = if on_stdout { Side::Stdout } else { Side::Stderr };
                for frame in decode(&mark, (mark.prefix() + &line).as_bytes(), step) {
                    let garbled = frame == Frame::Garbled;
                    prop_assert!(progress.accept(side, frame).is_err() || !garbled);
                }
            }
            for output in progress.into_outputs() {
                prop_assert!(output.stdout.len() <= 4 && output.stderr.len() <= 4);
            }
        }
    }
}
