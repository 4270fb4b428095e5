//! `release check`: a release's upgrade, simulated from each version that it takes.

mod clients;
mod differences;
mod simulation;
mod upgrade;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltern_engine::{Environment, INTERRUPTED, Project, Report, release_files};
use saltern_model::{Code, Diagnostic, FileTree};
use saltern_orchestrator::Procedures;
use saltern_upgrade::{Release, earlier_releases, named_release, parse_version};
use semver::{Op, Version, VersionReq};
use serde::Serialize;

use simulation::Simulation;

/// A range within one minor is tried patch by patch, if it has no more than these.
const MOST_PATCHES: u64 = 100;

#[derive(Serialize)]
pub struct ReleaseReport {
    #[serde(flatten)]
    pub report: Report<()>,
    pub product: String,
    pub version: String,
    pub checks: Vec<ReleaseCheck>,
    /// What no check has looked at.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Serialize)]
pub struct ReleaseCheck {
    /// `files`, `clients`, `install`, `upgrade`, `fresh-install`, `resume` or `apply`
    pub check: &'static str,
    #[serde(skip)]
    pub about: &'static str,
    pub from: Option<Version>,
    /// `passed`, `failed` or `not made`
    pub result: &'static str,
}

/// Each with the host that it is about.
type Findings = Vec<(Option<String>, Diagnostic)>;

/// A check's name, and what it shows.
type Kind = (&'static str, &'static str);

fn not_checked(message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::warning(Code::NotChecked, message).hint(hint)
}

/// With no `from`, it starts from each version that can be named in the release's range.
pub async fn check_release(
    project: &Project,
    procedures: Procedures,
    environment: &Environment,
    place: &Path,
    from: &[String],
    to: Option<String>,
) -> Result<ReleaseReport, Vec<Diagnostic>> {
    // The hooks are a customer's. One host at a time, a run stops at the same point each time.
    let project = Arc::new(project.with_settings(|settings| {
        (settings.signers, settings.concurrency) = (None, Some(std::num::NonZeroU16::MIN));
        settings.hooks.clear();
    })?);
    let (release, version) = named_release(&project, place, to)?;
    let (whole, earlier) = (release.over(&project)?, earlier_releases(&project, &release)?);
    let mut done = ReleaseReport {
        report: Report::new(&project.secrets),
        product: release.product.clone(),
        version: release.shown_version(),
        checks: Vec::new(),
        notes: Vec::new(),
        folder: release.folder().cloned().unwrap_or_default(),
    };
    let in_files = mistakes_in(&whole, &done.folder).into_iter().map(|it| (None, it));
    done.add(
        &whole,
        ("files", "its templates and modules can be read"),
        None,
        Some(in_files.collect()),
    );
    let of_clients = clients::check(&whole, &release).into_iter().map(|it| (None, it));
    done.add(
        &whole,
        ("clients", "its modules have a version for each client"),
        None,
        Some(of_clients.collect()),
    );
    let sources = match &release.from {
        Some(range) => done
            .sources(range, &version, &earlier, from)
            .map_err(|it| it.at(&release.place_of("from")))?,
        None => {
            let simulation =
                Simulation::new(&project, procedures, environment, &release, &version, &version)
                    .await?;
            done.add(
                &whole,
                ("install", "it installs"),
                None,
                Some(upgrade::check_install(&simulation).await?),
            );
            BTreeSet::new()
        }
    };
    for source in &sources {
        let simulation =
            Simulation::new(&project, procedures, environment, &release, &version, source).await?;
        let old = earlier.iter().find(|it| it.version == *source);
        for (kind, findings) in upgrade::check(&simulation, old).await? {
            done.add(&whole, kind, Some(source), findings);
        }
        if environment.stop.is_cancelled() {
            return Err(Diagnostic::error(Code::HostUnreachable, INTERRUPTED).into());
        }
    }
    done.notes.push("The hosts are simulated. Declared `effects` are trusted, and what packages and services write by themselves is not seen.".into());
    Ok(done)
}

impl ReleaseReport {
    /// With no `findings` it could not be made, and another check's findings say why.
    fn add(
        &mut self,
        project: &Project,
        (check, about): Kind,
        from: Option<&Version>,
        findings: Option<Findings>,
    ) {
        let mut result = if findings.is_some() { "passed" } else { "not made" };
        for (host, finding) in findings.into_iter().flatten() {
            if finding.code == Code::NotChecked && result == "passed" {
                result = "not made";
            }
            if !saltern_review::is_silenced(project, &finding) {
                result = if finding.is_error() { "failed" } else { result };
                self.report.note(host.as_deref(), finding.into());
            }
        }
        self.checks.push(ReleaseCheck { check, about, from: from.cloned(), result });
    }

