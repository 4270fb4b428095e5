//! The digest of a review: its hosts, their states, the commands of their templates, the modules,
//! and the orchestrations and releases.

use std::collections::BTreeMap;
use std::sync::Arc;

use saltern_contract::files::sha256;
use saltern_engine::{Fleet, Project, RUNNER, TemplateCommands};
use saltern_orchestrator::Procedures;

use crate::long_runs::{self, LongRuns};
use crate::orchestrations::orchestrations_among;
use crate::rendered_project::RenderedProject;
use crate::rendering::playbook_names;
use crate::unrendered::{hosts_digest, modules_digest};

/// What follows `sha256:` starts with this. The first kind had no such mark, and bound only states.
const KIND: &str = "00000002";

/// The first digits of each part's own digest come next, so that a refusal can name the part.
const PART_DIGITS: usize = 4;
const PARTS: [&str; 5] = [
    "the hosts, the roster or a setting in saltern.yaml",
    "the loadable modules",
    "the commands that templates run",
    "the states",
    "an orchestration or a release",
];

pub(crate) struct Work {
    pub(crate) side: Arc<RenderedProject>,
    /// The digest of each host's states.
    pub(crate) hosts: BTreeMap<String, String>,
    pub(crate) commands: TemplateCommands,
    pub(crate) long_runs: LongRuns,
}

impl Work {
    /// Of what `diff` is given. With no `sls`: the top file, and every orchestration and release.
    /// `rendered` is the part of an apply, if the caller has it.
    pub(crate) async fn of(
        fleet: &Arc<Fleet>,
        ids: Vec<String>,
        sls: &[String],
        procedures: Procedures,
        rendered: Option<Self>,
    ) -> Option<Self> {
        let names = if sls.is_empty() { playbook_names(&fleet.project) } else { sls.to_vec() };
        let orchestrations = orchestrations_among(fleet, &names).await;
        let plain: Vec<_> = sls.iter().filter(|it| !orchestrations.contains(it)).cloned().collect();
        let mut work = match plain.is_empty() && !sls.is_empty() {
            true => Self {
                side: Arc::new(RenderedProject::of_plans(fleet.clone(), Vec::new())),
                hosts: ids.iter().map(|id| (id.clone(), String::new())).collect(),
                commands: Default::default(),
                long_runs: LongRuns::new(),
            },
            false => match rendered {
                Some(rendered) => rendered,
                None => Self::of_apply(fleet, ids.clone(), &plain).await?,
            },
        };
        let procedures = if sls.is_empty() { procedures } else { Procedures(&[]) };
        work.long_runs = long_runs::of(fleet, &ids, &orchestrations, procedures).await?;
        Some(work)
    }

    /// None unless every host is rendered whole. The fleet must keep inputs.
    pub(crate) async fn of_apply(
        fleet: &Arc<Fleet>,
        ids: Vec<String>,
        sls: &[String],
    ) -> Option<Self> {
        let side = Arc::new(RenderedProject::of_apply(fleet.clone(), sls));
        let digests = fleet.each(ids, |_, id| {
            let side = side.clone();
            async move { Ok(side.render(&id).await?.digest().map(|digest| (id, digest))) }
        });
        let hosts = digests.await.into_iter().map(|it| it.ok().flatten()).collect::<Option<_>>()?;
        Some(Self::of_rendered(side, hosts, fleet.template_commands()))
    }

    pub(crate) fn of_rendered(
        side: Arc<RenderedProject>,
        hosts: BTreeMap<String, String>,
        mut commands: TemplateCommands,
    ) -> Self {
        commands.remove(RUNNER);
        Self { side, hosts, commands, long_runs: LongRuns::new() }
    }

    pub(crate) fn digest(&self, project: &Project) -> String {
        let parts = [
            serde_json::json!([self.hosts.keys().collect::<Vec<_>>(), hosts_digest(project)]),
            modules_digest(project).into(),
            serde_json::json!(self.commands),
            serde_json::json!(self.hosts),
            serde_json::json!(self.long_runs),
        ];
        let parts = parts.map(|part| sha256(part.to_string().as_bytes()));
        let starts: String = parts.iter().map(|it| format!("{it:.PART_DIGITS$}")).collect();
        format!("sha256:{:.64}", format!("{KIND}{starts}{}", sha256(parts.concat().as_bytes())))
    }
}

/// As this saltern spells it. None for one of another kind.
pub(crate) fn parse(typed: &str) -> Option<String> {
    let digits = typed.trim().to_lowercase().replace("sha256:", "");
    (digits.starts_with(KIND) && digits.len() == 64).then(|| format!("sha256:{digits}"))
}

pub(crate) fn differing_parts(one: &str, other: &str) -> Vec<&'static str> {
    let place = |index| "sha256:".len() + KIND.len() + index * PART_DIGITS;
    let differs = |index: &usize| {
        one.get(place(*index)..place(index + 1)) != other.get(place(*index)..place(index + 1))
    };
    (0..PARTS.len()).filter(differs).filter_map(|index| PARTS.get(index).copied()).collect()
}
