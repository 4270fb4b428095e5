//! The next move, from nothing but what a group is now. So a roll can start at any point.

use std::array::from_fn;

use super::{Pace, Role};

#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub role: Role,
    pub size: usize,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    /// It was made, and has yet to be seen at work.
    Joining,
    Member,
    /// Its removal has begun.
    Leaving,
}

/// Servers, cores, MiB of memory, and ports.
pub type Usage = [i64; 4];

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub membership: Membership,
    pub is_stale: bool,
    /// It does its work now, so the group is smaller without it.
    pub is_serving: bool,
    pub usage: Usage,
}

/// Members are given by their places in the list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Create(usize),
    Join(Vec<usize>),
    Retire(Vec<usize>),
    /// Too few members serve for any to go.
    Blocked,
    Done,
}

impl Group {
    /// `members` are oldest first.
    pub fn next(&self, members: &[Member]) -> Move {
        let which = |test: fn(&Member) -> bool| -> Vec<usize> {
            members.iter().enumerate().filter(|(_, it)| test(it)).map(|(place, _)| place).collect()
        };
        let first = |mut places: Vec<usize>, most: usize| {
            places.truncate(most);
            places
        };
        let is_proven = members
            .iter()
            .any(|it| it.membership == Membership::Member && !it.is_stale && it.is_serving);
        // Until a server of this spec has been seen at work, one is all that is risked.
        let is_single = self.role == Role::ControlPlane || (!is_proven && self.size > 0);
        let (wave, arrivals) = match is_single {
            true => (1, 1),
            false => (self.pace.surge + self.pace.unavailable, usize::MAX),
        };
        // One that has begun to leave and still serves waits until the group can spare it.
        let mut spent =
            which(|it| it.membership != Membership::Member && it.is_stale && !it.is_serving);
        // etcd takes no member while one is down.
        if self.role == Role::ControlPlane && spent.is_empty() {
            spent = which(|it| it.is_stale && !it.is_serving);
        }
        if !spent.is_empty() {
            return Move::Retire(first(spent, wave));
        }
        let current = which(|it| !it.is_stale).len();
        let joining = which(|it| it.membership == Membership::Joining && !it.is_stale);
        if !joining.is_empty() && current <= self.size {
            return Move::Join(first(joining, arrivals));
        }
        let room = (self.size + self.pace.surge).saturating_sub(members.len());
        let missing = self.size.saturating_sub(current).min(room);
        if missing > 0 {
            return Move::Create(missing.min(arrivals));
        }
        self.departures(members, current.saturating_sub(self.size), wave)
    }

    /// The `surplus` of current members goes first, the newest of them, and then the stale ones.
    fn departures(&self, members: &[Member], surplus: usize, wave: usize) -> Move {
        let mut due: Vec<_> =
            members.iter().enumerate().filter(|(_, it)| it.is_stale == (surplus == 0)).collect();
        if due.is_empty() {
            return Move::Done;
        }
        if surplus > 0 {
            due.reverse();
        }
        due.sort_by_key(|(_, it)| (it.is_serving, it.membership == Membership::Member));
        let serving = members.iter().filter(|it| it.is_serving).count();
        let spare = serving.saturating_sub(self.size.saturating_sub(self.pace.unavailable));
        let down = due.iter().filter(|(_, it)| !it.is_serving).count();
        let most = wave.min(down + spare).min(if surplus > 0 { surplus } else { usize::MAX });
        match most {
            0 => Move::Blocked,
            _ => Move::Retire(due.into_iter().take(most).map(|(place, _)| place).collect()),
        }
    }

    /// Plays the roll through as if all went well. `look` sees the members after each move.
    fn simulate(
        &self,
        mut members: Vec<Member>,
        new: Usage,
        mut look: impl FnMut(&Move, &[Member]),
    ) {
        let newcomer = Member {
            membership: Membership::Joining,
            is_stale: false,
            is_serving: false,
            usage: new,
        };
        loop {
            let next = self.next(&members);
            let mut places = 0..;
            let mut is_among =
                |chosen: &[usize]| places.next().is_some_and(|it| chosen.contains(&it));
            match &next {
                Move::Create(count) => members.extend(vec![newcomer; *count]),
                Move::Join(chosen) => {
                    for member in members.iter_mut().filter(|_| is_among(chosen)) {
                        (member.membership, member.is_serving) = (Membership::Member, true);
                    }
                }
                Move::Retire(chosen) => members.retain(|_| !is_among(chosen)),
                Move::Blocked | Move::Done => return look(&next, &members),
            }
            look(&next, &members);
        }
    }
}

