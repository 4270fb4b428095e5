//! What is installed and what is held: one question that serves every package state of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use saltern_contract::{Failure, Given, HostQuestion, Item, Items};
use saltern_transport::Output;

use super::manager::Manager;
use crate::script::{PRELUDE, Sections, answer};

#[derive(Clone, Debug)]
pub struct Installed;

#[derive(Clone, Debug)]
pub struct Inventory {
    pub manager: Manager,
    /// What may follow the name of a native package: `:amd64` or `.x86_64`.
    native_suffix: String,
    /// rpm can hold several versions of one package. Shared, since each change copies the map.
    pub versions: BTreeMap<Arc<str>, Arc<[String]>>,
    /// Known to dpkg but not installed: only its settings are left, or it is half unpacked.
    pub remains: BTreeSet<String>,
    /// Those of the remains whose files are still there.
    pub broken: BTreeSet<String>,
    pub held: BTreeSet<String>,
    /// A transaction of dpkg was cut short.
    pub is_interrupted: bool,
}

impl HostQuestion for Installed {
    type Answer = Inventory;

    fn name(&self) -> Option<String> {
        Some("packages".into())
    }

    fn given(&self, given: &Given, before: Option<&Self::Answer>) -> Option<Self::Answer> {
        let mut inventory = match given.os_family.as_deref() {
            Some("Debian") => Inventory::empty(Manager::Apt, ":amd64".into()),
            Some("RedHat") => Inventory::empty(Manager::Dnf, ".x86_64".into()),
            Some(_) => return None,
            None => before?.clone(),
        };
        for (name, version) in &given.packages {
            inventory.versions.remove(name.as_str());
            inventory
                .versions
                .extend(version.iter().map(|it| (name.as_str().into(), [it.clone()].into())));
        }
        Some(inventory)
    }

    fn items(&self, answer: &Inventory) -> Option<Items> {
        self.items_beyond(answer, &Inventory::empty(answer.manager, String::new()))
    }

    fn items_beyond(&self, answer: &Inventory, other: &Inventory) -> Option<Items> {
        let mut others = other.versions.iter().peekable();
        let installed = answer.versions.iter().filter(|own| {
            while others.next_if(|it| it.0 < own.0).is_some() {}
            others.next_if_eq(own).is_none()
        });
        let installed = installed
            .map(|(name, versions)| (format!("package {name}"), Item::new(versions.join(", "))));
        let held = answer.held.difference(&other.held);
        Some(
            installed.chain(held.map(|it| (format!("hold of {it}"), Item::new("there")))).collect(),
        )
    }

    fn script(&self) -> String {
        format!("{PRELUDE}{}", include_str!("inventory.sh"))
    }

    fn parse(&self, output: Output) -> Result<Inventory, Failure> {
        let text = answer("list the installed packages", &output)?;
        let sections = Sections::new(&text);
        let [manager, architecture] = sections.lines("manager") else {
            return Err(Failure::new(
                "this host has neither apt nor dnf; use cmd.run for its packages",
            ));
        };
        let (manager, separator) = match *manager {
            "apt" => (Manager::Apt, ':'),
            "dnf5" => (Manager::Dnf5, '.'),
            _ => (Manager::Dnf, '.'),
        };
        let mut inventory = Inventory {
            is_interrupted: sections.first("interrupted").is_some(),
            held: sections.lines("locks").iter().filter_map(|line| locked_name(line)).collect(),
            ..Inventory::empty(manager, format!("{separator}{architecture}"))
        };
        sections.lines("packages").iter().for_each(|line| inventory.add(line));
        Ok(inventory)
    }
}

impl Inventory {
    fn empty(manager: Manager, native_suffix: String) -> Self {
        let (versions, remains, broken, held) = Default::default();
        Self { manager, native_suffix, versions, remains, broken, held, is_interrupted: false }
    }

    /// The name less any architecture that goes without saying.
    pub fn key<'a>(&self, name: &'a str) -> &'a str {
        let suffixes = [self.native_suffix.as_str(), ":all", ".noarch"];
        suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
    }

    pub fn versions_of(&self, name: &str) -> &[String] {
        self.versions.get(self.key(name)).map_or(&[], Arc::as_ref)
    }

    /// As Salt shows it: empty if not installed.
    pub fn shown_version(&self, name: &str) -> String {
        self.versions_of(name).join(",")
    }

    pub fn is_held(&self, name: &str) -> bool {
        self.held.contains(self.key(name))
    }

    fn add(&mut self, line: &str) {
        let [name, version, selection, _, status] = line.split(' ').collect::<Vec<_>>()[..] else {
            return;
        };
        let name = self.key(name).to_owned();
        if selection == "hold" {
            self.held.insert(name.clone());
        }
        match status {
            "not-installed" => {}
            "installed" | "triggers-pending" | "triggers-awaited" => {
                let version = version.strip_prefix("0:").unwrap_or(version);
                let all = self.versions.entry(name.into()).or_default();
                *all = all.iter().cloned().chain([version.into()]).collect();
            }
            _ => {
                self.broken.extend((status != "config-files").then(|| name.clone()));
                self.remains.insert(name);
            }
        }
    }
}

/// From dnf's `NAME-EPOCH:VERSION-RELEASE.*`, yum's `EPOCH:NAME-...` or dnf5's `name = "NAME"`.
fn locked_name(line: &str) -> Option<String> {
    if let Some((key, value)) = line.split_once('=') {
        return (key.trim() == "name").then(|| value.trim().trim_matches('"').into());
    }
    let name = line.rsplitn(3, '-').nth(2).filter(|_| !line.starts_with(['#', '!']))?;
    name.rsplit(':').next().map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_version_lock_gives_its_name() {
        for line in ["cri-tools-0:1.3-1.*", "0:cri-tools-1.3-1.*", "name = \"cri-tools\""] {
            assert_eq!(locked_name(line).as_deref(), Some("cri-tools"));
        }
        assert_eq!(locked_name("# Added lock on 2026-01-01"), None);
    }
}
