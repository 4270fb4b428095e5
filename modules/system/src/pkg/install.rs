//! `pkg.installed`, `pkg.latest` and `pkg.uptodate`.

use std::sync::Arc;

use saltern_contract::{Args, Context, Decision, Facts, Halt, Observed, Prepared, Query, State};
use saltern_files::Download;
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Input, quote};

use super::choice::{Choice, choose};
use super::holds;
use super::inventory::{Installed, Inventory};
use super::manager::Manager;
use super::target::{Target, Wanted, named_values};
use super::transaction::{Delivery, Transaction};
use crate::common::check_word;
use crate::script::{Printed, require_root, words};

#[derive(Clone)]
struct Install {
    args: Args,
    targets: Vec<Target>,
    /// Packages that come as files, by name.
    files: Vec<(String, Delivery)>,
}

pub fn installed(args: &Args, context: &Context) -> Prepared {
    let sources = named_values(args, "sources")?;
    if !sources.is_empty() && args.get("pkgs").is_some() {
        let error = args.invalid("sources", "`pkgs` and `sources` exclude each other");
        return Err(error.hint("use one state for each").into());
    }
    let files = sources.into_iter().map(|(name, source)| {
        check_word(args, "sources", &name)?;
        let delivery = delivery(&name, &source.unwrap_or_default(), args, context)?;
        Ok((name, delivery))
    });
    let files = files.collect::<Result<_, Diagnostic>>()?;
    let targets = if args.get("sources").is_some() { Vec::new() } else { Target::all(args)? };
    Ok(Box::new(Install { args: args.clone(), targets, files }))
}

pub fn latest(args: &Args, _: &Context) -> Prepared {
    let mut targets = Target::all(args)?;
    targets.iter_mut().for_each(|target| target.wanted = Wanted::Latest);
    Ok(Box::new(Install { args: args.clone(), targets, files: Vec::new() }))
}

fn delivery(
    name: &str,
    source: &str,
    args: &Args,
    context: &Context,
) -> Result<Delivery, Diagnostic> {
    let path = source.strip_prefix("file://").unwrap_or(source);
    let (command, input) = if let Some(path) = &saltern_model::salt_path(source) {
        let at_line = |error| Diagnostic::from(error).at(args.position("sources"));
        let input = match context.files.find(path).map_err(at_line)?.on_disk {
            Some(path) => Input::File(path),
            None => Input::Bytes(context.files.read(path).map_err(at_line)?),
        };
        ("cat".into(), input)
    } else if let Some(download) = Download::new(source, args) {
        (download.command(), Input::None)
    } else if path.starts_with('/') {
        (format!("cat {}", quote(path)), Input::None)
    } else {
        let error = args.invalid("sources", format!("`{name}` has no usable source"));
        return Err(error.hint("write `- NAME: salt://PATH`, or give a URL or a path on the host"));
    };
    let extension = if source.contains(".rpm") { "rpm" } else { "deb" };
    Ok(Delivery { file_name: format!("{}.{extension}", name.replace('/', "_")), command, input })
}

impl State for Install {
    fn needs(&self) -> Vec<Query> {
        vec![Query::host(Installed)]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let inventory = facts.host(&Installed)?;
        let unmet = self.targets.iter().filter(|target| !self.is_met(target, &inventory));
        let choices = choose(&self.args, facts, &inventory, &unmet.cloned().collect::<Vec<_>>())?;
        let is_missing = |name: &str| {
            self.args.flag_if_declared("reinstall") || inventory.versions_of(name).is_empty()
        };
        let files: Vec<_> = self.files.iter().filter(|(name, _)| is_missing(name)).collect();
        if !choices.is_empty() || !files.is_empty() {
            return self.install(facts, inventory, &choices, &files);
        }
        if self.was_cut_short(facts, &inventory)? {
            return Ok(Transaction::repair(inventory).then_confirm().into());
        }
        let done = match self.targets.iter().any(|target| target.wanted == Wanted::Latest) {
            true => "already up to date",
            false => "already installed",
        };
        let changes = self.hold().map(|held| holds::Changes::to(held, &self.names(), &inventory));
        changes.unwrap_or_default().decide(facts, inventory, done)
    }
}

impl Install {
    /// rpm is left with both versions of a package. A kernel has several by design, so dnf is asked.
    fn was_cut_short(&self, facts: &Facts, inventory: &Inventory) -> Observed<bool> {
        let mut twice = self.names();
        twice.retain(|name| inventory.versions_of(name).len() > 1);
        let has_duplicates = || {
            let script =
                format!("dnf -q -C '--disablerepo=*' repoquery --duplicates {}", words(&twice));
            Ok::<_, Halt>(
                facts
                    .host(&Printed::new(format!("duplicates {}", twice.join(" ")), script))?
                    .as_deref()
                    .is_some_and(|it| !it.is_empty()),
            )
        };
        let is_damaged = inventory.is_interrupted
            || inventory.manager == Manager::Dnf && !twice.is_empty() && has_duplicates()?;
        Ok(is_damaged && facts.files().identity()?.is_root())
    }

    fn hold(&self) -> Option<bool> {
        self.args.get("hold").map(Value::is_truthy)
    }

