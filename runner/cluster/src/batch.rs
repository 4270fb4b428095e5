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
#[error("`{0}` is neither a number of hosts from 1 up nor a percentage from 1% to 100%")]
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch<T> {
    pub hosts: Vec<T>,
    pub is_canary: bool,
}

/// In order, and none is empty or spans two groups. With no `size`, all of a group that follow the
/// canary are one batch.
pub fn divide<T: Clone>(
    groups: &[Vec<T>],
    canary: Option<Size>,
    size: Option<Size>,
) -> Vec<Batch<T>> {
    let total = groups.iter().map(Vec::len).sum();
    let mut canaries = canary.map_or(0, |canary| canary.of(total));
    let mut batches = Vec::new();
    for group in groups {
        let (first, rest) = group.split_at(canaries.min(group.len()));
        canaries -= first.len();
        batches.extend((!first.is_empty()).then(|| Batch { hosts: first.into(), is_canary: true }));
        let rest = rest.chunks(size.map_or(usize::MAX, |size| size.of(total)));
        batches.extend(rest.map(|hosts| Batch { hosts: hosts.into(), is_canary: false }));
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(total: usize, canary: &str, size: &str) -> Vec<usize> {
        let hosts = vec![(); total];
        let batches = divide(&[hosts], canary.parse().ok(), size.parse().ok());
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
    fn no_batch_spans_two_groups() {
        let batches = divide(&[vec![1, 2], vec![3, 4, 5]], "1".parse().ok(), "40%".parse().ok());
        let hosts: Vec<_> = batches.into_iter().map(|batch| batch.hosts).collect();
        assert_eq!(hosts, [vec![1], vec![2], vec![3, 4], vec![5]]);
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
