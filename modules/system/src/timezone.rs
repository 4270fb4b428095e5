//! `timezone.system`, by the files that glibc and systemd read.

use saltern_contract::files::{Attributes, Edit};
use saltern_contract::{Args, Change, Decision, Facts, Kind, Module, Observed, Rule, Signature};
use saltern_model::Diagnostic;

use crate::common::{check_words, draft_lines, read_lines};
use crate::script::refuse_unless_simulated;

const ZONES: &str = "/usr/share/zoneinfo";
const LINK: &str = "/etc/localtime";
/// Debian's older tools read the name here.
const NAME_FILE: &str = "/etc/timezone";
const CLOCK_FILE: &str = "/etc/adjtime";

pub fn module() -> Module {
    let signature = Signature::new("Sets the host's time zone.")
        .required("name", Kind::Text, "Such as `Europe/Oslo`; the id, by default.")
        .flag("utc", true, "Treat the hardware clock as UTC. False leaves that setting unchanged.");
    Module::built_in("timezone", "The host's time zone.")
        .state("system", Rule { check, needs: |_| Vec::new(), decide }.state(signature))
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    check_words(args, &["name"])?;
    if args.name().split('/').any(|part| matches!(part, "" | "." | "..")) {
        let error = args.invalid("name", format!("`{}` is not a time zone", args.name()));
        return Err(error.hint("write it as `Europe/Oslo` or `UTC`"));
    }
    Ok(())
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, mut files) = (args.name(), facts.files());
    let zone = format!("{ZONES}/{name}");
    if !files.target(&zone)?.is_some_and(|found| found.is_file()) {
        refuse_unless_simulated(
            facts,
            format!("{zone} is missing or not a file; check the name, or install tzdata"),
        )?;
    }
    let mut change = Change::new("would set the time zone", "set the time zone");
    let is_linked = files.resolve(LINK)? == files.resolve(&zone)?;
    if !is_linked {
        files.link(LINK, &zone, Attributes::default())?;
        change = change.change("timezone", name);
    }
    if let [old] = read_lines(&files, NAME_FILE)?.as_slice()
        && files.resolve(&format!("{ZONES}/{}", old.trim()))? != files.resolve(&zone)?
    {
        draft_lines(&mut files, &Edit::new(NAME_FILE), &[name.into()])?;
        change = change.change("timezone", name);
    }
    let mut clock = read_lines(&files, CLOCK_FILE)?;
    if let Some(kind) = clock.get_mut(2).filter(|kind| args.flag("utc") && *kind == "LOCAL") {
        *kind = "UTC".into();
        draft_lines(&mut files, &Edit::new(CLOCK_FILE), &clock)?;
        change = change.change("utc", true);
    }
    Ok(if files.has_writes() { files.add_to(change).into() } else { Decision::done("already set") })
}
