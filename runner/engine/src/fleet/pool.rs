//! One thread for each processor, for work on many hosts that waits for none of them.
//!
//! As tasks they would block, and so move through ever more threads, each with memory of its own
//! that is in no cache.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::thread;

use futures::FutureExt;
use futures::future::BoxFuture;
use saltern_model::memory;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// A thread is worth starting for this many items.
const LEAST_SHARE: usize = 64;

/// `work` for each item, in their order.
pub(crate) fn in_parallel<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let run = |share: &[I]| Vec::from_iter(share.iter().map(&work));
    let mut shares = items.chunks(items.len().div_ceil(*CORES).max(LEAST_SHARE));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let start = |share| (share, thread::Builder::new().spawn_scoped(scope, move || run(share)));
        let others: Vec<_> = shares.map(start).collect();
        let mut all = run(own);
        for (share, thread) in others {
            all.extend(thread.ok().and_then(|it| it.join().ok()).unwrap_or_else(|| run(share)));
        }
        all
    })
}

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
