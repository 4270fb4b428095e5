//! One thread for each processor, for work on many hosts that waits for none of them.
//!
//! As tasks they would block, and so move through ever more threads, each with memory of its own
//! that is in no cache.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use futures::FutureExt;
use futures::future::BoxFuture;
use saltern_model::memory;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Its threads end once it is dropped and they have done all that it was given.
pub(super) struct Pool(mpsc::Sender<BoxFuture<'static, ()>>);

impl Pool {
    /// None if the system refuses a thread.
    pub(super) fn new(threads: usize) -> Option<Self> {
        let (sender, queue) = mpsc::channel::<BoxFuture<'static, ()>>();
        for queue in std::iter::repeat_n(Arc::new(Mutex::new(queue)), threads) {
            let runtime = Handle::current();
            let next = move || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
            let serve = move || std::iter::from_fn(next).for_each(|job| runtime.block_on(job));
            thread::Builder::new().stack_size(memory::stack_bytes()).spawn(serve).ok()?;
        }
        Some(Self(sender))
    }

    /// The answer is an error if the work has crashed.
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        let job = AssertUnwindSafe(work.map(|done| reply.send(done).ok())).catch_unwind();
        self.0.send(Box::pin(job.map(drop))).ok();
        answer
    }
}
