//! `saltern fetch`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::session::Session;

#[derive(Args)]
pub struct Fetch {
    /// Take the newest version within the range, of these dependencies or of all
    #[arg(long, value_name = "NAME", num_args = 0..)]
    update: Option<Vec<String>>,
    /// Refuse to change saltern.lock, as CI should
    #[arg(long, conflicts_with = "update")]
    locked: bool,
    /// Also fetch what this git revision of the project has locked, for `saltern diff`
    #[arg(long, value_name = "REVISION")]
    revision: Vec<String>,
}

pub async fn run(common: &Common, Fetch { update, locked, revision }: Fetch) -> Ended {
    let session = Session::open_without_dependencies(common)?;
    let options = saltern_packaging::Fetch { update, is_locked: locked, revisions: revision };
    let fetched = saltern_packaging::fetch(&session.project, &options).await;
    Ok(session.printer.fetched(&fetched.map_err(|error| session.printer.refuse(error.into()))?))
}
