//! `docker_container.*`, through the host's `docker`.

mod settings;

use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Signature, State, StateSpec,
};
use saltern_transport::quote;
use serde_json::Value as Json;

use self::settings::Settings;
use crate::common::{check_words, old_and_new};
use crate::script::{action, asked, words};

pub fn module() -> Module {
    let rule =
        |decide| Rule { check: |args| check_words(args, &["name"]), needs: |_| Vec::new(), decide };
    let running = Signature::new("Keeps a container running. One whose image or settings differ is replaced, as after a watched change.")
        .required("image", Kind::Text, "It is pulled only if the host lacks it.")
        .flag("start", true, "Start it.")
        .flag("force", false, "Replace it at every run.");
    let running = StateSpec::new(settings::declare(running), |args, _| {
        check_words(args, &["name", "image"])?;
        Ok(Box::new(Running { args: args.clone(), settings: Settings::read(args)? }))
    });
    let stopping = Signature::new("Stops a container.")
        .flag("error_on_absent", true, "Fail if there is none.")
        .unsupported(&["containers", "unpause"]);
    Module::built_in("docker_container", "Docker containers.")
        .state("running", running)
        .state("stopped", rule(stopped).state(stopping))
        .state(
            "absent",
            rule(absent).state(Signature::new("Removes a container.").flag(
                "force",
                false,
                "Even if it runs.",
            )),
        )
}

/// Null if there is none. It is never saved, since it has the container's variables.
fn inspect(facts: &Facts, kind: &str, name: &str) -> Observed<Json> {
    let script = format!(
        "docker version >/dev/null\ndocker {kind} inspect {} 2>/dev/null || :",
        quote(name)
    );
    let text = asked(format!("inspect the {kind} {name}"), &script)
        .never_saved()
        .text(facts)?
        .unwrap_or("[]".into());
    let listed: Vec<Json> = serde_json::from_str(&text).map_err(|error| {
        Halt::refuse(format!("cannot read what docker says of {name}: {error}"))
    })?;
    // Docker also answers to the start of an id.
    Ok(listed
        .into_iter()
        .find(|it| {
            kind != "container"
                || it["Name"].as_str().map(|it| it.trim_start_matches('/')) == Some(name)
        })
        .unwrap_or_default())
}

/// `docker start` succeeds for a container that ends at once.
fn start(name: &str) -> String {
    let name = quote(name);
    format!(
        "docker start {name}; sleep 0.3\n\
         [ \"$(docker container inspect --format '{{{{.State.Status}}}}' {name})\" = running ] ||\n\
         {{ echo 'it exited right after starting; see docker logs' {name} >&2; exit 1; }}"
    )
}

fn docker(command: &str, args: &Args) -> String {
    format!("docker {command} {}", quote(args.name()))
}

fn simple((verb, did): (&str, &str), script: &str, old: &Json) -> Decision {
    let change = Change::new(format!("would {verb} it"), format!("{did} it"))
        .change("state", old_and_new(old["State"]["Status"].clone(), did));
    change.action(action(format!("{verb} it"), script)).into()
}

fn stopped(args: &Args, facts: &Facts) -> Observed<Decision> {
    match inspect(facts, "container", args.name())? {
        Json::Null if args.flag("error_on_absent") => Err(Halt::refuse(
            "there is no such container; check the name, or set `error_on_absent: false`",
        )),
        old if old["State"]["Running"] == true => {
            Ok(simple(("stop", "stopped"), &docker("stop", args), &old))
        }
        _ => Ok(Decision::done("it does not run")),
    }
}

fn absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    match inspect(facts, "container", args.name())? {
        Json::Null => Ok(Decision::done("there is no such container")),
        old if old["State"]["Running"] == true && !args.flag("force") => {
            Err(Halt::refuse("it runs; stop it first, or set `force: true`"))
        }
        old => Ok(simple(("remove", "removed"), &docker("rm --force", args), &old)),
    }
}

struct Running {
    args: Args,
    settings: Settings,
}

impl Running {
    /// The old one goes only once docker has accepted the new one.
    fn replace(&self, change: Change, exists: bool) -> Decision {
        let (name, new) =
            (quote(self.args.name()), quote(&format!("{}.saltern-new", self.args.name())));
        let removal =
            if exists { format!("docker stop {name}; docker rm {name}") } else { String::new() };
        let script = format!(
            "docker rm --force {new} >/dev/null 2>&1 || :\nprintf '%s\\n' {} | docker create --name {new} --env-file /dev/stdin {}\n{removal}\ndocker rename {new} {name}\n{}",
            quote(&self.settings.variables.join("\n")),
            words(self.settings.arguments(self.args.required_text("image"))),
            if self.args.flag("start") { start(self.args.name()) } else { String::new() },
        );
        change.action(action("make the container", &script)).into()
    }
}

impl State for Running {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (args, image) = (&self.args, self.args.required_text("image"));
        let old = inspect(facts, "container", args.name())?;
        if old.is_null() {
            return Ok(self.replace(
                Change::new("would make the container", "made the container")
                    .change("image", image),
                false,
            ));
        }
        let mut differences = self.settings.differences(&old, &inspect(facts, "image", image)?);
        differences.extend(args.flag("force").then(|| ("forced".into(), true.into())));
        if !differences.is_empty() {
            let change = Change::new("would replace the container", "replaced the container");
            return Ok(self.replace(
                differences.into_iter().fold(change, |change, (key, it)| change.change(key, it)),
                true,
            ));
        }
        Ok(match old["State"]["Status"].as_str() {
            _ if !args.flag("start") => Decision::done("it is as it should be"),
            Some("running") => Decision::done("it runs"),
            Some("paused") => simple(("unpause", "unpaused"), &docker("unpause", args), &old),
            Some("restarting") => {
                return Err(Halt::refuse(format!(
                    "it keeps exiting; see `docker logs {}`",
                    args.name()
                )));
            }
            _ => simple(("start", "started"), &start(args.name()), &old),
        })
    }

    fn react(&self, _: &Facts) -> Observed<Option<Decision>> {
        Ok(Some(
            self.replace(
                Change::new("would replace the container", "replaced the container")
                    .change("watch", "fired"),
                true,
            ),
        ))
    }
}
