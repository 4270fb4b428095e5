//! `-v`: saltern's own logs, masked like everything else.

use std::io;

use saltern_model::Secrets;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{harmless, tell};

pub fn start_logging(verbosity: u8, secrets: Secrets) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(move || Masked(secrets.clone()));
    // Libraries' logs stay out: they may hold tokens and bodies that we cannot mask.
    let ours = Targets::new().with_target("saltern", level);
    let _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
}

/// Each record arrives in one write.
struct Masked(Secrets);

impl io::Write for Masked {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        tell(&harmless(self.0.mask(&String::from_utf8_lossy(record)).trim_end()));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
