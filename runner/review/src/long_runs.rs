//! What the digest binds of orchestrations and releases.
//!
//! A step is rendered at its turn. If it asks the host something, or is a release's, it may then
//! come out otherwise than in the review. Such a run is bound by what it is rendered from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use saltern_contract::files::sha256;
use saltern_engine::{Fleet, Project, RUNNER, Reads, own_releases};
use saltern_model::{Diagnostic, FileTree, VERSION};
use saltern_orchestrator::{Extent, OfflinePlan, Procedures};
use serde::Serialize;

use crate::orchestrations;
use crate::rendered_project::RenderedProject;

/// No SLS can have this name.
pub(crate) const RELEASES: &str = "/releases";

/// By the outermost orchestration's name, or [`RELEASES`].
pub(crate) type LongRuns = BTreeMap<String, LongRun>;

#[derive(Serialize)]
pub(crate) struct LongRun {
    #[serde(skip)]
    pub(crate) side: Arc<RenderedProject>,
    /// The digest of each host's states, the runner's too.
    pub(crate) hosts: BTreeMap<String, String>,
    pub(crate) is_whole: bool,
    pub(crate) inputs: Option<Inputs>,
}

/// Each as a digest.
#[derive(PartialEq, Serialize)]
pub(crate) struct Inputs {
    /// By their paths in the state tree.
    files: BTreeMap<String, String>,
    pillars: Vec<Option<String>>,
    releases: Option<String>,
}

/// `procedures` give the releases.
pub(crate) async fn of(
    fleet: &Arc<Fleet>,
    ids: &[String],
    orchestrations: &[String],
    procedures: Procedures,
) -> Option<LongRuns> {
    let outermost = orchestrations::outermost(fleet, orchestrations, Vec::new()).await;
    let names = outermost.iter().filter_map(|plan| plan.files().next().cloned());
    let settings = &fleet.project.settings;
    let has_releases = settings.upgrade.is_some() || !own_releases(&settings.folder).is_empty();
    let releases = (has_releases && !procedures.0.is_empty()).then(|| RELEASES.into());
    let mut all = LongRuns::new();
    for name in Vec::from_iter(names.chain(releases)) {
        all.insert(name.clone(), LongRun::of(fleet, ids, &name, procedures).await.ok()?);
    }
    Some(all)
}

impl LongRun {
    pub(crate) async fn of(
        fleet: &Arc<Fleet>,
        ids: &[String],
        name: &str,
        procedures: Procedures,
    ) -> Result<Self, Vec<Diagnostic>> {
        let reads = Reads::default();
        let fleet = &fleet.with_project(fleet.project.watched_by(reads.watcher())?);
        let plans = match name {
            RELEASES => orchestrations::of_procedures(fleet, procedures, Extent::All).await,
            name => vec![OfflinePlan::of_orchestration(fleet, name).await],
        };
        let mut steps = plans.iter().flat_map(|plan| &plan.steps);
        let mut is_whole = steps.all(|step| !step.hosts.is_empty());
        let side = Arc::new(RenderedProject::of_plans(fleet.clone(), plans));
        let each = fleet.each(ids.iter().cloned().chain([RUNNER.into()]), |_, id| {
            let side = side.clone();
            async move {
                let rendered = side.render(&id).await?;
                Ok((id, rendered.work.digest(), rendered.is_complete, rendered.has_looked_up))
            }
        });
        let (mut hosts, mut may_vary) = (BTreeMap::new(), name == RELEASES);
        for rendered in each.await {
            let (id, digest, is_complete, has_looked_up) =
                rendered.map_err(|it| it.into_diagnostics())?;
            hosts.insert(id, digest);
            is_whole &= is_complete;
            may_vary |= has_looked_up;
        }
        let read = is_whole.then(|| reads.so_far().into_iter().collect());
        let inputs = match may_vary || !is_whole {
            true => Some(Inputs::of(fleet, ids, read, name == RELEASES).await),
            false => None,
        };
        Ok(Self { side, hosts, is_whole, inputs })
    }
}

impl Inputs {
    /// With no `read`, any file may be.
    async fn of(
        fleet: &Arc<Fleet>,
        ids: &[String],
        read: Option<HashSet<PathBuf>>,
        of_releases: bool,
    ) -> Self {
        let project = &fleet.project;
        let own = own_files(project)
            .filter(|(_, place)| read.as_ref().is_none_or(|it| it.contains(place)));
        let mut pillars = Vec::new();
        for host in ids.iter().filter_map(|id| fleet.hosts.get(id)).chain([&fleet.runner]) {
            let pillar = host.pillar(fleet).await.ok();
            pillars.push(pillar.map(|it| sha256(it.to_json().to_string().as_bytes())));
        }
        Self {
            files: digests(project.tree.as_ref(), own.map(|(path, _)| path)),
            pillars,
            releases: of_releases.then(|| releases_digest(project)),
        }
    }

    /// `project`, where reading any other of its state files is an error.
    pub(crate) fn confine(&self, project: &Project) -> Result<Project, Vec<Diagnostic>> {
        let others = own_files(project).filter(|(path, _)| !self.files.contains_key(path));
        let others = others.filter(|(path, _)| !path.starts_with(saltern_modules::MODULES_FOLDER));
        let others: BTreeSet<_> = others.map(|(_, place)| place).collect();
        project.watched_by(Arc::new(move |place| !others.contains(&place)))
    }
}

/// Each with its place on disk.
fn own_files(project: &Project) -> impl Iterator<Item = (String, PathBuf)> {
    let paths = project.tree.list("").into_iter();
    paths.filter_map(|path| Some((path.clone(), project.tree.find(&path).ok()?.on_disk?)))
}

fn digests(tree: &dyn FileTree, paths: impl Iterator<Item = String>) -> BTreeMap<String, String> {
    // A payload may be too large to be read whole.
    let streamed = |path: &str| saltern_bundle::sha256_of(&tree.find(path).ok()?.on_disk?).ok();
    let digest =
        |path: &str| streamed(path).unwrap_or_else(|| sha256(&tree.read(path).unwrap_or_default()));
    paths.map(|path| (path.clone(), digest(&path))).collect()
}

/// The shipped ones count by saltern's version.
fn releases_digest(project: &Project) -> String {
    let (folder, named) =
        (&project.settings.folder, project.settings.upgrade.clone().unwrap_or_default());
    let folders =
        own_releases(folder).into_iter().chain(named.release.iter().map(|it| folder.join(it)));
    let trees = folders.map(|folder| saltern_engine::release_files(&folder));
    let files: Vec<_> = trees.map(|tree| digests(&tree, tree.list("").into_iter())).collect();
    sha256(
        serde_json::json!([VERSION, named.to, named.product, named.release, files])
            .to_string()
            .as_bytes(),
    )
}
