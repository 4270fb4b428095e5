//! Kernel parameters, now and at boot.

use saltern_contract::files::Edit;
use saltern_contract::{
    Args, Change, Decision, Facts, FunctionSpec, Halt, Kind, Module, Observed, Query, Rule,
    Signature,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::quote;

use super::runs_systemd;
use crate::common::{check_one_line, check_words, draft_lines, old_and_new, read_lines, set_line};
use crate::script::{Printed, action, require_root};

pub fn module() -> Module {
    let named = |about| {
        Signature::new(about).required("name", Kind::Text, "Such as `net.ipv4.ip_forward`.")
    };
    let valued = |about| named(about).required("value", Kind::Any, "Its value.");
    let lasting = valued("Sets a kernel parameter, now and at boot.").optional(
        "config",
        Kind::Path,
        "The file that keeps it: /etc/sysctl.d/99-salt.conf with systemd, else /etc/sysctl.conf.",
    );
    let rule = |decide| Rule { check, needs: |args| vec![Query::host(current(args))], decide };
    let persist = rule(|args, facts| decide(args, facts, true));
    Module::built_in("sysctl", "Kernel parameters.")
        .state("present", persist.state(lasting.clone()))
        .function("persist", persist.function(lasting))
        .function(
            "assign",
            rule(|args, facts| decide(args, facts, false))
                .function(valued("Sets a kernel parameter until the next boot.")),
        )
        .function(
            "get",
            FunctionSpec::lookup(named("A kernel parameter's value."), |args, facts| {
                Ok(read(args, facts)?.into())
            }),
        )
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    check_words(args, &["name"])?;
    check_one_line(args, &["value"])?;
    if path(args.name()).split('/').any(|part| part == "..")
        || args.get("value").is_none_or(|value| value.scalar_text().is_none())
    {
        let error = args.invalid("value", "this is not a kernel parameter with one value");
        return Err(error.hint("write several numbers as one text: `value: 32768 60999`"));
    }
    Ok(())
}

/// In a dotted name, a slash stands for a dot, as in the interface `eth0/100`.
fn path(name: &str) -> String {
    let is_dotted = name.chars().find(|letter| matches!(letter, '.' | '/')) == Some('.');
    let swap = |letter| match letter {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        other => other,
    };
    format!("/proc/sys/{}", name.chars().map(swap).collect::<String>())
}

fn current(args: &Args) -> Printed {
    Printed(format!("cat {}", quote(&path(args.name()))))
}

fn read(args: &Args, facts: &Facts) -> Observed<String> {
    Option::clone(&*facts.host(&current(args))?).ok_or_else(|| {
        let path = path(args.name());
        Halt::refuse(format!(
            "cannot read {path}; check the name, or load its module first with kmod.present"
        ))
    })
}

fn is_same(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}

fn decide(args: &Args, facts: &Facts, persist: bool) -> Observed<Decision> {
    let value = match args.get("value") {
        Some(Value::Bool(flag)) => u8::from(*flag).to_string(),
        other => other.and_then(Value::scalar_text).unwrap_or_default().trim().to_owned(),
    };
    let (name, old) = (args.name(), read(args, facts)?);
    let mut files = facts.files();
    let mut change = Change::new("would set it", "set it");
    let mut changed = !is_same(&old, &value);
    // The kernel goes first, so that a value which it refuses is not kept for the next boot.
    if changed {
        require_root(facts, "set kernel parameters")?;
        let script = format!("printf '%s\\n' {} | cat >{}", quote(&value), quote(&path(name)));
        let (question, new) = (current(args), value.clone());
        let assign = action(format!("set {name} to {value}"), &script)
            .with_effect(move |facts| facts.simulate_host(&question, Some(new.clone())));
        change = change.change(name, old_and_new(old, &value)).action(assign);
    }
    if persist {
        let usual =
            if runs_systemd(&files)? { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" };
        let edit = Edit { makedirs: true, ..Edit::new(args.text("config").unwrap_or(usual)) };
        let lines = set_line(
            &read_lines(&files, &edit.path)?,
            &format!("{name} = {value}"),
            |line| line.split_once('=').is_some_and(|(key, _)| path(key.trim()) == path(name)),
            |line| line.split_once('=').is_some_and(|(_, kept)| is_same(kept, &value)),
        );
        if let Some(diff) = draft_lines(&mut files, &edit, &lines)? {
            (change, changed) = (files.add_to(change.change("diff", diff)), true);
        }
    }
    Ok(if changed { change.then_confirm().into() } else { Decision::done("already set") })
}
