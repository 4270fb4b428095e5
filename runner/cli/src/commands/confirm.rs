//! Showing a plan, and asking whether to go on.

use std::io::IsTerminal;
use std::sync::Arc;

use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::Confirm;
use tokio_util::sync::CancellationToken;

use crate::output;
use crate::session::Session;

/// `preview` is what shows `what` in full.
pub fn ask_first(session: &Session, what: &'static str, preview: &'static str) -> Confirm {
    let progress = session.progress.clone();
    Arc::new(move |plan, checked, stop| {
        progress.suspend(|| {
            output::tell(&output::outline(plan, checked));
            ask(what, preview, stop)
        })
    })
}

fn ask(what: &str, preview: &str, stop: &CancellationToken) -> Result<(), Diagnostic> {
    if !std::io::stdin().is_terminal() {
        let error = Diagnostic::error(
            Code::NotConfirmed,
            format!("{what} needs confirmation, and there is no terminal to ask on"),
        );
        return Err(error.hint(format!("review it with {preview}, and add --yes")));
    }
    output::tell("Type `yes` to go on:");
    match typed_line(stop) {
        Some(answer) if ["yes", "y"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Diagnostic::error(Code::NotConfirmed, format!("{what} was not confirmed"))
            .hint(format!("{preview} shows it in full"))),
    }
}

/// None on an interrupt, which does not end a read: that is left behind on its thread.
fn typed_line(stop: &CancellationToken) -> Option<String> {
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    tokio::runtime::Handle::current().block_on(stop.run_until_cancelled(line))?.ok()??.ok()
}
