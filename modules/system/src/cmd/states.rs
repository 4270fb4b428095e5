//! `cmd.run`, `cmd.script`, and their forms that wait for a watched state.

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Kind, Module, Observed, Outcome,
    Signature, State, StateSpec, Writer,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Output, Request};

use super::invocation::{Invocation, not_started};
use super::stateful::Account;
use super::verdict::Verdict;
use super::{script_source, with_options};

/// Bytes kept of each stream, so that a chatty command on a large fleet cannot fill our memory.
const OUTPUT_LIMIT: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    Watched,
}

type Build = fn(&Args, &Context, &Invocation) -> Result<Work, Diagnostic>;

enum Work {
    /// Its request is written when it is due, which in a check it never is.
    Command(String),
    Script(Request),
}

pub fn declare(module: Module) -> Module {
    let wait = command("Runs a command when a watched state has changed.", When::Watched);
    module
        .state(
            "run",
            command(
                "Runs a command. Guard it with `unless`, `onlyif`, `creates` or `onchanges`.",
                When::Always,
            ),
        )
        .state("wait", wait.clone())
        .state("watch", wait)
        .state(
            "script",
            script("Copies a script to the host, runs it and removes it.", When::Always),
        )
        .state(
            "wait_script",
            script("Runs a script when a watched state has changed.", When::Watched),
        )
}

fn command(about: &str, when: When) -> StateSpec {
    let signature = Signature::new(about)
        .optional("name", Kind::Command, "The command. The id, by default.")
        .optional("template", Kind::one_of(&["jinja"]), "Render the command first.");
    spec(signature, when, |args, context, invocation| match args.text("template") {
        Some(_) => {
            let template = saltern_model::Template::Inline(args.name(), args.position("name"));
            invocation
                .for_the_shell(&context.templates.render(template, &Default::default())?)
                .map(Work::Command)
        }
        None => invocation.for_the_shell(args.name()).map(Work::Command),
    })
}

fn script(about: &str, when: When) -> StateSpec {
    let signature = Signature::new(about)
        .optional(
            "name",
            Kind::Text,
            "The script's source, unless `source` is given, followed by any arguments.",
        )
        .optional("source", Kind::Text, "A `salt://` path, a URL, or a path on the host.")
        .optional("args", Kind::Text, "The script's arguments, as a shell would read them.")
        .optional("template", Kind::one_of(&["jinja"]), "Render the script first.")
        .optional("defaults", Kind::Map, "Variables for the template.")
        .optional("context", Kind::Map, "Variables that override `defaults`.");
    spec(signature, when, |args, context, how| {
        script_source::request(args, context, how).map(Work::Script)
    })
}

fn spec(signature: Signature, when: When, build: Build) -> StateSpec {
    let stateful = "The command says whether it changed anything, as a JSON object or a last line \
        such as `changed=yes comment='text'`.";
    let signature = with_options(signature).flag("stateful", false, stateful).flag(
        "ignore_timeout",
        false,
        "A timeout counts as success.",
    );
    let spec = StateSpec::new(signature, move |args, context| {
        let mut invocation = Invocation::new(args)?;
        invocation.fallback_shell = context.grains.get("shell").and_then(Value::scalar_text);
        let work = build(args, context, &invocation)?;
        Ok(Box::new(Command { when, invocation, work }))
    });
    let guard_arguments = &["cwd", "env", "runas", "shell", "umask", "timeout", "prepend_path"];
    StateSpec { guard_arguments, ..spec.command() }
}

struct Command {
    when: When,
    invocation: Invocation,
    work: Work,
}

impl State for Command {
    fn decide(&self, _: &Facts) -> Observed<Decision> {
        Ok(match self.when {
            When::Always => self.change(),
            When::Watched => Decision::done("no watched state changed"),
        })
    }

    fn react(&self, _: &Facts) -> Observed<Option<Decision>> {
        Ok(Some(self.change()))
    }

    fn reacts(&self) -> bool {
        true
    }
}

impl Command {
    fn change(&self) -> Decision {
        let args = &self.invocation.args;
        let request = match &self.work {
            Work::Command(command) => self.invocation.request_for(command),
            Work::Script(request) => request.clone(),
        };
        let run =
            Run { args: args.clone(), request: Request { output_limit: OUTPUT_LIMIT, ..request } };
        let did = if args.flag("bg") { "started" } else { "ran" };
        let script = ["source", "args"].into_iter().filter_map(|key| args.text_if_declared(key));
        let would = ["would run"].into_iter().chain(script).collect::<Vec<_>>().join(" ");
        let change = Change::new(would, did).change("cmd", args.name()).action(run);
        if args.flag("stateful") {
            change.uncertain("the command itself says whether it changed anything").into()
        } else {
            change.into()
        }
    }
}

struct Run {
    args: Args,
    request: Request,
}

#[async_trait]
impl Action for Run {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let output = writer.run(self.request.clone()).await?;
        if let Some(reason) = not_started(&output) {
            return Err(Failure::new(reason));
        }
        let verdict = Verdict::new(&self.args, &output);
        let failure = self.failure(&output, verdict.retcode);
        if self.args.flag("stateful") && failure.is_none() {
            return self.take_account(verdict, &output, outcome);
        }
        outcome.changes = verdict.shown(&self.args).into_map();
        if output.truncated {
            outcome.changes.insert("truncated".into(), true.into());
        }
        failure.map_or(Ok(()), Err)
    }
}

impl Run {
    fn failure(&self, output: &Output, retcode: i32) -> Option<Failure> {
        if output.timed_out {
            let seconds = self.request.timeout.unwrap_or_default().as_secs_f64();
            let message = format!("timed out after {seconds}s and was ended; see `timeout`");
            return (!self.args.flag("ignore_timeout")).then(|| Failure::new(message));
        }
        (retcode != 0)
            .then(|| Failure::new(format!("the command failed with exit status {retcode}")))
    }

    fn take_account(
        &self,
        verdict: Verdict,
        output: &Output,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let read = match output.truncated {
            true => Err("it is too long"),
            false => Account::read(&verdict.stdout),
        };
        let account = match read {
            Ok(account) => account,
            Err(why) => {
                outcome.changes = verdict.shown(&self.args).into_map();
                return Err(Failure::new(format!(
                    "cannot read the output of this stateful command: {why}; end it with a line \
                     such as `changed=yes comment='text'`"
                )));
            }
        };
        outcome.changes.clear();
        outcome.comment = account.comment.unwrap_or_else(|| "ran".into());
        if account.changed {
            outcome.changes =
                Verdict { stdout: account.stdout, ..verdict }.shown(&self.args).into_map();
            outcome.changes.extend(account.details);
        }
        Ok(())
    }
}
