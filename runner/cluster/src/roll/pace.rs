//! How far a group may go above and below its size.

use std::str::FromStr;

/// In the order that they are rolled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Bastion,
    ControlPlane,
    Node,
}

impl Role {
    pub const NAMES: [&str; 3] = ["bastion", "control-plane", "node"];

    /// kops's spellings count too.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "bastion" => Some(Self::Bastion),
            "control-plane" | "controlplane" | "master" => Some(Self::ControlPlane),
            "node" => Some(Self::Node),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// A number of servers, which may be none, or a share of a group's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Servers(u16),
    Percent(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PaceError {
    #[error("`{0}` is neither a number of servers nor a percentage from 0% to 100%")]
    Amount(String),
    #[error("with both max surge and max unavailable at 0, nothing can be replaced")]
    Standstill,
    #[error("with fewer than three members, etcd has to gain one before it can lose one")]
    FewMembers,
}

impl FromStr for Amount {
    type Err = PaceError;

    fn from_str(text: &str) -> Result<Self, PaceError> {
        let amount = match text.trim().strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share <= 100).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Servers),
        };
        amount.ok_or_else(|| PaceError::Amount(text.into()))
    }
}

impl Amount {
    fn is_none(self) -> bool {
        matches!(self, Self::Servers(0) | Self::Percent(0))
    }

    /// A share that is not 0% comes to at least one.
    fn of(self, size: usize, divide: fn(usize) -> usize) -> usize {
        match self {
            Self::Servers(count) => count.into(),
            Self::Percent(0) => 0,
            Self::Percent(share) => divide(size.saturating_mul(share.into())).max(1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    /// Servers beyond the size.
    pub surge: usize,
    /// Servers short of the size that may be out of service.
    pub unavailable: usize,
}

impl Pace {
    /// As in kops: a share of surge is rounded up and one of unavailability down, and whichever is
    /// not given is 1 only if the other is 0.
    pub fn new(
        size: usize,
        surge: Option<Amount>,
        unavailable: Option<Amount>,
    ) -> Result<Self, PaceError> {
        let must_surge = unavailable.is_some_and(Amount::is_none);
        let surge = surge.map_or(must_surge.into(), |it| it.of(size, |n| n.div_ceil(100)));
        let unavailable = unavailable.map_or((surge == 0).into(), |it| it.of(size, |n| n / 100));
        if surge + unavailable == 0 {
            Err(PaceError::Standstill)
        } else {
            Ok(Self { surge, unavailable })
        }
    }

    /// One at a time: the new server comes either before the old one goes, or after.
    pub fn of_control_plane(
        size: usize,
        surge: Option<Amount>,
        unavailable: Option<Amount>,
    ) -> Result<Self, PaceError> {
        let is_small = size < 3;
        if is_small && surge.is_some_and(Amount::is_none) {
            return Err(PaceError::FewMembers);
        }
        let surges = Self::new(size, surge, unavailable)?.surge > 0 || is_small;
        Ok(Self { surge: surges.into(), unavailable: (!surges).into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Make = fn(usize, Option<Amount>, Option<Amount>) -> Result<Pace, PaceError>;

    fn pace(make: Make, size: usize, surge: &str, down: &str) -> Result<(usize, usize), PaceError> {
        make(size, surge.parse().ok(), down.parse().ok()).map(|it| (it.surge, it.unavailable))
    }

    #[test]
    fn the_defaults_and_the_rounding_are_those_of_kops() {
        assert_eq!(pace(Pace::new, 5, "", ""), Ok((0, 1)));
        assert_eq!(pace(Pace::new, 5, "30%", ""), Ok((2, 0)));
        assert_eq!(pace(Pace::new, 5, "", "50%"), Ok((0, 2)));
        assert_eq!(pace(Pace::new, 5, "0%", "1%"), Ok((0, 1)));
        assert_eq!(pace(Pace::new, 5, "", "0"), Ok((1, 0)));
        assert_eq!(pace(Pace::new, 5, "0", "0%"), Err(PaceError::Standstill));
    }

    #[test]
    fn the_control_plane_moves_by_one_and_a_small_one_grows_first() {
        assert_eq!(pace(Pace::of_control_plane, 5, "", "3"), Ok((0, 1)));
        assert_eq!(pace(Pace::of_control_plane, 3, "100%", "1"), Ok((1, 0)));
        assert_eq!(pace(Pace::of_control_plane, 1, "", ""), Ok((1, 0)));
        assert_eq!(pace(Pace::of_control_plane, 2, "0", ""), Err(PaceError::FewMembers));
    }
}
