//! `saltern why`

use clap::{Args, Subcommand};
use saltern_review::Question;

use super::Ended;
use crate::arguments::Common;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Why {
    #[command(subcommand)]
    subject: Subject,
    /// Look at this SLS, or into this orchestration's or release's steps; repeat it for several [default: the top file's]
    #[arg(long, global = true, value_name = "NAME")]
    sls: Vec<String>,
}

#[derive(Subcommand)]
enum Subject {
    /// The line that set a pillar value, the target that chose its file, and what it overrode
    Pillar {
        /// Such as nginx:port
        key: String,
    },
    /// The states that write a file on the host, and where one of its lines comes from
    File {
        #[arg(value_name = "PATH[:LINE]")]
        path: String,
    },
    /// What includes a state, what it waits for, what it triggers and what it reads
    State { id: String },
}

pub async fn run(common: &Common, Why { subject, sls }: Why) -> Ended {
    let question = match subject {
        Subject::Pillar { key } => Question::Pillar(key),
        Subject::State { id } => Question::State(id),
        Subject::File { path } => {
            match path.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
                Some((file, Ok(line @ 1..))) => Question::File(file.into(), Some(line)),
                _ => Question::File(path, None),
            }
        }
    };
    let (printer, report) = Session::explain(common, async |fleet| {
        saltern_review::why(fleet, PROCEDURES, &question, &sls).await
    })
    .await?;
    Ok(printer.explained(&report))
}
