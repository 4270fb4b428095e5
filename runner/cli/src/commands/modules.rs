//! `saltern modules`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::output::{self, Status};
use crate::session::Session;

#[derive(Args)]
pub struct Modules {
    /// A module, state or function to show in full
    name: Option<String>,
    /// Print the reference, as Markdown
    #[arg(long)]
    reference: bool,
}

pub async fn run(common: &Common, Modules { name, reference }: Modules) -> Ended {
    let name = name.as_deref();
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
