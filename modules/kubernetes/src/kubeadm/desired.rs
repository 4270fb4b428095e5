//! The configuration that a cluster is about to get, which kubeadm is asked about before it is stored.

use std::collections::BTreeMap;

use saltern_contract::{Args, Facts, Halt, Kind, Observed, Signature};
use saltern_model::{Value, did_you_mean};
use serde_json::{Value as Json, json};

use super::config;
use super::settings::Settings;
use crate::json;

const ARGUMENT: &str = "settings";
const KEYS: [&str; 4] = ["config", "extra_args", "kubelet", "patches"];

/// These are in kubeconfigs, Services and Nodes too, which no manifest can change.
const FIXED: [&str; 5] =
    ["certificatesDir", "clusterName", "controlPlaneEndpoint", "kubernetesVersion", "networking"];

pub struct Desired {
    pub cluster: Json,
    pub kubelet: Json,
    /// By file name. With none, the host's own are used.
    pub patches: Option<BTreeMap<String, String>>,
}

impl Desired {
    pub fn declare(signature: Signature) -> Signature {
        signature.optional(
            ARGUMENT,
            Kind::Map,
            "Changes that are not stored in the cluster yet, to evaluate with the installed kubeadm: `config` and `extra_args` for the ClusterConfiguration, `kubelet`, and `patches` as a map of file names to contents.",
        )
    }

    pub fn is_given(args: &Args) -> bool {
        args.get_if_declared(ARGUMENT).is_some()
    }

    /// What is stored, with the changes among the arguments.
    pub fn read(args: &Args, facts: &Facts) -> Observed<Self> {
        let given = args.get(ARGUMENT).and_then(Value::as_map);
        for (key, value) in given.into_iter().flatten().map(|(key, it)| (key.to_string(), it)) {
            if !KEYS.contains(&key.as_str()) {
                let hint = did_you_mean(&key, KEYS)
                    .unwrap_or(format!("the settings are {}", KEYS.join(", ")));
                return Err(Halt::refuse(format!("there is no setting `{key}`; {hint}")));
            }
            if !value.is_null() && value.as_map().is_none() {
                return Err(Halt::refuse(format!("`{key}` is {}; make it a map", value.kind())));
            }
        }
        let part = |key| args.get(ARGUMENT)?.get(key).filter(|it| !it.is_null());
        let settings =
            Settings::new(part("config"), part("extra_args")).map_err(|(_, (message, hint))| {
                Halt::refuse(format!("{}; {hint}", message.replace("`set`", "`config`")))
            })?;
        let stored = config::stored(facts)?;
        let mut cluster = stored.clone();
        settings.apply(&mut cluster).map_err(|it| Halt::refuse(format!("kubeadm-config {it}")))?;
        let is_external = |config: &Json| config["etcd"]["external"].is_object();
        let fixed = FIXED.into_iter().find(|key| cluster[key] != stored[key]);
        if let Some(key) =
            fixed.or((is_external(&cluster) != is_external(&stored)).then_some("etcd"))
        {
            return Err(Halt::refuse(format!(
                "`{key}` would change from {} to {}, which takes more than rewriting the static pod manifests; \
                 check that this is the right cluster, and leave it as it is",
                stored[key], cluster[key]
            )));
        }
        let mut kubelet = config::stored_kubelet(facts)?;
        json::merge(&mut kubelet, &part("kubelet").map_or(json!({}), json::from_yaml));
        let patches = part("patches").and_then(Value::as_map).map(|files| {
            files
                .iter()
                .map(|(name, text)| (name.to_string(), text.to_string()))
                .collect::<BTreeMap<_, _>>()
        });
        match patches.iter().flat_map(BTreeMap::keys).find(|name| name.contains('/')) {
            Some(name) => {
                Err(Halt::refuse(format!("`{name}` is not a valid name for a patch file")))
            }
            None => Ok(Self { cluster, kubelet, patches }),
        }
    }
}

/// Where the admin changes what a ConfigMap of kubeadm's holds. It follows "fix that".
pub fn where_to_edit(args: &Args, config_map: &str) -> String {
    match Desired::is_given(args) {
        true => "in the pillar".into(),
        false => format!("with `kubectl -n kube-system edit configmap {config_map}`"),
    }
}
