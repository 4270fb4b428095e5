//! `why pillar`: the line that set each value, and what it overrode.

use std::sync::Arc;

use saltern_engine::{Answer, Fleet, Host, Preparer, Tree};
use saltern_model::{MASK, Position, Value};
use saltern_playbook::{PillarFile, Recorded, record};
use tokio::task::block_in_place;

use super::inputs::{at, leaves};
use super::scope::Part;

pub(super) async fn explain(part: &Part, key: &str) -> Answer {
    let Preparer { fleet, host, view, .. } = &part.preparer;
    let pillar = &view.pillar;
    let (files, _) = files(fleet, host).await?;
    let below = format!("{key}:");
    let is_asked = |keys: &[String]| {
        let own = keys.join(":") + ":";
        // The second is for an item of a list.
        own.starts_with(&below) || below.starts_with(&own) && pillar.traverse(key, ":").is_some()
    };
    let asked = leaves(pillar).into_iter().filter(|(keys, _)| is_asked(keys));
    Ok((Value::list(asked.map(|(keys, value)| origin(fleet, &files, &keys, value))), Vec::new()))
}

/// Their secrets are masked from now on, also those that a later file overrides.
pub(super) async fn files(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
) -> Result<(Vec<PillarFile>, Vec<Recorded>), saltern_engine::HostError> {
    let (project, (view, _)) = (&fleet.project, host.view(fleet, Tree::Pillar).await?);
    let compile = || project.pillar.pillar_files(&view, project.settings.merging());
    let (files, renders) = block_in_place(|| record(compile));
    let files = files?;
    files.iter().for_each(|file| project.learn_secrets(&file.data));
    Ok((files, renders))
}

fn origin(fleet: &Fleet, files: &[PillarFile], keys: &[String], value: &Value) -> Value {
    let (settings, key) = (&fleet.project.settings, keys.join(":"));
    let is_secret =
        settings.secrets.iter().any(|it| format!("{key}:").starts_with(&format!("{it}:")));
    let shown = |value: &Value| if is_secret { MASK.into() } else { value.clone() };
    let source = |(file, value): (&PillarFile, &Value)| {
        let mut places = file.named_at.iter().map(Position::to_string);
        Value::map([
            ("value", shown(value)),
            ("set_at", file.locate(keys).map(Position::to_string).into()),
            ("target", file.target.as_str().into()),
            ("assigned_at", places.next().into()),
            ("included_at", Value::list(places)),
        ])
    };
    let mut sources: Vec<_> =
        files.iter().filter_map(|file| Some((file, at(&file.data, keys)?))).collect();
    let is_joined = settings.merging().joins_lists && value.as_list().is_some();
    let from_files = sources.last().is_some_and(|(_, last)| *last == value || is_joined);
    let outside = match at(fleet.added_pillar(), keys) {
        given @ Some(_) if given != at(&settings.pillar, keys) => {
            Some("the step's `pillar`, or the release")
        }
        Some(_) => Some("--pillar, or `pillar` in saltern.yaml"),
        None if from_files => None,
        None => Some("ext_pillar"),
    };
    let mut entry = Value::map([("key", key.as_str())]);
    entry.merge(match outside {
        Some(place) => Value::map([("value", Value::Null), ("set_at", place.into())]),
        None => sources.pop().map(source).unwrap_or_default(),
    });
    let earlier = Value::list(sources.into_iter().rev().map(source));
    entry.merge(Value::map([
        ("value", shown(value)),
        (if is_joined { "joined_with" } else { "overrides" }, earlier),
    ]));
    entry
}
