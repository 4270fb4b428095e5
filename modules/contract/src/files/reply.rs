//! Reading what `observe.sh` printed.

use std::collections::HashMap;

use saltern_transport::Output;

use super::accounts::{Account, Database, Identity};
use super::diff::LARGEST_DIFF;
use super::entry::{Entry, EntryKind, Times};
use super::fetch::{Batch, prints_plainly};
use super::known::{Detail, FileFacts};
use super::names::{decode, encode};
use super::read::{LARGEST_READ, too_large};
use super::source::sha256;
use crate::Failure;

const VANISHED: &str = "it changed while it was being read; run again";

pub(super) struct Reply<'a> {
    batch: &'a Batch,
    output: &'a Output,
    sections: HashMap<String, String>,
}

impl<'a> Reply<'a> {
    pub(super) fn new(batch: &'a Batch, output: &'a Output) -> Result<Self, Failure> {
        let text = decode(&output.stdout);
        let sections: HashMap<_, _> = (text.split(&batch.mark))
            .filter_map(|section| section.split_once('\n'))
            .map(|(title, body)| (title.to_owned(), body.to_owned()))
            .collect();
        if output.truncated {
            return Err(Failure::new("the total size of the files to read is too large"));
        }
        if !sections.contains_key("end") {
            return Err(Self::unusable(output));
        }
        Ok(Self { batch, output, sections })
    }

    fn unusable(output: &Output) -> Failure {
        let ending =
            if output.timed_out { "no answer in time".into() } else { output.error_text() };
        Failure::new(format!("could not look at the host's files: {ending}"))
    }

    fn section(&self, title: &str) -> &str {
        self.sections.get(title).map_or("", String::as_str)
    }

    /// The section `title`, or the complaint that stands in its place.
    fn unless_unread(&self, title: &str, key: &str) -> Option<Result<&str, String>> {
        let body = self.sections.get(title)?;
        let failed = self.sections.contains_key(&format!("unread {key}"));
        Some(if failed { Err(cause_in(body).to_owned()) } else { Ok(body) })
    }

    pub(super) fn store(&self, facts: &mut FileFacts) -> Result<(), Failure> {
        if self.batch.identity {
            facts.identity = Some(self.identity().ok_or_else(|| Self::unusable(self.output))?);
        }
        facts.entries.extend(self.entries());
        let sums = self.section("digests").lines().filter_map(|line| line.split_once("  "));
        let sums: HashMap<_, _> = sums.map(|(digest, path)| (path, digest)).collect();
        for (key, (path, detail)) in self.batch.details.iter().enumerate() {
            match detail {
                Detail::Entry => {}
                Detail::Digest | Detail::Compare(_) => {
                    facts.digests.insert(path.clone(), self.digest(key, path, &sums));
                    if let Ok(bytes) = self.contents(key, LARGEST_DIFF) {
                        remember_contents(facts, path, bytes);
                    }
                }
                Detail::Contents => match self.contents(key, LARGEST_READ) {
                    Ok(bytes) => remember_contents(facts, path, bytes),
                    Err(cause) => drop(facts.contents.insert(path.clone(), Err(cause))),
                },
                Detail::Listing => drop(facts.listings.insert(path.clone(), self.listing(key))),
            }
        }
        for (database, key) in &self.batch.accounts {
            facts.accounts.insert((*database, key.clone()), self.account(*database, key));
        }
        Ok(())
    }

    fn identity(&self) -> Option<Identity> {
        let ids = |label: &str| -> Vec<u32> {
            let list = self.section("id").split_once(label).map_or("", |(_, list)| list);
            let number = |item: &str| item.split(['(', ' ', '\n']).next()?.parse().ok();
            list.split(',').filter_map(number).collect()
        };
        let effective =
            |label: &str| ids(&format!(" e{label}")).into_iter().chain(ids(label)).next();
        Some(Identity {
            uid: effective("uid=")?,
            gid: effective("gid=")?,
            home: self.section("home").into(),
            groups: ids("groups="),
            umask: u32::from_str_radix(self.section("umask").trim(), 8).ok()?,
            mount_points: self.section("mounts").lines().map(unescape_mount_point).collect(),
        })
    }

    fn entries(&self) -> Vec<(String, Result<Option<Entry>, String>)> {
        let records = self.section("entries").split_terminator("//\n");
        let mut found: HashMap<_, _> = records.filter_map(parse_entry).collect();
        let links = self.section("links").split_terminator('\0');
        let targets: HashMap<_, _> = links.zip(self.section("targets").split('\0')).collect();
        let absent = self.batch.entries.iter().filter(|path| !found.contains_key(path.as_str()));
        let mut causes = self.causes(absent.count()).into_iter();
        let mut access = self.section("access").chars().map(|bits| bits.to_digit(8));
        let mut answer = |path: &str| {
            let access = access.next().flatten().unwrap_or_default();
            let Some(mut entry) = found.remove(path) else {
                return causes.next().flatten().map_or(Ok(None), Err);
            };
            if let EntryKind::Link(target) = &mut entry.kind {
                let read = targets.get(path).filter(|target| !target.is_empty());
                *target = read.ok_or("the link's target cannot be read")?.to_string();
            }
            Ok(Some(Entry { access, ..entry }))
        };
        self.batch.entries.iter().map(|path| (path.clone(), answer(path))).collect()
    }

