//! What is mounted at one place.

use saltern_contract::{Failure, HostQuestion};
use saltern_transport::{Output, quote};

use super::fstab::unescape;
use crate::script::{PRELUDE, Sections, answer};

/// Options that the kernel shows when they are set, each with the word that clears it.
const SWITCHES: [(&str, &str); 6] = [
    ("ro", "rw"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noexec", "exec"),
    ("noatime", "atime"),
    ("nodiratime", "diratime"),
];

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

impl Mounted {
    /// Whether a remount is needed. File systems show their own options in forms of their own,
    /// so only the common switches and a size are compared.
    pub fn lacks_any(&self, wanted: &[String]) -> bool {
        let has = |options: &[String], word: &str| options.iter().any(|option| option == word);
        let differs = |(set, clear): &(&str, &str)| match has(&self.options, set) {
            true => has(wanted, clear),
            false => has(wanted, set),
        };
        let sizes = size(wanted).zip(size(&self.options));
        SWITCHES.iter().any(differs)
            || sizes.is_some_and(|(wanted, now)| wanted.abs_diff(now) >= 1 << 16)
    }
}

/// In bytes. The kernel rounds it to whole pages.
fn size(options: &[String]) -> Option<u64> {
    let text = options.iter().find_map(|option| option.strip_prefix("size="))?.to_lowercase();
    let digits = text.trim_end_matches(['k', 'm', 'g', 't']);
    let power =
        ["", "k", "m", "g", "t"].iter().position(|unit| text.strip_prefix(digits) == Some(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
