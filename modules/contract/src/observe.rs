//! Getting the answers that a decision has halted for: from the host, or from saved facts.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use saltern_transport::{NotSaved, Output};
use serde::{Deserialize, Serialize};

use crate::files::{FileQuery, SavedBytes};
use crate::question::{AnyAnswer, AnyHostQuestion, Key, Wanted};
use crate::{Facts, Failure, FailureKind, Probe, Query, Reader};

type Questions = IndexMap<Key, Arc<dyn AnyHostQuestion>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedOutput {
    status: i32,
    #[serde(skip_serializing_if = "SavedBytes::is_empty")]
    stdout: SavedBytes,
    #[serde(skip_serializing_if = "SavedBytes::is_empty")]
    stderr: SavedBytes,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    timed_out: bool,
}

impl From<Output> for SavedOutput {
    fn from(Output { status, stdout, stderr, truncated, timed_out }: Output) -> Self {
        Self {
            status,
            stdout: SavedBytes(stdout),
            stderr: SavedBytes(stderr),
            truncated,
            timed_out,
        }
    }
}

impl From<SavedOutput> for Output {
    fn from(SavedOutput { status, stdout, stderr, truncated, timed_out }: SavedOutput) -> Self {
        Self { status, stdout: stdout.0, stderr: stderr.0, truncated, timed_out }
    }
}

impl Facts {
    /// Fetches what is not known yet. File and host questions share one round trip. Only the loss
    /// of the host is an error here: any other failure is kept as that question's answer.
    pub fn observe<'a>(
        &'a mut self,
        reader: &'a Reader,
        queries: Vec<Query>,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (mut files, mut questions, mut single) = (Vec::new(), Questions::new(), Vec::new());
            for query in queries.into_iter().filter(|query| !self.knows(query)) {
                match query.0 {
                    Wanted::File(query) => files.push(query),
                    Wanted::Host(key, question) => drop(questions.insert(key, question)),
                    other => single.push(other),
                }
            }
            if reader.observations().is_offline() {
                self.recall(reader, files, questions);
            } else if !files.is_empty() || !questions.is_empty() {
                self.ask_host(reader, files, questions).await?;
            }
            for wanted in single {
                let (key, answer): (Key, AnyAnswer) = match wanted {
                    Wanted::Live(key, question) => {
                        let answer = question.answer(reader).await;
                        self.fresh_until.insert(key.clone(), Instant::now() + question.fresh_for());
                        (key, answer)
                    }
                    Wanted::Probe(key, probe) => (key, self.run_probe(reader, probe).await?),
                    Wanted::File(_) | Wanted::Host(..) => continue,
                };
                match answer {
                    Err(failure) if failure.kind == FailureKind::HostLost => return Err(failure),
                    answer => drop(self.fresh.insert(key, answer)),
                }
            }
            Ok(())
        })
    }

    async fn ask_host(
        &mut self,
        reader: &Reader,
        files: Vec<FileQuery>,
        questions: Questions,
    ) -> Result<(), Failure> {
        let observations = reader.observations();
        let mut requests: Vec<_> = questions.values().map(|asked| asked.to_request()).collect();
        let fetch = self.files.fetch(files, observations.is_recording());
        requests.extend(fetch.requests());
        let mut outputs = reader.shell()?.run_all(requests).await?.into_iter();
        for ((key, question), output) in questions.into_iter().zip(outputs.by_ref()) {
            if observations.is_recording()
                && let Ok(name) = question.saved_as()
            {
                observations.record(&name, &SavedOutput::from(output.clone()));
            }
            self.kept.insert(key, question.answer(output));
        }
        self.files.absorb(fetch, outputs.collect(), observations)
    }

    fn recall(&mut self, reader: &Reader, files: Vec<FileQuery>, questions: Questions) {
        for (key, question) in questions {
            let answer = question.saved_as().and_then(|name| {
                let saved: SavedOutput = reader.observations().get(&name).ok_or(NotSaved(name))?;
                question.answer(saved.into())
            });
            self.kept.insert(key, answer);
        }
        self.files.recall(files, reader.observations());
    }

    async fn run_probe(&mut self, reader: &Reader, probe: Probe) -> Result<AnyAnswer, Failure> {
        let (name, Probe { shown, request }) = (probe.name(), probe);
        self.probes_run.insert(shown.clone());
        let live = async { reader.run(request).await.map(SavedOutput::from) };
        match reader.observations().answer(&name, live).await {
            Ok(saved) => Ok(Ok(Arc::new(Output::from(saved)))),
            Err(failure) if failure.kind == FailureKind::Unknown => Ok(Err(Failure::unknown(
                format!("there is no saved answer to the command `{shown}`"),
            ))),
            Err(failure) => Err(failure),
        }
    }
}
