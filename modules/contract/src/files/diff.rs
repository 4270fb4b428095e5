//! A change to a file's bytes, as a person reads it.

use std::time::Duration;

use memchr::{memchr, memchr_iter, memrchr_iter};
use similar::TextDiff;

/// Files larger than this are compared by digest alone.
pub const LARGEST_DIFF: u64 = 1 << 20;

/// In place of the diff of a file that may hold a secret.
pub const NOT_SHOWN: &str = "(not shown)";

/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

/// The sides are compared in pieces of this many bytes.
const BLOCK: usize = 256;
/// Lines that are kept beside the difference. A hunk shows three.
const MARGIN: usize = 8;

/// `old` is `None` for a new file. Binary and large files get one line that says so.
pub fn unified_diff(path: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let sides = [old.unwrap_or_default(), new];
    if sides.iter().any(|side| side.len() as u64 > LARGEST_DIFF) {
        return "(too large to show)".into();
    }
    if sides.iter().any(|side| memchr(0, side).is_some()) {
        return "(binary, not shown)".into();
    }
    if sides[0] == sides[1] {
        return "(empty)".into();
    }
    let (skipped, parts) = around_the_difference(sides);
    let [before, after] = parts.map(readable);
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before.as_str(), after.as_str());
    let mut text = format!("--- {}\n+++ {path}\n", if old.is_some() { path } else { "/dev/null" });
    for hunk in diff.unified_diff().iter_hunks().map(|hunk| hunk.to_string()) {
        let (header, lines) = hunk.split_once('\n').unwrap_or_default();
        let words: Vec<_> = header.split(' ').map(|word| moved_down(word, skipped)).collect();
        text += &format!("{}\n{lines}", words.join(" "));
    }
    text
}

/// Leaves out most of the lines that both sides start or end with, so that a small edit of a long
/// file costs little. Says how many it has left out at the start.
fn around_the_difference([old, new]: [&[u8]; 2]) -> (usize, [&[u8]; 2]) {
    let is_same = |(one, other): &(&[u8], &[u8])| one == other;
    let shared =
        old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(is_same).count() * BLOCK;
    let start = memrchr_iter(b'\n', &old[..shared]).nth(MARGIN).map_or(0, |at| at + 1);
    let ends = old[shared..].rchunks_exact(BLOCK).zip(new[shared..].rchunks_exact(BLOCK));
    let tail = &old[old.len() - ends.take_while(is_same).count() * BLOCK..];
    let cut = memchr_iter(b'\n', tail).nth(MARGIN).map_or(0, |at| tail.len() - at - 1);
    let skipped = memchr_iter(b'\n', &old[..start]).count();
    (skipped, [old, new].map(|side| &side[start..side.len() - cut]))
}

/// A range of a hunk's header, such as `-3,7`. Any other word stays.
fn moved_down(word: &str, lines: usize) -> String {
    let moved = word.split_at_checked(1).and_then(|(sign, range)| {
        let (first, length) = range.split_at(range.find(',').unwrap_or(range.len()));
        Some(format!("{sign}{}{length}", first.parse::<usize>().ok()? + lines))
    });
    moved.unwrap_or_else(|| word.into())
}

fn readable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_anywhere_in_a_long_file_has_the_diff_of_the_whole() {
        let lines: Vec<_> = (0..300).map(|number| format!("line {number}\n")).collect();
        for (place, removed, added) in
            (0..=300).flat_map(|at| [(at, 0, "x\n"), (at, 2, ""), (at, 1, "y")])
        {
            let mut new = lines.clone();
            new.splice(place..(place + removed).min(300), [added.to_owned()]);
            let (old, new) = (lines.concat(), new.concat());
            let whole =
                TextDiff::from_lines(&old, &new).unified_diff().header("f", "f").to_string();
            let diff = unified_diff("f", Some(old.as_bytes()), new.as_bytes());
            assert_eq!(diff, if old == new { "(empty)" } else { &whole });
        }
    }
}
