//! One object as the author wrote it, checked and put in the form that is sent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_transport::kube::{ClusterReader, ObjectId, Resource};
use serde_json::{Value as Json, json};

use crate::diff::BOOKKEEPING;
use crate::json::{self, text};
use crate::kinds::{self, Miss, Wanted};

pub struct Document {
    /// One for each `apiVersion` that it may be sent in; never empty.
    pub alternatives: Vec<Json>,
    pub position: Position,
}

/// What the state's other arguments say of its manifests.
#[derive(Clone, Copy)]
pub struct Defaults<'a> {
    pub name: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl Document {
    pub fn new(
        written: &[Value],
        position: Position,
        defaults: Defaults,
    ) -> Result<Self, Diagnostic> {
        let alternatives = written.iter().map(|manifest| normalise(manifest, defaults));
        let alternatives = alternatives.collect::<Result<_, _>>();
        Ok(Self { alternatives: alternatives.map_err(|problem| problem.at(&position))?, position })
    }

    pub fn first(&self) -> &Json {
        self.alternatives.first().unwrap_or(&Json::Null)
    }

    pub fn label(&self) -> String {
        label(self.first())
    }

    /// Namespaces and definitions go before what needs them.
    pub fn rank(&self) -> u8 {
        match text(&self.first()["kind"]) {
            "Namespace" => 0,
            kinds::DEFINITION => 1,
            _ => 2,
        }
    }

    /// Where the object lives on this server, and the manifest to send there.
    pub async fn locate(
        &self,
        cluster: &ClusterReader,
        defined: &[Resource],
    ) -> Result<(ObjectId, Json), Miss> {
        let choices: Vec<_> = self.alternatives.iter().map(Wanted::of).collect();
        let (index, resource) = kinds::first_served(cluster, &choices, defined).await?;
        let mut manifest = self.alternatives.get(index).cloned().unwrap_or_default();
        let metadata = &manifest["metadata"];
        let id = resource
            .object(metadata["namespace"].as_str().unwrap_or("default"), text(&metadata["name"]));
        let place =
            json!({"apiVersion": resource.api_version, "metadata": {"namespace": id.namespace}});
        json::merge(&mut manifest, &place);
        Ok((id, manifest))
    }
}

/// A name for the object that needs no server: one in `default` is named like one that has no
/// namespace.
pub fn label(object: &Json) -> String {
    let (wanted, metadata) = (Wanted::of(object), &object["metadata"]);
    let group = wanted.custom_group().map(|group| format!(".{group}")).unwrap_or_default();
    let namespace = metadata["namespace"].as_str().filter(|name| *name != "default");
    let namespace = namespace.map(|name| format!("{name}/")).unwrap_or_default();
    format!("{}{group} {namespace}{}", wanted.kind, text(&metadata["name"]))
}

fn invalid(message: impl Into<String>, hint: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidManifest, message).hint(hint)
}

fn normalise(written: &Value, defaults: Defaults) -> Result<Json, Diagnostic> {
    let mut manifest = json::from_yaml(written);
    let kind = written.get("kind").and_then(Value::as_str).ok_or_else(|| {
        invalid("this manifest has no `kind`", "a manifest is a map with `kind` and `metadata`")
    })?;
    if !matches!(manifest["apiVersion"], Json::Null | Json::String(_)) {
        return Err(invalid(
            format!("the `apiVersion` of this {kind} is not text"),
            "write it like `apps/v1`",
        ));
    }
    json::merge(&mut manifest, &json!({"metadata": identity(kind, written, defaults)?}));
    BOOKKEEPING.iter().for_each(|key| json::remove(&mut manifest, &["metadata", key]));
    let is_core = written.get("apiVersion").is_none_or(|version| version.as_str() == Some("v1"));
    let own_maps: &[&str] = match kind {
        "ConfigMap" if is_core => &["data"],
        "Secret" if is_core => &["data", "stringData"],
        _ => &[],
    };
    for path in ["metadata/labels", "metadata/annotations"].iter().chain(own_maps) {
        if let Some((map, sent)) =
            written.traverse(path, "/").zip(manifest.pointer_mut(&format!("/{path}")))
        {
            *sent = text_map(path, map)?;
        }
    }
    if kind == "Secret" && is_core {
        encode_secret(&mut manifest)?;
    }
    Ok(manifest)
}

