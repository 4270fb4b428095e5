//! `fetch`: settling each dependency in the lock file, and putting its files in the project's store.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use saltern_bundle::{Contents, large_temporary_folder};
use saltern_engine::dependencies::{Dependency, LOCK_FILE, Lock, Locked, STORE, check_name};
use saltern_engine::{Project, SETTINGS_FILE};
use saltern_model::{Code, Diagnostic, clean_path, did_you_mean};
use saltern_modules::MODULES_FOLDER;
use semver::Version;
use serde::Serialize;

use crate::sources;

#[derive(Default)]
pub struct Fetch {
    /// These are settled anew. An empty list means all.
    pub update: Option<Vec<String>>,
    /// The lock file must stay as it is.
    pub is_locked: bool,
    /// Git revisions of the project, whose dependencies are fetched too.
    pub revisions: Vec<String>,
}

#[derive(Serialize)]
pub struct Fetched {
    pub name: String,
    pub version: Option<Version>,
    pub commit: Option<String>,
    pub sha256: String,
    /// `added`, `updated`, `removed`, `fetched` or `unchanged`
    pub result: &'static str,
}

/// The lock file is written last, and only if every dependency could be had.
pub async fn fetch(project: &Project, options: &Fetch) -> Result<Vec<Fetched>, Diagnostic> {
    let (folder, wanted) =
        (&Path::new(".").join(&project.settings.folder), &project.settings.dependencies);
    let file = project.settings.folder.join(LOCK_FILE);
    let before = Lock::read(&file)?;
    if let Some(name) = options.update.iter().flatten().find(|name| !wanted.contains_key(*name)) {
        return Err(Diagnostic::error(
            Code::InvalidDependency,
            format!("{SETTINGS_FILE} has no dependency `{name}`"),
        )
        .hint(did_you_mean(name, wanted.keys()).unwrap_or("add it under `dependencies`".into())));
    }
    let kept = |name: &String| {
        let is_updated =
            options.update.as_ref().is_some_and(|it| it.is_empty() || it.contains(name));
        before
            .dependencies
            .get(name)
            .filter(|it| Some(&it.wanted) == wanted.get(name) && !is_updated)
    };
    let stale = wanted.keys().chain(before.dependencies.keys()).find(|name| kept(name).is_none());
    if let Some(name) = stale.filter(|_| options.is_locked) {
        return Err(Diagnostic::error(
            Code::NotFetched,
            format!("{LOCK_FILE} and {SETTINGS_FILE} differ on `{name}`"),
        )
        .hint("run `saltern fetch` without --locked, and commit the lock file"));
    }
    let (mut settled, mut done) = (BTreeMap::new(), Vec::new());
    let mut report = |name: &String, locked: &Locked, result| {
        let Locked { version, commit, sha256, .. } = locked.clone();
        done.push(Fetched { name: name.clone(), version, commit, sha256, result });
    };
    for (name, dependency) in wanted {
        let getting = get(folder, name, dependency, kept(name)).await;
        let (locked, was_there) =
            getting.map_err(|error| error.at(&project.setting(&["dependencies", name])))?;
        let result = match before.dependencies.get(name) {
            None => "added",
            Some(earlier) if *earlier != locked => "updated",
            Some(_) if was_there => "unchanged",
            Some(_) => "fetched",
        };
        report(name, &locked, result);
        settled.insert(name.clone(), locked);
    }
    let removed = before.dependencies.iter().filter(|(name, _)| !wanted.contains_key(*name));
    removed.for_each(|(name, locked)| report(name, locked, "removed"));
    for revision in &options.revisions {
        for (name, locked) in &lock_of(folder, revision)?.dependencies {
            get(folder, name, &locked.wanted, Some(locked)).await?;
        }
    }
    let after = Lock::new(settled);
    if after != before {
        let text = serde_yaml::to_string(&after).unwrap_or_default();
        fs::write(&file, format!("# Written by `saltern fetch`. Commit it.\n{text}"))
            .map_err(|error| unwritable(&file, &error))?;
    }
    Ok(done)
}

fn lock_of(folder: &Path, revision: &str) -> Result<Lock, Diagnostic> {
    let commit = saltern_review::commit_of(folder, revision)?;
    let text =
        saltern_review::git(folder, ["cat-file", "blob", &format!("{commit}:./{LOCK_FILE}")]);
    text.map_or(Ok(Lock::new(BTreeMap::new())), |it| {
        Lock::parse(&String::from_utf8_lossy(&it), &format!("{revision}:{LOCK_FILE}"))
    })
}

/// With whether the store had it already. What is `locked` must come out the same.
async fn get(
    folder: &Path,
    name: &str,
    wanted: &Dependency,
    locked: Option<&Locked>,
) -> Result<(Locked, bool), Diagnostic> {
    check_name(name)?;
    let store = folder.join(STORE);
    if let Some(locked) = locked.filter(|it| it.is_at(&it.place_in(&store, name))) {
        return Ok((locked.clone(), true));
    }
    let scratch = large_temporary_folder()?;
    let source = sources::get(folder, wanted, locked, scratch.path()).await?;
    let unusable = |cause: String| {
        Diagnostic::error(Code::InvalidDependency, format!("`{name}` cannot be used: {cause}"))
            .hint("`root` names the folder in it that holds the states")
    };
    let inner = wanted.root.as_deref().unwrap_or_default();
    let root = clean_path(inner).ok().and_then(|it| source.folder.join(it).canonicalize().ok());
    let root = root.filter(|it| source.folder.canonicalize().is_ok_and(|top| it.starts_with(top)));
    let root = root.ok_or_else(|| unusable(format!("it has no folder `{inner}`")))?;
    let contents = Contents::of(&root, &|_| false).map_err(|error| unusable(error.to_string()))?;
    let is_module = contents.0.contains_key("module.yaml");
    if !is_module
        && !contents.0.keys().any(|it| {
            it.ends_with(".sls") || it.ends_with(".jinja") || it.starts_with(MODULES_FOLDER)
        })
    {
        return Err(unusable("it has no SLS file, template or module".into()));
    }
    let storing = || {
        fs::create_dir_all(&store)?;
        fs::write(store.join(".gitignore"), "*\n")?;
        let part = tempfile::tempdir_in(&store)?;
        let inner = if is_module { format!("{MODULES_FOLDER}/{name}") } else { String::new() };
        contents.copy(&root, &part.path().join(inner))?;
        Ok((Contents::of(part.path(), &|_| false)?.sha256(), part))
    };
    let (sha256, part) = storing().map_err(|error| unwritable(&store, &error))?;
    let found =
        Locked { wanted: wanted.clone(), version: source.version, commit: source.commit, sha256 };
    if let Some(locked) = locked.filter(|it| it.sha256 != found.sha256) {
        let message = format!(
            "the files of `{name}` now have the digest {}, and {LOCK_FILE} has {}",
            found.sha256, locked.sha256
        );
        return Err(Diagnostic::error(Code::ChecksumDiffers, message).hint(format!(
            "find out why its source has changed; `saltern fetch --update {name}` accepts that"
        )));
    }
    let place = found.place_in(&store, name);
    let _ = fs::remove_dir_all(&place);
    fs::rename(part.path(), &place).map_err(|error| unwritable(&place, &error))?;
    Ok((found, false))
}

fn unwritable(file: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::UnwritableFile, format!("cannot write `{}`: {error}", file.display()))
        .hint("check that the project's folder is writable and has free space")
}
