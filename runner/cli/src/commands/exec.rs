//! `saltern exec`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::session::Session;

#[derive(Args)]
pub struct Exec {
    /// Such as test.ping or cmd.run; `saltern modules` lists them
    function: String,
    /// Values, or key=value. Put `--` before one that starts with a dash
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// Call it on this many hosts at a time, such as 2 or 25%, and start no more after a failure
    #[arg(long, short, value_name = "SIZE")]
    batch: Option<saltern_engine::BatchSize>,
}

pub async fn run(common: &Common, Exec { function, arguments, batch }: Exec) -> Ended {
    let session = Session::open(common)?;
    let call = saltern_engine::parse_call(&function, &arguments);
    let report = session
        .with_fleet(false, async |fleet| saltern_engine::exec(fleet, call, batch).await)
        .await?;
    Ok(session.printer.answers(&report))
}
