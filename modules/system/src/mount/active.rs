//! What is mounted at one place.

use saltern_contract::{Failure, Given, HostQuestion, Item, Items};
use saltern_transport::{Output, quote};

use super::fstab::unescape;
use crate::script::{PRELUDE, Sections, answer};

#[derive(Clone, Debug)]
pub struct MountAt {
    pub place: String,
    pub device: String,
}

#[derive(Clone, Debug)]
pub struct Mounted {
    pub source: String,
    pub kind: String,
    /// Whether it is the device that was asked about, under any of its names.
    pub is_device: bool,
    pub options: Vec<String>,
}

impl HostQuestion for MountAt {
    type Answer = Option<Mounted>;

    fn name(&self) -> Option<String> {
        Some(format!("mount {} of {}", self.place, self.device))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then_some(None)
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        let item = |it: &Mounted| {
            Item::with_contents(format!("{} of {}", it.kind, it.source), &it.options.join(","))
        };
        Some(answer.iter().map(|it| (format!("mount {}", self.place), item(it))).collect())
    }

    fn script(&self) -> String {
        let [place, device] = [&self.place, &self.device].map(|text| quote(text));
        format!("{PRELUDE}place={place} device={device}\n{}", include_str!("active.sh"))
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let text = answer("list the mounts", &output)?;
        let sections = Sections::new(&text);
        let place = sections.first("place").unwrap_or(&self.place);
        let read = |line: &&str| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let ([_, _, number, _, at, own, ..], [kind, source, shared]) = (
                &mount.split(' ').collect::<Vec<_>>()[..],
                &filesystem.split(' ').collect::<Vec<_>>()[..],
            ) else {
                return None;
            };
            let source = unescape(source);
            let is_named = |name: &&str| {
                [number, "bound"].contains(name)
                    || name.trim_end_matches('/') == source.trim_end_matches('/')
            };
            let shared = shared.split(',').filter(|option| *option != "rw");
            (unescape(at) == place).then(|| Mounted {
                is_device: sections.lines("names").iter().any(is_named),
                kind: (*kind).into(),
                options: own.split(',').chain(shared).map(String::from).collect(),
                source: source.clone(),
            })
        };
        Ok(sections.lines("mounts").iter().rev().find_map(read))
    }
}
