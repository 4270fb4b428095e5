//! Streams a snapshot to the runner. It gets its name only once it is verified.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http_body_util::BodyExt;
use saltern_contract::{Action, Facts, Failure, LiveQuestion, Outcome, Writer};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::stored::{Found, Stored};
use crate::client::{Access, CallError, Client, within};
use crate::url::Url;

/// A large database may take long, but must keep coming.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// etcd sends 32 KiB a message.
const LARGEST_MESSAGE: usize = 8 << 20;

pub struct Download {
    pub access: Access,
    pub url: Url,
    pub to: Stored,
}

#[async_trait]
impl Action for Download {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let (part, size) = self.verified(writer).await?;
        keep(part, &self.to.0).map_err(|error| self.failure(unwritable(error)))?;
        outcome.changes.insert("bytes".into(), size.into());
        Ok(())
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.simulate_live(&self.to, Found::Snapshot { age: Duration::ZERO });
    }
}

impl Download {
    fn failure(&self, error: CallError) -> Failure {
        error.into_failure(&format!("save a snapshot of {} to {}", self.url, self.to.0.display()))
    }

    /// Beside its place, with its size.
    pub(super) async fn verified(
        &self,
        writer: &Writer,
    ) -> Result<(NamedTempFile, usize), Failure> {
        let client = Client::new(writer.reader(), &self.access).await?;
        let part =
            private_file_beside(&self.to.0).map_err(|error| self.failure(unwritable(error)))?;
        let size = self.receive(&client, &part).await.map_err(|error| self.failure(error))?;
        if let Found::Other(flaw) = Stored(part.path().into()).ask(writer.reader()).await? {
            let cause = format!(
                "the downloaded snapshot is damaged ({flaw}) and was not kept; apply again"
            );
            return Err(self.failure(CallError::Passing(cause)));
        }
        Ok((part, size))
    }

    /// One JSON message after another, each with a piece of the file.
    async fn receive(&self, client: &Client<'_>, part: &NamedTempFile) -> Result<usize, CallError> {
        let mut file = tokio::fs::File::from_std(part.reopen().map_err(unwritable)?);
        let mut body = client.stream(&self.url, "maintenance/snapshot").await?;
        let (mut pending, mut size) = (Vec::new(), 0);
        while let Some(frame) = within(STALL_TIMEOUT, async { Ok(body.frame().await) }).await? {
            let frame = frame.map_err(|error| CallError::of_link(&error))?;
            pending.extend_from_slice(&frame.into_data().unwrap_or_default());
            let piece = take_messages(&mut pending)?;
            file.write_all(&piece).await.map_err(unwritable)?;
            size += piece.len();
            if pending.len() > LARGEST_MESSAGE {
                return Err(CallError::garbled("a message in the snapshot stream is too long"));
            }
        }
        file.flush().await.map_err(unwritable)?;
        file.sync_all().await.map_err(unwritable)?;
        Ok(size)
    }
}

/// Decodes the whole messages and leaves the rest. Only some versions put line breaks between them.
fn take_messages(pending: &mut Vec<u8>) -> Result<Vec<u8>, CallError> {
    let mut piece = Vec::new();
    let mut messages = serde_json::Deserializer::from_slice(pending).into_iter::<Value>();
    for message in messages.by_ref() {
        let message = match message {
            Err(error) if error.is_eof() => break,
            message => message.map_err(CallError::garbled)?,
        };
        // An error can come at any point, long after the status 200.
        if let Some(error) = message.get("error") {
            let text = error.to_string();
            return Err(CallError::of_answer(StatusCode::OK, Some(error.clone()), text.as_bytes()));
        }
        let blob = message.pointer("/result/blob").and_then(Value::as_str).unwrap_or_default();
        BASE64_STANDARD.decode_vec(blob, &mut piece).map_err(CallError::garbled)?;
    }
    let used = messages.byte_offset();
    pending.drain(..used);
    Ok(piece)
}

/// A snapshot holds every Secret of the cluster. The file is removed unless it is given a name.
pub(super) fn private_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    tempfile::Builder::new().prefix(".snapshot-").suffix(".part").tempfile_in(folder)
}

pub(super) fn keep(part: NamedTempFile, path: &Path) -> io::Result<()> {
    part.persist(std::path::absolute(path)?)?.sync_all()?;
    File::open(path.parent().unwrap_or(Path::new("/")))?.sync_all()
}

fn unwritable(error: io::Error) -> CallError {
    CallError::Lasting(format!("{error}, on this machine"))
}