/// The most that a roll of these groups, in order, has beyond what they have now. Each comes with
/// its members and the usage of one new server.
pub fn peak_demand(groups: impl IntoIterator<Item = (Group, Vec<Member>, Usage)>) -> Usage {
    let total = |members: &[Member]| -> Usage {
        from_fn(|kind| members.iter().map(|it| it.usage[kind]).sum())
    };
    let (mut peak, mut extra) = (Usage::default(), Usage::default());
    for (group, mut members, new) in groups {
        // The roll waits for these.
        members
            .iter_mut()
            .for_each(|it| it.is_serving |= it.membership == Membership::Member && !it.is_stale);
        let (before, start) = (extra, total(&members));
        group.simulate(members, new, |_, members| {
            let now = total(members);
            extra = from_fn(|kind| before[kind] + now[kind] - start[kind]);
            peak = from_fn(|kind| peak[kind].max(extra[kind]));
        });
    }
    peak
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Usage = [1, 1, 512, 1];

    /// `S` and `C` are stale and current, in lower case if down; `j` joins, `f` has failed to, and
    /// `L` leaves.
    fn members(letters: &str) -> Vec<Member> {
        let member = |letter: char| Member {
            membership: match letter {
                'j' | 'f' => Membership::Joining,
                'L' | 'l' => Membership::Leaving,
                _ => Membership::Member,
            },
            is_stale: "SsfLl".contains(letter),
            is_serving: letter.is_uppercase(),
            usage: SMALL,
        };
        letters.chars().map(member).collect()
    }

    fn group(role: Role, size: usize, surge: usize, unavailable: usize) -> Group {
        Group { role, size, pace: Pace { surge, unavailable } }
    }

    fn story(group: Group, letters: &str) -> String {
        let mut words = Vec::new();
        group.simulate(members(letters), SMALL, |next, _| match next {
            Move::Create(count) => words.push(format!("+{count}")),
            Move::Retire(places) => words.push(format!("-{}", places.len())),
            Move::Blocked => words.push("blocked".into()),
            Move::Join(_) | Move::Done => {}
        });
        words.join(" ")
    }

    #[test]
    fn one_canary_goes_before_any_wave() {
        assert_eq!(story(group(Role::Node, 5, 0, 2), "SSSSS"), "-1 +1 -2 +2 -2 +2");
        assert_eq!(story(group(Role::Node, 5, 2, 0), "SSSSS"), "+1 +1 -2 +2 -2 +1 -1");
        assert_eq!(story(group(Role::Node, 4, 0, 1), ""), "+1 +3");
    }

    #[test]
    fn a_gap_is_filled_before_another_server_goes() {
        assert_eq!(story(group(Role::Node, 3, 0, 1), "SC"), "+1 -1 +1");
        assert_eq!(story(group(Role::Node, 3, 0, 1), "ScC"), "blocked");
        assert_eq!(story(group(Role::ControlPlane, 3, 0, 1), "LC"), "+1 -1 +1");
    }

    #[test]
    fn a_dead_control_plane_server_goes_before_one_is_added() {
        assert_eq!(group(Role::ControlPlane, 3, 1, 0).next(&members("SsS")), Move::Retire(vec![1]));
        assert_eq!(story(group(Role::ControlPlane, 3, 1, 0), "C"), "+1 +1");
    }

    #[test]
    fn from_any_start_a_roll_ends_right_and_keeps_its_bounds() {
        let longer = |words: &Vec<String>| {
            Some(
                words
                    .iter()
                    .flat_map(|word| "SsCjfLl".chars().map(move |it| format!("{word}{it}")))
                    .collect(),
            )
        };
        let starts = std::iter::successors(Some(vec![String::new()]), longer).take(5).flatten();
        let paces = [(0, 1), (1, 0), (2, 0), (0, 2), (1, 1)];
        let groups: Vec<_> = (0..4)
            .flat_map(|size| paces.map(|(surge, down)| group(Role::Node, size, surge, down)))
            .chain([group(Role::ControlPlane, 3, 0, 1), group(Role::ControlPlane, 1, 1, 0)])
            .collect();
        let serving = |all: &[Member]| all.iter().filter(|it| it.is_serving).count();
        for (start, group) in
            starts.flat_map(|start| groups.iter().map(move |it| (start.clone(), it)))
        {
            let Group { size, pace, .. } = *group;
            let floor = serving(&members(&start)).min(size.saturating_sub(pace.unavailable));
            group.simulate(members(&start), SMALL, |next, now| {
                assert!(now.len() <= start.len().max(size + pace.surge), "{start} {group:?}");
                assert!(serving(now) >= floor && *next != Move::Blocked, "{start} {group:?}");
                if *next == Move::Done {
                    let good = now.iter().filter(|it| it.is_serving && !it.is_stale).count();
                    assert_eq!((good, now.len()), (size, size), "{start} {group:?}");
                }
            });
        }
    }

    #[test]
    fn the_demand_counts_surge_growth_and_a_larger_flavor() {
        let large = [1, 2, 1024, 1];
        let one = |surge, down, new| (group(Role::Node, 3, surge, down), members("SSS"), new);
        assert_eq!(peak_demand([one(0, 1, SMALL)]), [0; 4]);
        assert_eq!(peak_demand([one(1, 0, SMALL), one(2, 0, SMALL)]), [2, 2, 1024, 2]);
        assert_eq!(peak_demand([one(0, 1, large), one(1, 0, large)]), [1, 7, 3584, 1]);
    }
}
