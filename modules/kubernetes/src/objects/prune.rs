//! `prune`: deleting the objects that have left a state's source.
//!
//! A ConfigMap lists what the state has applied, and each object has a label that names that list.
//! Only what is both listed and labelled is ever deleted.

use std::collections::BTreeSet;

use async_trait::async_trait;
use saltern_contract::files::sha256;
use saltern_contract::{
    Action, Args, Context, Facts, Failure, LiveQuestion, Outcome, Reader, Writer,
};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::{Value as Json, json};

use super::absent::Deletion;
use super::document::label;
use crate::json::{self, text};
use crate::kinds::DEFINITION;

const LABEL: &str = "saltern/inventory";
const FORMAT: &str = "1";

/// Group, kind, namespace and name. An API version may stop being served.
pub type Entries = BTreeSet<[String; 4]>;

pub fn entry(id: &ObjectId) -> [String; 4] {
    let namespace = id.namespace.as_deref().unwrap_or_default();
    [id.resource.group(), &id.resource.kind, namespace, &id.name].map(String::from)
}

#[derive(Clone, Debug)]
pub struct Inventory(ObjectId);

impl Inventory {
    /// It is known by the state's SLS, name and namespace.
    pub fn of(args: &Args, context: &Context) -> Self {
        let namespace = args.text("namespace").unwrap_or("default");
        let digest =
            sha256(format!("{}\0{}\0{namespace}", context.state.sls, args.name()).as_bytes());
        Self(Resource::CONFIG_MAP.object(namespace, &format!("saltern-inventory-{digest:.16}")))
    }

    pub fn mark(&self, manifest: &mut Json) {
        json::merge(manifest, &json!({"metadata": {"labels": {LABEL: self.0.name}}}));
    }

    fn read(&self, stored: Option<&Json>) -> Result<Entries, Failure> {
        let Some(data) = stored.map(|it| &it["data"]) else { return Ok(Entries::new()) };
        let entries =
            text(&data["objects"]).lines().map(serde_json::from_str).collect::<Result<_, _>>();
        entries.ok().filter(|_| data["format"] == FORMAT).ok_or_else(|| {
            Failure::new(format!(
                "{} is damaged, or was written by a newer saltern; upgrade saltern, or delete it to start a new list",
                self.0
            ))
        })
    }

    pub fn listing(&self, entries: Entries) -> Listing {
        Listing(self.0.clone(), entries)
    }
}

/// What is listed, and no longer among the state's objects.
#[derive(Clone, Debug)]
pub struct FindDropped {
    pub inventory: Inventory,
    pub current: Entries,
}

#[derive(Default)]
pub struct Dropped {
    pub listed: Entries,
    pub deletions: Vec<Deletion>,
    pub warnings: Vec<String>,
}

impl FindDropped {
    /// An empty source, or one for other namespaces, is likelier a slip than a wish to delete it all.
    fn check_overlap(&self, listed: &Entries) -> Result<(), Failure> {
        let [old, new] = [listed, &self.current].map(|entries| {
            entries
                .iter()
                .map(|[_, _, namespace, _]| namespace)
                .filter(|it| !it.is_empty())
                .collect::<BTreeSet<_>>()
        });
        let why = match self.current.is_empty() && !listed.is_empty() {
            true => "the source has no objects",
            false if !old.is_empty() && !new.is_empty() && old.is_disjoint(&new) => {
                "the source's objects are all in other namespaces than before"
            }
            false => return Ok(()),
        };
        Err(Failure::new(format!(
            "{why}, so nothing is pruned. For a second installation, give the state its own `name` or \
             `namespace`; to remove the old one, use kubernetes.object_absent and delete {}",
            self.inventory.0
        )))
    }
}

#[async_trait]
impl LiveQuestion for FindDropped {
    type Answer = Dropped;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Dropped, Failure> {
        let (cluster, Inventory(list)) = (reader.cluster(), &self.inventory);
        let listed = self.inventory.read(cluster.get(list).await?.as_ref())?;
        self.check_overlap(&listed)?;
        let mut dropped = Dropped { listed: listed.clone(), ..Dropped::default() };
        for [group, kind, namespace, name] in listed.difference(&self.current) {
            let served = cluster.discover().await?;
            let Some(resource) =
                served.resources.iter().find(|it| it.group() == group && it.kind == *kind)
            else {
                match served
                    .broken
                    .iter()
                    .find(|(version, _)| version.starts_with(&format!("{group}/")))
                {
                    Some((_, error)) => return Err(error.clone().into()),
                    None => continue,
                }
            };
            let id = resource.object(namespace, name);
            let Some(mut object) = cluster.get(&id).await? else { continue };
            let (metadata, with_group) = (object["metadata"].clone(), label(&object));
            json::remove(&mut object, &["apiVersion"]);
            let has_moved =
                [with_group, label(&object)].iter().any(|it| reader.notes().is_declared(it));
            if has_moved
                || metadata["labels"][LABEL] != list.name
                || metadata["deletionTimestamp"].is_string()
            {
                continue;
            }
            match kind.as_str() {
                "Namespace" | DEFINITION => dropped.warnings.push(format!(
                    "{id} is no longer in the source, but is not pruned because that would also delete objects that this state does not manage; use kubernetes.object_absent"
                )),
                _ => dropped.deletions.push(Deletion { id, uid: text(&metadata["uid"]).into(), wait: None }),
            }
        }
        Ok(dropped)
    }
}

/// Writes the list.
pub struct Listing(ObjectId, Entries);

#[async_trait]
impl Action for Listing {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let lines: String = self.1.iter().map(|entry| format!("{}\n", json!(entry))).collect();
        let write = |object: &mut Json| {
            json::merge(object, &json!({"data": {"format": FORMAT, "objects": lines}}));
            Ok(())
        };
        writer.cluster().create_or_mutate(&self.0, write).await.map(drop)
    }

    fn simulate(&self, _: &mut Facts) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_stays_readable_and_a_later_one_is_refused() {
        let inventory = Inventory(Resource::CONFIG_MAP.object("a", "b"));
        let text = include_str!("../../../../tests/frozen/inventory-1.json");
        let entries = inventory.read(Some(&serde_json::from_str(text).unwrap())).unwrap();
        assert!(entries.contains(&entry(&Resource::DEPLOYMENT.object("shop", "web"))));
        let later = serde_json::from_str(&text.replace(r#""1""#, r#""2""#)).unwrap();
        assert!(inventory.read(Some(&later)).is_err());
    }
}
