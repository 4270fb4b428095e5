//! The checks of the upgrade from one version.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use saltern_contract::Ran;
use saltern_engine::RUNNER;
use saltern_model::{Code, Diagnostic, Position, Severity};
use saltern_orchestrator::simulate_resume;
use saltern_upgrade::{Release, installing};

use super::differences::{Difference, differences};
use super::simulation::{Moment, Simulation, apply};
use super::{Findings, Kind, not_checked};
use crate::run::Outcome;

const UPGRADE: Kind = ("upgrade", "the upgrade runs to its end");
const FRESH: Kind = ("fresh-install", "it ends as a fresh install does");
const RESUME: Kind = ("resume", "stopped at any point and resumed, it ends the same");
const APPLY: Kind = ("apply", "an ordinary apply does not revert any host");

type Checked<T> = Result<T, Vec<Diagnostic>>;

/// `earlier` is the old version's own release, if it is at hand.
pub(super) async fn check(
    simulation: &Simulation<'_>,
    earlier: Option<&Release>,
) -> Checked<[(Kind, Option<Findings>); 4]> {
    let (old, is_installed, mut of_upgrade) = simulation.install_old(earlier).await?;
    let only_upgrade =
        |findings| [(UPGRADE, Some(findings)), (FRESH, None), (RESUME, None), (APPLY, None)];
    if !of_upgrade.is_empty() {
        return Ok(only_upgrade(weighed(of_upgrade, &[&old])));
    }
    let counter = simulation.stop_at(0);
    let fleet = simulation.fleet(Some(&old), Some(&counter)).await?;
    let done = simulation.upgrade(&fleet).await;
    let (source, note) = (done.release.as_ref().map(|it| it.source.clone()), done.note.clone());
    of_upgrade = problems(done.into(), &simulation.when("in the upgrade"));
    if of_upgrade.is_empty() && source.as_ref() != Some(simulation.source) {
        let found =
            source.map(|it| format!("their `observe` prints {it}")).or(note).unwrap_or_default();
        let message = format!(
            "the simulated hosts could not be set up at the starting version {}: {found}",
            simulation.source
        );
        of_upgrade.push((
            None,
            not_checked(message, "put that version's release beside this one")
                .at(&simulation.release.place_of("from")),
        ));
    }
    let (upgraded, has_ended) = (Moment::of(&fleet).await, of_upgrade.is_empty());
    if !is_installed && simulation.release.given.is_none() {
        // The hosts have nothing of the old version, which may be why a state fails.
        let failures = of_upgrade.iter_mut().filter(|(_, it)| it.code == Code::UpgradeFails);
        failures.for_each(|(_, it)| it.severity = Severity::Warning);
        of_upgrade.push((None, simulation.no_old_host()));
    }
    let of_upgrade = weighed(of_upgrade, &[&upgraded]);
    if !has_ended {
        return Ok(only_upgrade(of_upgrade));
    }
    let of_fresh = match &simulation.release.install {
        Some(sls) if is_installed => simulation.compare_with_fresh(sls, &upgraded).await?,
        _ => vec![(None, simulation.no_old_host())],
    };
    let [mut of_resume, of_apply] =
        simulation.stop_at_each(counter.passed.load(Ordering::Relaxed), &old, &upgraded).await?;
    of_resume.extend(of_upgrade.iter().cloned());
    Ok([
        (UPGRADE, Some(of_upgrade)),
        (FRESH, Some(of_fresh)),
        (RESUME, Some(of_resume)),
        (APPLY, Some(of_apply)),
    ])
}

/// For a release that upgrades nothing.
pub(super) async fn check_install(simulation: &Simulation<'_>) -> Checked<Findings> {
    let (installed, _, findings) = simulation.install_old(Some(simulation.release)).await?;
    Ok(weighed(findings, &[&installed]))
}

