//! `saltern lsp`

use clap::Args;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::{self, Printer, Status};
use crate::procedures::{MODULES, PROCEDURES};

#[derive(Args)]
pub struct Lsp {
    /// Some editors add it; there is no other way to talk
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(common: &Common, Lsp { stdio: _ }: Lsp) -> Ended {
    let flags =
        common.settings().map_err(|error| Printer::bare(Format::Text).refuse(error.into()))?;
    let setup = saltern_lsp::Setup { flags, modules: MODULES, procedures: PROCEDURES };
    tokio::task::block_in_place(|| saltern_lsp::serve(setup)).map(|()| Status::Fine).map_err(
        |error| {
            let advice = "an editor starts this command: see docs/editors.md";
            output::tell(&format!(
                "error: {}\nhelp: {advice}",
                output::harmless(&error.to_string())
            ));
            Status::Failed
        },
    )
}
