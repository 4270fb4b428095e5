//! Which version of each package to install.

use saltern_contract::{Args, Facts, Halt, Observed};

use super::inventory::Inventory;
use super::manager::Refresh;
use super::offers::{Offer, Offered, Offers};
use super::target::{Target, Wanted};

/// A package to install, and the version if that is known.
pub struct Choice {
    pub target: Target,
    pub version: Option<String>,
}

impl Choice {
    /// With no version asked for, the manager chooses after its own refresh.
    pub fn word(&self, inventory: &Inventory) -> String {
        let name = inventory.key(&self.target.name);
        match (&self.target.wanted, &self.version) {
            (Wanted::Any, _) | (_, None) => name.into(),
            (_, Some(version)) => inventory.manager.pin(name, version),
        }
    }
}

/// The version to install for each target, less those that are the latest already. The host's
/// index is believed if it has what is asked for exactly; otherwise a fresh one is read.
pub fn choose(
    args: &Args,
    facts: &Facts,
    inventory: &Inventory,
    targets: &[Target],
) -> Observed<Vec<Choice>> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let strict = targets.iter().any(|target| target.wanted == Wanted::Latest);
    let ask = |refresh| {
        let names = targets.iter().map(|target| inventory.key(&target.name).into()).collect();
        facts.host(&Offered::new(inventory.manager, args, names, refresh).strict(strict))
    };
    let is_settled =
        |offers: &Offers| targets.iter().all(|target| best(target, inventory, offers).is_some());
    let is_open = targets.iter().any(|target| target.wanted.is_open());
    let offers = match is_open {
        true => ask(Refresh::of(args))?,
        false => Some(ask(Refresh::Never)?)
            .filter(|old| is_settled(old))
            .map_or_else(|| ask(Refresh::of(args)), Ok)?,
    };
    if is_open && facts.has_simulated() {
        facts.mark_uncertain("an earlier state may change the repositories");
    }
    let mut choices = Vec::new();
    for target in targets {
        let is_installed = !inventory.versions_of(&target.name).is_empty();
        let version = best(target, inventory, &offers);
        match (&target.wanted, &version) {
            (Wanted::Latest, None) if is_installed => continue,
            // A state that the dry run simulated may add the repository.
            (_, None) if facts.has_simulated() => {
                facts.mark_uncertain("an earlier state may change the repositories")
            }
            (_, None) => {
                return Err(Halt::refuse(not_offered(target, &offers.of(inventory, &target.name))));
            }
            (_, Some(_)) => {}
        }
        choices.push(Choice { target: target.clone(), version });
    }
    Ok(choices)
}

pub fn best(target: &Target, inventory: &Inventory, offers: &Offers) -> Option<String> {
    let offer = offers.of(inventory, &target.name);
    match &target.wanted {
        Wanted::Any => offer.candidate,
        Wanted::Latest => offers.upgrade(inventory, &target.name),
        wanted => {
            let scheme = inventory.manager.scheme();
            offer.versions.into_iter().find(|version| wanted.accepts(scheme, version, false))
        }
    }
}

pub fn not_offered(target: &Target, offer: &Offer) -> String {
    const MOST_SHOWN: usize = 8;
    let newest: Vec<_> = offer.versions.iter().take(MOST_SHOWN).map(String::as_str).collect();
    match newest.is_empty() {
        true => format!(
            "no repository offers {target}; check the name, which must not be a virtual \
             package's, or add the repository with pkgrepo.managed"
        ),
        false => {
            format!("no repository offers {target}; the newest available: {}", newest.join(", "))
        }
    }
}
