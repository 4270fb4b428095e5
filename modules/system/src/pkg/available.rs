//! `pkg.available`: whether packages could be fetched, also from repositories as they will be.

use saltern_contract::{Args, Decision, Facts, Halt, Observed};

use super::choice::{best, not_offered};
use super::holds::targets;
use super::inventory::Installed;
use super::manager::Refresh;
use super::offers::Offered;
use crate::pkgrepo::Rewrite;

pub fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (inventory, targets) = (facts.host(&Installed)?, targets(args)?);
    let names = targets.iter().map(|target| inventory.key(&target.name).into()).collect();
    let question = Offered::new(inventory.manager, args, names, Refresh::Always)
        .strict(true)
        .assuming(Rewrite::changed_files(args, &facts.files())?);
    let offers = facts.host(&question)?;
    let is_installed = |target: &&super::target::Target| {
        let mut versions = inventory.versions_of(&target.name).iter();
        versions.any(|version| target.wanted.accepts(inventory.manager.scheme(), version, false))
    };
    let missing =
        targets.iter().filter(|it| !is_installed(it) && best(it, &inventory, &offers).is_none());
    let lines: Vec<_> =
        missing.map(|it| not_offered(it, &offers.of(&inventory, &it.name))).collect();
    match lines.is_empty() {
        true => Ok(Decision::done("all are installed or on offer")),
        false => Err(Halt::refuse(lines.join("\n"))),
    }
}
