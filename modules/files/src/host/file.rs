//! A whole hosts file, and the edits that the states make to it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Range;

use memchr::{memmem, memrchr};
use saltern_contract::files::{decode, encode};
use saltern_contract::{Facts, Failure, Observed};

use super::address::Address;
use super::line::Line;

const BEGIN: &str = "# BEGIN saltern hosts";
const END: &str = "# END saltern hosts";

pub struct HostsFile {
    path: String,
    pub(super) lines: Vec<Line>,
}

impl HostsFile {
    /// A missing file counts as an empty one.
    pub fn read(facts: &Facts, path: &str) -> Observed<Self> {
        Ok(Self::parse(path, &facts.files().read(path)?.unwrap_or_default()))
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Self {
        let lines = decode(bytes).split_inclusive('\n').map(Line::parse).collect();
        Self { path: path.to_owned(), lines }
    }

    /// As [`Self::parse`], for an edit that concerns only lines with one of these lower-case words.
    /// Each run of other lines stays in one piece, so that a long file costs little.
    pub(super) fn parse_around(path: &str, bytes: &[u8], words: &[String]) -> Self {
        let text = decode(bytes);
        let small = text.to_ascii_lowercase();
        let words = words.iter().map(String::as_str).chain(["saltern hosts"]);
        let found = words.flat_map(|word| memmem::find_iter(small.as_bytes(), word));
        let start_of = |at: usize| memrchr(b'\n', &small.as_bytes()[..at]).map_or(0, |end| end + 1);
        let starts: BTreeSet<_> =
            found.chain([0, text.len().saturating_sub(1)]).map(start_of).collect();
        let (mut lines, mut done) = (Vec::new(), 0);
        for start in starts {
            let own = text[start..].split_inclusive('\n').next();
            lines.extend((done < start).then(|| Line::unparsed(&text[done..start])));
            lines.extend(own.map(Line::parse));
            done = start + own.map_or(0, str::len);
        }
        Self { path: path.to_owned(), lines }
    }

    /// Of the line at this index, from 1.
    fn number(&self, index: usize) -> usize {
        self.lines.iter().take(index).map(|line| line.text().matches('\n').count()).sum::<usize>()
            + 1
    }

    /// Every address, of either family, that has this name or alias on any line.
    pub fn resolve(&self, name: &str) -> Vec<IpAddr> {
        self.addresses_of(name).map(|address| address.ip).collect()
    }

    /// The first name on the first line that has `name`. A loopback line that lists it as an
    /// alias of `localhost` says nothing of the host's real name.
    pub fn canonical_name<'a>(&'a self, name: &'a str) -> &'a str {
        let lines = self.lines.iter().filter(|line| line.has_name(name));
        let mut firsts = lines.filter_map(|line| line.names().next());
        let listed = firsts.find(|first| first.split('.').next() != Some("localhost"));
        listed.filter(|listed| listed.contains('.') || !name.contains('.')).unwrap_or(name)
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        encode(&self.lines.iter().map(Line::text).collect::<String>())
    }

    pub(super) fn addresses_of(&self, name: &str) -> impl Iterator<Item = &Address> {
        let lines = self.lines.iter().filter(move |line| line.has_name(name));
        lines.filter_map(|line| line.address.as_ref())
    }

    pub(super) fn names_of(&self, address: &Address) -> Vec<&str> {
        self.lines.iter().filter(|line| line.is_at(address)).flat_map(Line::names).collect()
    }

    pub(super) fn has_pair(&self, address: &Address, name: &str) -> bool {
        self.addresses_of(name).any(|each| each == address)
    }

    /// Onto the address's first line outside the block, or else onto a new line.
    pub(super) fn add(&mut self, address: &Address, name: &str) -> Result<(), Failure> {
        let block = self.block()?.unwrap_or_default();
        let mut lines = self.lines.iter_mut().enumerate();
        match lines.find(|(index, line)| line.is_at(address) && !block.contains(index)) {
            Some((_, line)) => line.add_name(name),
            None => self.append(vec![Line::entry(address, &[name.to_owned()])]),
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, address: &Address, name: &str) -> Result<(), Failure> {
        self.edit(|line| line.is_at(address) && line.has_name(name), |line| line.remove_name(name))
    }

    pub(super) fn set_comment(
        &mut self,
        address: &Address,
        name: &str,
        comment: &str,
    ) -> Result<(), Failure> {
        self.edit(
            |line| line.is_at(address) && line.has_name(name) && line.comment() != Some(comment),
            |line| line.set_comment(comment),
        )
    }

    /// The address's first line gets the names, and its other lines go.
    pub(super) fn set_names(&mut self, address: &Address, names: &[String]) -> Result<(), Failure> {
        let mut unplaced = names;
        self.edit(
            |line| line.is_at(address),
            |line| line.set_names(std::mem::take(&mut unplaced)),
        )?;
        if !unplaced.is_empty() {
            self.append(vec![Line::entry(address, names)]);
        }
        Ok(())
    }

    /// The block stays where it is. A new one goes last, and an empty one goes away.
    pub(super) fn set_block(&mut self, entries: &[(Address, Vec<String>)]) -> Result<(), Failure> {
        let mut lines: Vec<_> = entries.iter().map(|(ip, names)| Line::entry(ip, names)).collect();
        match self.block()? {
            None if lines.is_empty() => {}
            None => {
                lines.insert(0, Line::parse(&format!("{BEGIN} (edits here are overwritten)")));
                lines.push(Line::parse(END));
                self.append(lines);
            }
            Some(block) if lines.is_empty() => drop(self.lines.drain(block)),
            Some(block) => {
                let ending = self.ending();
                lines.iter_mut().for_each(|line| line.ending = ending.into());
                self.lines.splice(block.start + 1..block.end - 1, lines);
            }
        }
        Ok(())
    }

    /// A line that is left with no name goes. The block's lines are refused: `host.managed` would
    /// put them back, and the two states would undo each other on every run.
    fn edit(
        &mut self,
        chosen: impl Fn(&Line) -> bool,
        mut change: impl FnMut(&mut Line),
    ) -> Result<(), Failure> {
        let block = self.block()?.unwrap_or_default();
        if let Some(index) = block.into_iter().find(|at| self.lines.get(*at).is_some_and(&chosen)) {
            return Err(Failure::new(format!(
                "{}:{} is in the block that host.managed owns; change that state's `entries`",
                self.path,
                self.number(index)
            )));
        }
        self.lines.retain_mut(|line| {
            if !chosen(line) {
                return true;
            }
            change(line);
            line.names().next().is_some()
        });
        Ok(())
    }

    fn append(&mut self, lines: Vec<Line>) {
        let (ending, last) = (self.ending(), self.lines.len().saturating_sub(1));
        self.lines.extend(lines);
        for line in self.lines.iter_mut().skip(last).filter(|line| !line.ending.ends_with('\n')) {
            line.ending = ending.into();
        }
    }

    fn ending(&self) -> &'static str {
        if self.lines.first().is_some_and(|line| line.ending == "\r\n") { "\r\n" } else { "\n" }
    }

    /// With its two markers. To guess at a damaged block could erase someone else's lines.
    fn block(&self) -> Result<Option<Range<usize>>, Failure> {
        let find = |marker: &str| -> Vec<usize> {
            let lines = self.lines.iter().enumerate();
            let found = lines.filter(|(_, line)| line.is_comment(marker));
            found.map(|(index, _)| index).collect()
        };
        match (find(BEGIN).as_slice(), find(END).as_slice()) {
            ([], []) => Ok(None),
            ([begin], [end]) if begin < end => Ok(Some(*begin..end + 1)),
            (begins, ends) => Err(Failure::new(format!(
                "{}:{}: the block's markers are damaged; leave one `{BEGIN}` line and one \
                 `{END}` line after it, or remove them all",
                self.path,
                begins.iter().chain(ends).max().map_or(1, |index| self.number(*index))
            ))),
        }
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: &[u8] =
        b"192.0.2.1|::1|fe80::1%e|api|API|db| | |\t|#|\n|\n|\r\n|\r|\xff|\xc3\xa9|\
        # BEGIN saltern hosts\n|# END saltern hosts\n";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_file_is_kept_and_an_added_name_spoils_no_other(
            pieces in prop::collection::vec(
                prop::sample::select(PIECES.split(|byte| *byte == b'|').collect::<Vec<_>>()),
                0..30,
            ),
        ) {
            let mut file = HostsFile::parse("hosts", &pieces.concat());
            prop_assert_eq!(file.bytes(), pieces.concat());
            let (address, others) = (Address::parse("::1").unwrap(), file.resolve("api"));
            if file.add(&address, "new").is_ok() {
                let words = [address.spellings(), vec!["new".into()]].concat();
                let mut in_part = HostsFile::parse_around("hosts", &pieces.concat(), &words);
                in_part.add(&address, "new").unwrap();
                prop_assert_eq!(in_part.bytes(), file.bytes());
                let again = HostsFile::parse("hosts", &file.bytes());
                prop_assert_eq!(again.resolve("new"), [address.ip]);
                prop_assert_eq!(again.resolve("api"), others);
            }
        }
    }
}
