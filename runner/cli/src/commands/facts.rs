//! `saltern facts`

use std::path::PathBuf;

use clap::Subcommand;
use saltern_engine::Environment;

use super::Ended;
use crate::arguments::Common;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Facts {
    /// Ask the hosts and the cluster, and write their answers, less any secret, into a folder
    Save {
        #[arg(value_name = "DIR")]
        into: PathBuf,
    },
}

pub async fn run(common: &Common, Facts::Save { into }: Facts) -> Ended {
    let session = Session::open(common)?;
    // Beside the project, unless the shell's own folder has it already.
    let folder = if into.exists() { into } else { session.project.settings.folder.join(into) };
    let environment =
        Environment { lookup_recorder: Some(Default::default()), ..session.environment(false) };
    let saved = session
        .with_fleet_in(environment, async |fleet| {
            saltern_review::save_facts(fleet, PROCEDURES, &folder).await
        })
        .await?;
    let report = saved.map_err(|errors| session.printer.refuse(errors))?;
    Ok(session.printer.saved(&report, &folder.to_string_lossy()))
}
