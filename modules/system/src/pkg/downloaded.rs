//! `pkg.downloaded`: packages fetched now, so that installing them later is quick and sure.

use saltern_contract::{Args, Change, Decision, Facts, Observed};
use saltern_model::Value;

use super::choice::{Choice, choose};
use super::holds::targets;
use super::inventory::{Installed, Inventory};
use super::manager::Manager;
use super::version::without_epoch;
use crate::script::{Printed, action, require_root, words};

/// A package of a `file:` repository is used where it lies, and never reaches the cache.
const LIST_CACHE: &str = r#"
local_repositories=$(sed -n '/^ *#/d; /^ *gpgkey/d; s|.*[ =]file:/*\(/[^ $]*\).*|\1|p' \
    /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/yum.repos.d/*.repo 2>/dev/null)
set -f
find -H /var/cache/apt/archives /var/cache/dnf /var/cache/libdnf5 $local_repositories \
    -name partial -prune -o \( -name '*.deb' -o -name '*.rpm' \) -print 2>/dev/null; :"#;

pub fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let inventory = facts.host(&Installed)?;
    let cache = facts.host(&Printed::new("package cache", LIST_CACHE))?;
    let cache = cache.as_deref().unwrap_or_default();
    let mut choices = choose(args, facts, &inventory, &targets(args)?)?;
    choices.retain(|choice| !is_available(choice, &inventory, cache));
    if choices.is_empty() {
        return Ok(Decision::done("already downloaded or installed"));
    }
    require_root(facts, "download packages")?;
    let only_fetch = match inventory.manager {
        Manager::Apt => "--download-only --allow-change-held-packages",
        Manager::Dnf => "--downloadonly --disableplugin=versionlock",
        Manager::Dnf5 => "--downloadonly",
    };
    let packages: Vec<_> = choices.iter().map(|choice| choice.word(&inventory)).collect();
    let script = inventory.manager.install(args, &format!("{only_fetch} {}", words(&packages)));
    let shown = packages.join(", ");
    let change = Change::new(format!("would download {shown}"), format!("downloaded {shown}"))
        .change("downloaded", Value::list(packages))
        .action(action(format!("download {shown}"), &script).with_effect(|_| ()));
    Ok(change.then_confirm().into())
}

fn is_available(choice: &Choice, inventory: &Inventory, cache: &str) -> bool {
    let (name, Some(version)) = (inventory.key(&choice.target.name), &choice.version) else {
        return false;
    };
    let file_start = match inventory.manager {
        Manager::Apt => format!("/{name}_{}_", version.replace(':', "%3a")),
        Manager::Dnf | Manager::Dnf5 => format!("/{name}-{}.", without_epoch(version)),
    };
    inventory.versions_of(name).contains(version) || cache.contains(&file_start)
}
