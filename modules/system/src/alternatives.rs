//! `alternatives.*`: which of several programs a common name stands for.

use std::collections::BTreeMap;

use saltern_contract::{
    Args, Change, Decision, Facts, Failure, FunctionSpec, Halt, HostQuestion, Kind, Module,
    Observed, Query, Rule, Signature,
};
use saltern_model::Value;
use saltern_transport::{Output, quote};

use crate::common::check_words;
use crate::script::{PRELUDE, action, require_root, words};

pub fn module() -> Module {
    let rule = |decide| Rule {
        check: |args| check_words(args, &["name"]),
        needs: |args| vec![Query::host(Named(args.name().into()))],
        decide,
    };
    let named = |about| {
        Signature::new(about).required("name", Kind::Text, "The common name, such as `editor`.")
    };
    let with_path = |about| named(about).required("path", Kind::Path, "The program.");
    let installed = with_path("Registers a program as an alternative for a common name.")
        .required("link", Kind::Path, "The link that users run.")
        .required(
            "priority",
            Kind::Int,
            "Its priority. The highest wins, unless one is selected with alternatives.set.",
        );
    let lookup = |signature, read: fn(&Choices, &str) -> Value| {
        FunctionSpec::lookup(signature, move |args, facts| {
            Ok(read(&choices(args, facts)?, args.text_if_declared("path").unwrap_or_default()))
        })
    };
    Module::built_in("alternatives", "Which of several programs a common name stands for.")
        .state("install", rule(install).state(installed))
        .state("remove", rule(remove).state(with_path("Removes a program from the alternatives.")))
        .state("set", rule(set).state(with_path("Selects a program as the current alternative.")))
        .state(
            "auto",
            rule(auto).state(named("Switches to automatic mode, where the highest priority wins.")),
        )
        .function(
            "show_current",
            lookup(named("The chosen program, or false."), |now, _| {
                now.current.as_ref().map_or(false.into(), Value::from)
            }),
        )
        .function(
            "check_installed",
            lookup(with_path("Whether a program is the chosen one."), |now, path| {
                (now.current.as_deref() == Some(path)).into()
            }),
        )
        .function(
            "check_exists",
            lookup(with_path("Whether a program is available."), |now, path| {
                now.priorities.contains_key(path).into()
            }),
        )
}

#[derive(Clone, Debug)]
struct Named(String);

#[derive(Clone, Default)]
struct Choices {
    is_manual: bool,
    current: Option<String>,
    /// Only Debian's tool shows it.
    link: Option<String>,
    priorities: BTreeMap<String, i128>,
    /// For each program, the names of the links that move with it, and their targets.
    followers: BTreeMap<String, Vec<(String, String)>>,
    /// Where those links are, by their names. Only Debian's tool shows it.
    follower_links: BTreeMap<String, String>,
}

impl HostQuestion for Named {
    type Answer = Choices;

    fn name(&self) -> Option<String> {
        Some(format!("alternative {}", self.0))
    }

    fn script(&self) -> String {
        format!("{PRELUDE}update-alternatives --display {}", quote(&self.0))
    }

    fn parse(&self, output: Output) -> Result<Choices, Failure> {
        if output.status == 127 {
            return Err(Failure::of_command("run update-alternatives", &output));
        }
        let text = output.text();
        let after = |start: &str| {
            text.lines().find_map(|line| line.trim().strip_prefix(start)).map(String::from)
        };
        let offer = |line: &str| {
            let (path, rest) = line.split_once(" - ").filter(|_| line.starts_with('/'))?;
            Some((path.into(), rest.rsplit(' ').next()?.parse().ok()?))
        };
        let (mut followers, mut follower_links) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let mut program = None;
        for line in text.lines() {
            program = offer(line).map(|(path, _): (String, i128)| path).or(program);
            let follower =
                ["slave ", "follower "].iter().find_map(|it| line.trim().strip_prefix(it));
            match (&program, follower.and_then(|it| it.split_once(' '))) {
                (None, Some((name, link))) => {
                    follower_links.insert(name.into(), link.trim_start_matches("is ").into());
                }
                (Some(program), Some((name, path))) if path.starts_with('/') => {
                    let entry = (name.trim_end_matches(':').into(), path.into());
                    followers.entry(program.clone()).or_default().push(entry);
                }
                _ => {}
            }
        }
        Ok(Choices {
            followers,
            follower_links,
            is_manual: text
                .lines()
                .next()
                .and_then(|line| line.split_once(" - "))
                .is_some_and(|(_, mode)| mode.contains("manual")),
            current: after("link currently points to "),
            link: after(&format!("link {} is ", self.0)),
            priorities: text.lines().filter_map(offer).collect(),
        })
    }
}