    /// For each path that `stat` skipped, in order: why, unless it is just not there.
    fn causes(&self, count: usize) -> Vec<Option<String>> {
        let errors = self.section("errors");
        let complaints: Vec<_> = errors.split("\nstat: ").collect();
        if complaints.len() != count || !errors.starts_with("stat: ") {
            return vec![Some(format!("`stat` failed: {errors}")); count];
        }
        let is_absence = |cause: &str| {
            cause.starts_with("No such file or directory") || cause.starts_with("Not a directory")
        };
        let causes = complaints.into_iter().map(cause_in);
        causes.map(|cause| (!is_absence(cause)).then(|| cause.to_owned())).collect()
    }

    fn digest(&self, key: usize, path: &str, sums: &HashMap<&str, &str>) -> Result<String, String> {
        let (digest, said) = if prints_plainly(path) {
            (sums.get(path).copied(), self.section("digests"))
        } else {
            let said = self.section(&format!("digest {key}"));
            (said.split(' ').next(), said)
        };
        if let Some(digest) = digest.filter(|digest| digest.len() == 64) {
            return Ok(digest.to_owned());
        }
        let mut complaints = said.lines().filter(|line| line.contains(": "));
        let complaint = complaints.clone().find(|line| line.contains(path));
        Err(complaint.map(cause_in).or(complaints.next()).unwrap_or(VANISHED).to_owned())
    }

    fn contents(&self, key: usize, most: u64) -> Result<Vec<u8>, String> {
        let body = self.unless_unread(&format!("contents {key}"), &key.to_string());
        let bytes = encode(body.ok_or(VANISHED)??);
        if bytes.len() as u64 > most { Err(too_large()) } else { Ok(bytes) }
    }

    fn listing(&self, key: usize) -> Result<Vec<String>, String> {
        let names = self.sections.get(&format!("listing {key}")).ok_or("Permission denied")?;
        let is_name = |name: &&str| !matches!(*name, "" | "." | "..") && !name.contains('/');
        Ok(names.split('\0').filter(is_name).map(str::to_owned).collect())
    }

    fn account(&self, database: Database, key: &str) -> Result<Option<Account>, String> {
        let table = self.unless_unread(database.file(), database.file()).unwrap_or(Ok(""))?;
        let accounts = table.lines().filter_map(|line| {
            let mut fields = line.split(':');
            let (name, id) = (fields.next()?.into(), fields.nth(1)?.parse().ok()?);
            let gid = fields.next().filter(|_| database == Database::Users);
            let (gid, home) = (gid.and_then(|gid| gid.parse().ok()), fields.nth(1).map(Into::into));
            Some(Account { name, id, gid, home })
        });
        // A directory service may answer with the name in another case.
        let exact = |account: &Account| account.name == key || key.parse() == Ok(account.id);
        let alike = |account: &Account| account.name.eq_ignore_ascii_case(key);
        Ok(accounts.clone().find(exact).or_else(|| accounts.clone().find(alike)))
    }
}

/// The digest is taken again, so that the two agree even if the file has moved between them.
fn remember_contents(facts: &mut FileFacts, path: &str, bytes: Vec<u8>) {
    facts.digests.insert(path.into(), Ok(sha256(&bytes)));
    facts.contents.insert(path.into(), Ok(bytes.into()));
}

/// "Permission denied", from "head: /etc/shadow: Permission denied".
fn cause_in(complaint: &str) -> &str {
    complaint.rsplit(": ").next().unwrap_or(complaint).trim_end()
}

fn parse_entry(record: &str) -> Option<(&str, Entry)> {
    let mut fields = record.splitn(10, ' ');
    let raw_mode = u32::from_str_radix(fields.next()?, 16).ok()?;
    let kind = match raw_mode & 0o170_000 {
        0o100_000 => EntryKind::File,
        0o040_000 => EntryKind::Folder,
        0o120_000 => EntryKind::Link(String::new()),
        _ => EntryKind::Special,
    };
    let entry = Entry {
        kind,
        mode: raw_mode & 0o7777,
        uid: fields.next()?.parse().ok()?,
        gid: fields.next()?.parse().ok()?,
        size: fields.next()?.parse().ok()?,
        inode: fields.next()?.parse().unwrap_or_default(),
        times: Times {
            read: fields.next()?.parse().unwrap_or_default(),
            written: fields.next()?.parse().unwrap_or_default(),
            altered: fields.next()?.parse().unwrap_or_default(),
        },
        names: fields.next()?.parse().unwrap_or(1),
        is_as_observed: true,
        access: 0,
    };
    Some((fields.next()?, entry))
}

fn unescape_mount_point(escaped: &str) -> String {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    escapes.iter().fold(escaped.to_owned(), |path, (code, plain)| path.replace(code, plain))
}
