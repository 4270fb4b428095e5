//! `--expect`: what was approved is what runs.
//!
//! A template can run commands. So the digest is first confirmed from the saved facts, before any
//! host is reached, and the live hosts must then render what the saved ones did.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_engine::{Approval, Environment, Fleet, Project, SavedFacts, Settings};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_orchestrator::Procedures;

use crate::compare::compare;
use crate::digest::{self, Work};
use crate::fact_source::OfflineHosts;
use crate::long_runs::{LongRun, RELEASES};
use crate::rendered_project::RenderedProject;

const REVIEW_AGAIN: &str = "run `saltern facts save DIR` and review `saltern diff` again";

/// What is about to run.
#[derive(Clone, Copy)]
pub enum Expecting<'a> {
    Apply(&'a [String]),
    Orchestration(&'a [String]),
    Upgrade,
}

/// The digest that `diff` printed.
pub struct ExpectedDigest {
    digest: String,
    procedures: Procedures,
    /// None with no saved facts. Templates may then run no command, and no host may be left out.
    reviewed: Option<Work>,
    /// Its name among the reviewed ones, unless this is an apply.
    long_run: Option<String>,
}

impl ExpectedDigest {
    /// `flags` are the command line's. It makes `environment` fit for the run.
    pub async fn check(
        typed: &str,
        project: &Project,
        procedures: Procedures,
        flags: Settings,
        expecting: Expecting<'_>,
        environment: &mut Environment,
    ) -> Result<Self, Vec<Diagnostic>> {
        let digest = digest::parse(typed).ok_or_else(|| {
            not_approved(
                "the digest is incomplete, or from an earlier saltern whose digests covered less",
            )
            .hint("run `saltern diff` again, and use the digest that it prints")
        })?;
        environment.keeps_inputs = true;
        let (named, long_run): (Vec<&[String]>, _) = match expecting {
            Expecting::Apply(sls) => (vec![sls], None),
            Expecting::Orchestration(sls) => (vec![sls, &[]], Some(sls.join(","))),
            Expecting::Upgrade => (vec![&[]], Some(RELEASES.into())),
        };
        let mut expected = Self { digest, procedures, reviewed: None, long_run };
        if project.settings.facts.as_deref().is_some_and(SavedFacts::exist_in) {
            expected.reviewed =
                Some(expected.find_review(project, flags, &named, environment).await?);
        }
        let commands = match expected.long_run()? {
            // Its templates are approved by their text.
            Some(LongRun { inputs: Some(_), .. }) => None,
            Some(_) => Some(Default::default()),
            None => {
                Some(expected.reviewed.as_ref().map(|it| it.commands.clone()).unwrap_or_default())
            }
        };
        environment.approved_commands = commands.map(Arc::new);
        Ok(expected)
    }

    fn long_run(&self) -> Result<Option<&LongRun>, Diagnostic> {
        let Some(name) = &self.long_run else { return Ok(None) };
        let reviewed = self.reviewed.as_ref().ok_or_else(|| {
            not_approved("there are no saved facts to confirm the digest from")
                .hint("give the same --facts DIR as in the review")
        })?;
        reviewed.long_runs.get(name).map(Some).ok_or_else(|| match name.as_str() {
            RELEASES => not_approved("the review had no release")
                .hint("name it under `upgrade` in saltern.yaml, and review `saltern diff` again"),
            _ => not_approved(&format!(
                "the review did not cover {name} as a standalone orchestration"
            ))
            .hint(format!("review `saltern diff REV {name}`")),
        })
    }

    /// The fleet for an orchestration or an upgrade, once the live hosts are as they were reviewed.
    pub async fn admit(&self, fleet: &Arc<Fleet>) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        let Some((name, reviewed)) = self.long_run.as_ref().zip(self.long_run()?) else {
            return Ok(fleet.clone());
        };
        let hosts = match name == RELEASES && !fleet.has_machines() {
            true => fleet.on_nodes(&fleet.list_nodes().await?).await?.targeted().await?,
            false => fleet.targeted().await?,
        };
        let ids: Vec<_> = hosts.iter().map(|host| host.id.clone()).collect();
        if let Some(id) = ids.iter().find(|id| !reviewed.hosts.contains_key(*id)) {
            return Err(not_approved(&format!("{id} was not among the hosts"))
                .hint(REVIEW_AGAIN)
                .into());
        }
        let fleet = match &reviewed.inputs {
            Some(inputs) => fleet.with_project(inputs.confine(&fleet.project)?),
            None => fleet.clone(),
        };
        // A release is reviewed as if from its first version, and a step that asks the hosts
        // has its answers only at its turn.
        if reviewed.inputs.is_none() {
            let sealed = fleet.with_project(fleet.project.sealed()?);
            let live = LongRun::of(&sealed, &ids, name, self.procedures).await?;
            if let Some((id, _)) =
                live.hosts.iter().find(|(id, it)| reviewed.hosts.get(*id) != Some(it))
            {
                return Err(moved(&fleet, id, &reviewed.side, &live.side).await.into());
            }
        }
        Ok(fleet)
    }

    /// The review may have been of this target, of the project's own, or of all hosts. `named` are
    /// the SLS files that it may have been given.
    async fn find_review(
        &self,
        project: &Project,
        flags: Settings,
        named: &[&[String]],
        environment: &Environment,
    ) -> Result<Work, Vec<Diagnostic>> {
        let environment = Environment { dry_run: false, ..environment.clone() };
        let mut others = Vec::new();
        let mut targets = vec![flags.target.clone(), None, Some("*".into())];
        targets.dedup();
        for target in targets {
            let flags = Settings { target, ..flags.clone() };
            let project = Arc::new(
                Project::open_untrusted(&project.settings.folder, flags, project.extra_modules())?
                    .sharing_secrets_with(project),
            );
            let offline = OfflineHosts::read(&project)?;
            for sls in named {
                let fleet = offline.fleet(&project, &environment);
                let Ok(hosts) = offline.hosts(&fleet).await else { continue };
                let ids = hosts.iter().map(|it| it.id.clone()).collect();
                let Some(work) = Work::of(&fleet, ids, sls, self.procedures, None).await else {
                    continue;
                };
                match work.digest(&project) {
                    same if same == self.digest => return Ok(work),
                    other => others.push(other),
                }
            }
        }
        let nearest =
            others.into_iter().min_by_key(|it| digest::differing_parts(&self.digest, it).len());
        Err(refusal(&self.digest, nearest.as_deref()).into())
    }
}

