//! `saltern gaps`

use clap::Args;

use super::Ended;
use crate::arguments::Common;
use crate::session::Session;

#[derive(Args)]
pub struct Gaps {
    /// Write a module under _modules/ for each of the tree's Python modules that is used
    #[arg(long)]
    write_stubs: bool,
}

pub fn run(common: &Common, Gaps { write_stubs }: Gaps) -> Ended {
    let session = Session::open(common)?;
    let mut gaps = saltern_engine::gaps(&session.project);
    let mut written = Vec::new();
    if write_stubs {
        let (files, findings) = saltern_engine::write_stubs(&session.project, &gaps.gaps);
        gaps.diagnostics.extend(findings);
        written = files;
    }
    Ok(session.printer.gaps(&gaps, &written))
}
