//! What stands in for the fleet: saved facts, or else the built-in profiles.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use saltern_engine::{Environment, Fleet, FleetObservations, Host, Project, SavedFacts, profiles};
use saltern_model::{Code, Diagnostic};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum FactSource {
    Profiles,
    Saved {
        folder: String,
        saved_on: String,
        age_days: i64,
        /// The change under review edits them. Only `diff` can tell.
        #[serde(skip_serializing_if = "Option::is_none")]
        edited: Option<bool>,
    },
}

pub(crate) struct OfflineHosts {
    pub(crate) facts: Option<SavedFacts>,
    pub(crate) source: FactSource,
}

impl OfflineHosts {
    pub(crate) fn read(project: &Project) -> Result<Self, Diagnostic> {
        let Some(folder) = &project.settings.facts else {
            return Ok(Self { facts: None, source: FactSource::Profiles });
        };
        let facts = SavedFacts::read(folder)?;
        let source = FactSource::Saved {
            folder: folder.display().to_string(),
            saved_on: facts.saved_on.to_string(),
            age_days: today().duration_since(facts.saved_on).as_hours() / 24,
            edited: None,
        };
        Ok(Self { facts: Some(facts), source })
    }

    pub(crate) fn fleet(&self, project: &Arc<Project>, environment: &Environment) -> Arc<Fleet> {
        let hosts = self.facts.as_ref().map_or_else(profiles, |facts| facts.hosts.clone());
        Fleet::offline(project.clone(), environment.clone(), hosts)
    }

    /// A target is about real hosts, so profiles are all taken.
    pub(crate) async fn hosts(&self, fleet: &Arc<Fleet>) -> Result<Vec<Arc<Host>>, Diagnostic> {
        match self.facts {
            Some(_) => fleet.targeted().await,
            None => Ok(fleet.hosts.values().cloned().collect()),
        }
    }
}

/// The hosts that `check` would use.
pub fn offline_fleet(
    project: &Arc<Project>,
    environment: &Environment,
) -> Result<(Arc<Fleet>, FactSource), Diagnostic> {
    let offline = OfflineHosts::read(project)?;
    Ok((offline.fleet(project, environment), offline.source))
}

/// The hosts of a dry run that has only saved facts to ask.
pub fn observed_fleet(
    project: &Arc<Project>,
    environment: Environment,
) -> Result<(Arc<Fleet>, FactSource), Diagnostic> {
    let offline = OfflineHosts::read(project)?;
    let Some((facts, folder)) = offline.facts.as_ref().zip(project.settings.facts.as_ref()) else {
        let error = Diagnostic::error(Code::InvalidFacts, "--offline needs saved facts");
        return Err(
            error.hint("record them with `saltern facts save DIR --observe`, and give --facts DIR")
        );
    };
    if facts.observed.is_empty() {
        let folder = folder.display();
        let message = format!("the saved facts in `{folder}` were recorded without --observe");
        let hint = format!("record them again with `saltern facts save {folder} --observe`");
        return Err(Diagnostic::error(Code::InvalidFacts, message).hint(hint));
    }
    let observations = Some(Arc::new(FleetObservations::offline(facts.read_observations(folder)?)));
    Ok((offline.fleet(project, &Environment { observations, ..environment }), offline.source))
}

pub(crate) fn today() -> Date {
    Timestamp::now().to_zoned(TimeZone::UTC).date()
}
