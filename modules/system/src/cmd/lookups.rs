//! Commands that templates and guards run to learn something.

use std::sync::Arc;

use saltern_contract::{
    Args, Facts, Failure, FunctionSpec, Given, Halt, HostQuestion, Kind, Module, Observed, Probe,
    Signature,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Output, Request};

use super::invocation::{Invocation, not_started};
use super::verdict::Verdict;
use super::with_options;
use crate::script::{PRELUDE, words};

pub fn declare(module: Module) -> Module {
    let run = reading("A command's output, with standard error.", true, |ran| ran.stdout.into());
    let program = |about| Signature::new(about).required("cmd", Kind::Text, "A program's name.");
    let which = |args: &Args, facts: &Facts| facts.host(&Which(args.texts("cmd")));
    let any_program = Signature::new("The path of the first of these programs that exists.")
        .required("cmds", Kind::list_of(Kind::Text), "Programs' names.");
    module
        .function("run", run.clone())
        .function("shell", run)
        .function(
            "run_stdout",
            reading("A command's standard output.", false, |ran| ran.stdout.into()),
        )
        .function(
            "run_stderr",
            reading("A command's standard error.", false, |ran| ran.stderr.into()),
        )
        .function(
            "run_all",
            reading("A command's `retcode`, `stdout` and `stderr`.", false, |ran| {
                ran.into_map().into()
            }),
        )
        .function(
            "retcode",
            FunctionSpec::lookup(signature("A command's exit status.", false), retcode),
        )
        .function(
            "which",
            FunctionSpec::lookup(
                program("The path of a program, or nothing."),
                move |args, facts| Ok(which(args, facts)?.as_deref().into()),
            ),
        )
        .function(
            "has_exec",
            FunctionSpec::lookup(program("Whether a program exists."), move |args, facts| {
                Ok(which(args, facts)?.is_some().into())
            }),
        )
        .function(
            "which_bin",
            FunctionSpec::lookup(any_program, |args, facts| {
                Ok(facts.host(&Which(args.texts("cmds")))?.as_deref().into())
            }),
        )
}

fn signature(about: &str, merge_stderr: bool) -> Signature {
    with_options(Signature::new(about).required("cmd", Kind::Command, "The command."))
        .flag("redirect_stderr", merge_stderr, "Send standard error to standard output.")
        .flag("raise_err", false, "Fail if the command does.")
        .unsupported(&["template"])
}

fn probe(args: &Args, facts: &Facts, keeps_output: bool) -> Observed<Arc<Output>> {
    let refuse = |error: Diagnostic| Halt::refuse(error.message);
    let mut invocation = Invocation::new(args).map_err(refuse)?;
    invocation.merge_stderr = args.flag("redirect_stderr");
    let command = args.required_text("cmd");
    let request = invocation.request(command).map_err(refuse)?;
    let request = if keeps_output { request } else { Request { output_limit: 0, ..request } };
    let output = facts.probe(&Probe { shown: command.into(), request })?;
    if output.timed_out {
        return Err(Halt::refuse(format!("`{command}` timed out; see `timeout`")));
    }
    Ok(output)
}

/// As in Salt, a guard whose `cwd` or user does not exist yet has simply not succeeded.
fn retcode(args: &Args, facts: &Facts) -> Observed<Value> {
    let keeps_output =
        !args.flag("hide_output") || args.flag("success_stdout") || args.flag("success_stderr");
    Ok(Verdict::new(args, &*probe(args, facts, keeps_output)?).retcode.into())
}

fn reading(about: &str, merge_stderr: bool, pick: fn(Verdict) -> Value) -> FunctionSpec {
    FunctionSpec::lookup(signature(about, merge_stderr), move |args, facts| {
        let (command, output) = (args.required_text("cmd"), probe(args, facts, true)?);
        let verdict = Verdict::new(args, &output);
        match not_started(&output) {
            Some(reason) => Err(Halt::refuse(reason)),
            None if output.truncated => Err(Halt::refuse(format!("`{command}` printed too much"))),
            None if verdict.retcode != 0 && args.flag("raise_err") => {
                Err(Failure::of_command(&format!("run `{command}`"), &output).into())
            }
            None => Ok(pick(verdict.shown(args))),
        }
    })
}

/// The first of these programs on the host's `PATH`. Unlike `command -v`, it skips builtins.
#[derive(Clone, Debug)]
struct Which(Vec<String>);

impl HostQuestion for Which {
    type Answer = Option<String>;

    fn name(&self) -> Option<String> {
        Some(format!("which {}", self.0.join(" ")))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        let is_there = |name: &&String| matches!(given.programs.get(*name), Some(Some(_)));
        let found = self.0.iter().find(is_there).map(|name| format!("/usr/bin/{name}"));
        let are_named = self.0.iter().all(|name| given.programs.contains_key(name));
        (found.is_some() || are_named || given.is_whole()).then_some(found)
    }

    fn script(&self) -> String {
        let search = r#"found() { [ -f "$1" ] && [ -x "$1" ] && printf %s "$1" && exit; }
            set -f; IFS=:
            for name; do
                case $name in
                */*) found "$name" ;;
                *) for folder in $PATH; do found "$folder/$name"; done ;;
                esac
            done"#;
        format!("{PRELUDE}set -- {}\n{search}", words(&self.0))
    }

    fn parse(&self, output: Output) -> Result<Option<String>, Failure> {
        Ok(Some(output.text()).filter(|path| !path.is_empty()))
    }
}
