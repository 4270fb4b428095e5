//! Which changes an etcd cluster survives. Learners have no vote, so they are not counted.

/// The voting members, and how many of them answer and follow a leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Votes {
    pub voters: usize,
    pub up: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("etcd has no quorum: {0}")]
    NoQuorum(Votes),
    #[error("etcd would lose quorum: {0}")]
    LosesQuorum(Votes),
    #[error("it is the last voting member")]
    LastVoter,
    #[error("etcd takes a new member only while every voter is up")]
    VoterDown,
}

impl Votes {
    pub fn quorum(self) -> usize {
        self.voters / 2 + 1
    }

    /// How many more voters may go down.
    pub fn spare(self) -> usize {
        self.up.saturating_sub(self.quorum())
    }

    /// Any change of membership needs this, and the removal of a learner needs no more.
    pub fn may_decide(self) -> Result<(), Refusal> {
        if self.up >= self.quorum() { Ok(()) } else { Err(Refusal::NoQuorum(self)) }
    }

    /// Only the newest patch releases of etcd would take one while a voter is down.
    pub fn may_add_learner(self) -> Result<(), Refusal> {
        self.may_decide()?;
        if self.up < self.voters { Err(Refusal::VoterDown) } else { Ok(()) }
    }

    /// A new voter counts towards the quorum before it has started.
    pub fn may_add_voter(self) -> Result<(), Refusal> {
        self.may_add_learner()?;
        self.may_become(Self { voters: self.voters.saturating_add(1), ..self })
    }

    pub fn may_remove_voter(self, is_up: bool) -> Result<(), Refusal> {
        if self.voters <= 1 {
            return Err(Refusal::LastVoter);
        }
        self.may_become(Self { voters: self.voters - 1, up: self.up.saturating_sub(is_up.into()) })
    }

    fn may_become(self, after: Self) -> Result<(), Refusal> {
        self.may_decide()?;
        after.may_decide().map_err(|_| Refusal::LosesQuorum(after))
    }
}

impl std::fmt::Display for Votes {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} of {} voters up, {} needed", self.up, self.voters, self.quorum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn votes(up: usize, voters: usize) -> Votes {
        Votes { voters, up }
    }

    #[test]
    fn an_even_member_adds_no_tolerance() {
        assert_eq!([1, 2, 3, 4, 5].map(|size| votes(size, size).spare()), [0, 0, 1, 1, 2]);
    }

    #[test]
    fn with_one_of_three_down_only_that_one_may_go() {
        assert_eq!(votes(2, 3).may_remove_voter(false), Ok(()));
        assert_eq!(votes(2, 3).may_remove_voter(true), Err(Refusal::LosesQuorum(votes(1, 2))));
        assert_eq!(votes(2, 3).may_add_learner(), Err(Refusal::VoterDown));
    }

    #[test]
    fn without_quorum_not_even_a_dead_member_may_go() {
        assert_eq!(votes(1, 2).may_remove_voter(false), Err(Refusal::NoQuorum(votes(1, 2))));
    }

    #[test]
    fn a_lone_member_stays_and_takes_a_learner_but_no_voter() {
        assert_eq!(votes(1, 1).may_remove_voter(true), Err(Refusal::LastVoter));
        assert_eq!(votes(1, 1).may_add_learner(), Ok(()));
        assert_eq!(votes(1, 1).may_add_voter(), Err(Refusal::LosesQuorum(votes(1, 2))));
        assert_eq!(votes(2, 2).may_add_voter(), Ok(()));
    }

    /// Which is why a promotion needs only `may_decide` and a learner that is up.
    #[test]
    fn one_more_voter_that_is_up_never_costs_quorum() {
        for voters in 1..=9 {
            for up in votes(0, voters).quorum()..=voters {
                assert_eq!(votes(up + 1, voters + 1).may_decide(), Ok(()));
            }
        }
    }
}
