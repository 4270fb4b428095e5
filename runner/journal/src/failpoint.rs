//! Where tests have a debug build kill itself.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

static IS_IN_STEP: AtomicBool = AtomicBool::new(false);
static PASSED: AtomicUsize = AtomicUsize::new(0);

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|_| cfg!(debug_assertions))
}

/// With `SALTERN_KILL_IN`, points count from the first entry about that step.
pub(crate) fn enter(step: &str) {
    if setting("SALTERN_KILL_IN").is_some_and(|fatal| fatal == step) {
        IS_IN_STEP.store(true, Ordering::Relaxed);
    }
}

/// Marks a point just before or after a record is written. In a debug build the process kills
/// itself at the point that `SALTERN_KILL_AT` counts to, so that tests can try them all.
pub fn failpoint() {
    let Some(fatal) = setting("SALTERN_KILL_AT") else { return };
    let is_counting = setting("SALTERN_KILL_IN").is_none() || IS_IN_STEP.load(Ordering::Relaxed);
    if is_counting && fatal == (PASSED.fetch_add(1, Ordering::Relaxed) + 1).to_string() {
        let _ =
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
