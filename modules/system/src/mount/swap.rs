//! Swap, now and at boot.

use saltern_contract::{
    Args, Asked, Change, Decision, Facts, FunctionSpec, Kind, Module, Observed, Rule, Script,
    Signature,
};
use saltern_model::{Map, Value};
use saltern_transport::quote;

use super::fstab::{Entry, unescape};
use super::{check, states, with_fstab};
use crate::script::{action, asked, refuse_unless_simulated, require_root};

pub fn declare(module: Module) -> Module {
    let rule = |decide| Rule { check, needs: |_| Vec::new(), decide };
    let device = |about| Signature::new(about).required("name", Kind::Path, "The device or file.");
    let swap = with_fstab(device("Turns swap on, and lists it in fstab.")).flag(
        "persist",
        true,
        "List it in fstab.",
    );
    let swaps =
        Signature::new("The swap in use, each with its `type`, `size`, `used` and `priority`.");
    module
        .state("swap", rule(listed).state(swap))
        .function("swaps", FunctionSpec::lookup(swaps, |_, facts| Ok(in_use(facts)?.into())))
        .function(
            "swapon",
            rule(|args, facts| turn(args, facts, true)).function(device("Turns swap on.")),
        )
        .function(
            "swapoff",
            rule(|args, facts| turn(args, facts, false)).function(device("Turns swap off.")),
        )
}

fn question() -> Asked {
    asked("list the swap", "[ ! -e /proc/swaps ] || sed 1d /proc/swaps")
}

fn in_use(facts: &Facts) -> Observed<Map> {
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        Some((
            unescape(fields.next()?).into(),
            Value::map(["type", "size", "used", "priority"].into_iter().zip(fields)),
        ))
    };
    Ok(facts.host(&question())?.lines().filter_map(entry).collect())
}

/// None if it is so already.
fn switch(args: &Args, facts: &Facts, is_wanted: bool) -> Observed<Option<Script>> {
    let (name, files) = (args.name(), facts.files());
    if in_use(facts)?.contains_key(files.resolve(name)?.as_str()) == is_wanted {
        return Ok(None);
    }
    if files.target(name)?.is_none() {
        refuse_unless_simulated(
            facts,
            format!("{name} does not exist; make it first, with mkswap"),
        )?;
    }
    let word = if is_wanted { "on" } else { "off" };
    Ok(Some(action(format!("turn {name} {word}"), &format!("swap{word} {}", quote(name)))))
}

fn listed(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (device, options) = (args.name().into(), vec!["defaults".into()]);
    let entry =
        Entry { device, place: "none".into(), kind: "swap".into(), options, ..Entry::default() };
    let live = switch(args, facts, true)?.map(|script| ("activate", script));
    // A line that is there keeps its own options.
    let rewrite = |lines: &[String]| {
        if entry.options_in(lines).is_some() { lines.to_vec() } else { entry.put_in(lines) }
    };
    states::finish(args, facts, live, args.flag("persist").then_some(&rewrite))
}

fn turn(args: &Args, facts: &Facts, is_wanted: bool) -> Observed<Decision> {
    let Some(script) = switch(args, facts, is_wanted)? else {
        return Ok(Decision::done("already in the desired state"));
    };
    require_root(facts, "change the swap")?;
    Ok(Change::new("would change the swap", "changed the swap")
        .change(args.name(), is_wanted)
        .action(script)
        .into())
}
