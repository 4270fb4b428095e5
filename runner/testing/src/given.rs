//! Reading `given`: what a test says of its hosts and its cluster.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_contract::Given;
use saltern_model::{Diagnostic, Position, Value};

use saltern_engine::given::{CONTENTS, Fields, Node, contents, each, optional};

/// What a host is, which no run changes.
const IDENTITY: &[&str] = &["host", "profile", "grains"];
const CLUSTER: &[&str] = &["kubernetes", "objects"];

/// One `given`.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    pub(crate) pillar: Value,
    pub(crate) kubernetes: Option<String>,
    pub(crate) objects: Vec<(Value, Position)>,
    /// For every host.
    pub(crate) common: HostSetting,
    pub(crate) hosts: IndexMap<String, HostSetting>,
}

#[derive(Clone, Default)]
pub(crate) struct HostSetting {
    /// Of the saved facts.
    pub(crate) saved: Option<(String, Position)>,
    pub(crate) profile: Option<(String, Position)>,
    pub(crate) grains: Value,
    pub(crate) given: Arc<Given>,
    pub(crate) position: Option<Position>,
}

impl Setting {
    /// A run's own `given` says what has happened since the last run, and so has fewer keys.
    pub(crate) fn read(node: &Node, is_of_run: bool) -> Result<Self, Diagnostic> {
        let [identity, cluster] = if is_of_run { [&[][..]; 2] } else { [IDENTITY, CLUSTER] };
        let fields = node.fields(&[identity, &["pillar", "hosts"], CONTENTS, cluster])?;
        let object = |node: &Node| match node
            .value
            .traverse("metadata:name", ":")
            .zip(node.value.get("kind"))
        {
            Some(_) => Ok((node.map()?, node.position.clone())),
            None => Err(node.must_be("an object with a `kind` and a `metadata.name`")),
        };
        let objects = fields.get("objects").map(Node::items).unwrap_or_default();
        Ok(Self {
            pillar: optional(&fields, "pillar", Node::map)?.unwrap_or_default(),
            kubernetes: optional(&fields, "kubernetes", Node::text)?,
            objects: objects.iter().map(object).collect::<Result<_, _>>()?,
            common: HostSetting::read(node, &fields)?,
            hosts: each(&fields, "hosts", |_, node| {
                HostSetting::read(node, &node.fields(&[identity, CONTENTS])?)
            })?,
        })
    }

    /// What it says of that host, the more particular last.
    pub(crate) fn of(&self, id: &str) -> impl Iterator<Item = &HostSetting> {
        [&self.common].into_iter().chain(self.hosts.get(id))
    }
}

impl HostSetting {
    fn read(node: &Node, fields: &Fields) -> Result<Self, Diagnostic> {
        let placed = |node: &Node| Ok((node.text()?, node.position.clone()));
        Ok(Self {
            saved: optional(fields, "host", placed)?,
            profile: optional(fields, "profile", placed)?,
            grains: optional(fields, "grains", Node::map)?.unwrap_or_default(),
            given: Arc::new(contents(fields)?),
            position: Some(node.position.clone()),
        })
    }
}
