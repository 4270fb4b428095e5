//! `pkg.available`: whether packages could be fetched, also from repositories as they will be.

use saltern_contract::{Args, Decision, Facts, Halt, Observed, WARNING};

use super::choice::{best, not_offered};
use super::holds::targets;
use super::inventory::Installed;
use super::manager::Refresh;
use super::offers::{Assumed, Offered, Unavailable};
use crate::pkgrepo::Rewrite;

pub fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (inventory, targets) = (facts.host(&Installed)?, targets(args)?);
    let names = targets.iter().map(|target| inventory.key(&target.name).into()).collect();
    let assumed = Assumed::after(Rewrite::given(args)?.as_ref(), facts)?;
    let renewed = assumed.renewed.iter().map(|(keyring, _)| {
        format!("\n{WARNING}the key in {keyring} has expired, and will be renewed from the repository, which has the same key with a later expiry date")
    });
    let mut warnings: String = renewed.collect();
    let question = Offered::new(inventory.manager, args, names, Refresh::Always).assuming(assumed);
    let (offers, outage) = match facts.host(&question.clone().strict(true)) {
        Err(Halt::Failed(failure)) if args.flag("skip_unavailable") => (
            facts.host(&question.if_unavailable(Unavailable::OffersNothing))?,
            Some(failure.message),
        ),
        offers => (offers?, None),
    };
    let is_installed = |target: &&super::target::Target| {
        let mut versions = inventory.versions_of(&target.name).iter();
        versions.any(|version| target.wanted.accepts(inventory.manager.scheme(), version, false))
    };
    let missing =
        targets.iter().filter(|it| !is_installed(it) && best(it, &inventory, &offers).is_none());
    let lines: Vec<_> =
        missing.map(|it| not_offered(it, &offers.of(&inventory, &it.name))).collect();
    if !lines.is_empty() {
        // If other versions are on offer, the dead source is another one.
        let offers_none =
            targets.iter().any(|it| offers.of(&inventory, &it.name).versions.is_empty());
        return Err(Halt::refuse(outage.filter(|_| offers_none).unwrap_or(lines.join("\n"))));
    }
    if let Some(outage) = outage {
        let said = outage.split_once("): ").map_or(outage.as_str(), |(_, said)| said);
        let cause =
            said.lines().find(|line| line.starts_with('E')).unwrap_or(said).replace('\n', " ");
        warnings += &format!(
            "\n{WARNING}a package source that is not needed here cannot be refreshed; fix or remove it: {cause}"
        );
    }
    Ok(Decision::done(format!("all are installed or available{warnings}")))
}
