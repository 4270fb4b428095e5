//! `pillar.*`, `grains.*` and `config.*`. They give the data itself, as in Salt, and no copy.

use minijinja::Value;
use saltern_model::glob_matches;

use crate::jinja::builtins::nested::{extended, merge, traverse, update};
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python, deep_copy, none};

pub const FUNCTIONS: &[Builtin] = &[
    builtin(
        "pillar.get|pillar.fetch(key, default='', merge=False, merge_nested_lists=False, \
         delimiter=':', pillarenv=None, saltenv=None)",
        "The pillar value at a path such as `a:b`. With `merge`, merged over the default.",
        pillar_value,
    ),
    builtin(
        "grains.get|grains.fetch(key, default='', delimiter=':', ordered=True)",
        "The grain at a path such as `a:b`.",
        |step, args| Ok(find(step, args)?.unwrap_or_else(|| args.get("default").clone())),
    ),
    builtin("pillar.items|pillar.data|grains.items(*keys)", "All of them.", |step, args| {
        if args.rest.is_empty() { Ok(data(step, args).clone()) } else { several(step, args) }
    }),
    builtin("pillar.item|grains.item(*keys, **options)", "A map of these keys.", several),
    builtin("pillar.raw(key=None)", "The pillar, or one top key of it.", |step, args| {
        let Some(key) = args.optional("key") else { return Ok(data(step, args).clone()) };
        data(step, args).expect_dict()?.get(key)?.map_or_else(|| values::dict::<Value>([]), Ok)
    }),
    builtin("pillar.ls|grains.ls()", "The top keys.", |step, args| {
        let keys = data(step, args).items()?;
        let sorted = |keys| values::sort_by_key(keys, false, |key: &Value| Ok(key.text()?.into()));
        Ok(values::list(if args.called() == "grains.ls" { sorted(keys)? } else { keys }))
    }),
    builtin("pillar.keys(key, delimiter=':')", "The keys of the map at a path.", |step, args| {
        let missing = || Fault::invalid(format!("the pillar has no `{}`", args.get("key")));
        Ok(values::list(find(step, args)?.ok_or_else(missing)?.expect_dict()?.keys()))
    }),
    builtin("grains.has_value(key, delimiter=':')", "Whether the grain exists.", |step, args| {
        Ok(find(step, args)?.is_some().into())
    }),
    builtin(
        "grains.equals(key, value, delimiter=':')",
        "Whether the grain equals the value, compared as text.",
        |step, args| {
            Ok((find(step, args)?.unwrap_or_else(|| "".into()).text()? == args.text("value")?)
                .into())
        },
    ),
    builtin(
        "grains.filter_by(lookup_dict, grain='os_family', merge=None, default='default', base=None)",
        "The entry whose key matches a grain, merged over `base`, with `merge` merged over it.",
        |step, args| filter_by(step, args, args.get("grain")),
    ),
    builtin(
        "pillar.filter_by(lookup_dict, pillar, merge=None, default='default', base=None)",
        "As `grains.filter_by`, by a pillar value.",
        |step, args| filter_by(step, args, args.get("pillar")),
    ),
    builtin(
        "config.get(key, default='', delimiter=':', merge=None, omit_opts=False, \
         omit_pillar=False, omit_master=False, omit_grains=False)",
        "The value at a path in the settings, else the grains, else the pillar.",
        setting,
    ),
    builtin(
        "config.option(value, default='', omit_opts=False, omit_grains=False, omit_pillar=False, \
         omit_master=False)",
        "As `config.get`, for a top key that may hold colons.",
        |step, args| {
            let path = values::list([args.get("value").clone()]);
            let found = first_found(&layers(step, args)?, &path, "")?;
            Ok(found.unwrap_or_else(|| args.get("default").clone()))
        },
    ),
    builtin("config.items()", "The settings, as `opts` has them.", |step, _| {
        Ok(step.session.host.opts.clone())
    }),
];

/// The pillar or the grains, by the name of the function.
fn data<'a>(step: &'a Step, args: &Args) -> &'a Value {
    let host = &step.session.host;
    if args.called().starts_with("pillar") { &host.pillar } else { &host.grains }
}

fn find(step: &Step, args: &Args) -> Outcome<Option<Value>> {
    traverse(data(step, args), args.get("key"), &args.text("delimiter")?)
}

fn pillar_value(step: &mut Step, args: &Args) -> Outcome {
    if let Some(name) = args.optional_text("pillarenv")? {
        let message =
            format!("`pillar.get` cannot switch to the pillar environment `{name}` during a run");
        return Err(unsupported(message, "give --pillarenv, or `pillarenv` on the step"));
    }
    let default = args.get("default");
    match (find(step, args)?, args.flag("merge")?) {
        (None, false) => Ok(default.clone()),
        (None, true) => deep_copy(default),
        (Some(found), true) if found.dict().is_some() && default.dict().is_some() => {
            update(&deep_copy(default)?, &found, args.flag("merge_nested_lists")?)
        }
        (Some(found), true) if found.list().is_some() && default.list().is_some() => {
            extended(default, &found)
        }
        (Some(found), _) => Ok(found),
    }
}

