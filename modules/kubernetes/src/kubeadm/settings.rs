//! Changes to a ClusterConfiguration, made in whichever version it has.

use saltern_contract::Args;
use saltern_model::{Diagnostic, Value, closest, did_you_mean};
use serde_json::{Value as Json, json};

use crate::json::{self, items, text};

/// Each version that we know, and whether its `extraArgs` is a list rather than a map.
const VERSIONS: [(&str, bool); 4] = [
    ("kubeadm.k8s.io/v1beta1", false),
    ("kubeadm.k8s.io/v1beta2", false),
    ("kubeadm.k8s.io/v1beta3", false),
    ("kubeadm.k8s.io/v1beta4", true),
];

/// The names of each component, and where its settings are.
const COMPONENTS: [([&str; 2], &[&str]); 4] = [
    (["apiServer", "kube-apiserver"], &["apiServer"]),
    (["controllerManager", "kube-controller-manager"], &["controllerManager"]),
    (["scheduler", "kube-scheduler"], &["scheduler"]),
    (["etcd", "etcd.local"], &["etcd", "local"]),
];

/// Where a component's settings are in the ClusterConfiguration.
pub fn place_of(component: &str) -> &'static [&'static str] {
    COMPONENTS.iter().find(|(names, _)| names.contains(&component)).map_or(&[], |(_, path)| path)
}

/// Only to catch slips: a newer kubeadm may know more.
const USUAL_KEYS: [&str; 14] = [
    "apiServer",
    "certificatesDir",
    "clusterName",
    "controlPlaneEndpoint",
    "controllerManager",
    "dns",
    "encryptionAlgorithm",
    "etcd",
    "featureGates",
    "imageRepository",
    "kubernetesVersion",
    "networking",
    "proxy",
    "scheduler",
];

#[derive(Clone)]
pub struct Settings {
    /// A merge patch.
    set: Json,
    flags: Vec<Flag>,
}

#[derive(Clone)]
struct Flag {
    component: &'static [&'static str],
    name: String,
    /// None at all removes the flag.
    values: Vec<String>,
}

impl Settings {
    pub fn read(args: &Args) -> Result<Self, Diagnostic> {
        if args.get("set").is_none() && args.get("extra_args").is_none() {
            return Err(args
                .invalid("set", "there is nothing to change")
                .hint("add `set` or `extra_args`"));
        }
        Self::new(args.get("set"), args.get("extra_args"))
            .map_err(|(key, (message, hint))| args.invalid(key, message).hint(hint))
    }

    /// The error names the argument.
    pub fn new(
        set: Option<&Value>,
        extra_args: Option<&Value>,
    ) -> Result<Self, (&'static str, Mistake)> {
        let set = set.map_or(json!({}), |set| json::from_yaml(&spell_versions(set)));
        check_set(&set).map_err(|mistake| ("set", mistake))?;
        let mut flags = Vec::new();
        for (component, given) in extra_args.and_then(Value::as_map).into_iter().flatten() {
            flags.extend(
                read_flags(&component.to_string(), given).map_err(|it| ("extra_args", it))?,
            );
        }
        Ok(Self { set, flags })
    }

    /// For a document that has no flags.
    pub fn merging(set: Json) -> Self {
        Self { set, flags: Vec::new() }
    }

    /// Each setting's path and value.
    pub fn aspects(&self) -> Vec<(String, Value)> {
        let set =
            json::leaves(&self.set).into_iter().map(|(path, value)| (path, value.clone().into()));
        let flag = |it: &Flag| {
            (format!("{} --{}", it.component.join("."), it.name), Value::list(&it.values))
        };
        set.chain(self.flags.iter().map(flag)).collect()
    }

    /// The error follows "it".
    pub fn apply(&self, config: &mut Json) -> Result<(), String> {
        let is_kubelets = config["kind"] == "KubeletConfiguration";
        let takes_list = is_kubelets || takes_list(config)?;
        json::merge(config, &self.set);
        self.flags.iter().try_for_each(|flag| flag.apply(config, takes_list))
    }
}

/// Fails for a version that we do not know. The error follows "it".
pub fn takes_list(config: &Json) -> Result<bool, String> {
    let version = text(&config["apiVersion"]);
    let known = VERSIONS.iter().find(|(name, _)| *name == version);
    known.map(|(_, takes_list)| *takes_list).ok_or_else(|| {
        format!(
            "is in `{version}`, and this saltern knows v1beta1 to v1beta4; upgrade saltern first"
        )
    })
}

impl Flag {
    fn apply(&self, config: &mut Json, takes_list: bool) -> Result<(), String> {
        if self.component.contains(&"etcd") && config["etcd"]["external"].is_object() {
            return Err(
                "has an external etcd, which kubeadm does not start; set its flags where it runs"
                    .into(),
            );
        }
        let old = &self.component.iter().fold(&*config, |below, key| &below[key])["extraArgs"];
        let fits = old.is_null() || if takes_list { old.is_array() } else { old.is_object() };
        if !fits {
            let place = self.component.join(".");
            return Err(format!(
                "has `{place}.extraArgs` in the format of another API version; fix that by hand first"
            ));
        }
        let new = if takes_list { self.in_list(old) } else { self.in_map(old)? };
        let is_empty = items(&new).next().is_none() && json::fields(&new).next().is_none();
        if new != *old && !(is_empty && old.is_null()) {
            let nested =
                |inner| self.component.iter().rfold(inner, |inner, key| json!({*key: inner}));
            json::merge(config, &nested(json!({"extraArgs": null})));
            json::merge(config, &nested(json!({"extraArgs": (!is_empty).then_some(new)})));
        }
        Ok(())
    }

