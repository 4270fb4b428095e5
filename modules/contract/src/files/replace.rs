//! Nothing old goes before the new is whole. A state drafts a removal and then what takes that name,
//! and this turns the two round: the new is built beside the old, and renamed into its place.

use std::collections::HashMap;

use super::names::{join, parent_of};
use super::ops::{FileOp, Operation};
use super::source::sha256;

/// Shell functions for an action that puts paths in place by itself.
pub const REPLACE_HELPERS: &str = include_str!("replace.sh");

/// Where what will take this path is built. The name is fixed, so the next try clears what is left.
pub fn staging_path(path: &str) -> String {
    beside(path, "new")
}

/// Where what had this path waits until its replacement stands.
pub fn aside_path(path: &str) -> String {
    beside(path, "old")
}

fn beside(path: &str, word: &str) -> String {
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    join(parent_of(path), &format!(".saltern-{word}.{:.16}", sha256(name.as_bytes())))
}

pub(super) fn build_before_removing(mut ops: Vec<FileOp>) -> Vec<FileOp> {
    let made = ops.iter().enumerate().filter(|(_, op)| op.makes_its_path());
    let made: HashMap<_, _> = made.map(|(index, op)| (op.path.clone(), index)).collect();
    let is_replaced = |(index, op): &(usize, &FileOp)| {
        matches!(op.operation, Operation::Remove) && made.get(&op.path) > Some(index)
    };
    let removals: Vec<_> = ops.iter().enumerate().filter(is_replaced).map(|(at, _)| at).collect();
    // From the back, so that the indexes stay true.
    for index in removals.into_iter().rev() {
        let path = ops.remove(index).path;
        let maker = ops.iter().skip(index).find(|op| op.path == path && op.makes_its_path());
        if maker.is_some_and(|op| !op.replaces_by_itself()) {
            stage(&mut ops, index, path);
        }
    }
    ops
}

/// Has the ops from `start` on build `path` under another name.
fn stage(ops: &mut Vec<FileOp>, start: usize, path: String) {
    let (staging, mut end) = (staging_path(&path), start);
    for (index, op) in ops.iter_mut().enumerate().skip(start) {
        let rest = op.path.strip_prefix(&path).filter(|it| it.is_empty() || it.starts_with('/'));
        if let Some(staged) = rest.map(|rest| format!("{staging}{rest}")) {
            op.shown.get_or_insert(std::mem::replace(&mut op.path, staged));
            (op.staging, end) = (Some(staging.clone()), index + 1);
        }
    }
    let take_place = FileOp::new(path, Operation::TakePlace, true);
    ops.insert(end, FileOp { staging: Some(staging.clone()), ..take_place });
    ops.insert(start, FileOp::new(staging, Operation::Remove, true));
}
