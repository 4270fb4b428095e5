//! What stands in for the fleet: saved facts, or else the built-in profiles.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use saltern_model::Diagnostic;
use serde::Serialize;

use crate::fleet::Host;
use crate::saved::{SavedFacts, profiles};
use crate::{Fleet, Project, Surroundings};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Basis {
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

pub(super) struct StandIns {
    pub(super) facts: Option<SavedFacts>,
    pub(super) basis: Basis,
}

impl StandIns {
    pub(super) fn read(project: &Project) -> Result<Self, Diagnostic> {
        let Some(folder) = &project.settings.facts else {
            return Ok(Self { facts: None, basis: Basis::Profiles });
        };
        let facts = SavedFacts::read(folder)?;
        let basis = Basis::Saved {
            folder: folder.display().to_string(),
            saved_on: facts.saved_on.to_string(),
            age_days: today().duration_since(facts.saved_on).as_hours() / 24,
            edited: None,
        };
        Ok(Self { facts: Some(facts), basis })
    }

    pub(super) fn fleet(&self, project: &Arc<Project>, surroundings: &Surroundings) -> Arc<Fleet> {
        let hosts = self.facts.as_ref().map_or_else(profiles, |facts| facts.hosts.clone());
        Fleet::offline(project.clone(), surroundings.clone(), hosts)
    }

    /// A target is about real hosts, so profiles are all taken.
    pub(super) async fn hosts(&self, fleet: &Arc<Fleet>) -> Result<Vec<Arc<Host>>, Diagnostic> {
        match self.facts {
            Some(_) => fleet.targeted().await,
            None => Ok(fleet.hosts.values().cloned().collect()),
        }
    }
}

pub(super) fn today() -> Date {
    Timestamp::now().to_zoned(TimeZone::UTC).date()
}
