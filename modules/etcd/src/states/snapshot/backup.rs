//! `etcd.backup`: a snapshot with the host's files that no snapshot holds, kept on the runner.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;
use saltern_contract::{
    Action, Args, Change, Decision, Facts, Failure, Halt, Kind, LiveQuestion, Observed, Outcome,
    Reader, Signature, StateSpec, Writer,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Request, quote};
use serde_json::Value as Json;
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::archive::{self, Index};
use super::download::{Download, keep, private_file_beside};
use super::stored::Stored;
use super::{on_runner, source};
use crate::states::{Setting, state};

#[derive(Clone)]
struct Wanted {
    path: PathBuf,
    /// A script that prints the files as a tar file.
    packing: String,
    recipients: Vec<String>,
    about: Json,
}

pub fn backup() -> StateSpec {
    let texts = || Kind::list_of(Kind::Text);
    let signature = Signature::new(
        "Saves a verified backup on the machine that runs saltern: an etcd snapshot, and files from the host.",
    )
    .required(
        "name",
        Kind::Text,
        "The file, on the machine that runs saltern. It may begin with ~/.",
    )
    .required("paths", Kind::list_of(Kind::Path), "Files and folders on the host.")
    .optional("exclude", texts(), "Patterns of paths to leave out.")
    .optional("recipients", texts(), "Public keys to encrypt it to, with the `age` program.")
    .optional("about", Kind::Map, "Notes to store in the backup. `etcd.backup_info` returns them.");
    state(signature, read, decide)
}

fn read(args: &Args) -> Result<Wanted, Diagnostic> {
    let inside = |path: &String| quote(&format!(".{path}"));
    let excluded = args.texts("exclude").into_iter().map(|it| format!("--exclude={}", inside(&it)));
    let words: Vec<_> = excluded.chain(args.texts("paths").iter().map(inside)).collect();
    Ok(Wanted {
        path: on_runner(args, "name")?,
        packing: format!("tar -C / -cf - {}", words.join(" ")),
        recipients: args.texts("recipients"),
        about: args.get("about").map(Value::to_json).unwrap_or_default(),
    })
}

fn decide(wanted: &Wanted, setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let shown = wanted.path.display();
    match facts.live(&Existing(wanted.path.clone()))?.as_ref() {
        Some(Ok(())) => return Ok(Decision::done(format!("{shown} is a backup already"))),
        Some(Err(why)) => {
            return Err(Halt::refuse(format!(
                "{shown} exists, and {why}; move it away, or give another name"
            )));
        }
        None => {}
    }
    let (source, warning) = source(setting, facts)?;
    let to = Stored(wanted.path.clone());
    let download = Download { access: setting.access.clone(), url: source.url.clone(), to };
    let what = format!("a backup to {shown} on this machine{warning}");
    let change = Change::new(format!("would save {what}"), format!("saved and verified {what}"));
    let pack = Pack { download, revision: source.status.header.revision.0, wanted: wanted.clone() };
    Ok(change.change("backup", shown.to_string()).action(pack).into())
}

/// With why it is no backup, if it is none. One that is encrypted is taken at its word.
#[derive(Clone, Debug)]
struct Existing(PathBuf);

#[async_trait]
impl LiveQuestion for Existing {
    type Answer = Option<Result<(), String>>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, _: &Reader) -> Result<Self::Answer, Failure> {
        let check = || match archive::is_encrypted(&self.0)? || verify(&self.0)?.revision.is_some()
        {
            true => Ok(()),
            false => Err(io::Error::other("it is only a snapshot, not a backup")),
        };
        Ok(self.0.exists().then(|| block_in_place(check).map_err(|error| error.to_string())))
    }
}

fn verify(path: &Path) -> io::Result<Index> {
    archive::open(path, None, private_file_beside(path)?.as_file_mut())
}

struct Pack {
    download: Download,
    revision: u64,
    wanted: Wanted,
}

#[async_trait]
impl Action for Pack {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let files =
            writer.must("pack the host's files", Request::new(&self.wanted.packing)).await?;
        if files.truncated {
            return Err(Failure::new(
                "the host's files are over 64 MiB; leave the large ones out with `exclude`",
            ));
        }
        let taken = Timestamp::now();
        let (snapshot, _) = self.download.verified(writer).await?;
        block_in_place(|| self.save(taken, &snapshot, &files.stdout)).map_err(|error| {
            Failure::new(format!("could not save {}: {error}", self.wanted.path.display()))
        })
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.simulate_live(&Existing(self.wanted.path.clone()), Some(Ok(())));
    }
}

impl Pack {
    fn save(&self, taken: Timestamp, snapshot: &NamedTempFile, files: &[u8]) -> io::Result<()> {
        let Wanted { path, recipients, about, .. } = &self.wanted;
        let index = Index {
            format: archive::FORMAT,
            taken,
            revision: Some(self.revision),
            sha256: archive::digest(File::open(snapshot)?)?,
            files_sha256: Some(archive::digest(files)?),
            about: about.clone(),
        };
        let plain = private_file_beside(path)?;
        archive::write(plain.as_file(), &index, &File::open(snapshot)?, files)?;
        verify(plain.path())?;
        if recipients.is_empty() {
            return keep(plain, path);
        }
        let (sealed, arguments) =
            (private_file_beside(path)?, recipients.iter().flat_map(|it| ["--recipient", it]));
        archive::age(&arguments.collect::<Vec<_>>(), plain.path(), &sealed)?;
        keep(sealed, path)
    }
}
