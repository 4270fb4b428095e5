//! From a parsed command line to the engine and back to an exit status.

use std::path::Path;

use clap::CommandFactory;
use saltern_engine::{ApplyOptions, Project, Subject, Surroundings};
use saltern_model::Diagnostic;

use crate::arguments::{Apply, Arguments, Command, Common, Facts, Format};
use crate::output::{self, Printer, Status};
use crate::review;
use crate::session::Session;

/// Either way the output has been written: an error is only an early way out.
pub type Ended = Result<Status, Status>;

pub async fn dispatch(Arguments { command, common }: Arguments) -> Status {
    let ended = match command {
        Command::Apply(arguments) => apply(&common, arguments).await,
        Command::Show { subject, sls } => show(&common, subject.into(), sls).await,
        Command::Exec { function, arguments } => exec(&common, &function, &arguments).await,
        Command::Modules { name, reference } => modules(&common, name.as_deref(), reference).await,
        Command::Check(arguments) => review::check(&common, arguments).await,
        Command::Diff(arguments) => review::diff(&common, arguments).await,
        Command::Facts(Facts::Save { into }) => review::save_facts(&common, &into).await,
        Command::LongRun(command) => crate::long_runs::dispatch(&common, *command).await,
        Command::Roll(flags) => crate::roll::dispatch(&common, *flags).await,
        Command::Init => init(&common),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "saltern", &mut script);
            Ok(output::print(&String::from_utf8_lossy(&script), Status::Fine))
        }
        Command::Man => {
            let mut page = Vec::new();
            let status = clap_mangen::Man::new(Arguments::command()).render(&mut page);
            Ok(output::print(
                &String::from_utf8_lossy(&page),
                status.map_or(Status::Failed, |()| Status::Fine),
            ))
        }
    };
    ended.unwrap_or_else(|status| status)
}

async fn apply(common: &Common, Apply { sls, dry_run, fail_on_change, expect }: Apply) -> Ended {
    let session = Session::open_with(common, &[Format::Markdown], Project::open)?;
    let surroundings =
        Surroundings { keeps_inputs: expect.is_some(), ..session.surroundings(dry_run) };
    let approval = expect.map(|digest| Box::new(saltern_engine::ExpectedDigest(digest)) as _);
    let options = ApplyOptions { sls, approval };
    let report = session
        .with_fleet_in(surroundings, async |fleet| saltern_engine::apply(fleet, options).await)
        .await?;
    Ok(match session.printer.applied(&report, dry_run) {
        Status::Fine if fail_on_change && report.states().any(|state| state.changed) => {
            Status::Pending
        }
        status => status,
    })
}

async fn show(common: &Common, subject: Subject, sls: Vec<String>) -> Ended {
    let session = Session::open(common)?;
    if subject != Subject::States && !sls.is_empty() {
        let warning = format!("warning: the {} is the same for every SLS", subject.key());
        output::tell(&warning);
    }
    let report = session
        .with_fleet(true, async |fleet| saltern_engine::show(fleet, subject, sls).await)
        .await?;
    Ok(session.printer.answers(&report))
}

async fn exec(common: &Common, function: &str, arguments: &[String]) -> Ended {
    let session = Session::open(common)?;
    let call = saltern_engine::parse_call(function, arguments);
    let report =
        session.with_fleet(false, async |fleet| saltern_engine::exec(fleet, call).await).await?;
    Ok(session.printer.answers(&report))
}

async fn modules(common: &Common, name: Option<&str>, reference: bool) -> Ended {
    let session = Session::open(common)?;
    let declared = saltern_engine::declarations(&session.project, name);
    let declared = declared.map_err(|error| session.printer.refuse(error.into()))?;
    if reference {
        return Ok(output::print(&output::harmless(&output::reference(&declared)), Status::Fine));
    }
    let report =
        session.with_fleet(true, async |fleet| saltern_engine::modules(fleet, name).await).await?;
    Ok(session.printer.modules(&declared, name.is_some(), &report))
}

fn init(common: &Common) -> Ended {
    let printer = Printer::bare(common.format.unwrap_or_default());
    let folder = common.folder.as_deref().unwrap_or(Path::new(""));
    let files =
        saltern_engine::init(folder).map_err(|error: Diagnostic| printer.refuse(error.into()))?;
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    if printer.format == Format::Json {
        return Ok(output::print_json(
            &serde_json::json!({"format": 1, "ok": true, "files": files}),
            Status::Fine,
        ));
    }
    let place = match shlex::try_quote(&folder.to_string_lossy()) {
        Ok(quoted) if common.folder.is_some() => format!(" -C {quoted}"),
        _ => String::new(),
    };
    let text =
        format!("Wrote:\n  {}\n\nNext: saltern apply{place} --dry-run\n", files.join("\n  "));
    Ok(output::print(&output::harmless(&text), Status::Fine))
}
