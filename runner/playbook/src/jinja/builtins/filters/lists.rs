//! Filters on one list.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use minijinja::Value;

use crate::jinja::builtins::{Args, Builtin, builtin, tests};
use crate::jinja::fault::{Fault, Outcome, Walk, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Key, Missing, Python, contains, order, position, try_filter};

const EMPTY: Missing = Missing::Item("an empty list has no first or last item");

pub const FILTERS: &[Builtin] = &[
    builtin("list(value)", "Its items, as a new list.", |_, args| {
        Ok(values::list(args.items("value")?))
    }),
    builtin("sequence(data)", "A list or map as it is; anything else in a list.", |_, args| {
        let data = args.get("data").defined()?;
        Ok(if is_container(data) { data.clone() } else { values::list([data.clone()]) })
    }),
    builtin("is_list(value)", "Whether it is a list.", |_, args| {
        Ok(tests::is_list(args.get("value")).into())
    }),
    builtin("is_iter(thing)", "Whether it is a list or a map.", |_, args| {
        Ok(is_container(args.get("thing").defined()?).into())
    }),
    builtin("length|count(obj)", "How many items it has.", |_, args| {
        Ok(args.get("obj").length()?.into())
    }),
    builtin("first(seq)", "Its first item.", |_, args| {
        Ok(args.items("seq")?.into_iter().next().unwrap_or_else(|| EMPTY.value()))
    }),
    builtin("last(seq)", "Its last item.", |_, args| {
        Ok(args.items("seq")?.pop().unwrap_or_else(|| EMPTY.value()))
    }),
    builtin("random(seq)", "Any one of its items, drawn anew at each render.", |_, args| {
        let items = args.items("seq")?;
        crate::jinja::reuse::reads::note_unrepeatable();
        let drawn = (RandomState::new().hash_one(()) as usize).checked_rem(items.len());
        let item = drawn.and_then(|index| items.into_iter().nth(index));
        Ok(item.unwrap_or_else(|| Missing::Item("an empty list has no item to draw").value()))
    }),
    builtin("min|max(obj)", "Its smallest, or largest, item.", |_, args| {
        let mut items = args.items("obj")?.into_iter();
        let first = items.next().ok_or_else(|| Fault::invalid("the list is empty"))?;
        items.try_fold(first, |best, item| {
            let ranking = order(&item, &best)?;
            let wins = if args.called() == "min" { ranking.is_lt() } else { ranking.is_gt() };
            Ok(if wins { item } else { best })
        })
    }),
    builtin("reverse(value)", "From last to first.", |_, args| match args.get("value").as_str() {
        Some(text) => Ok(text.chars().rev().collect::<String>().into()),
        None => Ok(values::list(args.items("value")?.into_iter().rev())),
    }),
    builtin("unique(values)", "Without repeats.", |_, args| unique(args.items("values")?)),
    builtin("batch(value, linecount, fill_with=None)", "In lists of this length.", |_, args| {
        let length = args.size("linecount")?.max(1);
        values::try_list(args.items("value")?.chunks(length), |part| filled(part, length, args))
    }),
    builtin("slice(value, slices, fill_with=None)", "In this many lists.", slices),
    builtin(
        "flatten(data, levels=None, preserve_nulls=False)",
        "With nested lists flattened.",
        |_, args| {
            let (mut flat, keeps_nulls) = (Vec::new(), args.flag("preserve_nulls")?);
            let rule = (args.most("levels")?, keeps_nulls);
            flatten(args.get("data"), rule, &mut flat, &mut Walk::default())?;
            Ok(values::list(flat))
        },
    ),
    builtin(
        "exactly_n_true(iterable, amount=1)",
        "Whether exactly `amount` items are true.",
        |_, args| {
            let found = try_filter(args.items("iterable")?, Python::truth)?;
            Ok((found.len() == args.size("amount")?).into())
        },
    ),
    builtin("exactly_one_true(iterable)", "Whether one item is true.", |_, args| {
        Ok((try_filter(args.items("iterable")?, Python::truth)?.len() == 1).into())
    }),
    builtin("substring_in_list(text, texts)", "Whether one of the texts holds it.", |_, args| {
        let holders = try_filter(args.items("texts")?, |item| contains(item, args.get("text")))?;
        Ok((!holders.is_empty()).into())
    }),
];

fn is_container(value: &Value) -> bool {
    value.list().is_some() || value.dict().is_some()
}

pub fn unique(items: Vec<Value>) -> Outcome {
    let (mut seen, mut unhashable) = (HashSet::new(), Vec::new());
    let is_new = |item: &Value| match Key::new(item.defined()?) {
        Ok(key) => Ok(seen.insert(key)),
        Err(_) => {
            let is_new = position(&unhashable, item)?.is_none();
            unhashable.extend(is_new.then(|| item.clone()));
            Ok(is_new)
        }
    };
    try_filter(items, is_new).map(values::list)
}

fn filled(part: &[Value], length: usize, args: &Args) -> Outcome {
    let mut items = part.to_vec();
    if let Some(fill) = args.optional("fill_with") {
        check_items(length)?;
        items.resize(length, fill.clone());
    }
    Ok(values::list(items))
}

fn slices(_: &mut Step, args: &Args) -> Outcome {
    let (items, count) = (args.items("value")?, args.size("slices")?.max(1));
    check_items(count)?;
    let (length, longer) = (items.len() / count, items.len() % count);
    let start = |index: usize| index * length + index.min(longer);
    values::try_list(0..count, |index| {
        filled(&items[start(index)..start(index + 1)], length + 1, args)
    })
}

fn flatten(
    data: &Value,
    (levels, keeps_nulls): (usize, bool),
    flat: &mut Vec<Value>,
    walk: &mut Walk,
) -> Outcome<()> {
    for item in data.items()? {
        walk.descend(|walk| {
            if is_container(&item) && levels > 0 {
                return flatten(&item, (levels - 1, keeps_nulls), flat, walk);
            }
            let is_null = item.is_none() || matches!(item.as_str(), Some("None" | "null"));
            flat.extend((keeps_nulls || !is_null).then_some(item));
            Ok(())
        })?;
    }
    Ok(())
}
