//! Reading every copy of the journal and every lock that can be reached. It writes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use saltern_engine::{Fleet, RUNNER};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_transport::kube::{ApiError, ApiErrorKind};
use serde::Serialize;

use super::holder::{Liveness, ObservedLock};
use super::replay::{Run, Segments, damaged_line};
use super::{Segment, lease, pages};
use crate::format::Lock;
use crate::host_store::Records;

/// The hosts have copies, so a server that is down is not waited for.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(10);

/// A detached command that a host knows of.
#[derive(Clone, Debug, Serialize)]
pub struct Command {
    pub host: String,
    #[serde(skip)]
    pub run: String,
    /// `running`, `ended` or `lost`
    pub fate: String,
    pub label: String,
}

/// A copy of a segment with a line that cannot be read.
struct Damage {
    run: String,
    epoch: u64,
    line: usize,
    /// "/var/lib/saltern/journal/RUN.1 on node1"
    place: String,
}

#[derive(Default)]
pub struct JournalScan {
    pub(super) segments: BTreeMap<String, Segments>,
    /// The highest that anything has seen.
    pub(super) epoch: u64,
    locks: Vec<ObservedLock>,
    pub(super) lease: Option<Lock>,
    /// Runs that some host's lock calls unfinished.
    pub(super) named: BTreeSet<String>,
    pub commands: Vec<Command>,
    damaged: Vec<Damage>,
    /// For each host that was asked, why it did not answer, if it did not.
    asked: HashMap<String, Option<String>>,
    /// The runs that the cluster has, once it was asked.
    pub cluster: Option<Result<BTreeSet<String>, ApiError>>,
}