    fn names(&self) -> Vec<String> {
        let named = self.targets.iter().map(|target| &target.name);
        named.chain(self.files.iter().map(|(name, _)| name)).cloned().collect()
    }

    fn is_met(&self, target: &Target, inventory: &Inventory) -> bool {
        let (installed, scheme) = (inventory.versions_of(&target.name), inventory.manager.scheme());
        let or_newer = self.args.flag_if_declared("allow_updates");
        match &target.wanted {
            _ if installed.is_empty() => self.args.flag_if_declared("only_upgrade"),
            _ if self.args.flag_if_declared("reinstall") => false,
            Wanted::Latest => false,
            wanted => installed.iter().any(|version| wanted.accepts(scheme, version, or_newer)),
        }
    }

    /// The held packages among those to be changed, if the state may move them.
    fn holds_to_lift(&self, inventory: &Inventory, choices: &[Choice]) -> Observed<Vec<String>> {
        let held =
            choices.iter().map(|choice| &choice.target).filter(|t| inventory.is_held(&t.name));
        let lift = |target: &Target| {
            let pinned_for_apt =
                inventory.manager == Manager::Apt && target.wanted != Wanted::Latest;
            if pinned_for_apt || self.args.flag("update_holds") || self.hold().is_some() {
                return Ok(target.name.clone());
            }
            let name = &target.name;
            Err(Halt::refuse(format!(
                "{name} is held; set `update_holds: true` to change it anyway"
            )))
        };
        held.map(lift).collect()
    }

    fn install(
        &self,
        facts: &Facts,
        before: Arc<Inventory>,
        choices: &[Choice],
        files: &[&(String, Delivery)],
    ) -> Observed<Decision> {
        require_root(facts, "install packages")?;
        let manager = before.manager;
        let mut after = Inventory::clone(&before);
        let versions =
            choices.iter().map(|choice| (&choice.target.name, choice.version.as_deref()));
        for (name, version) in versions.chain(files.iter().map(|(name, _)| (name, None))) {
            after
                .versions
                .insert(before.key(name).into(), [version.unwrap_or("installed").into()].into());
        }
        let mut packages = words(choices.iter().map(|choice| choice.word(&before)));
        packages.extend(
            files.iter().map(|(_, file)| format!(" \"$packages\"/{}", quote(&file.file_name))),
        );
        let mut script = manager.install(&self.args, &packages);
        let reinstall = self.args.flag_if_declared("reinstall");
        if reinstall && manager != Manager::Apt {
            script +=
                &format!("\n{}", manager.fetching(&self.args, &format!("reinstall {packages}")));
        }
        let lifted = self.holds_to_lift(&before, choices)?;
        script = format!("(\n{}\n)", manager.with_holds_lifted(&lifted, &script));
        if let Some(held) = self.hold() {
            script += &holds::Changes::to(held, &self.names(), &before).carry_out(&mut after);
        }
        let shown = choices.iter().map(|choice| choice.target.to_string());
        let shown =
            shown.chain(files.iter().map(|(name, _)| name.clone())).collect::<Vec<_>>().join(", ");
        let deliveries = files.iter().map(|(_, file)| file.clone()).collect();
        let transaction =
            Transaction { doing: format!("install {shown}"), script, deliveries, before, after };
        let change = transaction.into_change(format!("installed {shown}"));
        Ok(if reinstall { change.change("reinstalled", shown) } else { change.then_confirm() }
            .into())
    }
}

/// Upgrades all that is installed and not held, or those of `pkgs`.
pub fn uptodate(args: &Args, facts: &Facts) -> Observed<Decision> {
    let before = facts.host(&Installed)?;
    let listed = args.texts("pkgs");
    let is_meant =
        |name: &String| !before.is_held(name) && (listed.is_empty() || listed.contains(name));
    let latest = |name| Target { name, wanted: Wanted::Latest };
    let targets: Vec<_> =
        before.versions.keys().map(|name| name.to_string()).filter(is_meant).map(latest).collect();
    let choices = choose(args, facts, &before, &targets)?;
    if choices.is_empty() {
        return Ok(Decision::done("already up to date"));
    }
    require_root(facts, "upgrade packages")?;
    let mut after = Inventory::clone(&before);
    for Choice { target, version } in &choices {
        after.versions.insert(target.name.as_str().into(), version.iter().cloned().collect());
    }
    let names = words(choices.iter().map(|choice| &choice.target.name));
    let command = match (before.manager, listed.is_empty()) {
        (Manager::Apt, true) if args.flag("dist_upgrade") => "dist-upgrade".into(),
        (Manager::Apt, true) => "upgrade".into(),
        (Manager::Apt, false) => format!("install --only-upgrade {names}"),
        _ => format!("upgrade {names}"),
    };
    let script = before.manager.fetching(args, &command);
    let doing = "upgrade the packages".into();
    let transaction = Transaction { doing, script, deliveries: Vec::new(), before, after };
    // The manager may keep back an upgrade that needs other packages to come or go.
    Ok(transaction
        .into_change("upgraded what the package manager allows".into())
        .uncertain("the package manager decides what is upgraded")
        .into())
}
