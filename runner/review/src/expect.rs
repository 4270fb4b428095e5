//! `apply --expect`: what was approved is what runs.
//!
//! A template can run commands. So the digest is first confirmed from the saved facts, before any
//! host is reached, and the live hosts must then render what the saved ones did.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_engine::{Approval, Environment, Fleet, Project, SavedFacts, Settings};
use saltern_model::{Code, Diagnostic, list_briefly};

use crate::compare::compare;
use crate::digest::{self, Work};
use crate::fact_source::OfflineHosts;
use crate::rendered_project::RenderedProject;

const REVIEW_AGAIN: &str = "run `saltern facts save DIR` and review `saltern diff` again";

/// The digest that `diff` printed.
pub struct ExpectedDigest {
    digest: String,
    /// None with no saved facts. Templates may then run no command, and no host may be left out.
    reviewed: Option<Work>,
}

impl ExpectedDigest {
    /// `flags` are the command line's. It makes `environment` fit for the apply.
    pub async fn check(
        typed: &str,
        project: &Project,
        flags: Settings,
        sls: &[String],
        environment: &mut Environment,
    ) -> Result<Self, Vec<Diagnostic>> {
        let digest = digest::parse(typed).ok_or_else(|| {
            Diagnostic::error(Code::UnexpectedWork, "this is not the work that was approved: the digest is cut short, or of an earlier kind that bound too little")
                .hint("run `saltern diff` again, and use the digest that it prints")
        })?;
        environment.keeps_inputs = true;
        let reviewed = match project.settings.facts.as_deref().is_some_and(SavedFacts::exist_in) {
            true => Some(reviewed(&digest, project, flags, sls, environment).await?),
            false => None,
        };
        let commands = reviewed.as_ref().map(|work| work.commands.clone()).unwrap_or_default();
        environment.approved_commands = Some(Arc::new(commands));
        Ok(Self { digest, reviewed })
    }
}

/// The review may have been of this target, of the project's own, or of all hosts.
async fn reviewed(
    digest: &str,
    project: &Project,
    flags: Settings,
    sls: &[String],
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
        let fleet = offline.fleet(&project, &environment);
        let Ok(hosts) = offline.hosts(&fleet).await else { continue };
        let Some(work) =
            Work::of(&fleet, hosts.iter().map(|it| it.id.clone()).collect(), sls).await
        else {
            continue;
        };
        match work.digest(&project) {
            same if same == digest => return Ok(work),
            other => others.push(other),
        }
    }
    let nearest = others.into_iter().min_by_key(|it| digest::differing_parts(digest, it).len());
    Err(refusal(digest, nearest.as_deref()).into())
}

fn refusal(approved: &str, actual: Option<&str>) -> Diagnostic {
    let why = match actual.map(|it| digest::differing_parts(approved, it)) {
        None => "it has an error, or a lookup with no saved answer".into(),
        Some(parts) if parts.is_empty() => "its digest differs".into(),
        Some(parts) => format!("it differs in {}", parts.join(", and in ")),
    };
    Diagnostic::error(Code::UnexpectedWork, format!("this is not the work that was approved: {why}"))
        .hint("`saltern diff REV`, with the approved commit, shows what has changed; use the review's SLS, --facts and --pillar")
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
        let live =
            Work::of(&sealed, answering, sls).await.ok_or_else(|| refusal(&self.digest, None))?;
        let Some(reviewed) = &self.reviewed else {
            let actual = live.digest(&fleet.project);
            return if actual == self.digest {
                Ok(())
            } else {
                Err(refusal(&self.digest, Some(&actual)).into())
            };
        };
        let Some((id, _)) = live.hosts.iter().find(|(id, it)| reviewed.hosts.get(*id) != Some(it))
        else {
            return Ok(());
        };
        let why = match reviewed.hosts.contains_key(id) {
            true => format!(
                "{id} is not as its saved facts say, which changes {}",
                differing_states(fleet, id, &reviewed.side, &live.side).await
            ),
            false => format!("{id} was not among the hosts"),
        };
        let message = format!("this is not the work that was approved: {why}");
        Err(Diagnostic::error(Code::UnexpectedWork, message).hint(REVIEW_AGAIN).into())
    }
}

async fn differing_states(
    fleet: &Fleet,
    id: &str,
    saved: &RenderedProject,
    live: &RenderedProject,
) -> String {
    let [saved, live] =
        [saved.render(id).await, live.render(id).await].map(|it| it.unwrap_or_default().work);
    let differences = compare(&saved, &live, true, &fleet.project.secrets);
    list_briefly(&differences.iter().map(|it| format!("`{}`", it.id)).collect::<Vec<_>>())
}
