//! `selinux.*`: the mode, booleans and file contexts, through the host's own tools.

use saltern_contract::files::Edit;
use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Signature,
};
use saltern_model::Value;
use saltern_transport::quote;

use crate::common::{check_words, draft_lines, old_and_new, read_lines, set_line};
use crate::script::{action, asked, words};

const CONFIG: &str = "/etc/selinux/config";

pub fn module() -> Module {
    let rule = |decide| Rule {
        check: |args| check_words(args, &["name", "sel_type"]),
        needs: |_| Vec::new(),
        decide,
    };
    let modes = Kind::one_of(&[
        "enforcing",
        "permissive",
        "disabled",
        "Enforcing",
        "Permissive",
        "Disabled",
    ]);
    let mode_of = Signature::new(
        "Sets the mode, now and at boot. To or from `disabled` takes a reboot, and warns.",
    )
    .required("name", modes, "The id, by default.");
    let boolean_of = Signature::new("Sets a boolean.")
        .required("value", Kind::Bool, "Its value.")
        .flag("persist", false, "Make it persist across reboots.");
    let context = Signature::new("Adds a rule that gives paths a type.")
        .optional("name", Kind::Text, "A regular expression for the paths.")
        .required("sel_type", Kind::Text, "The type.")
        .unsupported(&["filetype", "sel_user", "sel_level"]);
    let relabel = Signature::new("Restores a path's context to what the policy specifies.")
        .required("name", Kind::Path, "The id, by default.")
        .flag("recursive", false, "Also all that is under it.");
    Module::built_in(
        "selinux",
        "SELinux. File context rules and persistent booleans need semanage.",
    )
    .state("mode", rule(mode).state(mode_of))
    .state("boolean", rule(boolean).state(boolean_of))
    .state("fcontext_policy_present", rule(rule_present).state(context))
    .state("fcontext_policy_applied", Rule { check: |_| Ok(()), ..rule(applied) }.state(relabel))
}

fn mode(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (wanted, mut files) = (args.name().to_lowercase(), facts.files());
    let now = asked("read the SELinux mode", "getenforce")
        .text(facts)?
        .unwrap_or_default()
        .to_lowercase();
    let (line, is_mode) =
        (format!("SELINUX={wanted}"), |it: &str| it.trim_start().starts_with("SELINUX="));
    let lines = set_line(&read_lines(&files, CONFIG)?, &line, is_mode, |it| it.trim() == line);
    let mut change = Change::new("would set the mode", "set the mode");
    let needs_reboot = now != wanted && (now == "disabled" || wanted == "disabled");
    let is_live = now != wanted && !needs_reboot;
    if is_live {
        change = change
            .change("mode", old_and_new(&now, &wanted))
            .action(action("set the mode", &format!("setenforce {wanted}")));
    }
    let decision = match draft_lines(&mut files, &Edit::new(CONFIG), &lines)? {
        Some(diff) => files.add_to(change.change("diff", diff)).then_confirm().into(),
        None if is_live => change.then_confirm().into(),
        None => Decision::done("already set"),
    };
    Ok(decision
        .warnings(needs_reboot.then(|| format!("SELinux stays {now} until the host reboots"))))
}

fn boolean(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, wanted) = (args.name(), if args.flag("value") { "on" } else { "off" });
    let mut found = vec![
        asked(format!("read {name}"), &format!("getsebool {}", quote(name)))
            .text(facts)?
            .and_then(|it| Some(it.rsplit(' ').next()?.to_owned())),
    ];
    if args.flag("persist") {
        // `NAME (now , at boot) what it is for`
        let all = asked("list the SELinux booleans", "semanage boolean --list --noheading")
            .text(facts)?
            .unwrap_or_default();
        let own = all.lines().find(|line| line.split_whitespace().next() == Some(name));
        found.push(own.and_then(|line| Some(line.split([',', ')']).nth(1)?.trim().to_owned())));
    }
    let Some(old) = found.into_iter().find(|it| it.as_deref() != Some(wanted)) else {
        return Ok(Decision::done("already set"));
    };
    let script = format!(
        "setsebool {}",
        words(args.flag("persist").then_some("-P").into_iter().chain([name, wanted]))
    );
    let change = Change::new("would set it", "set it").change(name, old_and_new(old, wanted));
    Ok(change.action(action(format!("set {name}"), &script)).then_confirm().into())
}

fn rule_present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (paths, wanted) = (args.name(), args.required_text("sel_type"));
    let script = format!(
        "all=$(semanage fcontext --list --noheading)\nprintf '%s\\n' \"$all\" | grep -F -- {} || :",
        quote(paths)
    );
    let rules = asked("list the file contexts", &script).text(facts)?.unwrap_or_default();
    // A local rule comes after the policy's, and wins.
    let old =
        rules.lines().rev().find_map(
            |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [own, "all", "files", context] if own == paths => {
                    Some(context.split(':').nth(2).unwrap_or(context))
                }
                _ => None,
            },
        );
    if old == Some(wanted) {
        return Ok(Decision::done("the rule is there"));
    }
    let script = format!(
        "semanage fcontext {}",
        words([if old.is_some() { "--modify" } else { "--add" }, "--type", wanted, paths])
    );
    let change = Change::new("would set the rule", "set the rule")
        .change("sel_type", old_and_new(old, wanted));
    Ok(change.action(action("set the rule", &script)).then_confirm().into())
}

fn applied(args: &Args, facts: &Facts) -> Observed<Decision> {
    if facts.files().target(args.name())?.is_none() {
        return Err(Halt::refuse(format!("{} does not exist; make it first", args.name())));
    }
    let options =
        words(args.flag("recursive").then_some("-R").into_iter().chain(["-F", args.name()]));
    // Without SELinux, restorecon would find nothing to do.
    let script = format!(
        "selinuxenabled || {{ echo 'SELinux is disabled' >&2; exit 1; }}\nrestorecon -n -v {options}"
    );
    let wrong = asked("read the contexts", &script).text(facts)?;
    if wrong.as_deref() == Some("") {
        return Ok(Decision::done("the contexts are right"));
    }
    let lines = wrong.iter().flat_map(|it| it.lines());
    let change = Change::new("would relabel it", "relabelled it")
        .change("paths", lines.clone().count())
        .change("first", Value::list(lines.take(20)));
    Ok(change.action(action("relabel it", &format!("restorecon {options}"))).then_confirm().into())
}
