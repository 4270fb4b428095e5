//! How a step's hosts are divided: a canary first, then batches.

use std::num::NonZeroUsize;
use std::str::FromStr;

/// A number of hosts, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Hosts(NonZeroUsize),
    Percent(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is neither a number of hosts from 1 up nor a share from 1% to 100%")]
pub struct InvalidSize(String);

impl FromStr for Size {
    type Err = InvalidSize;

    fn from_str(text: &str) -> Result<Self, InvalidSize> {
        let size = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|n| (1..=100).contains(n)).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Hosts),
        };
        size.ok_or_else(|| InvalidSize(text.into()))
    }
}

impl Size {
    /// A share is rounded down, as in Salt, but never to nothing.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Hosts(number) => number.get(),
            Self::Percent(share) => (total.saturating_mul(share.into()) / 100).max(1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch<'a, T> {
    pub hosts: &'a [T],
    pub is_canary: bool,
}

/// In order, and none is empty. With no `size`, all that follow the canary are one batch.
pub fn divide<T>(hosts: &[T], canary: Option<Size>, size: Option<Size>) -> Vec<Batch<'_, T>> {
    let total = hosts.len();
    let (first, rest) = hosts.split_at(canary.map_or(0, |canary| canary.of(total).min(total)));
    let first = (!first.is_empty()).then_some(Batch { hosts: first, is_canary: true });
    let rest = rest.chunks(size.map_or(usize::MAX, |size| size.of(total)));
    first.into_iter().chain(rest.map(|hosts| Batch { hosts, is_canary: false })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(total: usize, canary: &str, size: &str) -> Vec<usize> {
        let hosts = vec![(); total];
        let batches = divide(&hosts, canary.parse().ok(), size.parse().ok());
        batches.iter().map(|batch| batch.hosts.len()).collect()
    }

    #[test]
    fn the_canary_goes_first_and_no_host_is_left_out() {
        assert_eq!(sizes(6, "1", "2"), [1, 2, 2, 1]);
        assert_eq!(sizes(6, "", ""), [6]);
        assert_eq!(sizes(2, "5", "1"), [2]);
        assert_eq!(sizes(0, "1", "1"), [0; 0]);
    }

    #[test]
    fn a_share_is_rounded_down_but_not_to_nothing() {
        assert_eq!(sizes(7, "", "50%"), [3, 3, 1]);
        assert_eq!(sizes(2, "", "10%"), [1, 1]);
    }

    #[test]
    fn a_size_of_nothing_is_refused() {
        for text in ["0", "0%", "101%", "-1", "two"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
