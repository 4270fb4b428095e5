//! The saltern binary: arguments in, a report and an exit status out.

mod arguments;
mod commands;

mod output;
mod procedures;

mod session;

use std::process::ExitCode;

use output::Status;

/// Templates recurse on the stack, up to a limit that must fit in it.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let arguments = match arguments::parse() {
        Ok(arguments) => arguments,
        Err(error) => return output::usage(&error).into(),
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let status = builder.enable_all().thread_stack_size(STACK_BYTES).build().and_then(|runtime| {
        let status = runtime.block_on(runtime.spawn(commands::dispatch(arguments)));
        // A password prompt may still hold a thread.
        runtime.shutdown_background();
        Ok(status?)
    });
    status
        .unwrap_or_else(|error| {
            output::tell(&format!("error: saltern could not run: {error}"));
            Status::Failed
        })
        .into()
}
