//! Reading and writing the folder of saved facts.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use jiff::civil::Date;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use saltern_model::{Code, Diagnostic, FileTree, Position};
use saltern_playbook::DiskTree;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{SavedCluster, SavedFacts, SavedHost, SavedObservations};
use crate::fleet::pool::in_parallel;

/// Facts with no observations are still written as format 1, which older versions read.
const FORMAT: u32 = 2;
const INDEX: &str = "facts.json";
const OBSERVED_CLUSTER: &str = "observed/cluster.json";
const SCHEMAS: &str = "schemas.json";

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    saved_on: Date,
    cluster: Option<SavedCluster>,
    /// In the roster's order, which is the order of `mine.get`.
    hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    observed: Vec<String>,
}

impl SavedFacts {
    pub fn exist_in(folder: &Path) -> bool {
        folder.join(INDEX).is_file()
    }

    pub fn read(folder: &Path) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        // As a tree, so that no link leads out of the folder.
        let tree = DiskTree::new(folder, &[]);
        let Head { format } = parse(&tree, folder, INDEX)?;
        if format > FORMAT {
            let message = format!(
                "these facts are in format {format}, and this saltern reads up to {FORMAT}"
            );
            let position = Position::new(folder.join(INDEX).to_string_lossy(), 1);
            return Err(Diagnostic::error(Code::SalternTooOld, message)
                .at(&position)
                .hint("upgrade saltern first"));
        }
        let Index { saved_on, mut cluster, hosts, observed, .. } = parse(&tree, folder, INDEX)?;
        if let Some(cluster) = &mut cluster {
            cluster.schemas = parse(&tree, folder, SCHEMAS)?;
        }
        let hosts = in_parallel(&hosts, |id| parse(&tree, folder, &host_file(id)).map(Arc::new));
        Ok(Self {
            saved_on,
            cluster,
            hosts: hosts.into_iter().collect::<Result<_, _>>()?,
            observed,
        })
    }

    pub fn read_observations(&self, folder: &Path) -> Result<SavedObservations, Diagnostic> {
        if self.observed.is_empty() {
            return Ok(SavedObservations::default());
        }
        let tree = DiskTree::new(folder, &[]);
        let of_host = |id: &String| Ok((id.clone(), parse(&tree, folder, &observed_file(id))?));
        Ok(SavedObservations {
            hosts: self.observed.iter().map(of_host).collect::<Result<_, Diagnostic>>()?,
            cluster: parse(&tree, folder, OBSERVED_CLUSTER)?,
        })
    }

    /// Removes the files of the hosts that `earlier` had and these facts lack, and no others.
    pub fn write(
        &self,
        folder: &Path,
        earlier: Option<&Self>,
        observations: &SavedObservations,
    ) -> Result<(), Diagnostic> {
        for (id, answers) in &observations.hosts {
            write_json(&folder.join(observed_file(id)), answers)?;
        }
        if !self.observed.is_empty() {
            write_json(&folder.join(OBSERVED_CLUSTER), &observations.cluster)?;
        }
        for host in &self.hosts {
            write_json(&folder.join(host_file(&host.id)), host.as_ref())?;
        }
        self.cluster
            .iter()
            .try_for_each(|cluster| write_json(&folder.join(SCHEMAS), &cluster.schemas))?;
        let hosts: Vec<_> = self.hosts.iter().map(|host| host.id.clone()).collect();
        let (cluster, observed) = (self.cluster.clone(), self.observed.clone());
        let format = if observed.is_empty() { 1 } else { FORMAT };
        let index = Index { format, saved_on: self.saved_on, cluster, hosts, observed };
        write_json(&folder.join(INDEX), &index)?;
        let kept = self.files();
        let gone = earlier.iter().flat_map(|it| it.files()).filter(|file| !kept.contains(file));
        gone.map(|file| folder.join(file))
            .try_for_each(|file| fs::remove_file(&file).map_err(|error| unwritable(&file, &error)))
    }

    fn files(&self) -> BTreeSet<String> {
        let hosts = self.hosts.iter().map(|host| host_file(&host.id));
        let cluster = self.observed.first().map(|_| OBSERVED_CLUSTER.into());
        hosts.chain(self.observed.iter().map(|id| observed_file(id))).chain(cluster).collect()
    }

    pub fn host(&self, id: &str) -> Option<&Arc<SavedHost>> {
        self.hosts.iter().find(|host| host.id == id)
    }
}

/// An id may hold anything, so all but plain characters are written as `%XX`.
fn host_file(id: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("hosts/{}.json", utf8_percent_encode(id, UNSAFE))
}

fn observed_file(id: &str) -> String {
    format!("observed/{}", host_file(id))
}

fn parse<T: DeserializeOwned>(tree: &DiskTree, folder: &Path, file: &str) -> Result<T, Diagnostic> {
    let hint = format!("save the facts again with `saltern facts save {}`", folder.display());
    let shown = folder.join(file);
    let bytes = tree.read(file).map_err(|error| {
        Diagnostic::error(
            Code::InvalidFacts,
            format!("no saved facts in `{}`: {error}", folder.display()),
        )
        .hint(&hint)
    })?;
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).map_err(|error| {
        let position =
            Position::new(shown.to_string_lossy(), u32::try_from(error.line()).unwrap_or(1));
        Diagnostic::error(Code::InvalidFacts, format!("these are not saved facts: {error}"))
            .at(&position)
            .hint(hint)
    })
}

fn write_json(file: &Path, data: &impl Serialize) -> Result<(), Diagnostic> {
    let write = || {
        let folder = file.parent().map_or(PathBuf::from("."), |parent| Path::new(".").join(parent));
        fs::create_dir_all(&folder)?;
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        let mut new = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        new.write_all((serde_json::to_string_pretty(data)? + "\n").as_bytes())?;
        new.persist(std::path::absolute(file)?).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| unwritable(file, &error))
}

fn unwritable(file: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(Code::UnwritableFile, format!("cannot write `{}`: {error}", file.display()))
        .hint("choose a folder that you may write to")
}
