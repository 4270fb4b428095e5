//! `ps.pkill`

use saltern_contract::{Args, Change, Decision, Facts, Kind, Module, Observed, Rule, Signature};

use crate::script::{action, words};

pub fn module() -> Module {
    let signature = Signature::new(
        "Signals the processes whose name contains a text. It is not an error if none matches.",
    )
    .required("pattern", Kind::Text, "The text.")
    .optional("user", Kind::Text, "Only this user's.")
    .default("signal", Kind::Int, 15, "The signal's number.")
    .flag("full", false, "Look in the whole command line.");
    let check = |args: &Args| match args.required_text("pattern").trim().is_empty() {
        true => Err(args
            .invalid("pattern", "an empty pattern would match every process")
            .hint("give a name")),
        false => Ok(()),
    };
    Module::built_in("ps", "Processes.")
        .function("pkill", Rule { check, needs: |_| Vec::new(), decide }.function(signature))
}

fn decide(args: &Args, _: &Facts) -> Observed<Decision> {
    let plain = |it: char| r"\.[]()*+?{}|^$".contains(it).then_some('\\').into_iter().chain([it]);
    let pattern: String = args.required_text("pattern").chars().flat_map(plain).collect();
    let signal = format!("-{}", args.int("signal").unwrap_or(15).unsigned_abs());
    let options = args
        .text("user")
        .into_iter()
        .flat_map(|user| ["-u", user])
        .chain(args.flag("full").then_some("-f"));
    let script = format!("pkill {signal} {} || [ $? = 1 ]", words(options.chain(["--", &pattern])));
    Ok(Change::new("would signal them", "signalled them")
        .action(action("signal the processes", &script))
        .into())
}
