//! A copy of the journal on a host, or in the runner's state folder.

use std::time::Duration;

use saltern_contract::Failure;
use saltern_transport::{Input, quote};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::Segment;
use crate::host_store::Records;

const PATIENCE: Duration = Duration::from_secs(15);

/// A host that is down, perhaps by this run's own doing, is left alone for this long.
const REST: Duration = Duration::from_secs(30);

pub(super) struct Replica {
    pub(super) records: Records,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Bytes of the current segment that it is known to have.
    stored: usize,
    resting: Option<(Instant, Failure)>,
}

impl Replica {
    pub(super) fn new(records: Records) -> Self {
        Self { records: records.apart(), state: Mutex::default() }
    }

    /// Brings its copy of the current segment up to date, which renews its lock too.
    pub(super) async fn update(&self, segment: &Segment) -> Result<(), Failure> {
        let mut state = self.state.lock().await;
        if let Some((until, failure)) = &state.resting
            && Instant::now() < *until
        {
            return Err(failure.clone());
        }
        let stored = state.stored;
        let written = timeout(PATIENCE, self.write(segment, stored)).await;
        let written = written.unwrap_or_else(|_| Err(Failure::new("no answer in time")));
        *state = match &written {
            Ok(()) => State { stored: segment.text.len().max(stored), resting: None },
            Err(failure) => {
                State { stored: 0, resting: Some((Instant::now() + REST, failure.clone())) }
            }
        };
        written
    }

    /// Writes what follows the first `stored` bytes, which makes it safe to repeat.
    pub(super) async fn write(&self, segment: &Segment, stored: usize) -> Result<(), Failure> {
        let file = format!(r#""$home"/journal/{}.{}"#, quote(&segment.run), segment.epoch);
        let new = segment.text.as_bytes().get(stored..).unwrap_or_default();
        let put = match stored {
            0 => format!("private \"$home/journal\"\nreplace {file}"),
            _ if new.is_empty() => ":".into(),
            _ => format!(
                "size=$(wc -c <{file}) && [ $size -ge {stored} ] && tail -c +$((size - {stored} + 1)) >>{file} && save {file}"
            ),
        };
        let script = format!("{put} && touch -c \"$home/lock.$epoch\"");
        self.records.write("write the journal", &script, Input::Bytes(new.into())).await.map(drop)
    }

    pub(super) async fn delete(&self, run: &str) -> Result<(), Failure> {
        let script = format!(r#"rm -f "$home"/journal/{}.*"#, quote(run));
        self.records.write("remove an old journal", &script, Input::None).await.map(drop)
    }
}
