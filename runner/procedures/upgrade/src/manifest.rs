//! `release.yaml`, and the files that come with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use saltern_engine::{Fleet, Project, RELEASE_FILE, SHIPPED_PREFIX, Shipped, read_if_present};
use saltern_journal::{PlannedBundle, PlannedRelease};
use saltern_model::{Code, Diagnostic, FileTree, Layers, MemoryTree, Position, SourceError, Value};
use saltern_modules::{line_of_key, parse_range, read_versioned};
use saltern_playbook::DiskTree;
use semver::{Version, VersionReq};
use serde::Deserialize;

use crate::options::Options;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "saltern")]
    _runner: Option<String>,
    /// A shipped file of defaults for the other keys.
    extends: Option<String>,
    product: Option<String>,
    version: String,
    from: Option<String>,
    #[serde(alias = "orchestrate")]
    orchestration: Option<String>,
    install: Option<String>,
    given: Option<String>,
    #[serde(default)]
    may_differ: Vec<String>,
    #[serde(rename = "clients")]
    _clients: Option<IndexMap<String, serde::de::IgnoredAny>>,
    observe: Option<String>,
    hosts: Option<Hosts>,
    check: Option<String>,
    checks_ahead: Option<bool>,
    offered: Option<String>,
    worker_lag: Option<u64>,
    end_of_life: Option<Date>,
    #[serde(default)]
    stages: IndexMap<String, String>,
    #[serde(default)]
    options: Options,
    #[serde(rename = "about", alias = "description")]
    _about: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Hosts {
    Roster,
    Nodes,
}

/// What a family of releases has in common.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Family {
    product: Option<String>,
    given: Option<String>,
    orchestration: Option<String>,
    observe: Option<String>,
    hosts: Option<Hosts>,
    check: Option<String>,
    checks_ahead: Option<bool>,
    offered: Option<String>,
    worker_lag: Option<u64>,
    stages: IndexMap<String, String>,
    options: Options,
}

impl Family {
    fn named(name: &str, shipped: &Shipped) -> Result<Self, Diagnostic> {
        let path = format!("releases/{name}.yaml");
        let text = shipped.text(&path).map_err(|error| match error {
            SourceError::OtherVersion(_) => error.into(),
            _ => Diagnostic::error(Code::InvalidFile, format!("a release cannot extend `{name}`"))
                .hint("the only built-in release is `kubeadm`"),
        })?;
        read_versioned(text, &format!("{SHIPPED_PREFIX}{path}"))
    }
}

#[derive(Clone)]
pub struct Release {
    pub product: String,
    /// For a series, its first version.
    pub version: Version,
    /// It was written as `1.34.x`, and serves every patch of that minor.
    pub(crate) is_series: bool,
    /// None for one that can only be installed.
    pub from: Option<VersionReq>,
    pub(crate) orchestration: String,
    /// The SLS that puts it on a host that has no version.
    pub install: Option<String>,
    /// The path of a template that says which hosts `release check` is to invent.
    pub given: Option<String>,
    /// Globs of what an upgraded host need not have in common with a new one.
    pub may_differ: Vec<String>,
    /// A command that prints the version that a host runs.
    pub observe: Option<String>,
    /// Each host is one of the cluster's Nodes, and with no roster they are the hosts.
    pub(crate) is_on_nodes: bool,
    /// The stage that must pass before the first write.
    pub(crate) check: Option<String>,
    /// That stage can also run before the release in front of this one has.
    pub(crate) checks_ahead: bool,
    /// A function that lists the versions of a series that a host can get.
    pub(crate) offered: Option<String>,
    /// Minors by which a worker may stay behind on the way to a later release.
    pub(crate) worker_lag: u64,
    pub(crate) end_of_life: Option<Date>,
    /// What each stage does.
    pub(crate) stages: IndexMap<String, String>,
    pub(crate) options: Options,
    /// Set once a bundle is [opened](Self::opened).
    pub(crate) bundle: Option<PlannedBundle>,
    /// `release.yaml`, and what messages call it.
    pub(crate) text: String,
    pub(crate) file: String,
    /// A bundle has none until it is opened.
    pub(crate) files: Layers,
    /// As messages show them. Empty for one that is shipped.
    roots: Vec<PathBuf>,
}

pub fn parse_version(text: &str) -> Result<Version, Diagnostic> {
    Version::parse(text.trim().trim_start_matches('v')).map_err(|_| {
        Diagnostic::error(Code::InvalidVersion, format!("`{text}` is not a version"))
            .hint("write all three numbers, as in 2.4.0")
    })
}