fn several(step: &mut Step, args: &Args) -> Outcome {
    let option =
        |name: &str, default: &str| args.named.get(name).cloned().unwrap_or(default.into());
    let (default, delimiter) = (option("default", ""), option("delimiter", ":"));
    let entry = |key: &Value| {
        let found = traverse(data(step, args), key, &delimiter.text()?)?;
        Ok((key.clone(), found.unwrap_or_else(|| default.clone())))
    };
    values::dict(args.rest.iter().map(entry).collect::<Outcome<Vec<_>>>()?)
}

fn filter_by(step: &Step, args: &Args, path: &Value) -> Outcome {
    let table = args.dict("lookup_dict")?;
    let wanted = traverse(data(step, args), path, ":")?;
    let wanted = wanted.map(|it| it.list().map_or_else(|| vec![it.clone()], |all| all.snapshot()));
    let mut chosen = matching_entry(&table.pairs(), &wanted.unwrap_or_default())?;
    if chosen.is_none() {
        chosen = table.get(args.get("default"))?.unwrap_or_else(none);
    }
    match table.get(args.get("base"))?.filter(|_| args.get("base").is_true()) {
        Some(base) if chosen.is_none() => chosen = base,
        Some(base) if base.dict().is_some() => chosen = update(&deep_copy(&base)?, &chosen, false)?,
        _ => {}
    }
    with_merge(chosen, args, false)
}

/// Lays the `merge` argument over a table's entry, which changes the table too, as in Salt.
pub fn with_merge(chosen: Value, args: &Args, merge_lists: bool) -> Outcome {
    match (args.flag("merge")?, chosen.is_none()) {
        (false, _) => Ok(chosen),
        (true, true) => args.dict("merge").map(|_| args.get("merge").clone()),
        (true, false) => update(&chosen, &deep_copy(args.get("merge"))?, merge_lists),
    }
}

fn matching_entry(table: &[(Value, Value)], wanted: &[Value]) -> Outcome {
    for value in wanted {
        let value = value.text()?;
        for (key, entry) in table {
            let key = key.text()?;
            if key == value || glob_matches(&key, &value) {
                if entry.is_none() {
                    break;
                }
                return Ok(entry.clone());
            }
        }
    }
    Ok(none())
}

/// Where `config.*` looks, the strongest first.
fn layers(step: &Step, args: &Args) -> Outcome<Vec<Value>> {
    let host = &step.session.host;
    let master = host.pillar.dict().and_then(|pillar| pillar.field("master")).unwrap_or_else(none);
    let all = [
        ("omit_opts", &host.opts),
        ("omit_grains", &host.grains),
        ("omit_pillar", &host.pillar),
        ("omit_master", &master),
    ];
    let kept = all.into_iter().map(|(omit, layer)| Ok((!args.flag(omit)?).then(|| layer.clone())));
    kept.filter_map(Result::transpose).collect()
}

fn first_found(layers: &[Value], path: &Value, delimiter: &str) -> Outcome<Option<Value>> {
    layers.iter().find_map(|layer| traverse(layer, path, delimiter).transpose()).transpose()
}

fn setting(step: &mut Step, args: &Args) -> Outcome {
    let mut layers = layers(step, args)?;
    if let Some(strategy) = args.optional_text("merge")? {
        let strategy = if strategy == "overwrite" { "overwrite" } else { "recurse" };
        let mut weakest_first = layers.iter().rev().filter(|layer| layer.dict().is_some());
        let lay = |lower: Value, upper: &Value| merge(&lower, upper, strategy, false);
        layers = vec![weakest_first.try_fold(values::dict::<Value>([])?, lay)?];
    }
    let found = first_found(&layers, args.get("key"), &args.text("delimiter")?)?;
    if found.as_ref().and_then(Value::as_str).is_some_and(|it| it.starts_with("sdb://")) {
        let message =
            format!("`{}` is an `sdb://` address, which saltern does not follow", args.get("key"));
        return Err(unsupported(
            message,
            "bring the value in with `ext_pillar`, or encrypt it with SOPS",
        ));
    }
    Ok(found.unwrap_or_else(|| args.get("default").clone()))
}

fn unsupported(message: String, hint: &str) -> Fault {
    saltern_model::Diagnostic::error(saltern_model::Code::UnsupportedArgument, message)
        .hint(hint)
        .into()
}
