//! `roll adopt`: making servers that exist members of a group.

use std::sync::Arc;

use saltern_cluster::roll::Membership;
use saltern_engine::{Applied, ApplyOptions, Fleet, Report, apply_to};
use saltern_model::{Diagnostic, Value, did_you_mean};

use crate::ROLLING;
use crate::config::{Declared, invalid};
use crate::inventory::Spec;
use crate::openstack::{Instance, Mark, membership_mark};

pub struct Adoption {
    pub group: String,
    /// By name or id.
    pub servers: Vec<String>,
    /// The admin vouches that they were made as the group is declared now.
    pub as_current: bool,
}

pub async fn adopt(fleet: &Arc<Fleet>, adoption: Adoption) -> Report<Applied> {
    match with_rolling(fleet, &adoption).await {
        Ok(fleet) => {
            let options =
                ApplyOptions { sls: vec!["roll.adopt".into()], ..ApplyOptions::default() };
            apply_to(&fleet, std::slice::from_ref(&fleet.runner), options).await
        }
        Err(errors) => {
            let mut report = Report::starting(fleet);
            report.note(None, errors);
            report
        }
    }
}

async fn with_rolling(
    fleet: &Arc<Fleet>,
    adoption: &Adoption,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let declared = Declared::read(fleet).await?;
    let (group, cloud) = (declared.group(&adoption.group)?, declared.cloud()?);
    let mut metadata = vec![
        (Mark::Group.key(), group.name.clone()),
        (Mark::Membership.key(), membership_mark(Membership::Member).into()),
    ];
    if adoption.as_current {
        metadata.push((
            Mark::Spec.key(),
            Spec::resolve(fleet, &cloud, group).await?.fingerprint.to_string(),
        ));
    }
    let all = Instance::list(&cloud).await.map_err(Diagnostic::from)?;
    let found = adoption.servers.iter().map(|key| find(&all, key, &declared.cluster));
    let mut found = found.collect::<Result<Vec<_>, _>>()?;
    found.sort_by_key(|server| &server.id);
    found.dedup_by_key(|server| &server.id);
    let servers = found.into_iter().map(|server| {
        Value::map([
            ("label", format!("{} ({})", server.name, server.id).into()),
            ("id", Value::from(&server.id)),
            ("metadata", Value::map(metadata.clone())),
        ])
    });
    let mut rolling = declared.to_map();
    rolling.insert("servers".into(), Value::list(servers));
    Ok(fleet.with_pillar(&Value::map([(ROLLING, rolling)])))
}

fn find<'a>(all: &'a [Instance], key: &str, cluster: &str) -> Result<&'a Instance, Diagnostic> {
    let found: Vec<_> =
        all.iter().filter(|server| server.name == key || server.id == key).collect();
    match found.as_slice() {
        [server] => match server.owner().filter(|owner| *owner != cluster) {
            None => Ok(server),
            Some(other) => Err(invalid(format!("{server} belongs to `{other}`"))
                .hint("to adopt it anyway, first remove its metadata key saltern_owner")),
        },
        [] => {
            let hint = did_you_mean(key, all.iter().map(|server| &server.name));
            Err(invalid(format!("the project has no server `{key}`"))
                .hint(hint.unwrap_or("`saltern exec openstack.servers` lists them".into())))
        }
        several => {
            let ids: Vec<_> = several.iter().map(|server| server.id.as_str()).collect();
            Err(invalid(format!("several servers are called `{key}`"))
                .hint(format!("give one id: {}", ids.join(", "))))
        }
    }
}
