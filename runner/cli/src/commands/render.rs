//! `saltern render`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Render {
    /// An SLS name, salt://TEMPLATE, or the path of a state or pillar file
    name: String,
    /// The SLS whose state gives a template its context, or the orchestration whose step renders it [default: the top file's]
    #[arg(long, value_name = "NAME")]
    sls: Vec<String>,
}

pub async fn run(common: &Common, Render { name, sls }: Render) -> Ended {
    let (printer, report) = Session::explain(common, async |fleet| {
        saltern_review::render(fleet, PROCEDURES, &name, &sls).await
    })
    .await?;
    Ok(printer.texts(&report, "#"))
}