impl Simulation<'_> {
    fn when(&self, what: &str) -> String {
        format!("{what} from {}", self.source)
    }

    fn no_old_host(&self) -> Diagnostic {
        let (release, source) = (self.release, self.source);
        match &release.install {
            None => not_checked("the release names no SLS that installs it, so an upgraded host was not compared with a new one", "add `install: SLS` to release.yaml").at(&release.place_of("version")),
            Some(sls) => {
                let hint = format!("put the release of {source}, with its `install`, beside this one; or give -C a project whose `{sls}` installs it");
                not_checked(format!("no available release or SLS installs {} {source}", release.product), hint).at(&release.place_of("from"))
            }
        }
    }

    /// By that version's own release, or else by the project's SLS of the same name.
    async fn install_old(&self, earlier: Option<&Release>) -> Checked<(Moment, bool, Findings)> {
        let fleet = self.fleet(None, None).await?;
        let of_project =
            self.release.install.as_ref().filter(|sls| self.project.path_of(sls).is_some());
        let installer = match (earlier.and_then(|it| Some((it, it.install.as_ref()?))), of_project)
        {
            (Some((release, sls)), _) => Some((release.installing(&fleet, self.source)?, sls)),
            (None, Some(sls)) => {
                Some((installing(&fleet, &self.release.product, self.source)?, sls))
            }
            (None, None) => None,
        };
        let findings = match &installer {
            Some((fleet, sls)) => problems(
                apply(fleet, &[String::clone(sls)]).await,
                &format!("in the install of {}", self.source),
            ),
            None => Vec::new(),
        };
        self.record_source(&fleet).await;
        Ok((Moment::of(&fleet).await, installer.is_some(), findings))
    }

    async fn compare_with_fresh(&self, sls: &str, upgraded: &Moment) -> Checked<Findings> {
        let fleet = self.fleet(None, None).await?;
        let outcome = apply(&self.release.installing(&fleet, self.version)?, &[sls.into()]).await;
        let (mut findings, fresh) =
            (problems(outcome, "in a fresh install"), Moment::of(&fleet).await);
        let compared =
            findings.is_empty().then(|| differences([upgraded, &fresh], &self.release.may_differ));
        for difference in compared.into_iter().flatten() {
            let message =
                difference.describe([&self.when("after the upgrade"), "in a fresh install"]);
            let [of_upgraded, of_fresh] = difference.authors();
            let or_allow = "or list it under `may_differ` in release.yaml";
            let (code, author, hint) = match (difference.items(), of_upgraded) {
                ([_, None], _) => (
                    Code::Leftover,
                    of_upgraded,
                    format!("have the upgrade remove it or the install make it, {or_allow}"),
                ),
                (_, Some(last)) => (
                    Code::NotUpgraded,
                    of_fresh.or(of_upgraded),
                    format!(
                        "on the upgraded host it comes from {last}; have the upgrade update it to match, {or_allow}"
                    ),
                ),
                (_, None) => (
                    Code::NotUpgraded,
                    of_fresh,
                    format!("have the upgrade make it too, {or_allow}"),
                ),
            };
            findings.push(self.finding(
                &difference,
                Diagnostic::error(code, message).hint(hint),
                author,
            ));
        }
        Ok(weighed(findings, &[upgraded, &fresh]))
    }

    fn finding(
        &self,
        difference: &Difference,
        error: Diagnostic,
        author: Option<&Position>,
    ) -> (Option<String>, Diagnostic) {
        let found = match difference.is_unknown() {
            true => not_checked(
                format!("{} has changed, and cannot be compared", difference.name),
                "compare it on real hosts, and list it under `may_differ`",
            ),
            false => error,
        };
        (
            difference.host.clone(),
            found.at(&author.cloned().unwrap_or_else(|| self.release.place_of("version"))),
        )
    }

    /// The findings of a resume and of an ordinary apply. Each is told for the first point that shows it.
    async fn stop_at_each(
        &self,
        points: usize,
        old: &Moment,
        upgraded: &Moment,
    ) -> Checked<[Findings; 2]> {
        let (mut of_resume, mut of_apply) = (Vec::new(), Vec::new());
        for point in 1..=points {
            let stop = self.stop_at(point);
            let fleet = self.fleet(Some(old), Some(&stop)).await?;
            let Some((run, place)) = self.upgrade(&fleet).await.simulated.zip(stop.place.get())
            else {
                let message = "the upgrade's steps differ from run to run, so stopping at each one cannot be tested";
                of_resume.push((
                    None,
                    not_checked(message, "remove timestamps and random values from its templates")
                        .at(&self.release.place_of("version")),
                ));
                break;
            };
            let (stopped, stop) =
                (Moment::of(&fleet).await, self.when(&format!("a stop {place} on the way")));
            add_new(&mut of_apply, self.apply_at(old, &stopped, &format!("after {stop}")).await?);
            let fleet = self.fleet(Some(&stopped), None).await?;
            let outcome = simulate_resume(&fleet, self.procedures, *run).await.into();
            add_new(
                &mut of_resume,
                self.compare_resumed(outcome, &Moment::of(&fleet).await, upgraded, &stop),
            );
        }
        add_new(
            &mut of_apply,
            self.apply_at(old, upgraded, &self.when("after the upgrade")).await?,
        );
        Ok([of_resume, of_apply])
    }

    fn compare_resumed(
        &self,
        outcome: Outcome,
        resumed: &Moment,
        upgraded: &Moment,
        stop: &str,
    ) -> Findings {
        let mut findings = problems(outcome, &format!("in a resume after {stop}"));
        let compared =
            findings.is_empty().then(|| differences([resumed, upgraded], &self.release.may_differ));
        for difference in compared.into_iter().flatten() {
            let message =
                difference.describe([&format!("after {stop} and a resume"), "without the stop"]);
            let hint = "a resume renders the SLS again, so no `if` or guard should depend on what an earlier state changes";
            let [own, other] = difference.authors();
            findings.push(self.finding(
                &difference,
                Diagnostic::error(Code::ResumeDiffers, message).hint(hint),
                other.or(own),
            ));
        }
        for ((host, resumed), straight) in resumed.snapshots.iter().zip(upgraded.snapshots.values())
        {
            let times = |all: &[Ran], one: &Ran| {
                all.iter().filter(|it| (&it.position, &it.id) == (&one.position, &one.id)).count()
            };
            for ran in resumed
                .commands
                .iter()
                .filter(|it| times(&resumed.commands, it) > times(&straight.commands, it).max(1))
            {
                let message = format!(
                    "`{}` runs a second time if its step starts again, as after a power cut or an `abort`",
                    ran.id
                );
                let hint = "guard it with `creates`, `unless` or `onchanges`; if running it twice is harmless, set `idempotent: true` in its `effects`";
                findings.push((
                    host.clone(),
                    Diagnostic::error(Code::UnguardedCommand, message).at(&ran.position).hint(hint),
                ));
            }
        }
        weighed(findings, &[resumed])
    }

    /// Applies the top file at one moment of the upgrade.
    async fn apply_at(&self, old: &Moment, before: &Moment, when: &str) -> Checked<Findings> {
        let fleet = self.fleet(Some(before), None).await?;
        let outcome = match self.project.path_of("top") {
            Some(_) => apply(&fleet, &[]).await,
            None => Outcome::default(),
        };
        if outcome.states.is_empty() && outcome.errors.is_empty() {
            let message =
                "no top file assigns a state to these hosts, so no ordinary apply was tried";
            let hint = "give -C a project that has the product's day-to-day states, and name its hosts in `given`";
            return Ok(vec![(
                None,
                not_checked(message, hint).at(&self.release.place_of("version")),
            )]);
        }
        let (mut findings, after) =
            (problems(outcome, &format!("in an ordinary apply {when}")), Moment::of(&fleet).await);
        for difference in differences([&after, before], &[]).iter().filter(|it| !it.is_unknown()) {
            if difference.items()[0]
                == old.snapshots.get(&difference.host).and_then(|it| it.items.get(difference.name))
            {
                let message = format!(
                    "an ordinary apply {when} reverts {} to what it was before the upgrade",
                    difference.name
                );
                let hint = format!(
                    "have that state use `salt['release.version']('{}')`, which returns each host's own version",
                    self.release.product
                );
                findings.push(self.finding(
                    difference,
                    Diagnostic::error(Code::UpgradeUndone, message).hint(hint),
                    difference.authors()[0],
                ));
            }
        }
        Ok(weighed(findings, &[&after]))
    }
}