    /// The new values stand where the first old one stood.
    fn in_list(&self, old: &Json) -> Json {
        let is_ours = |entry: &&Json| entry["name"] == self.name.as_str();
        if items(old).filter(is_ours).map(|entry| text(&entry["value"])).eq(&self.values) {
            return old.clone();
        }
        let before = items(old).take_while(|entry| !is_ours(entry));
        let after = items(old).skip_while(|entry| !is_ours(entry)).filter(|entry| !is_ours(entry));
        let ours = self.values.iter().map(|value| json!({"name": self.name, "value": value}));
        before.cloned().chain(ours).chain(after.cloned()).collect()
    }

    fn in_map(&self, old: &Json) -> Result<Json, String> {
        if self.values.len() > 1 {
            let name = &self.name;
            return Err(format!(
                "is older than v1beta4, so it cannot repeat --{name}; give one value"
            ));
        }
        let mut new = old.clone();
        json::merge(&mut new, &json!({&self.name: self.values.first()}));
        Ok(new)
    }
}

/// No field of it is a fraction, so `1.30` is a version.
fn spell_versions(value: &Value) -> Value {
    match value {
        Value::Float(_) => value.to_string().into(),
        Value::List(items) => Value::list(items.iter().map(spell_versions)),
        Value::Map(map) => {
            Value::map(map.iter().map(|(key, item)| (key.clone(), spell_versions(item))))
        }
        other => other.clone(),
    }
}

/// A message and its hint.
pub type Mistake = (String, String);

fn check_set(set: &Json) -> Result<(), Mistake> {
    for (key, _) in json::fields(set) {
        if key == "apiVersion" || key == "kind" {
            return Err((
                format!("`set` cannot change `{key}`"),
                "kubeadm converts it during an upgrade".into(),
            ));
        }
        if let Some(meant) = closest(key, USUAL_KEYS).filter(|meant| meant != key) {
            return Err((
                format!("a ClusterConfiguration has no `{key}`"),
                format!("did you mean `{meant}`?"),
            ));
        }
    }
    if json::leaves(set).iter().any(|(path, _)| path.split('.').any(|key| key == "extraArgs")) {
        let hint = "give flags under `extra_args`, which writes them in the format of the stored API version";
        return Err(("`set` cannot change `extraArgs`".into(), hint.into()));
    }
    Ok(())
}

fn read_flags(component: &str, given: &Value) -> Result<Vec<Flag>, Mistake> {
    let (_, path) =
        COMPONENTS.iter().find(|(names, _)| names.contains(&component)).ok_or_else(|| {
            let hint = did_you_mean(component, COMPONENTS.iter().flat_map(|(names, _)| names));
            let all = || "write apiServer, controllerManager, scheduler or etcd".into();
            (
                format!("`{component}` is not a component that `extra_args` supports"),
                hint.unwrap_or_else(all),
            )
        })?;
    let shape = || {
        let hint = "write `FLAG: VALUE`; a list repeats the flag, and null removes it";
        (format!("the flags of `{component}` must be a map of plain values"), hint.to_owned())
    };
    let flag = |(name, values): (&Value, &Value)| {
        let spell =
            |value: &Value| value.as_bool().map(|it| it.to_string()).or(value.scalar_text());
        let values = values.items().iter().map(spell).collect::<Option<_>>()?;
        let name = name.scalar_text()?.trim_start_matches('-').to_owned();
        (!name.is_empty()).then_some(Flag { component: path, name, values })
    };
    given.as_map().and_then(|flags| flags.iter().map(flag).collect()).ok_or_else(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(version: &str, before: Json, flags: Json) -> Result<Json, String> {
        let flags = read_flags("apiServer", &flags.into()).unwrap();
        let version = format!("kubeadm.k8s.io/{version}");
        let mut config = json!({"apiVersion": version, "apiServer": {"extraArgs": before}});
        Settings { set: json!({}), flags }.apply(&mut config)?;
        Ok(config["apiServer"]["extraArgs"].clone())
    }

    fn list(pairs: &[(&str, &str)]) -> Json {
        pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    }

    #[test]
    fn older_versions_keep_their_map_and_values_are_text() {
        for version in ["v1beta1", "v1beta2", "v1beta3"] {
            let after =
                apply(version, json!({"a": "1", "b": "2"}), json!({"--c": false, "b": null}));
            assert_eq!(after, Ok(json!({"a": "1", "c": "false"})));
            assert!(apply(version, Json::Null, json!({"a": [1, 2]})).is_err());
        }
    }

    #[test]
    fn v1beta4_keeps_its_order_and_the_repeats_of_other_flags() {
        let before = list(&[("a", "1"), ("b", "1"), ("a", "2"), ("b", "2")]);
        let after = list(&[("a", "1"), ("b", "3"), ("a", "2"), ("c", "4"), ("c", "5")]);
        assert_eq!(apply("v1beta4", before.clone(), json!({"b": 3, "c": [4, 5]})), Ok(after));
        assert_eq!(apply("v1beta4", before.clone(), json!({"a": [1, 2]})), Ok(before));
        assert_eq!(apply("v1beta4", Json::Null, json!({"a": null})), Ok(Json::Null));
    }

    #[test]
    fn an_unknown_version_or_shape_is_refused() {
        assert!(apply("v9", Json::Null, json!({"a": 1})).unwrap_err().contains("v9"));
        assert!(apply("v1beta4", json!({"a": "1"}), json!({"a": 1})).is_err());
    }
}
