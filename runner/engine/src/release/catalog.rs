//! The releases that a project has: choosing one, and finding a way through several.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use saltern_model::{Code, Diagnostic, FileTree};
use semver::Version;
use serde::Deserialize;

use super::manifest::{FILE, Release, parse_version};
use super::{Given, nodes};
use crate::journal::Plan;
use crate::project::shipped::shipped;
use crate::{Fleet, Project};

const FOLDER: &str = "releases";

/// Which release: from the flags, or from `upgrade` in `saltern.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    pub to: Option<String>,
    pub release: Option<PathBuf>,
    pub product: Option<String>,
}

/// The project's own come first.
pub(super) struct Catalog {
    releases: Vec<Release>,
    /// Folders that could not be read. They matter only if no other will do.
    errors: Vec<Diagnostic>,
}

/// The release folders in `folder`, or one level further down, as in `acme/2.4.2`.
pub(super) fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| -> Vec<PathBuf> {
        let names = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
        names.map(|entry| folder.join(entry.file_name())).collect()
    };
    let each = inside(folder)
        .into_iter()
        .flat_map(|one| if one.join(FILE).exists() { vec![one] } else { inside(&one) });
    let mut folders: Vec<_> = each.filter(|one| one.join(FILE).exists()).collect();
    folders.sort();
    folders
}

pub(crate) fn own_folders(project_folder: &Path) -> Vec<PathBuf> {
    folders_in(&project_folder.join(FOLDER))
}

fn all_in(tree: &dyn FileTree) -> Vec<Result<Release, Diagnostic>> {
    let listed = tree.list(FOLDER);
    let folders = listed.iter().filter_map(|path| path.strip_suffix(FILE)?.strip_suffix('/'));
    folders.map(|folder| Release::in_tree(tree, folder)).collect()
}

/// The project's own that can be read, and the shipped ones.
pub(super) fn usable(project_folder: &Path) -> Vec<Release> {
    let own = own_folders(project_folder).into_iter().map(|folder| Release::on_disk(&folder));
    own.chain(all_in(&shipped())).flatten().collect()
}

impl Catalog {
    /// With the releases that lie `beside` one that was named.
    pub(super) fn of(project: &Project, beside: Option<&Path>) -> Self {
        let mut folders = own_folders(&project.settings.folder);
        folders.extend(beside.and_then(Path::parent).into_iter().flat_map(folders_in));
        let on_disk = folders.iter().map(|folder| Release::on_disk(folder));
        let (mut releases, mut errors) = (Vec::new(), Vec::new());
        for read in on_disk.chain(all_in(project.tree.as_ref())) {
            read.map_or_else(|error| errors.push(error), |release| releases.push(release));
        }
        Self { releases, errors }
    }

    fn find(&self, version: &Version, product: Option<&str>) -> Result<Release, Vec<Diagnostic>> {
        let of_product = self
            .releases
            .iter()
            .filter(|release| product.is_none_or(|name| release.product == name));
        let mut offers = of_product.clone().filter(|release| release.offers(version));
        let Some(first) = offers.next() else {
            let mut known = IndexMap::<_, IndexSet<_>>::new();
            for release in of_product {
                known.entry(&release.product).or_default().insert(release.shown_version());
            }
            let known = known.into_iter().map(|(product, versions)| {
                format!("; there are {product} {}", Vec::from_iter(versions).join(", "))
            });
            let known: String = known.collect();
            let error = Diagnostic::error(
                Code::UnknownRelease,
                format!("there is no release for version {version}"),
            )
            .hint(format!("put its folder under {FOLDER}/, or give it with --release DIR{known}"));
            return Err(self.errors.iter().cloned().chain([error]).collect());
        };
        // A broken folder may be the one that was meant, so no shipped release takes its place.
        if !first.is_on_disk() && product.is_none() && !self.errors.is_empty() {
            return Err(self.errors.clone());
        }
        let is_rival = |other: &&Release| {
            other.product != first.product && other.is_on_disk() == first.is_on_disk()
        };
        match offers.find(is_rival) {
            None => Ok(first.clone()),
            Some(other) => {
                let message = format!(
                    "both {} and {} have a version {version}",
                    first.product, other.product
                );
                Err(Diagnostic::error(Code::UnknownRelease, message)
                    .hint("name one with --product")
                    .into())
            }
        }
    }

