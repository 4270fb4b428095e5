//! What a run writes to its hosts' records of the product, from its start to its completion.

use std::sync::Arc;

use saltern_contract::Failure;
use saltern_engine::{Fleet, Host, HostError};
use saltern_journal::{Journal, PlannedRelease, PlannedStep, Run, StepState, failpoint};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_orchestrator::RunContext;
use saltern_transport::kube::{ApiError, ClusterWriter};
use saltern_transport::{Input, quote};
use semver::Version;

use crate::record::{Products, Record, RecordOf, VersionQuery};

const WAITING: &str = "waiting";

/// Has `release.version` give the versions that a run starts with, for a check or a dry run.
pub(crate) async fn simulate_start(fleet: &Fleet, release: Option<&PlannedRelease>) {
    let Some(release) = release else { return };
    for (id, version) in &release.hosts {
        let Some(host) = fleet.hosts.get(id) else { continue };
        let mut record = Record::settled(version.clone());
        record.state = Some(WAITING.into());
        simulate(fleet, host, release, record).await;
    }
}

/// The same for a host whose turn has come.
pub(crate) async fn simulate_host_step(
    fleet: &Fleet,
    host: &Host,
    release: Option<&PlannedRelease>,
) {
    let Some(release) = release else { return };
    let mut record = Record::settled(release.source.clone());
    (record.target, record.state) = (Some(release.version.clone()), Some("upgrading".into()));
    simulate(fleet, host, release, record).await;
}

/// The same for an upgrade that has finished.
pub(crate) async fn simulate_finish(fleet: &Fleet, release: Option<&PlannedRelease>) {
    let Some(release) = release else { return };
    for host in release.hosts.keys().filter_map(|id| fleet.hosts.get(id)) {
        simulate(fleet, host, release, Record::settled(release.version.clone())).await;
    }
}

async fn simulate(fleet: &Fleet, host: &Host, release: &PlannedRelease, record: Record) {
    let question = RecordOf::new(&fleet.project.settings, &release.product);
    host.facts.lock().await.simulate_host(&question, Some(record));
}

/// Writes one release's records.
#[derive(Clone)]
struct VersionWriter {
    fleet: Arc<Fleet>,
    journal: Arc<Journal>,
    release: Arc<PlannedRelease>,
}

impl VersionWriter {
    fn of(fleet: &Arc<Fleet>, journal: Option<&Arc<Journal>>) -> Option<Self> {
        let release = journal?.run().plan.release.clone()?;
        Some(Self { fleet: fleet.clone(), journal: journal?.clone(), release })
    }

