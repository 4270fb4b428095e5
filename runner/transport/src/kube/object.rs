//! Where objects live in the API, and the ways to change one.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value as Json;

use super::ApiError;

/// A kind, in one version that a server serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// `v1`, `apps/v1`
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

/// The kinds that are the same on every server. All others come from discovery.
impl Resource {
    pub const CONFIG_MAP: Self = Self::fixed("v1", "ConfigMap", "configmaps", true);
    pub const DAEMON_SET: Self = Self::fixed("apps/v1", "DaemonSet", "daemonsets", true);
    pub const DEPLOYMENT: Self = Self::fixed("apps/v1", "Deployment", "deployments", true);
    pub const LEASE: Self = Self::fixed("coordination.k8s.io/v1", "Lease", "leases", true);
    pub const NAMESPACE: Self = Self::fixed("v1", "Namespace", "namespaces", false);
    pub const NODE: Self = Self::fixed("v1", "Node", "nodes", false);
    pub const PERSISTENT_VOLUME: Self =
        Self::fixed("v1", "PersistentVolume", "persistentvolumes", false);
    pub const POD: Self = Self::fixed("v1", "Pod", "pods", true);

    const fn fixed(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
        namespaced: bool,
    ) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced,
        }
    }
}

impl Resource {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "Secret" && self.group().is_empty()
    }

    /// The namespace is dropped if this kind has none.
    pub fn object(&self, namespace: &str, name: &str) -> ObjectId {
        let namespace = self.namespaced.then(|| namespace.to_owned());
        ObjectId { resource: self.clone(), namespace, name: name.into() }
    }

    pub(super) fn collection_path(&self, namespace: Option<&str>) -> Result<String, ApiError> {
        let (root, plural) = (version_path(&self.api_version)?, segment(&self.plural)?);
        Ok(match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{plural}", segment(namespace)?),
            None => format!("{root}/{plural}"),
        })
    }
}

/// It prints as `ConfigMap kube-system/peers`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectId {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    pub(super) fn path(&self) -> Result<String, ApiError> {
        let collection = self.resource.collection_path(self.namespace.as_deref())?;
        Ok(format!("{collection}/{}", segment(&self.name)?))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.resource.kind, self.name),
            None => write!(out, "{} {}", self.resource.kind, self.name),
        }
    }
}

/// Which objects to list. The default is all, in every namespace.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub namespace: Option<String>,
    /// `app=web,tier!=db`
    pub labels: Option<String>,
    /// `spec.nodeName=w1`
    pub fields: Option<String>,
}

/// A change to one object, which the server can also try without making it.
#[derive(Clone, Debug)]
pub enum Edit {
    Create(Json),
    /// Refused with 409 unless the object's `resourceVersion` is still the server's.
    Replace(Json),
    /// A JSON merge patch. With `metadata.resourceVersion` it is conditional too.
    Patch(Json),
    /// Merges lists item by item, as `kubectl patch` does. A custom resource answers 415.
    StrategicPatch(Json),
    /// Server-side apply. A server without it answers 415. `force` takes over others' fields.
    Apply {
        manifest: Json,
        force: bool,
    },
}

pub(super) fn version_path(api_version: &str) -> Result<String, ApiError> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

/// The server decodes a path before it splits it, so no escape makes these names safe; and an
/// empty one would address the whole collection.
fn segment(name: &str) -> Result<String, ApiError> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        let rule = "a name is not empty, `.` or `..`, and has no `/` or `%`";
        return Err(ApiError::invalid(format!("`{name}` is not a Kubernetes name: {rule}")));
    }
    Ok(escape(name))
}

/// For a path segment or a query value.
pub(super) fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_part_of_the_path() {
        let path = |name| Resource::CONFIG_MAP.object("a", name).path();
        assert_eq!(path("x y?z#").unwrap(), "/api/v1/namespaces/a/configmaps/x%20y%3Fz%23");
        for name in ["", "..", "a/b", "a%2Fb"] {
            assert!(path(name).is_err(), "{name}");
        }
        assert!(Resource::POD.object("", "a").path().is_err());
        assert_eq!(Resource::NODE.object("ignored", "a").path().unwrap(), "/api/v1/nodes/a");
    }
}
