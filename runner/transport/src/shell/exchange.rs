//! Sends one batch and reads its replies.

use std::collections::VecDeque;
use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Output;
use super::batch::{Batch, Source};
use super::frames::Frame;
use super::link::{Link, Side};
use super::progress::{Broken, GRACE_PERIOD, Progress};
use super::wire::{self, Mark, Order};
use crate::TransportError;

/// Each block of a streamed input costs the host one `dd`.
const BLOCK: usize = 2 << 20;

pub type Answer = Result<Vec<Output>, TransportError>;

pub struct Job {
    pub batch: Batch,
    /// Takes standard output as it comes.
    pub sink: Option<mpsc::Sender<Vec<u8>>>,
    /// Nobody waits for the answer any more.
    pub abandoned: CancellationToken,
}

pub struct Exchange<'a> {
    link: &'a mut Link,
    mark: &'a Mark,
    outbox: VecDeque<u8>,
}

impl<'a> Exchange<'a> {
    /// `lead_in` is sent ahead of the batch.
    pub fn new(link: &'a mut Link, mark: &'a Mark, lead_in: String) -> Self {
        Self { link, mark, outbox: lead_in.into_bytes().into() }
    }

    pub async fn run(mut self, job: Job) -> Result<Answer, Broken> {
        self.outbox.extend(wire::batch(&job.batch.commands).as_bytes());
        let answer = self.converse(job).await?;
        if answer.is_err() {
            timeout(GRACE_PERIOD, self.abort()).await.map_err(|_| Broken::Silent)??;
        }
        self.order(Order::Done);
        // The answer is whole, so a link that fails now is left for the next request to find.
        let sent = self.link.input.write_all(self.outbox.make_contiguous());
        timeout(GRACE_PERIOD, sent).await.map_err(|_| Broken::Silent)?.ok();
        Ok(answer)
    }

    async fn converse(&mut self, job: Job) -> Result<Answer, Broken> {
        let Job { batch: Batch { limits, mut source, .. }, sink, abandoned } = job;
        let mut progress = Progress::new(&limits);
        while !progress.is_complete() {
            if progress.has_started()
                && self.outbox.is_empty()
                && let Err(error) = self.queue_block(&mut source).await
            {
                let problem = format!("cannot read the command's input to its end: {error}");
                return Ok(Err(TransportError::Refused(problem)));
            }
            let deadline = progress.deadline();
            tokio::select! {
                reply = self.step() => match (reply?, &sink) {
                    (Some((Side::Stdout, Frame::Data(bytes))), Some(sink)) => {
                        sink.send(bytes).await.ok();
                    }
                    (Some((side, frame)), _) => progress.accept(side, frame)?,
                    (None, _) => {}
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    progress.overdue()?.into_iter().for_each(|order| self.order(order));
                }
                () = abandoned.cancelled(), if progress.has_started() => {
                    return Ok(Err(TransportError::Refused("the command was cancelled".into())));
                }
            }
        }
        Ok(Ok(progress.into_outputs()))
    }

    /// Reads a frame or writes some of the outbox, whichever can be done first.
    async fn step(&mut self) -> Result<Option<(Side, Frame)>, Broken> {
        let (unsent, _) = self.outbox.as_slices();
        tokio::select! {
            reply = self.link.replies.next() => reply.map(Some).ok_or(Broken::Closed),
            written = self.link.input.write(unsent), if !unsent.is_empty() => {
                self.outbox.drain(..written.map_err(|_| Broken::Closed)?);
                Ok(None)
            }
        }
    }

    fn order(&mut self, order: Order) {
        self.outbox.extend(self.mark.order(order).as_bytes());
    }

    async fn queue_block(&mut self, source: &mut Option<Source>) -> io::Result<()> {
        let Some(reader) = source else { return Ok(()) };
        let mut block = Vec::with_capacity(BLOCK);
        reader.take(BLOCK as u64).read_to_end(&mut block).await?;
        if !block.is_empty() {
            self.order(Order::Data(block.len()));
            self.outbox.extend(&block);
        }
        if block.len() < BLOCK {
            self.order(Order::Sent);
            *source = None;
        }
        Ok(())
    }

    /// Ends the batch on the host, and skips the rest of its replies.
    async fn abort(&mut self) -> Result<(), Broken> {
        self.order(Order::Abort);
        let mut aborted = [false; 2];
        while aborted != [true; 2] {
            if let Some((side, Frame::Aborted)) = self.step().await? {
                aborted[side as usize] = true;
            }
        }
        Ok(())
    }
}
