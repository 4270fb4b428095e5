//! The functions that merge maps, as `map.jinja` files use them.

use minijinja::Value;

use crate::jinja::builtins::nested::{merge, update};
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::Outcome;
use crate::jinja::values::{self, Python, deep_copy};

pub const FUNCTIONS: &[Builtin] = &[
    builtin(
        "defaults.merge(dest, src, merge_lists=False, in_place=True, convert_none=True)",
        "Merges `src` over `dest`, and gives `dest`.",
        |_, args| {
            update(
                &destination(args)?,
                &or_empty(args.get("src"), args)?,
                args.flag("merge_lists")?,
            )
        },
    ),
    builtin(
        "defaults.update(dest, defaults, merge_lists=True, in_place=True, convert_none=True)",
        "Merges each value of `dest` over a copy of `defaults`.",
        |_, args| {
            let (nodes, defaults) = (destination(args)?, or_empty(args.get("defaults"), args)?);
            for (name, node) in nodes.expect_dict()?.pairs() {
                let node = or_empty(&node, args)?;
                let merged = update(&deep_copy(&defaults)?, &node, args.flag("merge_lists")?)?;
                nodes.expect_dict()?.insert(&name, merged)?;
            }
            Ok(nodes)
        },
    ),
    builtin("defaults.deepcopy(source)", "A copy that shares nothing.", |_, args| {
        deep_copy(args.get("source").defined()?)
    }),
    builtin(
        "slsutil.update(dest, upd, recursive_update=True, merge_lists=False)",
        "Merges `upd` over `dest`, and gives `dest`.",
        |_, args| {
            if args.flag("recursive_update")? {
                return update(args.get("dest"), args.get("upd"), args.flag("merge_lists")?);
            }
            args.dict("dest")?.update(args.get("upd")).map(|()| args.get("dest").clone())
        },
    ),
    builtin(
        "slsutil.merge(obj_a, obj_b, strategy='smart', renderer='yaml', merge_lists=False)",
        "A new map, with `obj_b` merged over `obj_a`.",
        |_, args| by_strategy(args.get("obj_a"), args.get("obj_b"), args),
    ),
    builtin(
        "slsutil.merge_all(lst, strategy='smart', renderer='yaml', merge_lists=False)",
        "A new map, with each merged over those before it.",
        |_, args| {
            let lay = |lower: Value, upper: &Value| by_strategy(&lower, upper, args);
            args.items("lst")?.iter().try_fold(values::dict::<Value>([])?, lay)
        },
    ),
];

fn or_empty(map: &Value, args: &Args) -> Outcome {
    let converts = map.is_none() && args.flag("convert_none")?;
    if converts { values::dict::<Value>([]) } else { Ok(map.clone()) }
}

fn destination(args: &Args) -> Outcome {
    let given = args.get("dest");
    if args.flag("in_place")? { Ok(given.clone()) } else { deep_copy(&or_empty(given, args)?) }
}

fn by_strategy(lower: &Value, upper: &Value, args: &Args) -> Outcome {
    merge(lower, upper, &args.text("strategy")?, args.flag("merge_lists")?)
}
