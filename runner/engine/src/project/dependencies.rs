//! Other people's formulas and modules: what `saltern.yaml` asks for, what the lock file has
//! settled, and where `saltern fetch` has put it. Nothing here fetches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use saltern_bundle::Contents;
use saltern_model::{Code, Diagnostic, Position};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::untrusted::Fence;
use super::{SETTINGS_FILE, Settings, read_if_present};

pub const LOCK_FILE: &str = "saltern.lock";
/// In the project's folder.
pub const STORE: &str = ".saltern/dependencies";
const FORMAT: u32 = 1;

/// One entry of `dependencies`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dependency {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<String>,
    /// A range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A branch, tag or commit, in place of a range.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The folder in it that is the state root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locked {
    /// What saltern.yaml said.
    pub wanted: Dependency,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of its files.
    pub sha256: String,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    format: u32,
    pub dependencies: BTreeMap<String, Locked>,
}

#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// The state root of each dependency.
    pub roots: IndexMap<String, PathBuf>,
    /// In place of the project's own. A git revision has none.
    pub store: Option<PathBuf>,
    pub(super) is_unused: bool,
}

impl Lock {
    pub fn new(dependencies: BTreeMap<String, Locked>) -> Self {
        Self { format: FORMAT, dependencies }
    }

    /// An empty one if there is no such file.
    pub fn read(file: &Path) -> Result<Self, Diagnostic> {
        match read_if_present(file)? {
            Some(text) => Self::parse(&text, &file.to_string_lossy()),
            None => Ok(Self::new(BTreeMap::new())),
        }
    }

    pub fn parse(text: &str, file: &str) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let invalid = |error: Diagnostic| {
            error.hint("take the file from git, or remove it and run `saltern fetch`")
        };
        if saltern_modules::read_versioned::<Head>(text, file).map_err(invalid)?.format > FORMAT {
            let error =
                Diagnostic::error(Code::SalternTooOld, format!("a newer saltern wrote `{file}`"));
            return Err(error.hint("upgrade saltern first"));
        }
        let lock: Self = saltern_modules::read_versioned(text, file).map_err(invalid)?;
        let is_digest =
            |text: &String| text.len() >= 40 && text.chars().all(|it| it.is_ascii_hexdigit());
        for (name, locked) in &lock.dependencies {
            if check_name(name).is_err()
                || !locked.commit.iter().chain([&locked.sha256]).all(is_digest)
            {
                let error = Diagnostic::error(
                    Code::InvalidDependency,
                    format!("the entry {name:?} is damaged"),
                );
                return Err(invalid(error.at(&Position::new(file, 1))));
            }
        }
        Ok(lock)
    }
}

/// It becomes part of a path.
pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    let is_plain =
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    let error =
        || Diagnostic::error(Code::InvalidDependency, format!("{name:?} cannot name a dependency"));
    is_plain.then_some(()).ok_or_else(|| error().hint("use letters, digits, `_` and `-`"))
}

impl Locked {
    /// Each content has a folder of its own, so that `diff` finds that of an earlier revision.
    pub fn place_in(&self, store: &Path, name: &str) -> PathBuf {
        store.join(format!("{name}-{:.12}", self.sha256))
    }

    pub fn is_at(&self, place: &Path) -> bool {
        Contents::of(place, &|_| false).is_ok_and(|found| found.sha256() == self.sha256)
    }
}

/// Adds each dependency's root after the project's own, if it is what the lock file says.
pub(super) fn resolve(
    settings: &mut Settings,
    folder: &Path,
    fence: &Fence,
) -> Result<(), Vec<Diagnostic>> {
    if settings.dependencies.is_empty() || settings.fetched.is_unused {
        return Ok(());
    }
    let lock = Lock::read(fence.admit(&folder.join(LOCK_FILE))?)?;
    let store = settings.fetched.store.clone().unwrap_or_else(|| folder.join(STORE));
    let mut errors = Vec::new();
    for (name, wanted) in &settings.dependencies {
        let absent = |why: String| {
            Diagnostic::error(Code::NotFetched, format!("the dependency `{name}` {why}"))
                .hint("run `saltern fetch`")
        };
        let Some(locked) = lock.dependencies.get(name).filter(|it| it.wanted == *wanted) else {
            errors.push(absent(format!(
                "is missing from {LOCK_FILE}, or differs there from {SETTINGS_FILE}"
            )));
            continue;
        };
        let place = locked.place_in(&store, name);
        if !fence.admit(&place)?.exists() {
            errors.push(absent("has not been fetched".into()));
        } else if !locked.is_at(&place) {
            let message =
                format!("the files of `{name}` in {} do not match {LOCK_FILE}", place.display());
            errors.push(Diagnostic::error(Code::ChecksumDiffers, message)
                .hint("`saltern fetch` puts them back; to change a file, put your own at its path in your state root"));
        }
        settings.states.push(place.clone());
        settings.fetched.roots.insert(name.clone(), place);
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
