//! The saltern binary: arguments in, a report and an exit status out.

mod arguments;
mod commands;
mod output;
mod procedures;
mod runtime;
mod session;

use std::process::ExitCode;

use output::Status;

/// A check spends a third of its time in glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(answered) = saltern_engine::Askpass::answer_ssh() {
        return if answered { Status::Fine } else { Status::Failed }.into();
    }
    let arguments = match arguments::parse() {
        Ok(arguments) => arguments,
        Err(error) => return output::usage(&error).into(),
    };
    let status = runtime::run(commands::dispatch(arguments));
    saltern_bundle::remove_unpacked();
    status
        .unwrap_or_else(|error| {
            output::tell(&format!("error: saltern could not run: {error}"));
            Status::Failed
        })
        .into()
}