fn choices(args: &Args, facts: &Facts) -> Observed<Choices> {
    Ok(Choices::clone(&*facts.host(&Named(args.name().into()))?))
}

fn install(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (mut now, [link, path]) =
        (choices(args, facts)?, ["link", "path"].map(|key| args.required_text(key)));
    let priority = args.int("priority").unwrap_or_default();
    if now.priorities.get(path) == Some(&priority)
        && now.link.as_deref().is_none_or(|old| old == link)
    {
        return Ok(Decision::done("already available"));
    }
    if facts.files().target(path)?.is_none() {
        return Err(Halt::refuse(format!("{path} does not exist; install it first")));
    }
    now.priorities.insert(path.into(), priority);
    now.link = Some(link.into());
    let (priority, after) = (priority.to_string(), now.clone());
    let mut command = vec!["--install", link, args.name(), path, &priority];
    // The tool drops the followers that it is not told of again.
    for (name, target) in now.followers.get(path).into_iter().flatten() {
        let link = now.follower_links.get(name).ok_or_else(|| {
            Halt::refuse(format!(
                "a new priority or link would drop the follower (slave) link {name}; keep the current priority and link, or \
                 run update-alternatives with cmd.run"
            ))
        })?;
        command.extend(["--slave", link, name, target]);
    }
    change(args, facts, after, &command)
}

fn remove(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (mut now, path) = (choices(args, facts)?, args.required_text("path"));
    if now.priorities.remove(path).is_none() {
        return Ok(Decision::done("already absent"));
    }
    now.is_manual &= now.current.as_deref() != Some(path);
    change(args, facts, now, &["--remove", args.name(), path])
}

fn set(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (now, path) = (choices(args, facts)?, args.required_text("path"));
    if now.current.as_deref() == Some(path) {
        return Ok(Decision::done("already chosen"));
    }
    if !now.priorities.contains_key(path) {
        return Err(not_on_offer(path));
    }
    change(
        args,
        facts,
        Choices { is_manual: true, current: Some(path.into()), ..now },
        &["--set", args.name(), path],
    )
}

fn auto(args: &Args, facts: &Facts) -> Observed<Decision> {
    match choices(args, facts)? {
        now if now.priorities.is_empty() => Err(not_on_offer(args.name())),
        now if now.is_manual => {
            change(args, facts, Choices { is_manual: false, ..now }, &["--auto", args.name()])
        }
        _ => Ok(Decision::done("already automatic")),
    }
}

fn not_on_offer(name: &str) -> Halt {
    Halt::refuse(format!("{name} is not available; add it first with alternatives.install"))
}

fn change(args: &Args, facts: &Facts, mut after: Choices, command: &[&str]) -> Observed<Decision> {
    require_root(facts, "change alternatives")?;
    if !after.is_manual {
        after.current = after
            .priorities
            .iter()
            .max_by_key(|(_, priority)| **priority)
            .map(|(path, _)| path.clone());
    }
    let change = Change::new("would change the alternatives", "changed the alternatives")
        .change(args.name(), command.join(" ").trim_start_matches('-'));
    let question = Named(args.name().into());
    let script = action(
        format!("change the alternatives for {}", args.name()),
        &format!("update-alternatives {}", words(command)),
    );
    // Links to manual pages and the like move along with the program's.
    let script = script.with_effect(move |facts| {
        facts.mark_side_effects();
        facts.simulate_host(&question, after.clone());
    });
    Ok(change.action(script).then_confirm().into())
}
