//! A git revision of the project, in a private folder. The working tree and index are only read.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use saltern_model::{Code, Diagnostic};
use tempfile::TempDir;

pub(crate) struct Revision {
    copy: TempDir,
    /// The repository's top folder.
    top: PathBuf,
    /// What was copied, by its path from there.
    wanted: Vec<PathBuf>,
}

impl Revision {
    /// Copies what `revision` has under `folder` and under each of `paths`.
    pub(crate) fn check_out(
        revision: &str,
        folder: &Path,
        paths: &[PathBuf],
    ) -> Result<Self, Diagnostic> {
        let here = Path::new(".").join(folder);
        let top = git(&here, ["rev-parse", "--show-toplevel"]).map_err(|cause| {
            Diagnostic::error(
                Code::NoRepository,
                format!("`{}` is not in a git repository: {cause}", here.display()),
            )
            .hint("run `saltern diff` in a checkout, or name one with -C DIR")
        })?;
        let top = PathBuf::from(OsStr::from_bytes(top.trim_ascii_end()));
        let commit = commit_of(&top, revision)?;
        let failed = |error: io::Error| {
            Diagnostic::error(
                Code::UnreadableRevision,
                format!("cannot read `{revision}`: {error}"),
            )
            .hint("check `git status`, any submodules, and the free space in the temporary folder")
        };
        let mut this = Self { copy: TempDir::new().map_err(failed)?, top, wanted: Vec::new() };
        this.wanted = paths.iter().chain([&here]).filter_map(|path| this.within(path)).collect();
        copy_out(&this.top, &commit, &this.wanted, this.copy.path()).map_err(failed)?;
        Ok(this)
    }

    fn within(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new(".").join(path).canonicalize().ok()?.strip_prefix(&self.top).ok()?.into())
    }

    /// Where the revision has this path of the working tree. One outside the repository stays.
    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        self.within(path).map_or(path.into(), |inside| self.copy.path().join(inside))
    }

    /// The path from the repository's top, of a file on either side.
    pub(crate) fn in_repository(&self, path: &Path) -> Option<PathBuf> {
        let in_copy = || {
            Some(
                path.canonicalize()
                    .ok()?
                    .strip_prefix(self.copy.path().canonicalize().ok()?)
                    .ok()?
                    .into(),
            )
        };
        in_copy().or_else(|| self.within(path))
    }

    /// The files that were added, removed or changed since. Those that git ignores do not count.
    pub(crate) fn edited(&self) -> io::Result<BTreeSet<PathBuf>> {
        let listing =
            git(&self.top, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let listed = listing
            .split(|byte| *byte == 0)
            .filter(|it| !it.is_empty())
            .map(|it| Path::new(OsStr::from_bytes(it)));
        let mut paths = BTreeSet::new();
        for path in listed.filter(|path| self.wanted.iter().any(|it| path.starts_with(it))) {
            add_files(&self.top, path, &mut paths)?;
        }
        add_files(self.copy.path(), Path::new(""), &mut paths)?;
        paths.retain(|path| {
            as_git_sees(&self.top.join(path)) != as_git_sees(&self.copy.path().join(path))
        });
        Ok(paths)
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        path.starts_with(self.copy.path())
    }

    /// A text with the private folder's name taken out of it.
    pub(crate) fn unplaced(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.copy.path().display()), "")
    }
}

pub fn commit_of(repository: &Path, revision: &str) -> Result<String, Diagnostic> {
    let commit = git(
        repository,
        ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")],
    );
    commit.map(|it| String::from_utf8_lossy(&it).trim().into()).map_err(|_| {
        Diagnostic::error(Code::UnknownRevision, format!("git has no commit `{revision}`"))
            .hint("name a branch, tag or commit; in a shallow clone, fetch it first")
    })
}

/// git lists a submodule as one entry.
fn add_files(top: &Path, path: &Path, files: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    if !top.join(path).symlink_metadata().is_ok_and(|it| it.is_dir()) {
        files.insert(path.into());
        return Ok(());
    }
    for entry in top.join(path).read_dir()? {
        let name = entry?.file_name();
        if name != ".git" {
            add_files(top, &path.join(name), files)?;
        }
    }
    Ok(())
}

/// Whether it is a link, whether it is a program, and its target or its bytes.
fn as_git_sees(path: &Path) -> Option<(bool, bool, Vec<u8>)> {
    let found = path.symlink_metadata().ok()?;
    if found.is_symlink() {
        return Some((true, false, fs::read_link(path).ok()?.as_os_str().as_bytes().into()));
    }
    let bytes = found.is_file().then(|| fs::read(path).ok())??;
    Some((false, found.mode() & 0o100 != 0, bytes))
}

pub(crate) fn is_ignored(file: &Path) -> bool {
    let (folder, name) = (file.parent().unwrap_or(file), file.file_name().unwrap_or_default());
    git(folder, ["check-ignore", "-q", "--", &name.to_string_lossy()]).is_ok()
}

fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A partial clone would fetch what it lacks, and `diff` promises to need no network.
    command.arg("-C").arg(folder).env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    command
}

pub fn git<const N: usize>(folder: &Path, args: [&str; N]) -> io::Result<Vec<u8>> {
    let output = git_command(folder).args(args).output()?;
    let said = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    if output.status.success() { Ok(output.stdout) } else { Err(said()) }
}

/// Takes the stored bytes, so that no filter or hook runs. Links come last, so that nothing is
/// written through one.
pub fn copy_out(
    repository: &Path,
    commit: &str,
    wanted: &[PathBuf],
    target: &Path,
) -> io::Result<()> {
    let listing = git(repository, ["ls-tree", "-r", "-z", "--full-tree", commit])?;
    let mut reader = git_command(repository)
        .args(["cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut requests, replies) = reader
        .stdin
        .take()
        .zip(reader.stdout.take())
        .ok_or_else(|| io::Error::other("git has no pipes"))?;
    let (mut replies, mut links) = (BufReader::new(replies), Vec::new());
    for (mode, object, path) in listing.split(|byte| *byte == 0).filter_map(entry) {
        if !wanted.iter().any(|wanted| path.starts_with(wanted) || wanted.starts_with(path)) {
            continue;
        }
        let place = target.join(path);
        place.parent().map(fs::create_dir_all).transpose()?;
        if mode == "160000" {
            if repository.join(path).join(".git").exists() {
                copy_out(&repository.join(path), object, &[PathBuf::new()], &place)?;
            }
            continue;
        }
        writeln!(requests, "{object}")?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let mut blob = (&mut replies)
            .take(size.ok_or_else(|| io::Error::other(format!("git lacks {}", path.display())))?);
        if mode == "120000" {
            links.push((io::read_to_string(blob)?, place));
        } else {
            let mode = if mode == "100755" { 0o755 } else { 0o644 };
            io::copy(
                &mut blob,
                &mut fs::File::options().write(true).create_new(true).mode(mode).open(place)?,
            )?;
        }
        replies.read_line(&mut header)?;
    }
    drop(requests);
    reader.wait()?;
    links.into_iter().try_for_each(|(destination, place)| symlink(destination, place))
}

/// "MODE TYPE OBJECT\tPATH"
fn entry(line: &[u8]) -> Option<(&str, &str, &Path)> {
    let mut halves = line.splitn(2, |byte| *byte == b'\t');
    let mut fields = std::str::from_utf8(halves.next()?).ok()?.split(' ');
    let path = Path::new(OsStr::from_bytes(halves.next()?));
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    Some((fields.next()?, fields.nth(1)?, path)).filter(|_| stays_inside)
}