    fn in_run(&self, version: &Version, has_started: bool, state: String) -> Record {
        let mut record = Record::settled(version.clone());
        record.target = has_started.then(|| self.release.version.clone());
        (record.state, record.run) = (Some(state), Some(self.journal.fencing.run.clone()));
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
        failpoint();
        self.journal
            .records(host)
            .write("record the host's version", &script, Input::Bytes(text.as_bytes().into()))
            .await?;
        failpoint();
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
            let writer = self.clone();
            async move {
                let written = writer.write(&host, &record, only_first).await;
                host.link.rest().await;
                Ok(written?)
            }
        });
        let (ids, causes): (Vec<_>, Vec<_>) = ids
            .into_iter()
            .zip(written.await)
            .filter_map(|(id, result)| Some((id, result.err()?)))
            .unzip();
        let failed = |cause: &HostError| {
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

/// What the journal says of the steps that give a host the new version.
trait VersionSteps {
    fn version_steps<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a PlannedStep>;
    fn has_started_on(&self, host: &str) -> bool;
    fn has_left_behind(&self, host: &str) -> bool;
}

impl VersionSteps for Run {
    fn version_steps<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a PlannedStep> {
        self.plan
            .steps
            .iter()
            .filter(move |step| step.takes_version && step.hosts.iter().any(|id| id == host))
    }

    fn has_started_on(&self, host: &str) -> bool {
        self.version_steps(host).any(|step| self.host(&step.name, host).started_by.is_some())
    }

    /// It has failed a step that it was allowed to, or the admin has skipped it.
    fn has_left_behind(&self, host: &str) -> bool {
        self.version_steps(host).any(|step| {
            self.step(&step.name).state == StepState::Skipped
                || matches!(
                    self.host(&step.name, host).state,
                    StepState::Failed | StepState::Skipped
                )
        })
    }
}

/// Pins each waiting host to the version that it has, before any step can change what is observed.
pub(crate) async fn begin(context: &RunContext) -> Result<(), Failure> {
    let Some(writer) = VersionWriter::of(&context.fleet, context.journal()) else { return Ok(()) };
    if writer.journal.run().has_begun() {
        return Ok(());
    }
    let waiting = |(id, version)| (id, writer.in_run(&version, false, WAITING.into()));
    writer.write_all(writer.hosts(|_, _| true).into_iter().map(waiting).collect(), true).await
}

/// Records that a host has started, finished or failed a step that bears on its version.
pub(crate) async fn mark(
    context: &RunContext,
    step: &PlannedStep,
    host: &Host,
    state: StepState,
) -> Result<(), Failure> {
    let Some(writer) = VersionWriter::of(&context.fleet, context.journal()) else { return Ok(()) };
    let Some(source) = writer
        .release
        .hosts
        .get(&host.id)
        .filter(|_| step.takes_version || step.upgrades.is_some())
    else {
        return Ok(());
    };
    let part = step.upgrades.as_ref().map(|part| format!("-{part}")).unwrap_or_default();
    let state = match state {
        StepState::Started => format!("upgrading{part}"),
        StepState::Failed => format!("upgrading{part}-failed"),
        _ => format!("upgraded{part}"),
    };
    let has_started = writer.journal.run().has_started_on(&host.id);
    writer.write(host, &writer.in_run(source, has_started, state), false).await
}

/// Writes the product's version everywhere, and only then clears the hosts' states.
pub(crate) async fn complete(context: &RunContext) -> Result<(), Failure> {
    let Some(writer) = VersionWriter::of(&context.fleet, context.journal()) else { return Ok(()) };
    let (version, journal) = (&writer.release.version, &writer.journal);
    let ids =
        |hosts: Vec<(String, Version)>| hosts.into_iter().map(|(id, _)| id).collect::<Vec<_>>();
    let upgraded = ids(writer.hosts(|run, id| !run.has_left_behind(id)));
    let behind = ids(writer.hosts(Run::has_left_behind));
    verify(context, &writer, &upgraded).await?;
    journal.confirm_lease().await?;
    let all = |record: Record| upgraded.iter().map(|id| (id.clone(), record.clone())).collect();
    writer.write_all(all(writer.in_run(version, true, "upgraded".into())), false).await?;
    if journal.has_cluster() && behind.is_empty() && journal.run().plan.target.is_none() {
        write_product(&writer).await?;
    }
    writer.write_all(all(Record::settled(version.clone())), false).await?;
    writer
        .clear_waiting(Run::has_left_behind)
        .await
        .into_iter()
        .for_each(|warning| context.warn(warning));
    if !behind.is_empty() {
        let warning = Diagnostic::warning(
            Code::HostsBehind,
            format!("{} did not get version {version}", list_briefly(&behind)),
        );
        context.warn(
            warning.hint(
                "once they are fixed, apply the same release again; the others are left alone",
            ),
        );
    }
    Ok(())
}

/// Done means observed. A host that runs something else fails its step after all.
async fn verify(
    context: &RunContext,
    writer: &VersionWriter,
    ids: &[String],
) -> Result<(), Failure> {
    let (fleet, release) = (&writer.fleet, &writer.release);
    if release.observe.is_none() {
        return Ok(());
    }
    let query = VersionQuery::new(
        &fleet.project.settings,
        &release.product,
        release.observe.clone(),
        false,
    );
    let hosts: Vec<_> = ids.iter().filter_map(|id| fleet.hosts.get(id)).cloned().collect();
    let answers = fleet.each(hosts.clone(), |fleet, host| {
        let query = query.clone();
        async move {
            let observed = host.settle(&fleet, |facts| query.observed(facts)).await;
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
            Err(error) => {
                format!("could not get the version of {}: {}", host.id, error.describe())
            }
        };
        let step = context
            .run()
            .version_steps(&host.id)
            .last()
            .map(|step| step.name.clone())
            .unwrap_or_default();
        context.mark(&step, Some(&host.id), StepState::Failed, &note).await;
        for (end, _) in step.match_indices('/').chain([(step.len(), "")]) {
            context.mark(step.get(..end).unwrap_or_default(), None, StepState::Failed, &note).await;
        }
        first.get_or_insert(note);
    }
    first.map_or(Ok(()), |note| Err(Failure::new(note)))
}

async fn write_product(
    VersionWriter { fleet, release, .. }: &VersionWriter,
) -> Result<(), Failure> {
    let id = Products { namespace: fleet.project.settings.journal().namespace }.id();
    let set = |object: &mut serde_json::Value| {
        object["data"][&release.product] = release.version.to_string().into();
        Ok::<_, ApiError>(())
    };
    failpoint();
    ClusterWriter::new(fleet.cluster().clone()).create_or_mutate(&id, set).await?;
    Ok(())
}

/// For an abort. A host that has had its turn keeps its target.
pub(crate) async fn abandon(fleet: &Arc<Fleet>, journal: &Arc<Journal>) -> Option<Diagnostic> {
    VersionWriter::of(fleet, Some(journal))?.clear_waiting(|_, _| true).await
}

impl VersionWriter {
    /// Clears the state of those among `wanted` whose turn never came.
    async fn clear_waiting(&self, wanted: impl Fn(&Run, &str) -> bool) -> Option<Diagnostic> {
        let hosts = self.hosts(|run, id| wanted(run, id) && !run.has_started_on(id));
        let records =
            hosts.into_iter().map(|(id, version)| (id, Record::settled(version))).collect();
        let failure = self.write_all(records, false).await.err()?;
        Some(
            Diagnostic::warning(Code::StateKept, failure.message)
                .hint("it stays on its version until the next upgrade"),
        )
    }
}
