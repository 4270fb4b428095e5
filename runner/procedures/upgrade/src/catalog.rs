//! The releases that a project has: choosing one, and finding a way through several.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use saltern_engine::{
    Fleet, Project, RELEASE_FILE, RELEASES_FOLDER, ReleaseSelector, Shipped, own_releases,
    releases_in,
};
use saltern_journal::PlannedRelease;
use saltern_model::{Code, Diagnostic, FileTree};
use saltern_orchestrator::OptionValues;
use semver::Version;

use crate::manifest::{Release, parse_version};
use crate::nodes;

pub(crate) const KUBERNETES: &str = "kubernetes";
/// Past the newest minor of Kubernetes that ships. A version further on is taken for a slip.
const MOST_UNKNOWN_MINORS: u64 = 12;

/// The project's own come first.
pub(crate) struct Catalog {
    releases: Vec<Release>,
    /// Folders that could not be read. They matter only if no other will do.
    errors: Vec<Diagnostic>,
    /// The same for shipped ones, of which a run has another version.
    lacking: Vec<Diagnostic>,
}

/// Each with its folder.
fn all_in(tree: &dyn FileTree, shipped: &Shipped) -> Vec<(String, Result<Release, Diagnostic>)> {
    let listed = tree.list(RELEASES_FOLDER);
    let folders =
        listed.iter().filter_map(|path| path.strip_suffix(RELEASE_FILE)?.strip_suffix('/'));
    folders.map(|folder| (folder.into(), Release::in_tree(tree, folder, shipped))).collect()
}

fn shipped_releases() -> impl Iterator<Item = Release> {
    let shipped = Shipped::current();
    all_in(&shipped, &shipped).into_iter().filter_map(|(_, release)| release.ok())
}

/// The project's own that can be read, and the shipped ones.
pub(crate) fn usable(project_folder: &Path) -> Vec<Release> {
    let (folders, shipped) = (own_releases(project_folder), Shipped::current());
    folders
        .iter()
        .flat_map(|folder| Release::on_disk(folder, &shipped))
        .chain(shipped_releases())
        .collect()
}

impl Catalog {
    /// With the releases that lie `beside` one that was named.
    pub(crate) fn of(project: &Project, beside: Option<&Path>) -> Self {
        let settings = &project.settings;
        let mut folders = Vec::from_iter(settings.own_release.clone());
        folders.extend(own_releases(&settings.folder));
        folders.extend(beside.and_then(Path::parent).into_iter().flat_map(releases_in));
        // Of a folder and a bundle of one version, only the bundle can be signed.
        folders.sort_by_key(|place| place.is_file() != settings.signers.is_some());
        let shipped = project.shipped();
        let on_disk =
            folders.iter().map(|folder| (String::new(), Release::on_disk(folder, shipped)));
        let mut catalog = Self { releases: Vec::new(), errors: Vec::new(), lacking: Vec::new() };
        for (folder, read) in on_disk.chain(all_in(project.tree.as_ref(), shipped)) {
            match read {
                Ok(release) => catalog.releases.push(release),
                Err(error) if shipped.lacks(&format!("{folder}/{RELEASE_FILE}")) => {
                    catalog.lacking.push(error)
                }
                Err(error) => catalog.errors.push(error),
            }
        }
        catalog
    }

    pub(crate) fn of_product(&self, product: &str) -> impl Iterator<Item = &Release> {
        self.releases.iter().filter(move |release| release.product == product)
    }

    /// Whether a version with no product named can only be one of Kubernetes.
    pub(crate) fn means_kubernetes(&self, product: Option<&str>) -> bool {
        let has_no_other = || self.releases.iter().all(|it| it.product == KUBERNETES);
        product.map_or_else(has_no_other, |name| name == KUBERNETES)
    }

    /// With the minors of Kubernetes up to this one, also those that have no folder.
    pub(crate) fn up_to(mut self, version: &Version, shipped: &Shipped) -> Self {
        let newest = self
            .of_product(KUBERNETES)
            .filter(|it| !it.is_on_disk())
            .map(|it| it.version.minor)
            .max();
        let newest =
            newest.filter(|it| version.major == 1 && version.minor <= it + MOST_UNKNOWN_MINORS);
        let minors = newest.into_iter().flat_map(|newest| newest + 1..=version.minor);
        self.releases.extend(minors.flat_map(|minor| Release::without_notes(minor, shipped)));
        self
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
                format!("; available: {product} {}", Vec::from_iter(versions).join(", "))
            });
            let known: String = known.collect();
            let error = Diagnostic::error(
                Code::UnknownRelease,
                format!("there is no release for version {version}"),
            )
            .hint(format!(
                "put its folder or bundle under {RELEASES_FOLDER}/, or give it with --release{known}"
            ));
            return Err(self.errors.iter().chain(&self.lacking).cloned().chain([error]).collect());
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
    pub(crate) fn path(&self, source: &Version, goal: &Release) -> Option<Vec<&Release>> {
        let mut unseen: Vec<_> = self
            .releases
            .iter()
            .filter(|release| release.product == goal.product && release.version < goal.version)
            .collect();
        unseen.sort_by(|one, other| other.version.cmp(&one.version));
        let mut paths = VecDeque::from([(source, Vec::new())]);
        while let Some((at, path)) = paths.pop_front() {
            if goal.upgrades(at) {
                return Some(path);
            }
            for next in
                unseen.extract_if(.., |release| release.version > *at && release.upgrades(at))
            {
                paths.push_back((&next.version, [path.as_slice(), &[next]].concat()));
            }
        }
        None
    }
}

