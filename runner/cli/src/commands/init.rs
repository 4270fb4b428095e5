//! `saltern init`

use std::path::Path;

use saltern_model::Diagnostic;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::{self, Printer, Status};

pub fn run(common: &Common) -> Ended {
    let printer = Printer::bare(common.format.unwrap_or_default());
    let folder = common.folder.as_deref().unwrap_or(Path::new(""));
    let files =
        saltern_engine::init(folder).map_err(|error: Diagnostic| printer.refuse(error.into()))?;
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    if printer.format == Format::Json {
        return Ok(output::print_json(
            &serde_json::json!({"format": 1, "ok": true, "files": files}),
            Status::Fine,
        ));
    }
    let place = match shlex::try_quote(&folder.to_string_lossy()) {
        Ok(quoted) if common.folder.is_some() => format!(" -C {quoted}"),
        _ => String::new(),
    };
    let text =
        format!("Wrote:\n  {}\n\nNext: saltern apply{place} --dry-run\n", files.join("\n  "));
    Ok(output::print(&output::harmless(&text), Status::Fine))
}
