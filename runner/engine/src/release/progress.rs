//! What a run writes to its hosts' records of the product, from its start to its completion.

use std::sync::Arc;

use saltern_contract::Failure;
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_transport::kube::{ApiError, ClusterWriter};
use saltern_transport::{Input, quote};
use semver::Version;

use super::record::{Inquiry, Products, Record, RecordOf};
use crate::Fleet;
use crate::fleet::Host;
use crate::journal::{Journal, PlannedRelease, PlannedStep, Run, Standing, boundary};
use crate::orchestration::Campaign;

const WAITING: &str = "waiting";

/// Has `release.version` give the versions that a run starts with, for a check or a dry run.
pub(crate) async fn foresee_start(fleet: &Fleet, release: Option<&PlannedRelease>) {
    let Some(release) = release else { return };
    for (id, version) in &release.hosts {
        let Some(host) = fleet.hosts.get(id) else { continue };
        let mut record = Record::settled(version.clone());
        record.state = Some(WAITING.into());
        simulate(fleet, host, release, record).await;
    }
}

/// The same for a host whose turn has come.
pub(crate) async fn foresee_turn(fleet: &Fleet, host: &Host, release: Option<&PlannedRelease>) {
    let Some(release) = release else { return };
    let mut record = Record::settled(release.source.clone());
    (record.target, record.state) = (Some(release.version.clone()), Some("upgrading".into()));
    simulate(fleet, host, release, record).await;
}

async fn simulate(fleet: &Fleet, host: &Host, release: &PlannedRelease, record: Record) {
    let question = RecordOf::new(&fleet.project.settings, &release.product);
    host.facts.lock().await.simulate_host(&question, Some(record));
}

/// Writes one release's records.
#[derive(Clone)]
struct Registrar {
    fleet: Arc<Fleet>,
    journal: Arc<Journal>,
    release: Arc<PlannedRelease>,
}

impl Registrar {
    fn of(fleet: &Arc<Fleet>, journal: Option<&Arc<Journal>>) -> Option<Self> {
        let release = journal?.run().plan.release.clone()?;
        Some(Self { fleet: fleet.clone(), journal: journal?.clone(), release })
    }

    fn in_run(&self, version: &Version, has_turn: bool, state: String) -> Record {
        let mut record = Record::settled(version.clone());
        record.target = has_turn.then(|| self.release.version.clone());
        (record.state, record.run) = (Some(state), Some(self.journal.tenure.run.clone()));
        record
    }

    /// With `only_first`, a record that this run has written already is left as it is.
    async fn write(&self, host: &Host, record: &Record, only_first: bool) -> Result<(), Failure> {
        let file = format!(r#""$home"/products/{}"#, quote(&self.release.product));
        let keep = if only_first {
            format!("! grep -qsF \"$run\" {file} || exit 0\n")
        } else {
            String::new()
        };
        let script = format!(
            "{keep}umask 22\nmkdir -p \"$home/products\" && replace {file} && save \"$home/products\""
        );
        let text = serde_json::to_string(record).unwrap_or_default() + "\n";
        boundary();
        self.journal
            .records(host)
            .write("record the host's version", &script, Input::Bytes(text.as_bytes().into()))
            .await?;
        boundary();
        Ok(())
    }

    async fn write_all(
        &self,
        records: Vec<(String, Record)>,
        only_first: bool,
    ) -> Result<(), Failure> {
        let known = records
            .into_iter()
            .filter_map(|(id, record)| Some((self.fleet.hosts.get(&id)?.clone(), record)));
        let (ids, writes): (Vec<_>, Vec<_>) =
            known.map(|(host, record)| (host.id.clone(), (host, record))).unzip();
        let written = self.fleet.each(writes, |_, (host, record)| {
            let registrar = self.clone();
            async move {
                let written = registrar.write(&host, &record, only_first).await;
                host.link.rest().await;
                Ok(written?)
            }
        });
        let (ids, causes): (Vec<_>, Vec<_>) = ids
            .into_iter()
            .zip(written.await)
            .filter_map(|(id, result)| Some((id, result.err()?)))
            .unzip();
        let failed = |cause: &crate::fleet::Setback| {
            Err(Failure::new(format!(
                "cannot record the version on {}: {}",
                list_briefly(&ids),
                cause.describe()
            )))
        };
        causes.first().map_or(Ok(()), failed)
    }

    /// Each host of the release that `wanted` picks, with the version that it had.
    fn hosts(&self, wanted: impl Fn(&Run, &str) -> bool) -> Vec<(String, Version)> {
        let run = self.journal.run();
        self.release
            .hosts
            .iter()
            .filter(|(id, _)| wanted(&run, id))
            .map(|(id, version)| (id.clone(), version.clone()))
            .collect()
    }
}

/// What the journal says of each host's turn to take the new version.
trait Turns {
    fn turns<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a PlannedStep>;
    fn has_had_turn(&self, host: &str) -> bool;
    fn has_left_behind(&self, host: &str) -> bool;
}

impl Turns for Run {
    fn turns<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a PlannedStep> {
        self.plan
            .steps
            .iter()
            .filter(move |step| step.takes_version && step.hosts.iter().any(|id| id == host))
    }

