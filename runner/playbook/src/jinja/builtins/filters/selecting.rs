//! Filters that pick, test, sort or group a list's items, perhaps by an attribute.

use minijinja::Value;

use crate::jinja::builtins::{Args, Builtin, Table, builtin, methods};
use crate::jinja::fault::{Fault, Outcome, check_bytes};
use crate::jinja::runtime::{apply, attribute, call_method, item};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python, equal, sort_by_key, try_filter, try_list};

pub const FILTERS: &[Builtin] = &[
    builtin(
        "default|d(value, default_value='', boolean=False)",
        "The default if it is undefined; with `boolean`, also if it is false or empty.",
        |_, args| {
            let value = args.get("value");
            let is_absent = value.is_missing() || (args.flag("boolean")? && !value.is_true());
            Ok(if is_absent { args.get("default_value") } else { value }.clone())
        },
    ),
    builtin("attr(obj, name)", "As `obj.name`.", |_, args| {
        attribute(args.get("obj"), args.get("name"), &"...".into())
    }),
    builtin("method_call(obj, f_name, *values, **named)", "Calls a method.", |step, args| {
        call_method(step, args.get("obj"), (args.get("f_name"), &"...".into()), &args.leftovers())
    }),
    builtin("map(value, *filter, **named)", "Each item filtered, or its `attribute`.", map),
    builtin(
        "select|reject(value, *test, **named)",
        "The items that pass, or fail.",
        |step, args| select(step, args, None),
    ),
    builtin(
        "selectattr|rejectattr(value, attribute, *test, **named)",
        "The items whose attribute passes, or fails.",
        |step, args| select(step, args, Some(args.get("attribute"))),
    ),
    builtin("join(value, d='', attribute=None)", "Its items as one text.", |_, args| {
        methods::join(&picked(args.items("value")?, args)?, &args.text("d")?)
    }),
    builtin(
        "sort(value, reverse=False, case_sensitive=False, attribute=None)",
        "Its items in order.",
        |_, args| {
            let paths: Option<Vec<Value>> = args
                .optional_text("attribute")?
                .map(|all| all.split(',').map(Value::from).collect());
            let key = |item: &Value| match &paths {
                Some(paths) => try_list(paths, |path| folded(pick(item, path)?, args)),
                None => folded(item.clone(), args),
            };
            Ok(values::list(sort_by_key(args.items("value")?, args.flag("reverse")?, key)?))
        },
    ),
    builtin("sorted_ignorecase(to_sort)", "Texts in order, whatever their case.", |_, args| {
        let key = |item: &Value| Ok(item.text()?.to_lowercase().into());
        Ok(values::list(sort_by_key(args.items("to_sort")?, false, key)?))
    }),
    builtin(
        "dictsort(value, case_sensitive=False, by='key', reverse=False)",
        "A map's pairs, in order of `key` or `value`.",
        |_, args| {
            let by_value = args.text("by")? == "value";
            let key = |(key, value): &(Value, Value)| {
                folded(if by_value { value } else { key }.clone(), args)
            };
            Ok(values::pairs(sort_by_key(args.dict("value")?.pairs(), args.flag("reverse")?, key)?))
        },
    ),
    builtin(
        "groupby(value, attribute, default=None, case_sensitive=False)",
        "Pairs of an attribute's value and the items that have it.",
        group,
    ),
];

/// An item's part by a path such as `ports.0`.
fn pick(value: &Value, path: &Value) -> Outcome {
    path.text()?.split('.').try_fold(value.clone(), |value, part| {
        let key = part.parse::<i64>().map_or_else(|_| part.into(), Value::from);
        item(&value, &key, &"item".into())
    })
}

fn pick_or(value: &Value, path: &Value, default: Option<&Value>) -> Outcome {
    match (pick(value, path), default) {
        (Ok(found), _) if !found.is_missing() => Ok(found),
        (_, Some(default)) => Ok(default.clone()),
        (missing, None) => missing,
    }
}

/// The items, or their `attribute` if the call names one.
pub fn picked(items: Vec<Value>, args: &Args) -> Outcome<Vec<Value>> {
    let Some(path) = args.optional("attribute") else { return Ok(items) };
    items.iter().map(|item| pick(item, path)).collect()
}

fn folded(key: Value, args: &Args) -> Outcome {
    Ok(match key.as_str() {
        Some(text) if !args.flag("case_sensitive")? => text.to_lowercase().into(),
        _ => key,
    })
}

/// As in Jinja, `None` has no items here.
fn input(args: &Args) -> Outcome<Vec<Value>> {
    if args.flag("value")? { args.items("value") } else { Ok(Vec::new()) }
}

fn map(step: &mut Step, args: &Args) -> Outcome {
    let (items, filter) = (input(args)?, args.leftovers());
    match (args.rest, args.named.get("attribute")) {
        ([], Some(path)) => try_list(&items, |item| pick_or(item, path, args.named.get("default"))),
        ([], None) => Err(Fault::invalid("name a filter, or an `attribute=`")),
        _ => {
            // The items may be one text many times over, and each result is a copy.
            let mut bytes = 0;
            let filtered = |item| {
                let result = apply(step, Table::Filters, item, &filter)?;
                let parts = result.list().map(|list| list.snapshot()).unwrap_or_default();
                let size = |part: &Value| size_of::<Value>() + part.as_str().map_or(0, str::len);
                bytes +=
                    result.as_str().map_or(0, str::len) + parts.iter().map(size).sum::<usize>();
                check_bytes(bytes).map(|()| result)
            };
            items.iter().map(filtered).collect::<Outcome<Vec<_>>>().map(values::list)
        }
    }
}

fn select(step: &mut Step, args: &Args, path: Option<&Value>) -> Outcome {
    let (wanted, test) = (args.called().starts_with("select"), args.leftovers());
    let keep = |item: &Value| {
        let value = path.map_or_else(|| Ok(item.clone()), |path| pick(item, path))?;
        let answer =
            if test.is_empty() { value } else { apply(step, Table::Tests, &value, &test)? };
        Ok(answer.truth()? == wanted)
    };
    try_filter(input(args)?, keep).map(values::list)
}

fn group(_: &mut Step, args: &Args) -> Outcome {
    let label = |item: &Value| pick_or(item, args.get("attribute"), args.optional("default"));
    let key = |item: &Value| folded(label(item)?, args);
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for item in sort_by_key(args.items("value")?, false, key)? {
        match groups.last_mut() {
            Some((last, items)) if equal(&folded(last.clone(), args)?, &key(&item)?)? => {
                items.push(item);
            }
            _ => groups.push((label(&item)?, vec![item])),
        }
    }
    Ok(values::pairs(groups.into_iter().map(|(label, items)| (label, values::list(items)))))
}
