//! Filters that combine lists: as sets, side by side, or in every way.

use std::collections::HashSet;

use minijinja::Value;

use super::lists::unique;
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Outcome, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Key, Python, contains, none, try_filter};

pub const FILTERS: &[Builtin] = &[
    builtin("union(lst1, lst2)", "The items of either.", |_, args| {
        unique([args.items("lst1")?, args.items("lst2")?].concat())
    }),
    builtin("intersect(lst1, lst2)", "The items of both.", |_, args| {
        unique(try_filter(args.items("lst1")?, membership(args.get("lst2")))?)
    }),
    builtin("difference(lst1, lst2)", "The items of only the first.", |_, args| {
        unique(only_in(args, "lst1", "lst2")?)
    }),
    builtin("symmetric_difference(lst1, lst2)", "The items of only one.", |_, args| {
        unique([only_in(args, "lst1", "lst2")?, only_in(args, "lst2", "lst1")?].concat())
    }),
    builtin("compare_lists(old, new)", "What is only `new`, and only `old`.", |_, args| {
        let sides = [("new", only_in(args, "new", "old")?), ("old", only_in(args, "old", "new")?)];
        let sides = sides.into_iter().filter(|(_, items)| !items.is_empty());
        values::dict(sides.map(|(side, items)| (side, values::list(items))))
    }),
    builtin("zip(*lists)", "Their items side by side, up to the shortest.", |_, args| {
        let lists = lists(args)?;
        rows(&lists, lists.iter().map(Vec::len).min(), &none())
    }),
    builtin("zip_longest(*lists, **fillvalue)", "The same, up to the longest.", |_, args| {
        let (lists, fill) = (lists(args)?, args.named.get("fillvalue").cloned());
        rows(&lists, lists.iter().map(Vec::len).max(), &fill.unwrap_or_else(none))
    }),
    builtin("compress(data, selectors)", "The items whose selector is true.", |_, args| {
        let mut selectors = args.items("selectors")?.into_iter();
        let selected = |_: &Value| selectors.next().map_or(Ok(false), |selector| selector.truth());
        try_filter(args.items("data")?, selected).map(values::list)
    }),
    builtin("product(*lists, **repeat)", "Every way to take one item from each.", |_, args| {
        let repeat = args.named.get("repeat").map_or(Ok(1), Python::expect_int)?;
        let lists = lists(args)?;
        let places = usize::try_from(repeat).unwrap_or(0).saturating_mul(lists.len());
        arrange(&lists, places, |_, _| true)
    }),
    builtin("permutations(iterable, r=None)", "Every order of `r` items.", choose),
    builtin("combinations(iterable, r)", "Every choice of `r` items.", choose),
    builtin("combinations_with_replacement(iterable, r)", "The same, with repeats.", choose),
];

fn only_in(args: &Args, ours: &str, theirs: &str) -> Outcome<Vec<Value>> {
    let is_in = membership(args.get(theirs));
    try_filter(args.items(ours)?, |item| Ok(!is_in(item)?))
}

/// Python's `in`, for many items. A list of scalars is hashed, and not searched for each.
fn membership(container: &Value) -> impl Fn(&Value) -> Outcome<bool> {
    let key = |item: &Value| Key::new(item).ok().filter(|_| item.as_object().is_none());
    let keys: Option<HashSet<_>> =
        container.list().and_then(|list| list.snapshot().iter().map(key).collect());
    move |item| match keys.as_ref().zip(key(item)) {
        Some((keys, key)) => Ok(keys.contains(&key)),
        None => contains(container, item),
    }
}

fn lists(args: &Args) -> Outcome<Vec<Vec<Value>>> {
    args.rest.iter().map(Python::items).collect()
}

fn rows(lists: &[Vec<Value>], count: Option<usize>, fill: &Value) -> Outcome {
    let count = count.unwrap_or(0);
    check_items(count.saturating_mul(lists.len()))?;
    let row =
        |index| values::tuple(lists.iter().map(|list| list.get(index).unwrap_or(fill).clone()));
    Ok(values::list((0..count).map(row)))
}

fn choose(_: &mut Step, args: &Args) -> Outcome {
    let items = args.items("iterable")?;
    let places = if args.optional("r").is_some() { args.size("r")? } else { items.len() };
    arrange(&[items], places, |earlier, index| match args.called() {
        "permutations" => !earlier.contains(&index),
        "combinations" => earlier.last().is_none_or(|last| *last < index),
        _ => earlier.last().is_none_or(|last| *last <= index),
    })
}

/// Every row whose places are filled from the pools in turn, with indexes that `allowed` accepts.
fn arrange(
    pools: &[Vec<Value>],
    places: usize,
    allowed: impl Fn(&[usize], usize) -> bool,
) -> Outcome {
    check_items(places)?;
    let (mut rows, mut work) = (vec![Vec::new()], 0);
    for pool in pools.iter().cycle().take(places) {
        let mut longer = Vec::new();
        for row in &rows {
            work += pool.len() * (row.len() + 1);
            check_items(work)?;
            let next = (0..pool.len()).filter(|index| allowed(row, *index));
            longer.extend(next.map(|index| [&row[..], &[index]].concat()));
        }
        rows = longer;
    }
    let items = |row: Vec<usize>| {
        let chosen = row.into_iter().zip(pools.iter().cycle());
        values::tuple(chosen.filter_map(|(index, pool)| pool.get(index).cloned()))
    };
    Ok(values::list(rows.into_iter().map(items)))
}