    /// The fewest releases that lead from `source` to one that `goal` can upgrade.
    pub(super) fn path(&self, source: &Version, goal: &Release) -> Option<Vec<&Release>> {
        let mut unseen: Vec<_> = self
            .releases
            .iter()
            .filter(|release| release.product == goal.product && release.version < goal.version)
            .collect();
        unseen.sort_by(|one, other| other.version.cmp(&one.version));
        let mut paths = VecDeque::from([(source, Vec::new())]);
        while let Some((at, path)) = paths.pop_front() {
            if goal.from.matches(at) {
                return Some(path);
            }
            for next in
                unseen.extract_if(.., |release| release.version > *at && release.from.matches(at))
            {
                paths.push_back((&next.version, [path.as_slice(), &[next]].concat()));
            }
        }
        None
    }
}

impl Wanted {
    pub(crate) fn newest_shipped() -> Self {
        let newest = all_in(&shipped()).into_iter().flatten().max_by_key(|it| it.version.clone());
        let (to, product) = newest.map(|it| (it.version.to_string(), it.product)).unzip();
        Self { to, product, release: None }
    }

    /// The flags if they name a release, or else the project's setting.
    pub(super) fn or_setting(self, project: &Project) -> Self {
        let setting = project.settings.upgrade.clone().unwrap_or_default();
        let product = self.product.clone().or(setting.product);
        let (to, release) = if self.to.is_some() || self.release.is_some() {
            (self.to, self.release)
        } else {
            (setting.to, setting.release)
        };
        // A flag's path is the shell's, unless only the project has it.
        let place = |path: PathBuf| {
            Some(project.settings.folder.join(&path))
                .filter(|own| own.exists() && !path.exists())
                .unwrap_or(path)
        };
        Self { to, release: release.map(place), product }
    }

    /// The release, and the version to go to.
    pub(super) fn choose(&self, project: &Project) -> Result<(Release, Version), Vec<Diagnostic>> {
        let to = self.to.as_deref().map(parse_version).transpose()?;
        let refuse = |message: String, hint| {
            Err(Diagnostic::error(Code::UnknownRelease, message).hint(hint).into())
        };
        match (self.release.as_deref().map(Release::on_disk).transpose()?, to) {
            (None, None) => {
                refuse("no release is named".into(), "give --to VERSION or --release DIR")
            }
            (None, Some(to)) => {
                Ok((Catalog::of(project, None).find(&to, self.product.as_deref())?, to))
            }
            (Some(release), _)
                if self.product.as_ref().is_some_and(|name| *name != release.product) =>
            {
                refuse(
                    format!("that release is one of {}", release.product),
                    "give the right folder with --release",
                )
            }
            (Some(release), Some(to)) if release.offers(&to) => Ok((release, to)),
            (Some(release), None) if !release.is_series => Ok((release.clone(), release.version)),
            (Some(release), _) => refuse(
                format!("that release is for version {}", release.shown_version()),
                "give a version that it has with --to",
            ),
        }
    }
}

/// The fleet under the release that a run was started with, if it was. The plan takes in `given`.
pub(crate) async fn reopen(
    fleet: &Arc<Fleet>,
    plan: &mut Plan,
    folder: Option<&Path>,
    given: &Given,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let Some(planned) = plan.release.as_mut().map(Arc::make_mut) else {
        let error = Diagnostic::error(Code::InvalidOption, "only an upgrade has options")
            .hint("leave --set out");
        return if given.values.is_empty() { Ok(fleet.clone()) } else { Err(error.into()) };
    };
    let wanted = |release: Option<&Path>| {
        let (to, product) = (Some(planned.version.to_string()), Some(planned.product.clone()));
        Wanted { to, release: release.map(Path::to_owned), product }.or_setting(&fleet.project)
    };
    let as_before = wanted(folder.or(planned.folder.as_deref()));
    let is_here = folder.is_some() || as_before.release.as_deref().is_some_and(Path::exists);
    let (release, _) = if is_here { as_before } else { wanted(None) }.choose(&fleet.project)?;
    release.options.choose(&mut planned.options, given)?;
    release.enter(&*nodes::rejoin(fleet, planned).await, planned)
}
