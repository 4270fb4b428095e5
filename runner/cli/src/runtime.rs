//! The threads that a command runs on.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use saltern_model::memory::{most_threads, stack_bytes};

/// A password prompt may still hold a thread. The others have to be waited for: glibc can crash
/// in detaching a thread that is just ending, and the exit status would be lost.
const SHUTDOWN: Duration = Duration::from_millis(200);
const PULSE: Duration = Duration::from_secs(3);
/// Threads that wait for a host need others to hear its answer, so tokio must not hold any back.
const BLOCKING_THREADS: usize = 1 << 20;

/// Where the system refuses a thread, tokio waits for one without a word, and hears no signal. That
/// is an error here.
pub fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_all().thread_stack_size(stack_bytes()).max_blocking_threads(BLOCKING_THREADS);
    if let Some(threads) = most_threads() {
        builder.worker_threads(thread::available_parallelism()?.get().min(threads / 4));
    }
    let (runtime, (sender, ended)) = (builder.build()?, mpsc::channel());
    runtime.spawn(async move { sender.send(work.await).ok() });
    let is_alive = Arc::new(AtomicBool::new(true));
    let result = loop {
        match ended.recv_timeout(PULSE) {
            Ok(result) => break Ok(result),
            Err(RecvTimeoutError::Disconnected) => {
                break Err(io::Error::other("it has crashed; please report this"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if !is_alive.swap(false, Ordering::Relaxed)
            && let Err(error) = thread::Builder::new().stack_size(stack_bytes()).spawn(|| ())
        {
            let hint = "lower --concurrency, or raise `ulimit -v` and `ulimit -u`; a dry run will show what is left to do";
            break Err(io::Error::other(format!("cannot start a thread: {error}\nhelp: {hint}")));
        }
        let is_alive = is_alive.clone();
        runtime.spawn(async move { is_alive.store(true, Ordering::Relaxed) });
    };
    runtime.shutdown_timeout(SHUTDOWN);
    result
}