fn identity(kind: &str, written: &Value, defaults: Defaults) -> Result<Json, Diagnostic> {
    let given = |key| written.get("metadata")?.get(key)?.scalar_text().filter(|it| !it.is_empty());
    let name = given("name").or(defaults.name.map(String::from)).ok_or_else(|| {
        invalid(
            format!("this {kind} has no `metadata.name`"),
            "name it, so that it can be found again",
        )
    })?;
    let namespace = given("namespace").or(defaults.namespace.map(String::from));
    if let Some((own, other)) = namespace.as_deref().zip(defaults.namespace).filter(|(a, b)| a != b)
    {
        let message =
            format!("{kind} {name} is in namespace `{own}`, but the state says `{other}`");
        return Err(invalid(message, "remove one of the two"));
    }
    let is_unusable =
        |it: &&String| matches!(it.as_str(), "" | "." | "..") || it.contains(['/', '%']);
    if let Some(bad) = [&name].into_iter().chain(&namespace).find(is_unusable) {
        let hint = "give the name and the namespace separately, as `metadata.name` and `metadata.namespace`";
        return Err(invalid(format!("`{bad}` is not a Kubernetes name"), hint));
    }
    Ok(json!({"name": name, "namespace": namespace}))
}

/// These maps hold only text. A number is sent as it was spelled, but `yes` and `on` are lost.
fn text_map(path: &str, map: &Value) -> Result<Json, Diagnostic> {
    let path = path.replace('/', ".");
    let name = |key: &Value| key.as_bool().map_or_else(|| key.to_string(), |flag| flag.to_string());
    let entry = |(key, value): (&Value, &Value)| match value {
        Value::Null => Ok((name(key), Json::Null)),
        Value::Text(_) | Value::Int(_) | Value::Float(_) => {
            Ok((name(key), value.to_string().into()))
        }
        _ => Err(invalid(
            format!("`{key}` in `{path}` must be text, not {}", value.kind()),
            "put it in quotes",
        )),
    };
    match map {
        Value::Null => Ok(json!({})),
        Value::Map(map) => map.iter().map(entry).collect(),
        other => Err(invalid(
            format!("`{path}` must be a map, not {}", other.kind()),
            "write `KEY: VALUE` lines",
        )),
    }
}

/// The server never returns `stringData`, so it could be neither compared nor taken away again.
fn encode_secret(secret: &mut Json) -> Result<(), Diagnostic> {
    let mut data = serde_json::Map::new();
    for (key, value) in json::fields(&secret["data"]) {
        let packed = value.as_str().map(|text| text.split_whitespace().collect::<String>());
        if packed.as_ref().is_some_and(|packed| BASE64.decode(packed).is_err()) {
            let message = format!("`{key}` in this Secret's `data` is not base64");
            return Err(invalid(message, "put plain text under `stringData`"));
        }
        data.insert(key.clone(), packed.into());
    }
    for (key, value) in json::fields(&secret["stringData"]) {
        data.insert(key.clone(), value.as_str().map(|text| BASE64.encode(text)).into());
    }
    json::remove(secret, &["stringData"]);
    if let Some(fields) = secret.as_object_mut().filter(|_| !data.is_empty()) {
        fields.insert("data".into(), data.into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: Defaults = Defaults { name: Some("id"), namespace: Some("a") };

    #[test]
    fn a_secret_is_sent_as_data_with_numbers_as_they_were_spelled() {
        let data = Value::map([("pin", Value::from(1.3).spelled("1.30"))]);
        let secret = Value::map([("kind", "Secret".into()), ("stringData", data)]);
        let metadata = json!({"name": "id", "namespace": "a"});
        let sent = json!({"kind": "Secret", "metadata": metadata, "data": {"pin": "MS4zMA=="}});
        assert_eq!(normalise(&secret, DEFAULTS).unwrap(), sent);
    }

    #[test]
    fn a_manifest_that_cannot_be_meant_is_refused_without_quoting_its_values() {
        let refused = [
            json!(["s3cret"]),
            json!({"kind": "Secret", "data": {"key": "s3cret!"}}),
            json!({"kind": "Secret", "stringData": "s3cret"}),
            json!({"kind": "Secret", "stringData": {"key": ["s3cret"]}}),
            json!({"kind": "ConfigMap", "data": {"key": true}}),
            json!({"kind": "ConfigMap", "metadata": {"namespace": "b"}}),
            json!({"kind": "ConfigMap", "metadata": {"name": "a/b"}}),
        ];
        for manifest in refused {
            let problem = normalise(&manifest.into(), DEFAULTS).unwrap_err();
            assert!(!problem.to_string().contains("s3cret"), "{problem}");
        }
    }
}
