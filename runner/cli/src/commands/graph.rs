//! `saltern graph`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Graph {
    /// The SLS files, or an orchestration, also a release's [default: the top file's]
    sls: Vec<String>,
}

pub async fn run(common: &Common, Graph { sls }: Graph) -> Ended {
    let (printer, report) = Session::explain(common, async |fleet| {
        saltern_review::graph(fleet, PROCEDURES, &sls).await
    })
    .await?;
    Ok(printer.texts(&report, "%%"))
}