/// Leaves out those whose line has such a finding from an earlier point.
fn add_new(all: &mut Findings, more: Findings) {
    let told: HashSet<_> = all.iter().map(|(_, it)| (it.code, it.position.clone())).collect();
    all.extend(more.into_iter().filter(|(_, it)| !told.contains(&(it.code, it.position.clone()))));
}

/// What has kept a run from a good end.
fn problems(Outcome { errors, states, .. }: Outcome, when: &str) -> Findings {
    let failed = states
        .iter()
        .filter(|(_, it)| it.failed() && !it.blocked && !it.function.starts_with("salt."));
    let failed = failed.map(|(host, state)| {
        let error = Diagnostic::error(
            Code::UpgradeFails,
            format!("`{}` fails {when}: {}", state.id, state.comment),
        );
        (
            Some(host.clone()),
            error
                .at(&state.position)
                .hint("if real hosts have what is missing here, declare it in the file that `given` names"),
        )
    });
    let unknown = states.iter().find_map(|(host, state)| {
        let message = format!("`{}` is unknown {when}: {}", state.id, state.uncertainty.as_ref()?);
        Some((
            Some(host.clone()),
            not_checked(message, "declare what it does with `effects`").at(&state.position),
        ))
    });
    let errors = errors.into_iter().map(|error| match error.code {
        Code::NotChecked => Diagnostic {
            severity: Severity::Warning,
            ..error.hint(
                "give that answer under `lookups` or `commands`, in the file that `given` names",
            )
        },
        _ => Diagnostic { message: format!("{when}, {}", error.message), ..error },
    });
    errors.map(|it| (None, it)).chain(failed).chain(unknown).collect()
}

/// Adds each state that was taken on trust. Any of them may be the cause of a difference, which is
/// then only a warning.
fn weighed(mut findings: Findings, moments: &[&Moment]) -> Findings {
    let snapshots = moments.iter().flat_map(|it| &it.snapshots);
    let mut told = HashSet::new();
    let assumed = snapshots
        .flat_map(|(host, it)| it.assumed.iter().map(move |(ran, reason)| (host, ran, reason)));
    let assumed: Vec<_> =
        assumed.filter(|(host, ran, _)| told.insert((*host, &ran.position))).collect();
    let may_be_excused =
        [Code::Leftover, Code::NotUpgraded, Code::ResumeDiffers, Code::UpgradeFails];
    for (_, finding) in findings.iter_mut().filter(|(_, it)| may_be_excused.contains(&it.code)) {
        if let Some((_, ran, _)) = assumed.first() {
            finding.severity = Severity::Warning;
            finding.message += &format!(", unless `{}` takes care of that", ran.id);
        }
    }
    findings.extend(assumed.into_iter().map(|(host, ran, reason)| {
        let message = format!("what `{}` does is unknown: {reason}", ran.id);
        let hint = "declare it with `effects`; `effects: {}` says that it changes nothing";
        (host.clone().filter(|it| it != RUNNER), not_checked(message, hint).at(&ran.position))
    }));
    findings
}
