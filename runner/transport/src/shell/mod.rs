//! One long-lived shell on one host. `host.sh` describes the protocol.

mod batch;
mod exchange;
pub(crate) mod frames;
pub(crate) mod link;
mod progress;
mod request;
mod session;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::exchange::Job;
use self::link::Link;
pub use self::request::{Input, Output, Request, quote};
use self::session::Session;
use self::wire::Mark;
pub use self::wire::printf_format;
use crate::ssh::{self, Master};
use crate::{ConnectOptions, RosterEntry, TransportError};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Requests run one at a time, in the order given. Dropping a request's future ends its script on
/// the host, and the shell goes on working. Dropping the shell ends it and the connection.
pub struct Shell {
    session: Session,
    master: Option<Arc<Master>>,
    round_trips: AtomicU64,
}

impl Shell {
    pub async fn local() -> Result<Self, TransportError> {
        Self::start(Command::new("/bin/sh")).await
    }

    fn start(shell: Command) -> BoxFuture<'static, Result<Self, TransportError>> {
        Box::pin(async move {
            let failed = |error| {
                let cause = format!("cannot start /bin/sh: {error}");
                TransportError::unreachable(cause, "check that this machine can run a shell")
            };
            let mut link = Link::spawn(shell, &Mark::random()).map_err(failed)?;
            // A command that asks on the terminal then fails, where it would be stopped for good.
            link.input.write_all(b"trap '' TTIN TTOU\n").await.map_err(failed)?;
            Ok(Self::over(link, None))
        })
    }

    pub async fn connect(
        host: &RosterEntry,
        options: &ConnectOptions,
    ) -> Result<Self, TransportError> {
        let (link, master) = ssh::connect(host, options).await?;
        Ok(Self::over(link, Some(Arc::new(master))))
    }

    fn over(link: Link, master: Option<Arc<Master>>) -> Self {
        Self { session: Session::start(link, master.clone()), master, round_trips: 0.into() }
    }

    pub async fn run(&self, request: Request) -> Result<Output, TransportError> {
        only(self.send(vec![request], None).await?)
    }

    /// Runs each request in turn, in one round trip. An input over 256 KiB costs more of them.
    pub async fn run_all(&self, requests: Vec<Request>) -> Result<Vec<Output>, TransportError> {
        self.send(requests, None).await
    }

    /// Writes standard output to `sink` as it comes, whatever its size. If the sink fails, the
    /// script is ended and the error is [`TransportError::Refused`].
    pub async fn run_into(
        &self,
        request: Request,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output, TransportError> {
        let (sender, mut pieces) = mpsc::channel::<Vec<u8>>(8);
        let failed = |error| TransportError::Refused(format!("cannot store the output: {error}"));
        let store = async {
            while let Some(piece) = pieces.recv().await {
                sink.write_all(&piece).await.map_err(failed)?;
            }
            sink.flush().await.map_err(failed)
        };
        let (outputs, ()) = tokio::try_join!(self.send(vec![request], Some(sender)), store)?;
        only(outputs)
    }

    fn send(
        &self,
        requests: Vec<Request>,
        sink: Option<mpsc::Sender<Vec<u8>>>,
    ) -> BoxFuture<'_, Result<Vec<Output>, TransportError>> {
        Box::pin(async move {
            let mut outputs = Vec::with_capacity(requests.len());
            for batch in batch::group(requests).await? {
                let trips = 1 + u64::from(batch.source.is_some());
                self.round_trips.fetch_add(trips, Ordering::Relaxed);
                let job = Job { batch, sink: sink.clone(), abandoned: CancellationToken::new() };
                outputs.extend(self.session.ask(job).await?);
            }
            Ok(outputs)
        })
    }

    /// A TCP connection as the host would make it. `address` is a name or a bare IP address.
    pub fn dial<'a>(
        &'a self,
        address: &'a str,
        port: u16,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, TransportError>> {
        Box::pin(async move {
            match &self.master {
                Some(master) => Ok(Box::new(master.dial(address, port).await?) as Box<dyn Stream>),
                None => match TcpStream::connect((address, port)).await {
                    Ok(stream) => Ok(Box::new(stream) as Box<dyn Stream>),
                    Err(error) => Err(TransportError::no_connection(address, port, error)),
                },
            }
        })
    }

    /// How many times the runner has waited for this host since it logged in.
    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(Ordering::Relaxed)
    }

    /// Ends the shell with whatever it is running, and waits until the connection is gone.
    pub async fn close(&self) {
        self.session.close().await;
    }
}

fn only(mut outputs: Vec<Output>) -> Result<Output, TransportError> {
    outputs.pop().ok_or_else(|| TransportError::Lost("the host gave no reply".into()))
}
