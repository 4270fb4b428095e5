//! From a backup or a snapshot on the runner: `backup_info` and `snapshot_uploaded`.

use std::path::PathBuf;

use async_trait::async_trait;
use saltern_contract::files::parent_of;
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, FunctionSpec, Kind, LiveQuestion, Observed,
    Outcome, Reader, Rule, Signature, StateSpec, Writer,
};
use saltern_transport::{Input, Request, quote};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::archive::{self, Index};
use super::on_runner;
use crate::states::as_failure;

#[derive(Clone, Debug)]
struct Backup {
    path: PathBuf,
    identity: Option<String>,
}

impl Backup {
    fn declare(signature: Signature) -> Signature {
        signature
            .required(
                "backup",
                Kind::Text,
                "A backup or a snapshot, on the machine that runs saltern.",
            )
            .optional(
                "identity",
                Kind::Text,
                "The `age` identity file that decrypts it, on the same machine.",
            )
    }

    fn from_args(args: &Args) -> Result<Self, Failure> {
        Ok(Self {
            path: on_runner(args, "backup").map_err(as_failure)?,
            identity: args.text("identity").map(String::from),
        })
    }

    fn open(&self) -> Result<(Index, NamedTempFile), Failure> {
        let opened = block_in_place(|| {
            let mut snapshot = NamedTempFile::new()?;
            Ok((
                archive::open(&self.path, self.identity.as_deref(), snapshot.as_file_mut())?,
                snapshot,
            ))
        });
        opened.map_err(|error: std::io::Error| {
            Failure::new(format!("cannot use {}: {error}", self.path.display()))
        })
    }
}

#[async_trait]
impl LiveQuestion for Backup {
    type Answer = Index;

    async fn ask(&self, _: &Reader) -> Result<Index, Failure> {
        Ok(self.open()?.0)
    }
}

pub fn backup_info() -> FunctionSpec {
    let about = "Verifies a backup or a snapshot, and gives when it was `taken`, the snapshot's `sha256` and, of a \
                 backup, etcd's `revision` and its `about`.";
    FunctionSpec::lookup(Backup::declare(Signature::new(about)), |args, facts| {
        Ok(serde_json::json!(*facts.live(&Backup::from_args(args)?)?).into())
    })
}

pub fn snapshot_uploaded() -> StateSpec {
    let signature =
        Signature::new("Uploads a backup's etcd snapshot to the host, readable only by its owner.")
            .required("name", Kind::Path, "The file on the host. Its folder is created if missing.")
            .required(
                "sha256",
                Kind::Text,
                "The snapshot's SHA-256, as `etcd.backup_info` returns it.",
            );
    Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide }.state(Backup::declare(signature))
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (to, sha256) = (args.name().to_owned(), args.required_text("sha256").to_owned());
    if facts.files().has_digest(&to, &sha256)? {
        return Ok(Decision::done("the snapshot is already on the host"));
    }
    let change =
        Change::new("would upload the snapshot", "uploaded the snapshot").change("uploaded", &to);
    Ok(change.action(Upload { backup: Backup::from_args(args)?, to, sha256 }).then_confirm().into())
}

struct Upload {
    backup: Backup,
    to: String,
    sha256: String,
}

#[async_trait]
impl Action for Upload {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let (index, snapshot) = self.backup.open()?;
        if index.sha256 != self.sha256 {
            return Err(Failure::new(format!(
                "{} now holds a different snapshot than expected; put the original file back",
                self.backup.path.display()
            )));
        }
        let (folder, to) = (quote(parent_of(&self.to)), quote(&self.to));
        let script =
            format!("umask 77 && mkdir -p {folder} && cat >{to}.part && mv {to}.part {to}");
        writer
            .must(
                "upload the snapshot",
                Request::new(script).input(Input::File(snapshot.path().into())),
            )
            .await
            .map(drop)
    }
}
