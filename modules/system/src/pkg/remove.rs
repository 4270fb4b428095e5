//! `pkg.removed` and `pkg.purged`.

use saltern_contract::{Args, Decision, Facts, Halt, Observed};

use super::holds::targets;
use super::inventory::{Installed, Inventory};
use super::manager::Manager;
use super::target::Wanted;
use super::transaction::Transaction;
use crate::script::require_root;

pub fn decide(args: &Args, facts: &Facts, purge: bool) -> Observed<Decision> {
    let before = facts.host(&Installed)?;
    let (manager, mut after) = (before.manager, Inventory::clone(&before));
    let (mut names, mut packages) = (Vec::new(), Vec::new());
    for target in targets(args)? {
        let name = before.key(&target.name);
        let (unwanted, kept): (Vec<_>, Vec<_>) = (before.versions_of(name).iter().cloned())
            .partition(|version| target.wanted.accepts(manager.scheme(), version, false));
        let remains = if purge { &before.remains } else { &before.broken };
        if unwanted.is_empty() && !remains.contains(name) {
            continue;
        }
        if before.is_held(name) && manager == Manager::Apt {
            return Err(Halt::refuse(format!("{name} is held; release it first with pkg.unheld")));
        }
        match manager == Manager::Apt || target.wanted == Wanted::Any {
            true => packages.push(name.to_owned()),
            false => packages.extend(unwanted.iter().map(|version| manager.pin(name, version))),
        }
        after.versions.insert(name.into(), Vec::into(kept));
        after.versions.retain(|_, versions| !versions.is_empty());
        after.remains.remove(name);
        after.broken.remove(name);
        names.push(target.to_string());
    }
    if names.is_empty() {
        return Ok(Decision::done("already absent"));
    }
    require_root(facts, "remove packages")?;
    let (verb, names) = (if purge { "purge" } else { "remove" }, names.join(", "));
    let (doing, script) = (format!("{verb} {names}"), manager.remove(purge, &packages));
    let transaction = Transaction { doing, script, deliveries: Vec::new(), before, after };
    Ok(transaction.into_change(format!("{verb}d {names}")).then_confirm().into())
}