pub(crate) fn check_product(name: &str) -> Result<(), Diagnostic> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    let error =
        || Diagnostic::error(Code::InvalidProduct, format!("`{name}` cannot name a product"));
    is_plain.then_some(()).ok_or_else(|| error().hint("use letters, digits, `.`, `_` and `-`"))
}

impl Release {
    /// A folder or a bundle. Its states may lie in `states/` or beside `release.yaml`.
    pub(crate) fn on_disk(place: &Path, shipped: &Shipped) -> Result<Self, Diagnostic> {
        let file = place.join(RELEASE_FILE);
        let text = match place.is_file() {
            true => saltern_bundle::peek(place)?.manifest,
            false => read_if_present(&file)?.ok_or_else(|| {
                let missing = if place.exists() { &file } else { place };
                Diagnostic::error(
                    Code::MissingFile,
                    format!("`{}` does not exist", missing.display()),
                )
                .hint(format!("a release is a bundle, or a folder that holds {RELEASE_FILE}"))
            })?,
        };
        let release = Self::read(&text, &file.to_string_lossy(), Layers::default(), shipped)?;
        let release = Self { roots: vec![place.join("states"), place.into()], ..release };
        Ok(if place.is_file() { release } else { release.with_files_in(place) })
    }

    pub(crate) fn with_files_in(mut self, folder: &Path) -> Self {
        let real = [folder.join("states"), folder.into()];
        let tree = |(root, shown): (&PathBuf, &PathBuf)| {
            Arc::new(DiskTree::new(root, &real).shown_as(shown)) as Arc<dyn FileTree>
        };
        self.files = Layers(real.iter().zip(&self.roots).map(tree).collect());
        self.options.place_in(folder);
        self
    }

    /// One in a folder of the state tree, as the shipped ones are.
    pub(crate) fn in_tree(
        tree: &dyn FileTree,
        folder: &str,
        shipped: &Shipped,
    ) -> Result<Self, Diagnostic> {
        let path = format!("{folder}/{RELEASE_FILE}");
        let shown = tree.find(&path)?.shown;
        let layer = |inner: &str| {
            let start = format!("{folder}/{inner}");
            let paths = tree.list(&start);
            let files = paths
                .iter()
                .filter_map(|path| Some((path.strip_prefix(&start)?, tree.read(path).ok()?)));
            Arc::new(MemoryTree::new(
                &format!("{}{inner}", shown.trim_end_matches(RELEASE_FILE)),
                files,
            )) as Arc<dyn FileTree>
        };
        Self::read(
            &String::from_utf8_lossy(&tree.read(&path)?),
            &shown,
            Layers(vec![layer("states/"), layer("")]),
            shipped,
        )
    }

