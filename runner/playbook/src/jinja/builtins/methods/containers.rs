//! Methods of lists and dicts. Those that change one change it for every holder.

use minijinja::Value;

use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::values::{
    self, Dict, Key, List, Missing, Python, equal, none, position, repr, sort_by_key, try_filter,
};

pub const LIST: &[Builtin] = &[
    builtin("append(self, item)", "Adds an item.", |_, args| {
        list(args)?.extend(vec![args.get("item").clone()]).map(|()| none())
    }),
    builtin("extend(self, items)", "Adds items.", |_, args| {
        list(args)?.extend(args.items("items")?).map(|()| none())
    }),
    builtin("insert(self, index, item)", "Adds an item before an index.", |_, args| {
        let (index, item) = (args.int("index")?, args.get("item").clone());
        change(args, |items| {
            let beyond = if index < 0 { 0 } else { items.len() };
            items.insert(List::place(index, items.len()).unwrap_or(beyond), item);
        })
    }),
    builtin("pop(self, index=-1)", "Takes out the item at an index.", |_, args| {
        let (index, mut items) = (args.int("index")?, list(args)?.edit());
        let place = List::place(index, items.len());
        place.map(|place| items.remove(place)).ok_or_else(|| Fault::invalid("no such item"))
    }),
    builtin("remove(self, item)", "Takes out the first equal item.", |_, args| {
        let place = index(args)?;
        change(args, |items| drop(items.remove(place)))
    }),
    builtin("index(self, item)", "Where the first equal item is.", |_, args| {
        Ok(index(args)?.into())
    }),
    builtin("count(self, item)", "How many items are equal.", |_, args| {
        Ok(try_filter(args.items("self")?, |item| equal(item, args.get("item")))?.len().into())
    }),
    builtin("sort(self, reverse=False)", "Sorts it.", |_, args| {
        let sorted = sort_by_key(args.items("self")?, args.flag("reverse")?, |it| Ok(it.clone()))?;
        change(args, |items| *items = sorted)
    }),
    builtin("reverse(self)", "Reverses it.", |_, args| change(args, |items| items.reverse())),
    builtin("clear(self)", "Empties it.", |_, args| change(args, Vec::clear)),
    builtin("copy(self)", "A list of the same items.", |_, args| {
        Ok(values::list(args.items("self")?))
    }),
];

fn list<'a>(args: &'a Args) -> Outcome<&'a List> {
    args.get("self").list().ok_or_else(|| args.get("self").is_not("a list"))
}

fn change(args: &Args, edit: impl FnOnce(&mut Vec<Value>)) -> Outcome {
    edit(&mut list(args)?.edit());
    Ok(none())
}

fn index(args: &Args) -> Outcome<usize> {
    match position(&args.items("self")?, args.get("item"))? {
        Some(place) => Ok(place),
        None => Err(Fault::invalid(format!("{} is not in the list", repr(args.get("item"))?))),
    }
}

pub const DICT: &[Builtin] = &[
    builtin("get(self, key, default=None)", "A key's value, or the default.", |_, args| {
        Ok(args.dict("self")?.get(args.get("key"))?.unwrap_or_else(|| args.get("default").clone()))
    }),
    builtin("keys(self)", "Its keys.", |_, args| Ok(values::list(args.dict("self")?.keys()))),
    builtin("values(self)", "Its values.", |_, args| {
        Ok(values::list(args.dict("self")?.pairs().into_iter().map(|(_, value)| value)))
    }),
    builtin("items(self)", "Its keys and values, in pairs.", |_, args| {
        Ok(values::pairs(args.dict("self")?.pairs()))
    }),
    builtin("update(self, *maps, **named)", "Sets keys from another map.", |_, args| {
        update(args.dict("self")?, args).map(|()| none())
    }),
    builtin("setdefault(self, key, default=None)", "A key's value, set if missing.", |_, args| {
        let (dict, key) = (args.dict("self")?, Key::new(args.get("key"))?);
        Ok(dict.edit().entry(key).or_insert_with(|| args.get("default").clone()).clone())
    }),
    builtin("pop(self, key, *default)", "Takes out a key, and gives its value.", |_, args| {
        let (container, key) = (args.get("self").clone(), args.get("key").clone());
        let wanted = Key::new(&key)?;
        let taken = args.dict("self")?.edit().shift_remove(&wanted);
        let missing = || Missing::Key { container, written: "...".into(), key }.fault();
        taken.or_else(|| args.rest.first().cloned()).ok_or_else(missing)
    }),
    builtin("popitem(self)", "Takes out the last pair.", |_, args| {
        let last = args.dict("self")?.edit().pop();
        let (key, value) = last.ok_or_else(|| Fault::invalid("the map is empty"))?;
        Ok(values::tuple([key.value, value]))
    }),
    builtin("clear(self)", "Empties it.", |_, args| {
        args.dict("self")?.edit().clear();
        Ok(none())
    }),
    builtin("copy(self)", "A map of the same values.", |_, args| {
        Dict::from_pairs(args.dict("self")?.flavor, args.dict("self")?.pairs())
    }),
    builtin("fromkeys(self, keys, value=None)", "A new map with one value for all.", |_, args| {
        values::dict(args.items("keys")?.into_iter().map(|key| (key, args.get("value").clone())))
    }),
];

/// Sets keys from all the arguments that were left over.
pub fn update(dict: &Dict, args: &Args) -> Outcome<()> {
    args.rest.iter().try_for_each(|other| dict.update(other))?;
    args.named.iter().try_for_each(|(key, value)| dict.insert(&key.as_str().into(), value.clone()))
}
