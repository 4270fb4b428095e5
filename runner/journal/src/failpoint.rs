//! Where tests have a debug build kill itself.

/// Marks a point just before or after a record is written. In a debug build the process kills
/// itself at the point that `SALTERN_KILL_AT` counts to, so that tests can try them all.
pub fn failpoint() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static PASSED: AtomicUsize = AtomicUsize::new(0);
        let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("SALTERN_KILL_AT").is_ok_and(|fatal| fatal == number.to_string()) {
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
    }
}
