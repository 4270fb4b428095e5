//! What stands in for the fleet: saved facts, or else the built-in profiles.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use saltern_engine::{Environment, Fleet, Host, Project, SavedFacts, profiles};
use saltern_model::Diagnostic;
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

pub(crate) fn today() -> Date {
    Timestamp::now().to_zoned(TimeZone::UTC).date()
}
