//! What templates ask about packages.

use std::sync::Arc;

use saltern_contract::{Args, Facts, FunctionSpec, Kind, Module, Observed, Signature};
use saltern_model::Value;

use super::declare::with_repositories;
use super::inventory::{Installed, Inventory};
use super::manager::Refresh;
use super::offers::{Offered, Offers};
use super::version::without_epoch;

pub fn declare(module: Module) -> Module {
    let named = |about| {
        Signature::new(about).required("name", Kind::list_of(Kind::Text), "A package, or several.")
    };
    let offered = |about| with_repositories(named(about));
    let compare = Signature::new("-1, 0 or 1, as the host's package manager orders two versions.")
        .required("pkg1", Kind::Text, "A version.")
        .required("pkg2", Kind::Text, "Another.")
        .flag("ignore_epoch", false, "Leave epochs out.");
    let list = Signature::new("Every installed package, with its version.").flag(
        "versions_as_list",
        false,
        "Give each version as a list.",
    );
    let latest = FunctionSpec::lookup(
        offered("The available version; empty if that is installed."),
        latest_version,
    );
    module
        .function(
            "version",
            FunctionSpec::lookup(named("The installed version; empty if there is none."), version),
        )
        .function("version_cmp", FunctionSpec::lookup(compare, version_cmp))
        .function("list_pkgs", FunctionSpec::lookup(list, list_pkgs))
        .function(
            "list_holds",
            FunctionSpec::lookup(Signature::new("The names of the held packages."), |_, facts| {
                Ok(Value::list(&facts.host(&Installed)?.held))
            }),
        )
        .function("latest_version", latest.clone())
        .function("available_version", latest)
        .function(
            "upgrade_available",
            FunctionSpec::lookup(
                offered("Whether a newer version is available."),
                |args, facts| {
                    let (inventory, offers) = ask(args, facts)?;
                    Ok(args
                        .texts("name")
                        .iter()
                        .any(|name| offers.upgrade(&inventory, name).is_some())
                        .into())
                },
            ),
        )
        .function(
            "list_repo_pkgs",
            FunctionSpec::lookup(
                offered("Each package's available versions, the newest first."),
                list_repo_pkgs,
            ),
        )
}

/// One answer for one name, and a map for several.
fn for_each_name(args: &Args, answer: impl Fn(&str) -> String) -> Value {
    match &args.texts("name")[..] {
        [name] => answer(name).into(),
        names => Value::map(names.iter().map(|name| (name, answer(name)))),
    }
}

fn version(args: &Args, facts: &Facts) -> Observed<Value> {
    let inventory = facts.host(&Installed)?;
    Ok(for_each_name(args, |name| inventory.shown_version(name)))
}

fn version_cmp(args: &Args, facts: &Facts) -> Observed<Value> {
    let [left, right] = ["pkg1", "pkg2"].map(|key| match args.flag("ignore_epoch") {
        true => without_epoch(args.required_text(key)),
        false => args.required_text(key),
    });
    Ok((facts.host(&Installed)?.manager.scheme().compare(left, right) as i32).into())
}

fn list_pkgs(args: &Args, facts: &Facts) -> Observed<Value> {
    let shown = |versions: &[String]| match args.flag("versions_as_list") {
        true => Value::list(versions),
        false => versions.join(",").into(),
    };
    Ok(Value::map(facts.host(&Installed)?.versions.iter().map(|(name, all)| (&**name, shown(all)))))
}

fn ask(args: &Args, facts: &Facts) -> Observed<(Arc<Inventory>, Arc<Offers>)> {
    let (inventory, mut names) = (facts.host(&Installed)?, args.texts("name"));
    names.retain(|name| !name.starts_with('-'));
    let question = Offered::new(inventory.manager, args, names, Refresh::of(args)).strict(true);
    Ok((inventory, facts.host(&question)?))
}

fn latest_version(args: &Args, facts: &Facts) -> Observed<Value> {
    let (inventory, offers) = ask(args, facts)?;
    Ok(for_each_name(args, |name| offers.upgrade(&inventory, name).unwrap_or_default()))
}

fn list_repo_pkgs(args: &Args, facts: &Facts) -> Observed<Value> {
    let (inventory, offers) = ask(args, facts)?;
    let listed = args.texts("name").into_iter().filter_map(|name| {
        let versions = offers.of(&inventory, &name).versions;
        (!versions.is_empty()).then(|| (name, Value::list(versions)))
    });
    Ok(Value::map(listed))
}