    fn sources(
        &mut self,
        range: &VersionReq,
        version: &Version,
        earlier: &[Release],
        given: &[String],
    ) -> Result<BTreeSet<Version>, Diagnostic> {
        let is_source = |it: &Version| range.matches(it) && it < version;
        let outside = |what: String| {
            Diagnostic::error(
                Code::UnsupportedPath,
                format!("{what} is within `{range}` and before {version}"),
            )
        };
        let mut sources =
            given.iter().map(|it| parse_version(it)).collect::<Result<BTreeSet<_>, _>>()?;
        if sources.iter().any(|it| !is_source(it)) {
            return Err(outside("not every version of --from".into()).hint("correct --from"));
        }
        if sources.is_empty() {
            let (named, is_all) = versions_in(range, version);
            sources.extend(
                named
                    .into_iter()
                    .chain(earlier.iter().map(|it| it.version.clone()))
                    .filter(is_source),
            );
            if !is_all {
                self.notes.push(format!("`{range}` may have more versions than these. Put their releases beside this one, or name them with --from."));
            }
        }
        if sources.is_empty() {
            Err(outside("no known version".into())
                .hint("give `from` a lower bound, or name versions with --from"))
        } else {
            Ok(sources)
        }
    }
}

/// Those that a range itself gives away, and whether it has no others before `target`.
fn versions_in(range: &VersionReq, target: &Version) -> (Vec<Version>, bool) {
    let bounds = range.comparators.iter().flat_map(|it| {
        let (minor, patch) = (it.minor.unwrap_or(0), it.patch.unwrap_or(0));
        let own = Version { pre: it.pre.clone(), ..Version::new(it.major, minor, patch) };
        [own, Version::new(it.major, minor, patch.saturating_add((it.op == Op::Greater).into()))]
    });
    let Some(first) = bounds.filter(|it| range.matches(it)).min() else {
        return (Vec::new(), false);
    };
    let is_source = |it: &Version| range.matches(it) && it < target;
    let patch = |more| Version::new(first.major, first.minor, first.patch.saturating_add(more));
    if is_source(&patch(MOST_PATCHES)) {
        return (vec![first], false);
    }
    ((0..MOST_PATCHES).map(patch).chain([first.clone()]).filter(is_source).collect(), true)
}

/// In every branch, also those that no simulated host takes.
fn mistakes_in(project: &Project, place: &Path) -> Vec<Diagnostic> {
    let paths = release_files(place).list("");
    let playbooks = paths
        .iter()
        .map(|path| path.trim_start_matches("states/"))
        .filter(|path| path.ends_with(".sls"));
    let mut findings: Vec<_> =
        playbooks.filter_map(|path| project.states.renderer().parse(path).err()).collect();
    findings.extend(saltern_review::names_that_do_not_exist(project));
    findings.extend(saltern_review::module_findings(project));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_within_one_minor_gives_every_patch_and_any_other_its_first() {
        let of = |range: &str| {
            let (versions, is_all) = versions_in(&range.parse().unwrap(), &Version::new(2, 4, 3));
            (
                Vec::from_iter(BTreeSet::from_iter(versions).iter().map(|it| it.to_string()))
                    .join(" "),
                is_all,
            )
        };
        assert_eq!(of(">=2.4.0, <2.4.3"), ("2.4.0 2.4.1 2.4.2".into(), true));
        assert_eq!(of(">2.4.0"), ("2.4.1 2.4.2".into(), true));
        assert_eq!(of("=2.3.7"), ("2.3.7".into(), true));
        assert_eq!(of(">=2.3"), ("2.3.0".into(), false));
        assert_eq!(of("<2.4.3"), (String::new(), false));
    }
}