    fn read(text: &str, file: &str, files: Layers, shipped: &Shipped) -> Result<Self, Diagnostic> {
        let (whole, text) = (text, &text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let own: Manifest = read_versioned(text, file)?;
        let at = |key| move |error: Diagnostic| error.at(&line_of_key(text, file, &[key]));
        let family = own.extends.as_deref().map(|name| Family::named(name, shipped)).transpose();
        let mut family = family.map_err(at("extends"))?.unwrap_or_default();
        family.options.0.extend(own.options.0);
        let (version, from) = (own.version, own.from);
        if from.is_none() && own.install.is_none() {
            let error = Diagnostic::error(Code::InvalidFile, "missing field `from`");
            return Err(at("version")(error.hint(
                "add the range of versions that it upgrades from; a product's first release needs only `install`",
            )));
        }
        let product = own.product.or(family.product).ok_or_else(|| {
            let error = Diagnostic::error(Code::InvalidFile, "missing field `product`");
            at("product")(error.hint("add `product: NAME`"))
        })?;
        check_product(&product).map_err(at("product"))?;
        let series = version.strip_suffix(".x").map(|minor| format!("{minor}.0"));
        // A bare version means that version, although Cargo would take it for all that follow.
        let from =
            from.map(|from| if parse_version(&from).is_ok() { format!("={from}") } else { from });
        let orchestration = own.orchestration.or(family.orchestration).unwrap_or("upgrade".into());
        Ok(Self {
            product,
            version: parse_version(series.as_ref().unwrap_or(&version)).map_err(at("version"))?,
            is_series: series.is_some(),
            from: from.map(|it| parse_range(&it)).transpose().map_err(at("from"))?,
            orchestration: orchestration.trim_end_matches(".sls").replace('/', "."),
            install: own.install.map(|it| it.trim_end_matches(".sls").replace('/', ".")),
            given: own.given.or(family.given),
            may_differ: own.may_differ,
            observe: own.observe.or(family.observe),
            is_on_nodes: own.hosts.or(family.hosts) == Some(Hosts::Nodes),
            check: own.check.or(family.check),
            checks_ahead: own.checks_ahead.or(family.checks_ahead).unwrap_or(false),
            offered: own.offered.or(family.offered),
            worker_lag: own.worker_lag.or(family.worker_lag).unwrap_or(0),
            end_of_life: own.end_of_life,
            stages: family.stages.into_iter().chain(own.stages).collect(),
            options: family.options,
            bundle: None,
            text: whole.into(),
            file: file.into(),
            files,
            roots: Vec::new(),
        })
    }

    /// For a minor of Kubernetes that is later than any that ships.
    pub(crate) fn without_notes(minor: u64, shipped: &Shipped) -> Result<Self, Diagnostic> {
        let (before, after) = (minor.saturating_sub(1), minor.saturating_add(1));
        let text =
            format!("extends: kubeadm\nversion: 1.{minor}.x\nfrom: '>=1.{before}.0, <1.{after}.0'");
        Self::read(&text, &format!("{SHIPPED_PREFIX}{RELEASE_FILE}"), Layers::default(), shipped)
    }

    /// Where `release.yaml` has this key.
    pub fn place_of(&self, key: &str) -> Position {
        line_of_key(&self.text, &self.file, &[key])
    }

    /// By program, the versions or ranges that its modules must serve.
    pub fn clients(&self) -> IndexMap<String, Value> {
        // Salt's loader keeps the spelling of `1.30`.
        let all =
            saltern_engine::load_yaml(self.text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let clients = all.get("clients").and_then(Value::as_map).into_iter().flatten();
        clients.map(|(program, versions)| (program.to_string(), versions.clone())).collect()
    }

    /// Its folder or its bundle.
    pub fn folder(&self) -> Option<&PathBuf> {
        self.roots.last()
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        !self.roots.is_empty()
    }

    pub(crate) fn upgrades(&self, version: &Version) -> bool {
        self.from.as_ref().is_some_and(|range| range.matches(version))
    }

    pub(crate) fn offers(&self, version: &Version) -> bool {
        self.version == *version
            || (self.is_series
                && (self.version.major, self.version.minor) == (version.major, version.minor))
    }

    pub fn shown_version(&self) -> String {
        if self.is_series {
            format!("{}.{}.x", self.version.major, self.version.minor)
        } else {
            self.version.to_string()
        }
    }

    /// With no hosts yet.
    pub(crate) fn planned(
        &self,
        version: &Version,
        source: &Version,
        folder: Option<PathBuf>,
    ) -> PlannedRelease {
        PlannedRelease {
            product: self.product.clone(),
            version: version.clone(),
            source: source.clone(),
            hosts: Default::default(),
            folder,
            bundle: self.bundle.clone(),
            observe: self.observe.clone(),
            started: Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
            options: Default::default(),
            nodes: Default::default(),
            left_out: Vec::new(),
            next: Vec::new(),
        }
    }

    /// `project` with this release's files before its own.
    pub fn over(&self, project: &Project) -> Result<Project, Vec<Diagnostic>> {
        project.under(self.files.clone(), &self.roots)
    }

    /// The same hosts, with this release's files before the project's, and `pillar.release` set.
    pub(crate) fn enter(
        &self,
        fleet: &Fleet,
        planned: &PlannedRelease,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        let project = self.over(&fleet.project)?;
        let due = planned.nodes.iter().filter(|(host, _)| planned.hosts.contains_key(*host));
        let control_plane = due.filter(|(_, node)| node.is_control_plane);
        let about = Value::map([
            ("product", Value::from(&planned.product)),
            ("version", planned.version.to_string().into()),
            ("source", planned.source.to_string().into()),
            ("started", planned.started.strftime("%Y%m%dT%H%M%SZ").to_string().into()),
            ("options", self.options.values(&planned.options)),
            ("next", Value::list(planned.next.iter().map(|it| it.version.to_string()))),
            ("left_out", Value::list(&planned.left_out)),
            ("ahead", false.into()),
            ("end_of_life", self.end_of_life.map(|day| day.to_string()).into()),
            ("control_plane", Value::map(control_plane.map(|(host, node)| (host, &node.name)))),
        ]);
        Ok(fleet.with_project(project).with_pillar(&Value::map([("release", about)])))
    }
}
