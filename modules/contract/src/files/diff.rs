//! A change to a file's bytes, as a person reads it.

use std::time::Duration;

use similar::TextDiff;

/// Files larger than this are compared by digest alone.
pub const LARGEST_DIFF: u64 = 1 << 20;

/// In place of the diff of a file that may hold a secret.
pub const NOT_SHOWN: &str = "(not shown)";

/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

/// `old` is `None` for a new file. Binary and large files get one line that says so.
pub fn unified_diff(path: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let sides = [old.unwrap_or_default(), new];
    if sides.iter().any(|side| side.len() as u64 > LARGEST_DIFF) {
        return "(too large to show)".into();
    }
    if sides.iter().any(|side| side.contains(&0)) {
        return "(binary, not shown)".into();
    }
    let [before, after] = sides.map(readable);
    if before == after {
        return "(empty)".into();
    }
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before.as_str(), after.as_str());
    diff.unified_diff().header(if old.is_some() { path } else { "/dev/null" }, path).to_string()
}

fn readable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
