//! The states and functions of `pkg`, with their arguments.

use saltern_contract::{
    Args, Change, Decision, Facts, FunctionSpec, Kind, Module, Observed, Query, Rule, Signature,
    StateSpec,
};
use saltern_model::{CompiledState, Value};

use super::inventory::Installed;
use super::manager::{APT_REFRESH, DNF, LOCKS, Manager};
use super::target::Target;
use super::{available, downloaded, holds, install, lookups, remove};
use crate::pkgrepo::Rewrite;
use crate::script::{action, require_root};

pub fn module() -> Module {
    let removed = rule(|args, facts| remove::decide(args, facts, false));
    let purged = rule(|args, facts| remove::decide(args, facts, true));
    let (held, unheld) = (rule(holds::held), rule(holds::unheld));
    let whole_host = |decide| Rule { check: |_| Ok(()), ..rule(decide) };
    let module = Module::built_in("pkg", "Packages, with apt or dnf.")
        .state("installed", StateSpec { provides: pinned, ..StateSpec::new(installed(), install::installed) })
        .state("latest", StateSpec::new(latest(), install::latest))
        .state("uptodate", whole_host(install::uptodate).state(uptodate()))
        .state(
            "downloaded",
            rule(downloaded::decide)
                .state(fetching(packages("Fetches packages into the host's cache."))),
        )
        .state(
            "available",
            Rule {
                check: |args| Target::all(args).and(Rewrite::of(args)).map(drop),
                ..rule(available::decide)
            }
            .state(Rewrite::declare(with_choice_of_repositories(packages(
                "Checks that a fresh index offers packages, and leaves the host's own index as it is. With `pattern`, it uses the repositories as they would be after `pkgrepo.rewritten`.",
            )))),
        )
        .state(
            "removed",
            removed.state(packages("Removes packages, and whatever depends on them.")),
        )
        .state("purged", purged.state(packages("Removes packages, with their configuration files.")))
        .state(
            "held",
            held.state(packages("Keeps installed packages at their versions.").flag(
                "replace",
                false,
                "Unhold all other packages.",
            )),
        )
        .state(
            "unheld",
            Rule {
                check: |args| if args.flag("all") { Ok(()) } else { Target::all(args).map(drop) },
                ..unheld
            }
            .state(packages("Releases held packages.").flag(
                "all",
                false,
                "Release every package.",
            )),
        )
        .function("install", FunctionSpec::change(installed(), install::installed))
        .function("upgrade", whole_host(install::uptodate).function(uptodate()))
        .function("remove", removed.function(packages("Removes packages.")))
        .function("purge", purged.function(packages("Removes packages, with their configuration files.")))
        .function("hold", held.function(packages("Holds packages.")))
        .function("unhold", unheld.function(packages("Releases packages.")))
        .function(
            "refresh_db",
            whole_host(refresh).function(Signature::new("Refreshes the package index.")),
        );
    lookups::declare(module)
}

fn rule(decide: fn(&Args, &Facts) -> Observed<Decision>) -> Rule {
    Rule {
        check: |args| Target::all(args).map(drop),
        needs: |_| vec![Query::host(Installed)],
        decide,
    }
}

fn packages(about: &str) -> Signature {
    Signature::new(about)
        .optional("name", Kind::Text, "The package, unless `pkgs` is given. The id, by default.")
        .optional("version", Kind::Text, "Such as `1.2-1`, `1.31.1-*`, `>=1.2, <2` or `latest`.")
        .optional(
            "pkgs",
            Kind::list_of(Kind::Any),
            "Several, as `NAME` or `NAME: VERSION`, in one transaction.",
        )
        .optional(
            "ignore_epoch",
            Kind::Bool,
            "Compare without epochs; the default if the version has none.",
        )
        .flag("normalize", true, "The host's own architecture is always left out of names.")
}

