//! The commands of a review: `check`, `diff` and `facts save`.

use std::path::Path;

use crate::procedures::PROCEDURES;
use saltern_engine::{Project, Surroundings};

use crate::arguments::{Check, Common, Diff, Format};
use crate::commands::Ended;
use crate::output::Status;
use crate::session::Session;

pub async fn check(common: &Common, Check { sls, strict }: Check) -> Ended {
    let session = Session::open_with(common, &Format::FOR_REVIEW, Project::open_untrusted)?;
    let checked =
        saltern_engine::check(&session.project, PROCEDURES, &session.surroundings(false), &sls)
            .await;
    let mut checked = checked.map_err(|errors| session.printer.refuse(errors))?;
    if strict {
        checked.report.make_warnings_errors();
    }
    Ok(session.printer.checked(&checked))
}

pub async fn diff(common: &Common, Diff { revision, sls, fail_on_change }: Diff) -> Ended {
    let session = Session::open_with(common, &Format::FOR_REVIEW, Project::open_untrusted)?;
    let flags = common.settings().map_err(|error| session.printer.refuse(error.into()))?;
    let diffed = saltern_engine::diff(
        &session.project,
        PROCEDURES,
        flags,
        &session.surroundings(false),
        &revision,
        &sls,
    )
    .await;
    let diffed = diffed.map_err(|errors| session.printer.refuse(errors))?;
    let is_unchanged = diffed.report.hosts.values().all(|host| host.body.changed == Some(false));
    Ok(match session.printer.diffed(&diffed) {
        Status::Fine if fail_on_change && !is_unchanged => Status::Pending,
        status => status,
    })
}

pub async fn save_facts(common: &Common, into: &Path) -> Ended {
    let session = Session::open(common)?;
    // Beside the project, unless the shell's own folder has it already.
    let folder =
        if into.exists() { into.into() } else { session.project.settings.folder.join(into) };
    let surroundings =
        Surroundings { notebook: Some(Default::default()), ..session.surroundings(false) };
    let saved = session
        .with_fleet_in(surroundings, async |fleet| {
            saltern_engine::save_facts(fleet, PROCEDURES, &folder).await
        })
        .await?;
    let report = saved.map_err(|errors| session.printer.refuse(errors))?;
    Ok(session.printer.saved(&report, &folder.to_string_lossy()))
}
