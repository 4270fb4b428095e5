//! How much memory the whole process may hold. Work that can multiply its input asks first, and so
//! ends with an error where the system would abort it.

use std::cell::Cell;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use crate::{Code, Diagnostic};

const VARIABLE: &str = "SALTERN_MEMORY_LIMIT";
const DEFAULT_LIMIT: u64 = 4 << 30;
/// A thread measures the process once it has asked for this much.
const STRIDE: usize = 2 << 20;

/// Templates recurse on the stack, up to a depth that must fit in it.
const STACK: usize = 64 << 20;
/// Enough for an optimised build, where even unused stack counts against a limit.
const SMALL_STACK: usize = 16 << 20;

/// `ulimit -v` or `ulimit -d`
static ADDRESS_SPACE: LazyLock<Option<u64>> = LazyLock::new(|| {
    [Resource::As, Resource::Data].into_iter().filter_map(|it| getrlimit(it).current).min()
});

static LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let number = |text: String| text.trim().parse::<u64>().ok();
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(number);
    let room = [ADDRESS_SPACE.map(|all| all / 2), container.map(|all| all / 4 * 3)];
    let chosen = std::env::var(VARIABLE).ok().and_then(number).map(|it| it.saturating_mul(1 << 20));
    chosen.unwrap_or_else(|| room.into_iter().flatten().fold(DEFAULT_LIMIT, u64::min))
});

thread_local! {
    static UNMEASURED: Cell<usize> = const { Cell::new(0) };
}

/// Call it before taking `bytes` more, or just after if their number is bounded.
pub fn reserve(bytes: usize) -> Result<(), Diagnostic> {
    UNMEASURED.set(UNMEASURED.get().saturating_add(bytes));
    if UNMEASURED.get() < STRIDE {
        return Ok(());
    }
    let held = memory_stats::memory_stats().map_or(0, |now| now.physical_mem);
    if held.saturating_add(bytes) as u64 <= *LIMIT {
        UNMEASURED.set(0);
        return Ok(());
    }
    // So that the next call measures again.
    UNMEASURED.set(STRIDE);
    let message = format!("the run would need more than {} MiB of memory", *LIMIT >> 20);
    Err(Diagnostic::error(Code::MemoryLimit, message).hint(format!(
        "look for a large value that is repeated many times; else lower --concurrency, or set {VARIABLE} to more MiB"
    )))
}

pub fn stack_bytes() -> usize {
    ADDRESS_SPACE.map_or(STACK, |_| SMALL_STACK)
}

/// As many as have their stacks in a quarter of the address space.
pub fn most_threads() -> Option<usize> {
    Some((usize::try_from((*ADDRESS_SPACE)? / 4).ok()? / SMALL_STACK).max(4))
}
