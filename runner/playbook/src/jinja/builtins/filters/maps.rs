//! Filters on maps.

use minijinja::Value;

use crate::jinja::builtins::nested::traverse;
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::Outcome;
use crate::jinja::runtime::call_method;
use crate::jinja::session::Step;
use crate::jinja::values::{self, Dict, Flavor, Python, deep_copy, equal};

pub const FILTERS: &[Builtin] = &[
    builtin("items(value)", "Its pairs; none if it is undefined.", |_, args| {
        let is_missing = args.get("value").is_missing();
        Ok(values::pairs(if is_missing { Vec::new() } else { args.dict("value")?.pairs() }))
    }),
    builtin(
        "traverse(data, key, default=None, delimiter=':')",
        "What a path such as `a:b:0` leads to.",
        |_, args| {
            let found = traverse(args.get("data"), args.get("key"), &args.text("delimiter")?)?;
            Ok(found.unwrap_or_else(|| args.get("default").clone()))
        },
    ),
    builtin(
        "set_dict_key_value|update_dict_key_value|append_dict_key_value|extend_dict_key_value\
         (in_dict, keys, value, delimiter=':', ordered_dict=False)",
        "Changes the map at a path, making what is missing, and gives the map.",
        change_at_path,
    ),
    builtin("compare_dicts(old, new)", "The keys that differ, with both values.", compare),
    builtin("to_entries(data)", "As a list of maps with `key` and `value`.", |_, args| {
        let pairs = match args.get("data").dict() {
            Some(dict) => dict.pairs(),
            None => (0..).map(Value::from).zip(args.items("data")?).collect(),
        };
        values::try_list(pairs, |(key, value)| values::dict([("key", key), ("value", value)]))
    }),
    builtin("from_entries(entries)", "The reverse of `to_entries`.", |_, args| {
        let mut pairs = Vec::new();
        for entry in args.items("entries")? {
            let entry = entry.expect_dict()?;
            let field = |names: &[&str]| names.iter().find_map(|name| entry.field(name));
            let value = field(&["value", "Value"]).unwrap_or_else(values::none);
            pairs.extend(field(&["key", "Key", "name", "Name"]).map(|key| (key, value)));
        }
        values::dict(pairs)
    }),
    builtin(
        "json_decode_dict|json_decode_list|json_encode_dict|json_encode_list(data)",
        "A copy: text is always UTF-8.",
        |_, args| deep_copy(args.get("data").defined()?),
    ),
];

fn change_at_path(step: &mut Step, args: &Args) -> Outcome {
    let flavor = if args.flag("ordered_dict")? { Flavor::Ordered } else { Flavor::Plain };
    let empty_map = || Dict::from_pairs::<Value>(flavor, []);
    let (path, delimiter) = (args.text("keys")?, args.text("delimiter")?);
    let mut keys: Vec<Value> = path.split(&*delimiter).map(Value::from).collect();
    let (last, mut holder) = (keys.pop().unwrap_or_default(), args.get("in_dict").clone());
    for key in keys {
        let inner = holder.expect_dict()?.get(&key)?.filter(|inner| inner.dict().is_some());
        let inner = inner.map_or_else(empty_map, Ok)?;
        holder.expect_dict()?.insert(&key, inner.clone())?;
        holder = inner;
    }
    let (holder, value) = (holder.expect_dict()?, args.get("value").clone());
    let (method, _) = args.called().split_once('_').unwrap_or_default();
    let target = match (method, holder.get(&last)?.filter(|old| !old.is_none())) {
        ("set", _) => value.clone(),
        (_, Some(old)) => old,
        ("update", None) => empty_map()?,
        _ => values::list::<Value>([]),
    };
    if method != "set" {
        call_method(step, &target, (&method.into(), args.get("keys")), &[value])?;
    }
    holder.insert(&last, target)?;
    Ok(args.get("in_dict").clone())
}

fn compare(_: &mut Step, args: &Args) -> Outcome {
    let (old, new, mut changes) = (args.dict("old")?, args.dict("new")?, Vec::new());
    for key in [new.keys(), old.keys()].concat() {
        let sides = match (old.get(&key)?, new.get(&key)?) {
            (Some(old), Some(new)) if equal(&old, &new)? => continue,
            (old, new) => [("old", old), ("new", new)],
        };
        let sides = sides.map(|(side, value)| (side, value.unwrap_or_else(|| "".into())));
        changes.push((key, values::dict(sides)?));
    }
    values::dict(changes)
}
