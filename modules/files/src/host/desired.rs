//! What a state asks of the hosts file.

use std::collections::BTreeMap;

use saltern_contract::{Args, Failure};
use saltern_model::{Diagnostic, Map, Value};

use super::address::Address;
use super::arguments;
use super::file::HostsFile;

pub enum DesiredEntries {
    Block(Vec<(Address, Vec<String>)>),
    Present { name: String, addresses: Vec<Address>, comment: Option<String>, clean: bool },
    Absent { name: String, addresses: Vec<Address> },
    Only { address: Address, names: Vec<String> },
}

impl DesiredEntries {
    pub fn absent(args: &Args, name: &str) -> Result<Self, Diagnostic> {
        let addresses = arguments::addresses(args, "ip")?;
        Ok(Self::Absent { name: arguments::name(args, name)?, addresses })
    }

    pub fn only(args: &Args, address: &str, names: &str) -> Result<Self, Diagnostic> {
        Ok(Self::Only {
            address: arguments::address(args, address, args.required_text(address))?,
            names: arguments::names(args, names, args.list(names))?,
        })
    }

    /// The file, with the lines that this concerns parsed.
    pub fn read(&self, path: &str, bytes: &[u8]) -> HostsFile {
        let words: Vec<_> = match self {
            Self::Block(_) => return HostsFile::parse(path, bytes),
            Self::Present { name, addresses, .. } | Self::Absent { name, addresses } => addresses
                .iter()
                .flat_map(Address::spellings)
                .chain([name.to_ascii_lowercase()])
                .collect(),
            Self::Only { address, .. } => address.spellings(),
        };
        HostsFile::parse_around(path, bytes, &words)
    }

    /// Edits `file`, and returns the changes as Salt's state of the same name reports them.
    pub fn apply(&self, file: &mut HostsFile) -> Result<Map, Failure> {
        let mut changes = Map::default();
        match self {
            Self::Block(entries) => file.set_block(entries)?,
            Self::Present { name, addresses, comment, clean } => {
                let mut note = |kind: &str, address: &Address, text: &str| {
                    let change = Value::map([(address.to_string(), Value::list([text]))]);
                    changes.entry(kind.into()).or_default().merge(change);
                };
                for rival in rivals(file, name, addresses).iter().filter(|_| *clean) {
                    file.remove(rival, name)?;
                    note("removed", rival, name);
                }
                for address in addresses {
                    if !file.has_pair(address, name) {
                        file.add(address, name)?;
                        note("added", address, name);
                    }
                    let Some(comment) = comment else { continue };
                    let before = file.bytes();
                    file.set_comment(address, name, comment)?;
                    if file.bytes() != before {
                        note("comment_added", address, comment);
                    }
                }
            }
            Self::Absent { name, addresses } => {
                for address in addresses {
                    if file.has_pair(address, name) {
                        file.remove(address, name)?;
                        changes.insert("host".into(), name.into());
                    }
                }
            }
            Self::Only { address, names } => {
                let (old, new) = (file.names_of(address).join(" "), names.join(" "));
                if old != new {
                    file.set_names(address, names)?;
                    let change = Value::map([("old", old), ("new", new)]);
                    changes.insert(address.to_string().into(), change);
                }
            }
        }
        Ok(changes)
    }

    /// How things stand once they are applied.
    pub fn describe(&self) -> String {
        match self {
            Self::Block(entries) if entries.is_empty() => "there is no block".into(),
            Self::Block(_) => "the block is up to date".into(),
            Self::Present { name, addresses, .. } | Self::Absent { name, addresses }
                if addresses.is_empty() =>
            {
                format!("warning: `ip` is an empty list, so the lines of {name} were left alone")
            }
            Self::Present { name, addresses, .. } => format!("{name} is at {}", listed(addresses)),
            Self::Absent { name, addresses } => format!("{name} is not at {}", listed(addresses)),
            Self::Only { address, names } if names.is_empty() => format!("{address} has no names"),
            Self::Only { address, names } => format!("{address} is only {}", names.join(" ")),
        }
    }

    /// About lines of the edited `file` that give one of our names to another address.
    pub fn warnings(&self, file: &HostsFile) -> Vec<String> {
        match self {
            Self::Present { name, addresses, .. } => {
                warnings(file, name, addresses, "set `clean: true`, or add that address to `ip`")
            }
            Self::Block(entries) => block_warnings(file, entries),
            Self::Absent { .. } | Self::Only { .. } => Vec::new(),
        }
    }
}

/// The name's other addresses. The resolver looks each family up apart, so only those of a
/// wanted family compete.
fn rivals(file: &HostsFile, name: &str, wanted: &[Address]) -> Vec<Address> {
    let mut rivals = Vec::new();
    for address in file.addresses_of(name) {
        let competes = wanted.iter().any(|each| each.shares_family_with(address));
        if competes && !wanted.contains(address) && !rivals.contains(address) {
            rivals.push(address.clone());
        }
    }
    rivals
}

fn warnings(file: &HostsFile, name: &str, wanted: &[Address], remedy: &str) -> Vec<String> {
    let warning = |rival: Address| {
        let first = file.addresses_of(name).find(|each| each.shares_family_with(&rival));
        let effect = if first == Some(&rival) { ", and that earlier line wins" } else { "" };
        format!("warning: {name} is also at {rival}{effect}; {remedy}")
    };
    rivals(file, name, wanted).into_iter().map(warning).collect()
}

fn block_warnings(file: &HostsFile, entries: &[(Address, Vec<String>)]) -> Vec<String> {
    let mut wanted: BTreeMap<String, Vec<Address>> = BTreeMap::new();
    for (address, names) in entries {
        for name in names {
            wanted.entry(name.to_ascii_lowercase()).or_default().push(address.clone());
        }
    }
    // One pass finds the few names that are worth a search of the file.
    let mut contested = BTreeMap::new();
    for line in &file.lines {
        let ours = line.names().filter_map(|name| wanted.get_key_value(&name.to_ascii_lowercase()));
        contested.extend(ours.filter(|(_, at)| !at.iter().any(|address| line.is_at(address))));
    }
    let remedy = "remove it with host.absent";
    contested.iter().flat_map(|(name, at)| warnings(file, name, at, remedy)).collect()
}

fn listed(addresses: &[Address]) -> String {
    addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(", ")
}
