//! The two doors to the world: one that only asks, and one that may write.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_transport::kube::{ClusterOptions, ClusterReader, ClusterWriter};
use saltern_transport::{Observations, Output, Request, Shell, Stream};

use crate::observe::SavedOutput;
use crate::question::{self, HostQuestion};
use crate::{Failure, RunNotes, WhenStarted};

/// Takes a writer's requests to the host in place of the plain shell, so that a long run can
/// refuse them once it has lost its lock, and keep its commands alive when the link drops.
#[async_trait]
pub trait CommandRunner: Send + Sync {
    async fn run(&self, request: Request) -> Result<Output, Failure>;
}

/// Another host. Only a [`Writer`] can run anything there.
#[derive(Clone)]
pub struct Peer(Arc<dyn CommandRunner>);

impl Peer {
    pub fn new(runner: Arc<dyn CommandRunner>) -> Self {
        Self(runner)
    }
}

/// Asks named questions of one host and of the cluster. It gives out no shell.
#[derive(Clone)]
pub struct Reader {
    shell: Option<Arc<Shell>>,
    cluster: ClusterReader,
    /// Set where the author's commands are run for their effect, as by `module.run`.
    runner: Option<Arc<dyn CommandRunner>>,
    notes: RunNotes,
    observations: Observations,
}

impl Reader {
    /// There is no shell for a playbook of cluster states that runs without a roster.
    pub fn new(shell: Option<Arc<Shell>>, cluster: ClusterReader) -> Self {
        let observations = match cluster.observations().is_offline() {
            true => Observations::offline(Default::default()),
            false => Observations::default(),
        };
        Self { shell, cluster, runner: None, notes: RunNotes::default(), observations }
    }

    /// The host's answers are recorded there or, offline, taken from there.
    pub fn observing(self, observations: Observations) -> Self {
        Self { observations, ..self }
    }

    pub fn observations(&self) -> &Observations {
        &self.observations
    }

    /// One whose [`Observations::missed`] starts afresh, and tells of the cluster too.
    pub fn noting_misses(&self) -> Self {
        let observations = self.observations.missing_into(&Observations::default());
        let of_cluster = self.cluster.observations().missing_into(&observations);
        Self { observations, cluster: self.cluster.clone().observing(of_cluster), ..self.clone() }
    }

    pub fn sharing(self, notes: RunNotes) -> Self {
        Self { notes, ..self }
    }

    pub fn notes(&self) -> &RunNotes {
        &self.notes
    }

    pub fn has_host(&self) -> bool {
        self.shell.is_some() || self.observations.is_offline()
    }

    /// After a reboot or a restart of the kubelet, so that no later wait takes an older Ready.
    pub async fn note_restart(&self) -> Result<(), Failure> {
        self.notes.add_restart(self.ask(&WhenStarted).await?);
        Ok(())
    }

    pub fn cluster(&self) -> &ClusterReader {
        &self.cluster
    }

    /// One API server, reached from the host and with the host's `admin.conf`.
    pub fn api_server(&self, url: &str) -> Result<ClusterReader, Failure> {
        self.shell()?;
        let (via, server) = (self.shell.clone(), Some(url.into()));
        Ok(ClusterReader::new(ClusterOptions { via, server, ..ClusterOptions::default() }))
    }

    /// Asks at once, past the cache in [`crate::Facts`].
    pub async fn ask<Q: HostQuestion>(&self, question: &Q) -> Result<Q::Answer, Failure> {
        let live = async { Ok::<_, Failure>(self.shell()?.run(question.request()).await?) };
        let output = match question.name() {
            Some(name) => {
                let live = async { live.await.map(SavedOutput::from) };
                self.observations.answer(&name, live).await?.into()
            }
            None => live.await?,
        };
        question::parse(question, output)
    }

    /// A TCP connection as the host would make it.
    pub async fn dial(&self, address: &str, port: u16) -> Result<Box<dyn Stream>, Failure> {
        Ok(self.shell()?.dial(address, port).await?)
    }

    pub(crate) async fn run(&self, request: Request) -> Result<Output, Failure> {
        match &self.runner {
            Some(runner) => runner.run(request).await,
            None => Ok(self.shell()?.run(request).await?),
        }
    }

    pub(crate) fn shell(&self) -> Result<&Shell, Failure> {
        if self.observations.is_offline() {
            return Err(self.observations.miss("what only the host itself can tell").into());
        }
        let missing = || Failure::new("this needs a host: give --roster FILE, or --local");
        self.shell.as_deref().ok_or_else(missing)
    }
}

/// Changes one host and the cluster. Only a real run builds one, and only actions see it.
pub struct Writer {
    reader: Reader,
    cluster: ClusterWriter,
}

impl Writer {
    pub fn new(reader: Reader) -> Self {
        Self { cluster: ClusterWriter::new(reader.cluster.clone()), reader }
    }

    pub fn through(mut self, runner: Option<Arc<dyn CommandRunner>>) -> Self {
        self.reader.runner = runner;
        self
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    pub fn cluster(&self) -> &ClusterWriter {
        &self.cluster
    }

    /// Any exit status is an answer.
    pub async fn run(&self, request: Request) -> Result<Output, Failure> {
        self.reader.run(request).await
    }

    /// A peer that is lost is not the loss of this host.
    pub async fn run_on(&self, peer: &Peer, request: Request) -> Result<Output, Failure> {
        peer.0.run(request).await.map_err(|failure| Failure::new(failure.message))
    }

    /// A status other than 0 is a failure. `doing` follows "could not".
    pub async fn must(&self, doing: &str, request: Request) -> Result<Output, Failure> {
        let output = self.run(request).await?;
        if output.succeeded() { Ok(output) } else { Err(Failure::of_command(doing, &output)) }
    }
}
