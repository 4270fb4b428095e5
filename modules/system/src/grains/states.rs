//! `grains.*`: the states that keep a host's own grains in its file.

use std::sync::Arc;

use saltern_contract::files::{Edit, decode};
use saltern_contract::{
    Args, Context, Decision, Facts, FunctionSpec, Halt, Kind, Module, Observed, Parameter,
    Prepared, Query, Signature, State, StateSpec,
};
use saltern_model::{Map, Value};

use super::{Grains, STATIC_FILE};

/// From the grain's value, if it has one, to the value that it should have.
type GrainEdit = fn(&Args, Option<Value>) -> Result<Option<Value>, &'static str>;

pub fn module() -> Module {
    let grain = |about| {
        Signature::new(about).with(
            Parameter::new("name", Kind::Text, "The grain, such as `site:rack`.").alias("key"),
        )
    };
    let valued = |about| {
        grain(about).with(Parameter {
            required: true,
            ..Parameter::new("value", Kind::Any, "The value.").alias("val")
        })
    };
    let forced = |signature: Signature| {
        signature.flag("force", false, "Change the grain even if it is now a list or a map.")
    };
    let delimited = |signature: Signature| {
        signature.default("delimiter", Kind::Text, ":", "The separator in a nested grain's name.")
    };
    let state = |signature, change: GrainEdit| {
        StateSpec::new(delimited(signature), move |args, context| prepare(args, context, change))
    };
    let function = |signature, change: GrainEdit| {
        FunctionSpec::change(delimited(signature), move |args, context| {
            prepare(args, context, change)
        })
    };
    let absent = forced(grain("Empties a grain.").flag(
        "destructive",
        false,
        "Remove the key too, not only its value.",
    ));
    let append = valued("Adds a value to a list that exists.").flag(
        "convert",
        false,
        "If the grain is a single value, convert it to a list.",
    );
    Module::built_in(
        "grains",
        "A host's own grains, in /etc/salt/grains. Templates see a change in the next run, or after `reload_grains`.",
    )
    .state(
        "present",
        state(forced(valued("Sets a grain.")), |args, old| {
            replace(args, old, args.get("value").cloned())
        }),
    )
    .state("absent", state(absent.clone(), empty))
    .state(
        "exists",
        state(grain("Fails unless a grain is set."), |_, old| old.map(Some).ok_or("is not set")),
    )
    .state("list_present", state(valued("Adds values to a list, making it if need be."), add))
    .state("list_absent", state(valued("Takes values out of a list."), take_out))
    .state("append", state(append, append_one))
    .function("setval", function(valued("Sets a grain."), |args, _| Ok(args.get("value").cloned())))
    .function("append", function(valued("Adds values to a list."), add))
    .function("remove", function(valued("Takes values out of a list."), take_out))
    .function("delval", function(absent, empty))
.function("delkey", function(grain("Removes a grain."), |_, _| Ok(None)))
}

fn replace(
    args: &Args,
    old: Option<Value>,
    new: Option<Value>,
) -> Result<Option<Value>, &'static str> {
    match old {
        Some(Value::List(_) | Value::Map(_)) if old != new && !args.flag("force") => {
            Err("is a list or a map; set `force: true` to replace it")
        }
        _ => Ok(new),
    }
}

fn empty(args: &Args, old: Option<Value>) -> Result<Option<Value>, &'static str> {
    let new = (old.is_some() && !args.flag("destructive")).then_some(Value::Null);
    replace(args, old, new)
}

fn items(old: Option<Value>) -> Result<Vec<Value>, &'static str> {
    match old {
        Some(Value::List(items)) => Ok(items),
        Some(other) if other.is_truthy() => Err("is not a list"),
        _ => Ok(Vec::new()),
    }
}

fn add(args: &Args, old: Option<Value>) -> Result<Option<Value>, &'static str> {
    let mut items = items(old)?;
    for value in args.list("value") {
        items.extend((!items.contains(value)).then(|| value.clone()));
    }
    Ok(Some(items.into()))
}

fn take_out(args: &Args, old: Option<Value>) -> Result<Option<Value>, &'static str> {
    if !old.as_ref().is_some_and(Value::is_truthy) {
        return Ok(old);
    }
    Ok(Some(Value::list(items(old)?.into_iter().filter(|item| !args.list("value").contains(item)))))
}

fn append_one(args: &Args, old: Option<Value>) -> Result<Option<Value>, &'static str> {
    let old = old.ok_or("is not set; use grains.list_present")?;
    add(args, Some(if args.flag("convert") { old.items().to_vec().into() } else { old }))
}

fn prepare(args: &Args, context: &Context, change: GrainEdit) -> Prepared {
    let path: Vec<_> =
        args.name().split(args.required_text("delimiter")).map(String::from).collect();
    let grains = Grains { load_yaml: context.load_yaml };
    Ok(Box::new(Grain {
        args: args.clone(),
        path,
        grains,
        at_start: context.grains.clone(),
        change,
    }))
}

struct Grain {
    args: Args,
    path: Vec<String>,
    grains: Grains,
    /// All the grains, with those that are probed and are in no file.
    at_start: Arc<Value>,
    change: GrainEdit,
}

impl State for Grain {
    fn needs(&self) -> Vec<Query> {
        Edit::new(STATIC_FILE).needs()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let text = decode(&facts.files().read(STATIC_FILE)?.unwrap_or_default());
        let stored = Value::Map(self.grains.read_static(&text)?);
        let find =
            |root| self.path.iter().try_fold(root, |value: &Value, key| value.traverse(key, "\0"));
        let old = find(&stored).cloned();
        // What was probed or given on the command line is in no file, and needs no writing.
        if let (None, Some(known)) = (&old, find(&self.at_start))
            && (self.change)(&self.args, Some(known.clone()))
                .is_ok_and(|new| new.as_ref() == Some(known))
        {
            return Ok(Decision::done("the grain is already correct"));
        }
        let refuse = |why| Halt::refuse(format!("the grain `{}` {why}", self.args.name()));
        let new = (self.change)(&self.args, old.clone()).map_err(refuse)?;
        if new == old {
            return Ok(Decision::done("the grain is already correct"));
        }
        let updated = with_value(stored, &self.path, new)
            .ok_or_else(|| refuse("is nested under a value that is not a map"))?;
        let lines = updated
            .as_map()
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("{}: {}\n", flow(key), flow(value)));
        let change = Edit { makedirs: true, ..Edit::new(STATIC_FILE) }
            .change(facts, lines.collect::<String>().into_bytes())?;
        Ok(change.map_or_else(|| Decision::done("the grain is already correct"), Decision::from))
    }
}

fn with_value(parent: Value, path: &[String], new: Option<Value>) -> Option<Value> {
    let mut map = match parent {
        Value::Map(map) => map,
        Value::Null => Map::default(),
        _ => return None,
    };
    let (key, rest) = path.split_first()?;
    let key = map.keys().find(|old| old.to_string() == *key).cloned().unwrap_or_else(|| key.into());
    let new = match rest {
        [] => new,
        _ => Some(with_value(map.get(&key).cloned().unwrap_or_default(), rest, new)?),
    };
    match new {
        Some(value) => map.insert(key, value),
        None => map.shift_remove(&key),
    };
    Some(map.into())
}

/// YAML on one line, in which text stays text and a number keeps its spelling.
fn flow(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::List(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Map(map) => format!(
            "{{{}}}",
            joined(
                map.iter().map(|(key, item)| format!("{}: {}", flow(key), flow(item))).collect()
            )
        ),
        Value::Int(_) | Value::Float(_) => value.to_string(),
        _ => value.to_json().to_string(),
    }
}