impl JournalScan {
    pub fn ask_cluster<'a>(&'a mut self, fleet: &'a Fleet) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if self.cluster.is_some() {
                return;
            }
            let (cluster, namespace) = (
                fleet.cluster().one_attempt(CLUSTER_PATIENCE),
                fleet.project.settings.journal().namespace,
            );
            let answer = tokio::try_join!(
                lease::read(&cluster, &namespace),
                pages::read(&cluster, &namespace)
            );
            self.cluster = Some(answer.map(|((epoch, observed), segments)| {
                self.epoch = self.epoch.max(epoch);
                self.lease = observed.as_ref().map(|observed| observed.lock.clone());
                self.locks.extend(observed);
                let runs = segments.iter().map(|segment| segment.run.clone()).collect();
                segments.into_iter().for_each(|segment| {
                    let place = format!(
                        "the ConfigMaps of journal {}.{} in {namespace}",
                        segment.run, segment.epoch
                    );
                    self.add(segment, place);
                });
                runs
            }));
        })
    }

    /// Asks the runner's own folder too.
    pub fn ask_hosts<'a>(
        &'a mut self,
        fleet: &'a Arc<Fleet>,
        ids: &'a [&'a str],
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let named = ids.iter().filter_map(|id| fleet.hosts.get(*id)).chain([&fleet.runner]);
            let hosts: Vec<_> = named
                .filter(|host| host.has_machine() && !self.asked.contains_key(&host.id))
                .cloned()
                .collect();
            let answers = fleet.each(hosts.clone(), |fleet, host| async move {
                let answer = fleet
                    .unless_stopped(async { Ok(Records::of(&fleet, &host).scan().await?) })
                    .await;
                host.link.rest().await;
                answer
            });
            for (host, answer) in hosts.iter().zip(answers.await) {
                let silence = answer.map(|text| self.absorb(&host.id, &text)).err();
                self.asked.insert(host.id.clone(), silence.map(|error| error.describe()));
            }
        })
    }

    pub async fn ask_all_hosts(&mut self, fleet: &Arc<Fleet>) {
        self.ask_hosts(fleet, &fleet.hosts.keys().map(String::as_str).collect::<Vec<_>>()).await;
    }

    fn absorb(&mut self, host: &str, text: &str) {
        let mut parts = text.split("\njournal ");
        let mut home = "";
        for line in parts.next().unwrap_or_default().lines() {
            match line.splitn(2, ' ').collect::<Vec<_>>().as_slice() {
                ["home", path] => home = path,
                ["lock", rest] => drop(self.absorb_lock(rest)),
                ["job", rest] => {
                    let mut words = rest.splitn(3, ' ').map(String::from);
                    let mut next = || words.next().unwrap_or_default();
                    self.commands.push(Command {
                        host: host.into(),
                        run: next(),
                        fate: next(),
                        label: next(),
                    });
                }
                _ => {}
            }
        }
        let segment = |part: &str| {
            let (name, text) = part.split_once('\n')?;
            let (run, epoch) = name.rsplit_once('.')?;
            Some(Segment { run: run.into(), epoch: epoch.parse().ok()?, text: text.into() })
        };
        let host = if host == RUNNER { "this machine" } else { host };
        for segment in parts.filter_map(segment) {
            let place = format!("{home}/journal/{}.{} on {host}", segment.run, segment.epoch);
            self.add(segment, place);
        }
    }

    fn absorb_lock(&mut self, line: &str) -> Option<()> {
        let mut words = line.splitn(4, ' ');
        self.epoch = self.epoch.max(words.next()?.parse().ok()?);
        let age = words.next()?.parse().unwrap_or(0);
        self.named.insert(words.next().filter(|run| *run != "-")?.into());
        self.locks.push(ObservedLock { lock: serde_json::from_str(words.next()?).ok()?, age });
        Some(())
    }

    /// A segment only grows, so the longest whole copy is the latest. Its last line may be unfinished.
    fn add(&mut self, Segment { run, epoch, text }: Segment, place: String) {
        let text = text.trim_end();
        let (before, last) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        let is_whole = serde_json::from_str::<serde::de::IgnoredAny>(last).is_ok();
        let text = if is_whole { format!("{text}\n") } else { before.into() };
        self.epoch = self.epoch.max(epoch);
        if let Some(line) = damaged_line(&text) {
            return self.damaged.push(Damage { run, epoch, line, place });
        }
        let known = self.segments.entry(run).or_default().entry(epoch).or_default();
        if text.len() > known.len() {
            *known = text;
        }
    }

    /// Oldest first, but any that is unfinished comes last.
    pub fn runs(&self) -> Result<Vec<Run>, Diagnostic> {
        if let Some(Damage { run, line, place, .. }) =
            self.damaged.iter().find(|it| !self.has_whole(it))
        {
            let message =
                format!("line {line} of {place} is damaged, and no intact copy was found");
            return Err(Diagnostic::error(Code::JournalUnreadable, message).hint(format!(
                "reach another host that has a copy (the run's first hosts do), or fix that line; to abandon run {run}, remove its files"
            )));
        }
        let each = self.segments.iter().map(|(id, segments)| Run::replay(id, segments));
        let mut runs: Vec<_> = each.collect::<Result<_, _>>()?;
        runs.retain(|run| !run.plan.sls.is_empty());
        runs.sort_by_key(|run| {
            (!run.is_finished(), run.events.first().map(|event| event.at.as_second()), run.epoch)
        });
        Ok(runs)
    }

    fn has_whole(&self, damage: &Damage) -> bool {
        self.segments.get(&damage.run).is_some_and(|it| it.contains_key(&damage.epoch))
    }

    /// As [`Self::runs`], while more copies may still be found.
    pub fn runs_so_far(&self) -> Vec<Run> {
        self.runs().unwrap_or_default()
    }

    /// The copies that were passed over for a whole one.
    pub fn damaged_copies(&self) -> Vec<Diagnostic> {
        let warning = |Damage { line, place, .. }: &Damage| {
            let message = format!("line {line} of {place} is damaged, so another copy is used");
            Diagnostic::warning(Code::JournalUnreadable, message)
                .hint("`saltern resume` rewrites the damaged copy; if the run has finished, you can remove it")
        };
        self.damaged.iter().map(warning).collect()
    }

    pub fn names_unknown_run(&self) -> bool {
        self.named.iter().any(|run| !self.segments.contains_key(run))
    }

    /// The latest lock that the journal does not show to be over.
    pub fn current_lock(&self, runs: &[Run]) -> Option<&ObservedLock> {
        let is_over = |lock: &Lock| {
            let run = runs.iter().find(|run| run.id == lock.run);
            run.is_some_and(|run| {
                run.epoch > lock.epoch || (run.epoch == lock.epoch && run.outcome.is_some())
            })
        };
        let current = self.locks.iter().filter(|observed| !is_over(&observed.lock));
        current.min_by_key(|observed| {
            (observed.liveness() != Liveness::Live, u64::MAX - observed.lock.epoch, observed.age)
        })
    }

    pub(crate) fn has_answered(&self, host: &str) -> bool {
        self.asked.get(host).is_some_and(Option::is_none)
    }

    pub fn cluster_error(&self) -> Option<Diagnostic> {
        let error = self.cluster.as_ref()?.as_ref().err()?;
        let code = if error.kind == ApiErrorKind::Invalid {
            Code::NoCluster
        } else {
            Code::ClusterUnreachable
        };
        Some(Diagnostic::error(code, format!("cannot read the journal in the cluster: {error}")))
    }

    /// The hosts that did not answer, each with the cause.
    pub(crate) fn silent_hosts(&self) -> BTreeMap<&str, &str> {
        self.asked
            .iter()
            .filter_map(|(host, cause)| Some((host.as_str(), cause.as_deref()?)))
            .collect()
    }
}

impl JournalScan {
    /// Why there may be a run that this has not found.
    pub fn unread_copies(&self) -> Option<Diagnostic> {
        let silent = self.silent_hosts();
        let hosts = silent.first_key_value().filter(|_| !matches!(self.cluster, Some(Ok(_)))).map(
            |(_, cause)| {
                let ids: Vec<_> = silent.keys().map(ToString::to_string).collect();
                Diagnostic::error(
                    Code::HostUnreachable,
                    format!("cannot read the records on {}: {cause}", list_briefly(&ids)),
                )
            },
        );
        self.cluster_error()
            .or(hosts)
            .map(|error| error.hint("what is shown comes from the copies that could be read"))
    }
}
