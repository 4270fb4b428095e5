//! Kernel parameters, now and at boot.

use saltern_contract::files::Edit;
use saltern_contract::{
    Args, Change, Claim, Decision, Facts, FunctionSpec, Halt, Kind, Module, Observed, Query, Rule,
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
    let rule = |decide| Rule {
        check,
        needs: |args| vec![Query::host(current(args)), Query::host(at_boot())],
        decide,
    };
    let persist = rule(|args, facts| decide(args, facts, true));
    Module::built_in("sysctl", "Kernel parameters.")
        .state(
            "present",
            persist.editing(lasting.clone(), |args| {
                vec![Claim::new(
                    "the kernel",
                    format!("the parameter {}", args.name()),
                    wanted(args),
                )]
            }),
        )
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
    Printed::new(format!("sysctl {}", args.name()), format!("cat {}", quote(&path(args.name()))))
}

fn read(args: &Args, facts: &Facts) -> Observed<String> {
    Option::clone(&*facts.host(&current(args))?).ok_or_else(|| {
        let path = path(args.name());
        Halt::refuse(format!(
            "cannot read {path}; check the name, or load its module first with kmod.present"
        ))
    })
}

/// A number as the kernel reads it: `0x10` and `020` are 16.
fn number(word: &str) -> Option<i128> {
    match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => i128::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// A list such as `30000-32767,10250`, sorted and joined as the kernel prints it.
fn ranges(word: &str) -> Option<Vec<(i128, i128)>> {
    let range = |part: &str| {
        let (low, high) = part.split_once('-').unwrap_or((part, part));
        number(low).zip(number(high))
    };
    let mut ranges: Vec<_> = word.split(',').map(range).collect::<Option<_>>()?;
    ranges.sort_unstable();
    ranges.dedup_by(|next, last| {
        let touches = next.0 <= last.1.saturating_add(1);
        last.1 = if touches { last.1.max(next.1) } else { last.1 };
        touches
    });
    Some(ranges)
}

/// Whether writing `wanted` would leave `now`. Fewer numbers than a parameter has set the first ones.
fn means(now: &str, wanted: &str) -> bool {
    let [now, wanted] = [now, wanted].map(|it| it.replace(", ", ","));
    let [now, wanted] = [&now, &wanted].map(|it| it.split_whitespace().collect::<Vec<_>>());
    let is_start =
        wanted.len() < now.len() && !wanted.is_empty() && now.iter().all(|it| number(it).is_some());
    let is_same = |(now, wanted): (&&str, &&str)| {
        now == wanted || ranges(now).is_some_and(|it| Some(it) == ranges(wanted))
    };
    (is_start || now.len() == wanted.len()) && now.iter().zip(&wanted).all(is_same)
}

/// Every file that systemd reads at boot, in its order, each after a comment with its path.
fn at_boot() -> Printed {
    Printed::new(
        "sysctl at boot",
        "/usr/lib/systemd/systemd-sysctl --cat-config || /lib/systemd/systemd-sysctl --cat-config",
    )
}

/// The value that a line gives this parameter.
fn value_in<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (key, value) = line.split_once('=')?;
    (path(key.trim().trim_start_matches('-')) == path(name)).then_some(value.trim())
}

/// A warning if a file that is read later sets it otherwise.
fn overruled(facts: &Facts, name: &str, value: &str, config: &str) -> Observed<Option<String>> {
    if facts.is_invented() {
        return Ok(None);
    }
    let (all, mut file, mut last) = (facts.host(&at_boot())?, "", None);
    for line in all.iter().flat_map(|text| text.lines()) {
        file = line
            .strip_prefix("# ")
            .filter(|it| it.starts_with('/') && it.ends_with(".conf") && !it.contains(' '))
            .unwrap_or(file);
        last = value_in(line, name).map(|other| (file, other)).or(last);
    }
    let is_later = |file: &str| {
        config.contains("/sysctl.d/") && file.rsplit('/').next() > config.rsplit('/').next()
    };
    Ok(last.filter(|(file, other)| is_later(file) && !means(other, value)).map(|(file, other)| {
        format!("at the next boot {file} sets {name} to {other}; remove it there, or name that file in `config`")
    }))
}

fn wanted(args: &Args) -> String {
    match args.get("value") {
        Some(Value::Bool(flag)) => u8::from(*flag).to_string(),
        other => other.and_then(Value::scalar_text).unwrap_or_default().trim().to_owned(),
    }
}

fn decide(args: &Args, facts: &Facts, persist: bool) -> Observed<Decision> {
    let (value, mut warning) = (wanted(args), None);
    let (name, old) = (args.name(), read(args, facts)?);
    let mut files = facts.files();
    let mut change = Change::new("would set it", "set it");
    let mut changed = !means(&old, &value);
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
            |line| value_in(line, name).is_some(),
            |line| {
                value_in(line, name).is_some_and(|kept| means(kept, &value) && means(&value, kept))
            },
        );
        warning = overruled(facts, name, &value, &edit.path)?;
        if let Some(diff) = draft_lines(&mut files, &edit, &lines)? {
            (change, changed) = (files.add_to(change.change("diff", diff)), true);
        }
    }
    let decision =
        if changed { change.then_confirm().into() } else { Decision::done("already set") };
    Ok(decision.warnings(warning))
}

#[cfg(test)]
mod tests {
    use super::means;

    #[test]
    fn values_are_compared_as_the_kernel_reads_them() {
        for (now, wanted) in
            [("80-82,443", "443,81-82,80"), ("16", "0x10"), ("4\t4\t1\t7", "4 4"), ("", "")]
        {
            assert!(means(now, wanted), "{wanted}");
        }
        for (now, wanted) in
            [("80,443", "80"), ("10", "010"), ("reno cubic", "reno"), ("1", ""), ("-1", "1")]
        {
            assert!(!means(now, wanted), "{wanted}");
        }
    }
}
