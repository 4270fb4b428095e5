//! The cluster of a playbook test: some objects, read through the API's own paths.

use http::Method;
use serde_json::{Value as Json, json};

use super::exchange::Call;
use super::object::version_path;
use super::{ApiError, Resource};
use crate::json::text;

pub(super) const SERVER: &str = "https://cluster.example.test";

const NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

pub struct InventedCluster {
    /// `v1.34.0`
    version: String,
    resources: Vec<Resource>,
    objects: Vec<Json>,
}

impl InventedCluster {
    /// It has the usual namespaces too. The error is the kind of an object that it would not serve.
    pub fn new(version: String, mut objects: Vec<Json>) -> Result<Self, String> {
        let mut resources = Self::built_in_resources();
        resources.extend(objects.iter().flat_map(Resource::defined_by));
        objects.extend(
            NAMESPACES.map(|name| json!({"kind": "Namespace", "metadata": {"name": name}})),
        );
        for object in &mut objects {
            let kind = text(&object["kind"]).to_owned();
            let resource = resources.iter().find(|it| it.kind == kind).ok_or(kind)?;
            if object["apiVersion"].is_null() {
                object["apiVersion"] = json!(resource.api_version);
            }
            let Some(metadata) = object["metadata"].as_object_mut() else { continue };
            metadata.entry("resourceVersion").or_insert("1".into());
            if resource.namespaced {
                metadata.entry("namespace").or_insert("default".into());
            }
        }
        Ok(Self { version, resources, objects })
    }

    /// A test holds the list to a real server's.
    fn built_in_resources() -> Vec<Resource> {
        let resource = |line: &'static str| {
            let [version, kind, plural, scope] = line.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (api_version, kind, plural) = (version.into(), kind.into(), plural.into());
            Some(Resource { api_version, kind, plural, namespaced: scope == "Namespaced" })
        };
        include_str!("resources.txt").lines().filter_map(resource).collect()
    }

    /// None for what it cannot tell.
    pub(super) fn answer(&self, call: &Call) -> Option<Result<Json, ApiError>> {
        let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
        let not_found = |what: &str| {
            let status = json!({"reason": "NotFound", "message": format!("{what} not found")});
            let body = status.to_string();
            Some(Err(ApiError::refused(SERVER, &call.doing, 404, body.as_bytes(), false)))
        };
        match path {
            "/version" => return Some(Ok(json!({"gitVersion": self.version}))),
            "/apis" => return Some(Ok(self.groups())),
            _ if !path.starts_with("/api") => return None,
            _ => {}
        }
        let parts: Vec<_> = path.split('/').collect();
        let (root, rest) = parts.split_at_checked(if path.starts_with("/apis") { 4 } else { 3 })?;
        let is_served =
            |it: &&Resource| version_path(&it.api_version).is_ok_and(|it| it == root.join("/"));
        let mut served = self.resources.iter().filter(is_served);
        let (namespace, plural, name) = match *rest {
            [] => {
                let entry = |it: &Resource| json!({"name": it.plural, "kind": it.kind, "namespaced": it.namespaced});
                return Some(Ok(json!({"resources": served.map(entry).collect::<Json>()})));
            }
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            _ => return None,
        };
        if call.method != Method::GET {
            let missing = namespace.filter(|name| !self.has_namespace(name))?;
            return not_found(&format!("namespaces \"{missing}\""));
        }
        let Some(resource) = served.find(|it| it.plural == plural) else {
            return not_found(plural);
        };
        let mut objects = self.objects.iter().filter(|it| {
            let own = it["metadata"]["namespace"].as_str().unwrap_or("default");
            it["kind"] == *resource.kind && namespace.is_none_or(|wanted| wanted == own)
        });
        let Some(name) = name else { return list(objects, query).map(Ok) };
        let is_named = |it: &&Json| super::object::escape(text(&it["metadata"]["name"])) == name;
        objects.find(is_named).cloned().map(Ok).or_else(|| not_found(&format!("\"{name}\"")))
    }

    fn has_namespace(&self, name: &str) -> bool {
        self.objects.iter().any(|it| it["kind"] == "Namespace" && it["metadata"]["name"] == name)
    }

    fn groups(&self) -> Json {
        let versions = self.resources.iter().map(|it| &it.api_version).filter(|it| **it != "v1");
        let versions = indexmap::IndexSet::<_>::from_iter(versions).into_iter();
        json!({"groups": versions.map(|it| json!({"versions": [{"groupVersion": it}]})).collect::<Json>()})
    }
}

/// None for a selector with sets.
fn list<'a>(objects: impl Iterator<Item = &'a Json>, query: &str) -> Option<Json> {
    let mut items: Vec<_> = objects.collect();
    for (kind, selector) in url::form_urlencoded::parse(query.as_bytes()) {
        for term in selector.split(',').filter(|_| kind.ends_with("Selector")) {
            if term.contains('(') {
                return None;
            }
            let (key, wanted) = term.split_once('=').unzip();
            let key = key.unwrap_or(term).trim();
            let (is_negated, key) = (key.contains('!'), key.trim_matches('!'));
            items.retain(|object| {
                let found = match &*kind {
                    "labelSelector" => &object["metadata"]["labels"][key],
                    _ => key.split('.').fold(*object, |inner, part| &inner[part]),
                };
                let wanted = wanted.map(|it| it.trim_start_matches('=').trim());
                wanted.map_or(!found.is_null(), |it| text(found) == it) != is_negated
            });
        }
    }
    Some(json!({"items": items}))
}
