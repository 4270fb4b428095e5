//! The task that owns a shell's pipes. Callers may come and go in the middle of a request without
//! putting the protocol out of step.

use std::sync::{Arc, OnceLock};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::exchange::{Answer, Exchange, Job};
use super::link::Link;
use super::progress::Broken;
use super::wire::Mark;
use crate::TransportError;
use crate::ssh::Master;

type Queued = (Job, oneshot::Sender<Answer>);

pub struct Session {
    jobs: mpsc::UnboundedSender<Queued>,
    loss: Arc<OnceLock<String>>,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Session {
    /// `link` leads to a shell that waits for commands.
    pub fn start(link: Link, master: Option<Arc<Master>>) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let session = Self {
            jobs,
            loss: Arc::default(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        };
        let owner = Owner { link, master, queue, busy: false, loss: session.loss.clone() };
        tokio::spawn(owner.run(session.closing.clone(), session.closed.clone().drop_guard()));
        session
    }

    pub async fn ask(&self, job: Job) -> Answer {
        let _abandon_on_drop = job.abandoned.clone().drop_guard();
        let (reply, answer) = oneshot::channel();
        self.jobs.send((job, reply)).ok();
        answer.await.unwrap_or_else(|_| {
            Err(TransportError::Lost(self.loss.get().map_or("it was closed", |why| why).into()))
        })
    }

    pub async fn close(&self) {
        self.closing.cancel();
        self.closed.cancelled().await;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

struct Owner {
    link: Link,
    master: Option<Arc<Master>>,
    queue: mpsc::UnboundedReceiver<Queued>,
    /// The host may be running or ending something.
    busy: bool,
    loss: Arc<OnceLock<String>>,
}

impl Owner {
    async fn run(mut self, closing: CancellationToken, _closed_on_drop: DropGuard) {
        closing.run_until_cancelled(self.serve()).await;
        let Self { link, master, queue, busy, .. } = self;
        drop(queue);
        // An idle host needs no goodbye, which saves a round trip.
        let process = if busy || master.is_none() { link.hang_up().await } else { link.process };
        master.iter().for_each(|master| process.terminate(!master.is_persistent()));
        process.reap().await;
        master.inspect(|master| master.remove());
    }

    async fn serve(&mut self) {
        // Not the mark of the login, which `ps` shows in sudo's arguments.
        let mark = Mark::random();
        self.link.replies.expect(&mark);
        let mut prelude = mark.prelude();
        while let Some((job, reply)) = self.queue.recv().await {
            if job.abandoned.is_cancelled() {
                continue;
            }
            self.busy = true;
            let may_leave_processes = job.batch.may_leave_processes;
            let exchange = Exchange::new(&mut self.link, &mark, std::mem::take(&mut prelude));
            let silence = async {
                match &self.master {
                    Some(master) => master.falls_silent().await,
                    None => std::future::pending().await,
                }
            };
            let answer = tokio::select! {
                answer = exchange.run(job) => answer,
                () = silence => Err(Broken::Silent),
            };
            match answer {
                Ok(answer) => {
                    let timed_out = answer.iter().flatten().any(|output| output.timed_out);
                    self.busy = may_leave_processes || timed_out;
                    reply.send(answer).ok();
                }
                Err(broken) => {
                    self.busy = broken != Broken::Silent;
                    self.loss.get_or_init(|| self.explain(broken));
                    return;
                }
            }
        }
    }

    fn explain(&self, broken: Broken) -> String {
        match broken {
            Broken::Garbled => "the host's reply was garbled".into(),
            Broken::Silent => "the host stopped answering".into(),
            Broken::Closed => match &self.master {
                Some(master) => master.why_lost(),
                None => "the shell was ended".into(),
            },
        }
    }
}
