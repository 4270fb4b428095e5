//! A dependency's files, from a git repository or an archive.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use saltern_engine::dependencies::{Dependency, Locked};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_modules::program::version_in;
use saltern_modules::{MODULES_FOLDER, parse_range};
use saltern_review::{commit_of, copy_out, git};
use semver::{Version, VersionReq};
use tokio::task::block_in_place;

use crate::download::{download, shown};

const LARGEST_ARCHIVE_MIB: u64 = 256;

pub(crate) struct Source {
    pub(crate) folder: PathBuf,
    pub(crate) version: Option<Version>,
    pub(crate) commit: Option<String>,
}

fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidDependency, message).hint(hint)
}

/// A path starts at `project`.
pub(crate) async fn get(
    project: &Path,
    wanted: &Dependency,
    locked: Option<&Locked>,
    scratch: &Path,
) -> Result<Source, Diagnostic> {
    let range = wanted.version.as_deref().map(parse_range).transpose()?;
    match (&wanted.git, &wanted.archive, &wanted.reference) {
        (Some(_), None, Some(_)) if range.is_some() => {
            Err(invalid("it has both `version` and `ref`", "keep one"))
        }
        (Some(url), None, reference) => {
            block_in_place(|| from_git(project, url, range, reference.as_deref(), locked, scratch))
        }
        (None, Some(url), None) => from_archive(project, url, range, scratch).await,
        (None, Some(_), Some(_)) => Err(invalid("an archive has no `ref`", "leave that out")),
        _ => {
            Err(invalid("a dependency has one source", "give either `git: URL` or `archive: URL`"))
        }
    }
}

fn from_git(
    project: &Path,
    url: &str,
    range: Option<VersionReq>,
    reference: Option<&str>,
    locked: Option<&Locked>,
    scratch: &Path,
) -> Result<Source, Diagnostic> {
    let (clone, folder) = (scratch.join("clone"), scratch.join("files"));
    let failed = |error: io::Error| {
        let message =
            format!("cannot fetch {}: {}", shown(url), error.to_string().replace(url, &shown(url)));
        Diagnostic::error(Code::DownloadFailed, message)
            .hint("check that `git ls-remote` works for it")
    };
    git(project, ["clone", "--quiet", "--bare", "--", url, &clone.to_string_lossy()])
        .map_err(failed)?;
    let (version, revision) = match (locked, reference) {
        (Some(Locked { version, commit: Some(commit), .. }), _) => {
            (version.clone(), commit.clone())
        }
        (_, Some(reference)) => (None, reference.into()),
        (_, None) => {
            let tags = git(&clone, ["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"])
                .map_err(failed)?;
            let (version, tag) =
                newest(&String::from_utf8_lossy(&tags), &range.unwrap_or(VersionReq::STAR))?;
            (Some(version), format!("refs/tags/{tag}"))
        }
    };
    let commit = commit_of(&clone, &revision).map_err(|_| {
        let hint = if locked.is_some() {
            "its history was rewritten; run `saltern fetch --update` to resolve it again"
        } else {
            "name a branch, tag or commit"
        };
        invalid(format!("{} has no `{revision}`", shown(url)), hint)
    })?;
    std::fs::create_dir(&folder)
        .and_then(|()| copy_out(&clone, &commit, &[PathBuf::new()], &folder))
        .map_err(failed)?;
    if folder.join(".gitmodules").exists() {
        return Err(invalid(
            format!("{} has submodules, which are not fetched", shown(url)),
            "use an archive that holds them",
        ));
    }
    Ok(Source { folder, version, commit: Some(commit) })
}

/// Of the tags that are versions, such as `v2.1.0` and `2.1`.
fn newest(tags: &str, range: &VersionReq) -> Result<(Version, String), Diagnostic> {
    let version = |tag: &str| {
        let number = tag.trim_start_matches(['v', 'V']);
        number.parse().or_else(|_| format!("{number}.0").parse()).ok()
    };
    let mut all: Vec<(Version, _)> =
        tags.lines().filter_map(|tag| Some((version(tag)?, tag.to_owned()))).collect();
    all.sort_by(|one, other| other.cmp(one));
    all.iter().find(|(version, _)| range.matches(version)).cloned().ok_or_else(|| {
        let tags: Vec<_> = all.iter().map(|(_, tag)| tag.clone()).collect();
        let hint = match tags.is_empty() {
            true => "it has no tag that is a version; name a branch or commit with `ref`".into(),
            false => format!("it has {}", list_briefly(&tags)),
        };
        invalid(format!("no tag is a version within `{range}`"), hint)
    })
}

async fn from_archive(
    project: &Path,
    url: &str,
    range: Option<VersionReq>,
    scratch: &Path,
) -> Result<Source, Diagnostic> {
    let name = url.split(['?', '#']).next().and_then(|it| it.rsplit('/').next()).unwrap_or(url);
    let version = version_in(name);
    if let Some(range) = range.filter(|range| !version.as_ref().is_some_and(|it| range.matches(it)))
    {
        return Err(invalid(
            format!("the name `{name}` has no version within `{range}`"),
            "correct one of them, or leave `version` out",
        ));
    }
    let is_remote = url.contains("://");
    let (file, folder) = (
        if is_remote { scratch.join("archive") } else { project.join(url) },
        scratch.join("files"),
    );
    if is_remote {
        download(url, &file, LARGEST_ARCHIVE_MIB).await?;
    }
    let folder = block_in_place(|| unpack(&file, folder)).map_err(|error| {
        let hint = format!("it must be a .tar.gz of up to {LARGEST_ARCHIVE_MIB} MiB once unpacked, with no path that leads out");
        invalid(format!("cannot unpack {}: {error}", shown(url)), hint)
    })?;
    Ok(Source { folder, version, commit: None })
}

/// Returns the state root. A forge wraps that in one more folder.
fn unpack(file: &Path, folder: PathBuf) -> io::Result<PathBuf> {
    std::fs::create_dir(&folder)?;
    let mut archive =
        tar::Archive::new(GzDecoder::new(File::open(file)?).take(LARGEST_ARCHIVE_MIB << 20));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if entry.header().entry_type().is_gnu_sparse()
            || name.starts_with('/')
            || !entry.unpack_in(&folder)?
        {
            return Err(io::Error::other(format!("{name:?} is not a plain file inside it")));
        }
    }
    // gzip's checksum comes last.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    if rest.limit() == 0 {
        return Err(io::Error::other("it is too large"));
    }
    let inside = |folder: &Path| {
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()))
    };
    let is_wrapper = |top: &PathBuf| {
        let has_states = inside(top).iter().any(|it| it.extension().is_some_and(|it| it == "sls"));
        top.is_dir()
            && !top.is_symlink()
            && !top.ends_with(MODULES_FOLDER)
            && (!has_states || top.file_name().is_some_and(|it| it.to_string_lossy().contains('.')))
    };
    Ok(match inside(&folder).as_slice() {
        [top] if is_wrapper(top) => top.clone(),
        _ => folder,
    })
}
