//! Groups requests into what is sent at one time.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::wire::{self, Feed};
use super::{Input, Request};
use crate::TransportError;

/// Input up to this size travels inside its request. More is streamed, for one more round trip.
const INLINE: usize = 256 << 10;

pub type Source = Box<dyn AsyncRead + Send + Sync + Unpin>;

#[derive(Default)]
pub struct Batch {
    pub commands: String,
    pub limits: Vec<Limits>,
    pub may_leave_processes: bool,
    /// The input of the one request of a streamed batch.
    pub source: Option<Source>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub output: usize,
}

impl Batch {
    fn add(&mut self, request: &Request, feed: Feed) {
        self.commands.push_str(&wire::command(request, feed));
        self.may_leave_processes |= request.may_leave_processes;
        self.limits.push(Limits { timeout: request.timeout, output: request.output_limit });
    }
}

/// One batch, unless an input must be streamed. A request that is refused keeps all from running.
pub async fn group(requests: Vec<Request>) -> Result<Vec<Batch>, TransportError> {
    let mut batches = Vec::new();
    let mut open = Batch::default();
    for request in requests {
        if request.script.contains('\0') {
            let problem = "a command or a name holds a NUL byte, which no shell can take";
            return Err(TransportError::Refused(problem.into()));
        }
        match load(&request.input).await? {
            Loaded::Whole(bytes) if bytes.is_empty() => open.add(&request, Feed::Nothing),
            Loaded::Whole(bytes) => open.add(&request, Feed::Inline(&bytes)),
            Loaded::Stream(source) => {
                let mut alone = Batch { source: Some(source), ..Batch::default() };
                alone.add(&request, Feed::Streamed);
                batches.extend([std::mem::take(&mut open), alone]);
            }
        }
    }
    batches.push(open);
    batches.retain(|batch| !batch.limits.is_empty());
    Ok(batches)
}

enum Loaded {
    Whole(Vec<u8>),
    Stream(Source),
}

async fn load(input: &Input) -> Result<Loaded, TransportError> {
    match input {
        Input::None => Ok(Loaded::Whole(Vec::new())),
        Input::Bytes(bytes) if bytes.len() <= INLINE => Ok(Loaded::Whole(bytes.to_vec())),
        Input::Bytes(bytes) => Ok(Loaded::Stream(Box::new(io::Cursor::new(bytes.clone())))),
        Input::File(path) => load_file(path).await.map_err(|error| {
            TransportError::Refused(format!("cannot read {}: {error}", path.display()))
        }),
    }
}

async fn load_file(path: &Path) -> io::Result<Loaded> {
    let mut file = File::open(path).await?;
    if file.metadata().await?.len() > INLINE as u64 {
        return Ok(Loaded::Stream(Box::new(file)));
    }
    // A size can lie, as under /proc.
    let mut start = Vec::new();
    (&mut file).take(INLINE as u64 + 1).read_to_end(&mut start).await?;
    Ok(if start.len() <= INLINE {
        Loaded::Whole(start)
    } else {
        Loaded::Stream(Box::new(io::Cursor::new(start).chain(file)))
    })
}
