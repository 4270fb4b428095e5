//! Kernel modules, now and at boot.

use saltern_contract::files::{Edit, Files};
use saltern_contract::{
    Args, Change, Decision, Facts, Failure, FunctionSpec, Given, Halt, HostQuestion, Item, Items,
    Kind, Module, Observed, Query, Rule, Signature,
};
use saltern_transport::{Output, quote};

use super::runs_systemd;
use crate::common::{check_word, draft_lines, read_lines, set_line, without_lines};
use crate::script::{PRELUDE, Sections, action, refuse_unless_simulated, require_root};

pub fn module() -> Module {
    let signature = |about, persist| {
        Signature::new(about)
            .optional("mods", Kind::list_of(Kind::Text), "Several modules, in place of `name`.")
            .flag("persist", false, persist)
    };
    let rule = |decide| Rule {
        check: |args| names(args).iter().try_for_each(|name| check_word(args, "name", name)),
        needs: |args| names(args).into_iter().map(|name| Query::host(Lookup(name))).collect(),
        decide,
    };
    let unload = signature("Unloads kernel modules.", "Also stop loading them at boot.").flag(
        "comment",
        true,
        "Comment their lines out, and do not remove them.",
    );
    let lookup = |about, test: fn(Status) -> bool| {
        FunctionSpec::lookup(
            Signature::new(about).required("mod", Kind::Text, "The module."),
            move |args, facts| {
                Ok(test(*facts.host(&Lookup(args.required_text("mod").into()))?).into())
            },
        )
    };
    Module::built_in("kmod", "Kernel modules.")
        .state(
            "present",
            rule(present).state(signature(
                "Loads kernel modules. One that is built in counts.",
                "Also load them at boot.",
            )),
        )
        .state("absent", rule(absent).state(unload))
        .function(
            "is_loaded",
            lookup("Whether a module is loaded.", |status| status == Status::Loaded),
        )
        .function(
            "check_available",
            lookup("Whether the kernel has a module.", |status| status != Status::Unknown),
        )
}

fn names(args: &Args) -> Vec<String> {
    args.texts(if args.get("mods").is_some() { "mods" } else { "name" })
}

/// The kernel takes `-` and `_` for the same.
fn is_same(left: &str, right: &str) -> bool {
    left.trim().replace('-', "_") == right.replace('-', "_")
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Loaded,
    BuiltIn,
    Available,
    Unknown,
}

#[derive(Clone, Debug)]
struct Lookup(String);

impl HostQuestion for Lookup {
    type Answer = Status;

    fn name(&self) -> Option<String> {
        Some(format!("kernel module {}", self.0))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then_some(Status::Available)
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        Some(
            self.name()
                .filter(|_| *answer == Status::Loaded)
                .map(|name| (name, Item::new("loaded")))
                .into_iter()
                .collect(),
        )
    }

    fn script(&self) -> String {
        let name = quote(&self.0);
        format!(
            "{PRELUDE}echo '@@ loaded'; cat /proc/modules; echo '@@ file'; modprobe -D -- {name}"
        )
    }

    fn parse(&self, output: Output) -> Result<Status, Failure> {
        let text = output.text();
        let sections = Sections::new(&text);
        let last_step = sections.lines("file").last().copied().unwrap_or_default();
        // An alias is loaded under the name of its file.
        let file = last_step
            .split(".ko")
            .next()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default();
        let mut loaded = sections.lines("loaded").iter().filter_map(|line| line.split(' ').next());
        Ok(match last_step.split(' ').next() {
            _ if loaded.any(|name| is_same(name, &self.0) || is_same(name, file)) => Status::Loaded,
            Some("builtin") => Status::BuiltIn,
            Some("insmod" | "install") => Status::Available,
            _ => Status::Unknown,
        })
    }
}

fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let mut missing = Vec::new();
    for name in names(args) {
        match *facts.host(&Lookup(name.clone()))? {
            Status::Loaded | Status::BuiltIn => continue,
            Status::Available => {}
            Status::Unknown => refuse_unless_simulated(
                facts,
                format!("modprobe finds no module {name}; install the package that has it"),
            )?,
        }
        missing.push(name);
    }
    let list = |lines: Vec<String>, name: &String| {
        set_line(&lines, name, |line| is_same(line, name), |_| true)
    };
    decide(args, facts, &missing, Status::Loaded, list)
}

fn absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    let statuses = Files::together(
        names(args).into_iter().map(|name| Ok((facts.host(&Lookup(name.clone()))?, name))),
    )?;
    if let Some((_, name)) = statuses.iter().find(|(status, _)| **status == Status::BuiltIn) {
        return Err(Halt::refuse(format!(
            "{name} is built into the kernel, and cannot be unloaded"
        )));
    }
    let loaded = statuses.into_iter().filter(|(status, _)| **status == Status::Loaded);
    let unlist = |lines: Vec<String>, name: &String| match args.flag("comment") {
        true => lines
            .into_iter()
            .map(|line| if is_same(&line, name) { format!("#{line}") } else { line })
            .collect(),
        false => without_lines(&lines, |line| is_same(line, name)),
    };
    decide(
        args,
        facts,
        &loaded.map(|(_, name)| name).collect::<Vec<_>>(),
        Status::Available,
        unlist,
    )
}

/// Brings `modules` to `goal`. `relist` changes the modules loaded at boot, for one name.
fn decide(
    args: &Args,
    facts: &Facts,
    modules: &[String],
    goal: Status,
    relist: impl Fn(Vec<String>, &String) -> Vec<String>,
) -> Observed<Decision> {
    let (verb, command) =
        if goal == Status::Loaded { ("load", "modprobe") } else { ("unload", "modprobe -r") };
    let mut change = match modules {
        [] => Change::new(
            "would change the modules loaded at boot",
            "changed the modules loaded at boot",
        ),
        _ => Change::new(
            format!("would {verb} {}", modules.join(", ")),
            format!("{verb}ed {}", modules.join(", ")),
        ),
    };
    for name in modules {
        require_root(facts, "change kernel modules")?;
        let question = Lookup(name.clone());
        let script = action(format!("{verb} {name}"), &format!("{command} {}", quote(name)));
        // A module brings parameters and devices of its own.
        change =
            change.change(name, format!("{verb}ed")).action(script.with_effect(move |facts| {
                facts.mark_side_effects();
                facts.simulate_host(&question, goal);
            }));
    }
    let mut files = facts.files();
    if args.flag("persist") {
        let path = if runs_systemd(&files)? {
            "/etc/modules-load.d/salt_managed.conf"
        } else {
            "/etc/modules"
        };
        let lines = names(args).iter().fold(read_lines(&files, path)?, relist);
        if let Some(diff) =
            draft_lines(&mut files, &Edit { makedirs: true, ..Edit::new(path) }, &lines)?
        {
            change = change.change("diff", diff);
        }
    }
    match modules.is_empty() && !files.has_writes() {
        true => Ok(Decision::done(format!("already {verb}ed"))),
        false => Ok(files.add_to(change).then_confirm().into()),
    }
}
