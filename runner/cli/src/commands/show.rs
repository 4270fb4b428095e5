//! `saltern show`

use clap::{Args, ValueEnum};
use saltern_engine::Subject;

use super::Ended;
use crate::arguments::Common;
use crate::output::{self};
use crate::session::Session;

#[derive(Args)]
pub struct Show {
    subject: ShowSubject,
    /// For `states`: the SLS files [default: the top file's]
    sls: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ShowSubject {
    States,
    Pillar,
    Grains,
    Top,
}

impl From<ShowSubject> for Subject {
    fn from(subject: ShowSubject) -> Self {
        match subject {
            ShowSubject::States => Self::States,
            ShowSubject::Pillar => Self::Pillar,
            ShowSubject::Grains => Self::Grains,
            ShowSubject::Top => Self::Top,
        }
    }
}

pub async fn run(common: &Common, Show { subject, sls }: Show) -> Ended {
    let subject = Subject::from(subject);
    let session = Session::open(common)?;
    if subject != Subject::States && !sls.is_empty() {
        let warning = format!("warning: the {} is the same for every SLS", subject.key());
        output::tell(&warning);
    }
    let report = session
        .with_fleet(true, async |fleet| saltern_engine::show(fleet, subject, sls).await)
        .await?;
    Ok(session.printer.answers(&report))
}
