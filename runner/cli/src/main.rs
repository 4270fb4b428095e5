//! The saltern binary: arguments in, a report and an exit status out.

mod arguments;
mod commands;

mod output;
mod procedures;

mod session;

use std::process::ExitCode;
use std::time::Duration;

use output::Status;

/// Templates recurse on the stack, up to a limit that must fit in it.
const STACK_BYTES: usize = 64 << 20;

/// A password prompt may still hold a thread. The others have to be waited for: glibc can crash
/// in detaching a thread that is just ending, and the exit status would be lost.
const SHUTDOWN: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    if let Some(answered) = saltern_engine::Askpass::answer_ssh() {
        return if answered { Status::Fine } else { Status::Failed }.into();
    }
    let arguments = match arguments::parse() {
        Ok(arguments) => arguments,
        Err(error) => return output::usage(&error).into(),
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let status = builder.enable_all().thread_stack_size(STACK_BYTES).build().and_then(|runtime| {
        let status = runtime.block_on(runtime.spawn(commands::dispatch(arguments)));
        runtime.shutdown_timeout(SHUTDOWN);
        saltern_bundle::remove_unpacked();
        Ok(status?)
    });
    status
        .unwrap_or_else(|error| {
            output::tell(&format!("error: saltern could not run: {error}"));
            Status::Failed
        })
        .into()
}