fn not_approved(why: &str) -> Diagnostic {
    Diagnostic::error(
        Code::UnexpectedWork,
        format!("this is not the work that was approved: {why}"),
    )
}

fn refusal(approved: &str, actual: Option<&str>) -> Diagnostic {
    let why = match actual.map(|it| digest::differing_parts(approved, it)) {
        None => "it has an error, or a lookup with no saved answer".into(),
        Some(parts) if parts.is_empty() => "its digest differs".into(),
        Some(parts) => format!("it differs in {}", parts.join(", and in ")),
    };
    not_approved(&why).hint("`saltern diff REV`, with the approved commit, shows what has changed; use the review's SLS, --facts and --pillar")
}

#[async_trait]
impl Approval for ExpectedDigest {
    /// Renders the work as `diff` did, with placeholders for encrypted values, but from live hosts.
    async fn confirm(
        &self,
        fleet: &Arc<Fleet>,
        answering: Vec<String>,
        targeted: usize,
        sls: &[String],
    ) -> Result<(), Vec<Diagnostic>> {
        if answering.len() < targeted {
            let message =
                "the digest cannot be confirmed without every host, so nothing was changed";
            let error = Diagnostic::error(Code::HostUnreachable, message);
            return Err(error.hint("bring the host back, or give a narrower --target").into());
        }
        let sealed = fleet.with_project(fleet.project.sealed()?);
        let live = match self.reviewed {
            Some(_) => Work::of_apply(&sealed, answering, sls).await,
            None => Work::of(&sealed, answering, sls, self.procedures, None).await,
        };
        let live = live.ok_or_else(|| refusal(&self.digest, None))?;
        let Some(reviewed) = &self.reviewed else {
            let actual = live.digest(&fleet.project);
            return if actual == self.digest {
                Ok(())
            } else {
                Err(refusal(&self.digest, Some(&actual)).into())
            };
        };
        match live.hosts.iter().find(|(id, it)| reviewed.hosts.get(*id) != Some(it)) {
            None => Ok(()),
            Some((id, _)) if reviewed.hosts.contains_key(id) => {
                Err(moved(fleet, id, &reviewed.side, &live.side).await.into())
            }
            Some((id, _)) => Err(not_approved(&format!("{id} was not among the hosts"))
                .hint(REVIEW_AGAIN)
                .into()),
        }
    }
}

async fn moved(
    fleet: &Fleet,
    id: &str,
    saved: &RenderedProject,
    live: &RenderedProject,
) -> Diagnostic {
    let [saved, live] =
        [saved.render(id).await, live.render(id).await].map(|it| it.unwrap_or_default().work);
    let differences = compare(&saved, &live, true, &fleet.project.secrets);
    let states =
        list_briefly(&differences.iter().map(|it| format!("`{}`", it.id)).collect::<Vec<_>>());
    not_approved(&format!("{id} no longer matches its saved facts, which changes {states}"))
        .hint(REVIEW_AGAIN)
}