    fn has_had_turn(&self, host: &str) -> bool {
        self.turns(host).any(|step| self.host(&step.name, host).started_by.is_some())
    }

    /// It has failed a step that it was allowed to, or the admin has skipped it.
    fn has_left_behind(&self, host: &str) -> bool {
        self.turns(host).any(|step| {
            self.step(&step.name).standing == Standing::Skipped
                || matches!(
                    self.host(&step.name, host).standing,
                    Standing::Failed | Standing::Skipped
                )
        })
    }
}

/// Pins each waiting host to the version that it has, before any step can change what is observed.
pub(crate) async fn begin(campaign: &Campaign) -> Result<(), Failure> {
    let Some(registrar) = Registrar::of(&campaign.fleet, campaign.journal()) else { return Ok(()) };
    if registrar.journal.run().has_begun() {
        return Ok(());
    }
    let waiting = |(id, version)| (id, registrar.in_run(&version, false, WAITING.into()));
    registrar.write_all(registrar.hosts(|_, _| true).into_iter().map(waiting).collect(), true).await
}

/// Records that a host has started, finished or failed a step that bears on its version.
pub(crate) async fn mark(
    campaign: &Campaign,
    step: &PlannedStep,
    host: &Host,
    standing: Standing,
) -> Result<(), Failure> {
    let Some(registrar) = Registrar::of(&campaign.fleet, campaign.journal()) else { return Ok(()) };
    let Some(source) = registrar
        .release
        .hosts
        .get(&host.id)
        .filter(|_| step.takes_version || step.upgrades.is_some())
    else {
        return Ok(());
    };
    let part = step.upgrades.as_ref().map(|part| format!("-{part}")).unwrap_or_default();
    let state = match standing {
        Standing::Started => format!("upgrading{part}"),
        Standing::Failed => format!("upgrading{part}-failed"),
        _ => format!("upgraded{part}"),
    };
    let has_turn = registrar.journal.run().has_had_turn(&host.id);
    registrar.write(host, &registrar.in_run(source, has_turn, state), false).await
}

/// Writes the product's version everywhere, and only then clears the hosts' states.
pub(crate) async fn complete(campaign: &Campaign) -> Result<(), Failure> {
    let Some(registrar) = Registrar::of(&campaign.fleet, campaign.journal()) else { return Ok(()) };
    let (version, journal) = (&registrar.release.version, &registrar.journal);
    let ids =
        |hosts: Vec<(String, Version)>| hosts.into_iter().map(|(id, _)| id).collect::<Vec<_>>();
    let upgraded = ids(registrar.hosts(|run, id| !run.has_left_behind(id)));
    let behind = ids(registrar.hosts(Run::has_left_behind));
    verify(campaign, &registrar, &upgraded).await?;
    journal.confirm_lease().await?;
    let all = |record: Record| upgraded.iter().map(|id| (id.clone(), record.clone())).collect();
    registrar.write_all(all(registrar.in_run(version, true, "upgraded".into())), false).await?;
    if journal.has_cluster() && behind.is_empty() && journal.run().plan.target.is_none() {
        write_product(&registrar).await?;
    }
    registrar.write_all(all(Record::settled(version.clone())), false).await?;
    registrar
        .let_go(Run::has_left_behind)
        .await
        .into_iter()
        .for_each(|warning| campaign.warn(warning));
    if !behind.is_empty() {
        let warning = Diagnostic::warning(
            Code::HostsBehind,
            format!("{} did not get version {version}", list_briefly(&behind)),
        );
        campaign.warn(
            warning.hint(
                "once they are mended, apply the same release again; the others are left alone",
            ),
        );
    }
    Ok(())
}

/// Done means observed. A host that runs something else fails its step after all.
async fn verify(campaign: &Campaign, registrar: &Registrar, ids: &[String]) -> Result<(), Failure> {
    let (fleet, release) = (&registrar.fleet, &registrar.release);
    if release.observe.is_none() {
        return Ok(());
    }
    let inquiry =
        Inquiry::new(&fleet.project.settings, &release.product, release.observe.clone(), false);
    let hosts: Vec<_> = ids.iter().filter_map(|id| fleet.hosts.get(id)).cloned().collect();
    let answers = fleet.each(hosts.clone(), |fleet, host| {
        let inquiry = inquiry.clone();
        async move {
            let observed = host.settle(&fleet, |facts| inquiry.observed(facts)).await;
            host.link.rest().await;
            Ok(observed?)
        }
    });
    let mut first = None;
    for (host, answer) in hosts.iter().zip(answers.await) {
        let note = match answer {
            Ok(Some(version)) if version == release.version => continue,
            Ok(Some(version)) => {
                format!("{} runs {} {version}, not {}", host.id, release.product, release.version)
            }
            Ok(None) => format!("{} shows no version of {}", host.id, release.product),
            Err(setback) => {
                format!("{} cannot be asked for its version: {}", host.id, setback.describe())
            }
        };
        let step =
            campaign.run().turns(&host.id).last().map(|step| step.name.clone()).unwrap_or_default();
        campaign.mark(&step, Some(&host.id), Standing::Failed, &note).await;
        for (end, _) in step.match_indices('/').chain([(step.len(), "")]) {
            campaign.mark(step.get(..end).unwrap_or_default(), None, Standing::Failed, &note).await;
        }
        first.get_or_insert(note);
    }
    first.map_or(Ok(()), |note| Err(Failure::new(note)))
}

async fn write_product(Registrar { fleet, release, .. }: &Registrar) -> Result<(), Failure> {
    let id = Products { namespace: fleet.project.settings.journal().namespace }.id();
    let set = |object: &mut serde_json::Value| {
        object["data"][&release.product] = release.version.to_string().into();
        Ok::<_, ApiError>(())
    };
    boundary();
    ClusterWriter::new(fleet.cluster().clone()).create_or_mutate(&id, set).await?;
    Ok(())
}

/// For an abort. A host that has had its turn keeps its target.
pub(crate) async fn abandon(fleet: &Arc<Fleet>, journal: &Arc<Journal>) -> Option<Diagnostic> {
    Registrar::of(fleet, Some(journal))?.let_go(|_, _| true).await
}

impl Registrar {
    /// Clears the state of those among `wanted` whose turn never came.
    async fn let_go(&self, wanted: impl Fn(&Run, &str) -> bool) -> Option<Diagnostic> {
        let hosts = self.hosts(|run, id| wanted(run, id) && !run.has_had_turn(id));
        let records =
            hosts.into_iter().map(|(id, version)| (id, Record::settled(version))).collect();
        let failure = self.write_all(records, false).await.err()?;
        Some(
            Diagnostic::warning(Code::StateKept, failure.message)
                .hint("it stays on its version until the next upgrade"),
        )
    }
}