pub fn with_repositories(signature: Signature) -> Signature {
    let signature = signature
        .optional(
            "refresh",
            Kind::Bool,
            "Refresh the package index first. By default, once a run, when it is needed.",
        )
        .optional(
            "cache_valid_time",
            Kind::Number,
            "Refresh only an index that is older than this many seconds.",
        );
    with_choice_of_repositories(signature)
}

fn with_choice_of_repositories(signature: Signature) -> Signature {
    let texts = || Kind::list_of(Kind::Text);
    signature
        .optional(
            "fromrepo",
            Kind::Text,
            "apt's target release, or the only dnf repository to use.",
        )
        .optional("enablerepo", texts(), "dnf repositories to switch on.")
        .optional("disablerepo", texts(), "dnf repositories to switch off.")
        .optional("disableexcludes", Kind::Text, "The dnf repository whose `exclude` is ignored.")
        .optional("setopt", texts(), "dnf settings, as `NAME=VALUE`.")
        .flag("skip_unavailable", false, "Skip a repository that cannot be refreshed.")
}

fn fetching(signature: Signature) -> Signature {
    with_repositories(signature)
        .flag("skip_verify", false, "Do not check signatures.")
        .optional("install_recommends", Kind::Bool, "If false, leave recommended packages out.")
        .flag("force_conf_new", false, "With apt, replace configuration files that were edited.")
        .unsupported(&[
            "resolve_capabilities",
            "debconf",
            "env",
            "force_yes",
            "downloadonly",
            "diff_attr",
        ])
}

fn installing(about: &str) -> Signature {
    fetching(packages(about))
        .optional("hold", Kind::Bool, "Hold the packages afterwards, or release them.")
        .flag(
            "update_holds",
            false,
            "Change held packages too. Their holds are put back, also after a failure.",
        )
}

fn installed() -> Signature {
    installing("Installs packages, or moves them to a version.")
        .optional(
            "sources",
            Kind::list_of(Kind::Map),
            "Package files, as `NAME: SOURCE`, for names that are not installed.",
        )
        .flag("allow_updates", false, "A newer version than `version` will do.")
        .flag("reinstall", false, "Install again on every run.")
        .flag(
            "skip_suggestions",
            false,
            "Has no effect: saltern never searches for alternative package names.",
        )
        .unsupported(&[
            "pkg_verify",
            "report_reboot_exit_codes",
            "bypass_file",
            "bypass_file_contains",
        ])
}

fn latest() -> Signature {
    installing("Installs the newest available version.")
        .flag("only_upgrade", false, "Leave out packages that are not installed.")
        .unsupported(&["watch_flags"])
}

fn uptodate() -> Signature {
    let mut signature = fetching(Signature::new("Upgrades every package that is not held."))
        .optional("pkgs", Kind::list_of(Kind::Text), "Only these.")
        .flag("dist_upgrade", false, "With apt, add and remove packages as upgrades require.");
    for refresh in signature.parameters.iter_mut().filter(|each| each.name == "refresh") {
        refresh.about = "Refresh the package index first.".into();
        refresh.default = Some(false.into());
    }
    signature
}

fn refresh(_: &Args, facts: &Facts) -> Observed<Decision> {
    require_root(facts, "refresh the package index")?;
    let script = match facts.host(&Installed)?.manager {
        Manager::Apt => format!("{APT_REFRESH}refresh_index -o APT::Update::Error-Mode=any"),
        Manager::Dnf | Manager::Dnf5 => format!("{LOCKS}{DNF} --refresh makecache"),
    };
    let change = Change::new("would refresh the package index", "refreshed the package index");
    Ok(change
        .change("index", "refreshed")
        .action(action("refresh the package index", &script))
        .into())
}

/// A package that is pinned to a version is taken to bring the program of its name.
fn pinned(state: &CompiledState) -> Vec<(Value, Value)> {
    let argument = |key| state.args.get(key).map(|argument| &argument.value);
    let listed =
        argument("pkgs").into_iter().flat_map(Value::items).filter_map(Value::as_map).flatten();
    let single = argument("version").map(|version| (&state.name.value, version));
    listed.chain(single).map(|(name, version)| (name.clone(), version.clone())).collect()
}
