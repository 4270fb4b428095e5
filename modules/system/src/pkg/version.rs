//! The order of package versions, which differs between dpkg and rpm.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Deb,
    Rpm,
}

impl Scheme {
    /// With rpm, a version that has no release equals every release of it.
    pub fn compare(self, left: &str, right: &str) -> Ordering {
        let ((left_epoch, left, left_release), (right_epoch, right, right_release)) =
            (split(left), split(right));
        let part = if self == Self::Deb { compare_deb } else { compare_rpm };
        let releases = || match (self, left_release, right_release) {
            (Self::Rpm, "", _) | (Self::Rpm, _, "") => Ordering::Equal,
            _ => part(left_release, right_release),
        };
        compare_numbers(left_epoch, right_epoch).then_with(|| part(left, right)).then_with(releases)
    }
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

fn split(version: &str) -> (&str, &str, &str) {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
    (epoch, upstream, release)
}

/// Of any length.
fn compare_numbers(left: &str, right: &str) -> Ordering {
    let (left, right) = (left.trim_start_matches('0'), right.trim_start_matches('0'));
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

fn take<'a>(text: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|letter| !wanted(letter)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

fn compare_deb<'a>(mut left: &'a str, mut right: &'a str) -> Ordering {
    // A tilde sorts before the end of the text, and letters before other signs.
    let weights = |text: &str| -> Vec<i32> {
        let weight = |byte: u8| match byte {
            b'~' => -1,
            letter if letter.is_ascii_alphabetic() => letter.into(),
            sign => i32::from(sign) + 256,
        };
        text.bytes().map(weight).chain([0]).collect()
    };
    while !left.is_empty() || !right.is_empty() {
        let words = [&mut left, &mut right].map(|text| weights(take(text, |c| !is_digit(c))));
        let numbers = [&mut left, &mut right].map(|text| take(text, is_digit));
        let order = words[0].cmp(&words[1]).then_with(|| compare_numbers(numbers[0], numbers[1]));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// In the order in which they sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// The length first, so that digits compare as numbers.
    Number(usize, &'a str),
}

fn compare_rpm(left: &str, right: &str) -> Ordering {
    segments(left).cmp(&segments(right))
}

fn segments(mut text: &str) -> Vec<Segment<'_>> {
    let mut found = Vec::new();
    while let Some(first) = text.chars().next() {
        if first.is_ascii_digit() {
            let digits = take(&mut text, is_digit).trim_start_matches('0');
            found.push(Segment::Number(digits.len(), digits));
        } else if first.is_ascii_alphabetic() {
            found.push(Segment::Letters(take(&mut text, |letter| letter.is_ascii_alphabetic())));
        } else {
            text = text.strip_prefix(first).unwrap_or_default();
            found.extend((first == '~').then_some(Segment::Tilde));
            found.extend((first == '^').then_some(Segment::Caret));
        }
    }
    found.push(Segment::End);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_rising(scheme: Scheme, versions: &str) {
        let versions: Vec<_> = versions.split(' ').collect();
        for pair in versions.windows(2) {
            assert!(scheme.compare(pair[0], pair[1]).is_lt(), "{pair:?}");
            assert!(scheme.compare(pair[1], pair[0]).is_gt(), "{pair:?}");
        }
    }

    #[test]
    fn versions_sort_as_their_own_tools_sort_them() {
        assert_rising(Scheme::Deb, "1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1.1 1.0a 1.0+b1 1.9 1.10 1:0.1");
        assert_rising(Scheme::Rpm, "1.0~rc1 1.0-2 1.0-10 1.0^git 1.0a 1.0.1 1.9 1.10 1:0.1");
        assert!(Scheme::Rpm.compare("1.0", "0:1.00-3.el9").is_eq());
    }
}