/// The fleet under the release that a run was started with. `planned` takes in `given`.
pub(crate) async fn reopen(
    fleet: &Arc<Fleet>,
    planned: &mut PlannedRelease,
    folder: Option<&Path>,
    given: &OptionValues,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let selector = |release: Option<&Path>| {
        let (to, product) = (Some(planned.version.to_string()), Some(planned.product.clone()));
        or_setting(
            ReleaseSelector { to, release: release.map(Path::to_owned), product },
            &fleet.project,
        )
    };
    let as_before = selector(folder.or(planned.folder.as_deref()));
    let is_here = folder.is_some() || as_before.release.as_deref().is_some_and(Path::exists);
    let (release, _) = choose(&if is_here { as_before } else { selector(None) }, &fleet.project)?;
    release.check_same_bundle(planned.bundle.as_ref())?;
    release.options.choose(&mut planned.options, given)?;
    release.enter(&*nodes::rejoin(fleet, planned).await, planned)
}

pub(crate) fn newest_shipped() -> ReleaseSelector {
    let newest = shipped_releases().max_by_key(|it| it.version.clone());
    let (to, product) = newest.map(|it| (it.version.to_string(), it.product)).unzip();
    ReleaseSelector { to, product, release: None }
}

/// The flags if they name a release, or else the project's setting.
pub(crate) fn or_setting(selector: ReleaseSelector, project: &Project) -> ReleaseSelector {
    let setting = project.settings.upgrade.clone().unwrap_or_default();
    let product = selector.product.clone().or(setting.product);
    let (to, release) = if selector.to.is_some() || selector.release.is_some() {
        (selector.to, selector.release)
    } else {
        (setting.to, setting.release.clone())
    };
    // The setting's path is the project's. A flag's is the shell's, unless only the project has it.
    let place = |path: PathBuf| {
        Some(project.settings.folder.join(&path))
            .filter(|own| {
                own.exists() && (!path.exists() || setting.release.as_ref() == Some(&path))
            })
            .unwrap_or(path)
    };
    ReleaseSelector { to, release: release.map(place), product }
}

/// A folder or a bundle that a command names. A series stands for its first version, unless `to` says.
pub fn named_release(
    project: &Project,
    place: &Path,
    to: Option<String>,
) -> Result<(Release, Version), Vec<Diagnostic>> {
    let mut selector =
        or_setting(ReleaseSelector { release: Some(place.into()), to, product: None }, project);
    let first =
        Release::on_disk(selector.release.as_deref().unwrap_or(place), project.shipped())?.version;
    (selector.to, selector.product) = (selector.to.or(Some(first.to_string())), None);
    choose(&selector, project)
}

/// Those at hand that `release` upgrades from, one for each version.
pub fn earlier_releases(project: &Project, release: &Release) -> Result<Vec<Release>, Diagnostic> {
    let catalog = Catalog::of(project, release.folder().map(PathBuf::as_path));
    let mut seen = IndexSet::new();
    let is_earlier = |it: &&Release| {
        it.is_on_disk() && it.version < release.version && release.upgrades(&it.version)
    };
    let earlier = catalog
        .of_product(&release.product)
        .filter(is_earlier)
        .filter(|it| seen.insert(&it.version));
    earlier.map(|it| it.clone().opened(&project.settings)).collect()
}

/// The release, opened, and the version to go to.
pub(crate) fn choose(
    selector: &ReleaseSelector,
    project: &Project,
) -> Result<(Release, Version), Vec<Diagnostic>> {
    let (release, version) = find(selector, project)?;
    Ok((release.opened(&project.settings)?, version))
}

fn find(
    selector: &ReleaseSelector,
    project: &Project,
) -> Result<(Release, Version), Vec<Diagnostic>> {
    let to = selector.to.as_deref().map(parse_version).transpose()?;
    let refuse = |message: String, hint| {
        Err(Diagnostic::error(Code::UnknownRelease, message).hint(hint).into())
    };
    match (
        selector
            .release
            .as_deref()
            .map(|folder| Release::on_disk(folder, project.shipped()))
            .transpose()?,
        to,
    ) {
        (None, None) => refuse("no release is named".into(), "give --to VERSION or --release DIR"),
        (None, Some(to)) => {
            let (mut catalog, product) = (Catalog::of(project, None), selector.product.as_deref());
            if catalog.means_kubernetes(product) {
                catalog = catalog.up_to(&to, project.shipped());
            }
            Ok((catalog.find(&to, product)?, to))
        }
        (Some(release), _)
            if selector.product.as_ref().is_some_and(|name| *name != release.product) =>
        {
            refuse(
                format!("that release is for the product {}", release.product),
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
