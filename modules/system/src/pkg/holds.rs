//! `pkg.held` and `pkg.unheld`.

use std::sync::Arc;

use saltern_contract::{Args, Decision, Facts, Halt, Observed};

use super::inventory::{Installed, Inventory};
use super::target::Target;
use super::transaction::Transaction;
use crate::script::{refuse_unless_simulated, require_root};

#[derive(Default)]
pub struct Changes {
    hold: Vec<String>,
    release: Vec<String>,
}

impl Changes {
    /// What it takes for all of `names` to be held, or not held.
    pub fn to(held: bool, names: &[String], inventory: &Inventory) -> Self {
        let differing = names.iter().filter(|name| inventory.is_held(name) != held);
        let names = differing.map(|name| inventory.key(name).into()).collect();
        match held {
            true => Self { hold: names, ..Self::default() },
            false => Self { release: names, ..Self::default() },
        }
    }

    /// The lines to add to a script. Their effect is merged over `inventory`.
    pub fn carry_out(&self, inventory: &mut Inventory) -> String {
        inventory.held.extend(self.hold.iter().cloned());
        inventory.held.retain(|name| !self.release.contains(name));
        let manager = inventory.manager;
        format!(
            "\n{}\n{}",
            manager.set_hold(false, &self.release),
            manager.set_hold(true, &self.hold)
        )
    }

    pub fn decide(self, facts: &Facts, before: Arc<Inventory>, done: &str) -> Observed<Decision> {
        if self.hold.is_empty() && self.release.is_empty() {
            return Ok(Decision::done(done));
        }
        require_root(facts, "change holds")?;
        let mut after = Inventory::clone(&before);
        let script = self.carry_out(&mut after);
        let doing = "change the holds".into();
        let transaction = Transaction { doing, script, deliveries: Vec::new(), before, after };
        Ok(transaction.into_change("changed the holds".into()).then_confirm().into())
    }
}

pub fn targets(args: &Args) -> Observed<Vec<Target>> {
    Target::all(args).map_err(|error| Halt::refuse(error.message))
}

pub fn held(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (inventory, targets) = (facts.host(&Installed)?, targets(args)?);
    for target in &targets {
        let (installed, scheme) = (inventory.versions_of(&target.name), inventory.manager.scheme());
        let fits = installed.iter().any(|version| target.wanted.accepts(scheme, version, false));
        let is_kept_out = installed.is_empty() && inventory.is_held(&target.name);
        if !fits && !is_kept_out {
            let lack = format!("{target} is not installed; use pkg.installed with `hold: true`");
            refuse_unless_simulated(facts, lack)?;
        }
    }
    let names: Vec<_> =
        targets.iter().map(|target| inventory.key(&target.name).to_owned()).collect();
    let mut changes = Changes::to(true, &names, &inventory);
    if args.flag_if_declared("replace") {
        changes.release =
            inventory.held.iter().filter(|name| !names.contains(name)).cloned().collect();
    }
    changes.decide(facts, inventory, "already held")
}

pub fn unheld(args: &Args, facts: &Facts) -> Observed<Decision> {
    let inventory = facts.host(&Installed)?;
    let names: Vec<_> = match args.flag_if_declared("all") {
        true => inventory.held.iter().cloned().collect(),
        false => targets(args)?.into_iter().map(|target| target.name).collect(),
    };
    Changes::to(false, &names, &inventory).decide(facts, inventory, "not held")
}
