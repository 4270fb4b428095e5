//! A control-plane manifest, and what it has that kubeadm would not write again.

use std::collections::BTreeMap;

use semver::Version;
use serde_json::Value as Json;

use crate::json::items;
use crate::node::version_of_image;

#[derive(Clone, Debug)]
pub struct StaticPod(pub Json);

/// What kubeadm would put in one component's manifest.
#[derive(Default)]
pub struct Sources<'a> {
    /// kubeadm's own flags, with their values unless those differ from cluster to cluster.
    pub own_flags: BTreeMap<&'a str, Vec<&'a str>>,
    pub own_volumes: Vec<&'a str>,
    /// The component's part of the ClusterConfiguration, in any version.
    pub config: Json,
    /// The text of its patch files.
    pub patches: &'a str,
}

fn names(list: &Json) -> impl Iterator<Item = &str> {
    items(list).filter_map(|item| item["name"].as_str())
}

impl StaticPod {
    fn container(&self) -> &Json {
        &self.0["spec"]["containers"][0]
    }

    pub fn version(&self) -> Option<Version> {
        version_of_image(self.container()["image"].as_str()?)
    }

    pub fn command_line(&self) -> Vec<&str> {
        let words = items(&self.container()["command"]).chain(items(&self.container()["args"]));
        words.filter_map(Json::as_str).collect()
    }

    /// A flag with no value is `true`.
    pub fn flags(&self) -> Vec<(&str, &str)> {
        let mut flags = Vec::new();
        let mut words = self.command_line().into_iter().peekable();
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
                continue;
            };
            let apart = || (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or("true"));
            flags.push(flag.split_once('=').unwrap_or_else(apart));
        }
        flags
    }

    /// The last one counts.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags().into_iter().rfind(|(its, _)| *its == name).map(|(_, value)| value)
    }

    /// Such as "the flag --audit-log-path". Only the values of kubeadm's own flags are shown, since
    /// any other may be a secret.
    pub fn hand_edits(&self, sources: &Sources) -> Vec<String> {
        let flags = self.flags();
        let edited = flags.iter().filter_map(|(name, value)| sources.lacks_flag(name, value));
        let mut edits: Vec<_> = edited.collect();
        let spec = &self.0["spec"];
        let volumes = names(&spec["volumes"])
            .filter(|name| !sources.own_volumes.contains(name))
            .filter(|name| names(&sources.config["extraVolumes"]).all(|kept| kept != *name));
        // kubeadm copies proxy settings from its own environment.
        let variables = names(&self.container()["env"])
            .filter(|name| !name.to_lowercase().ends_with("_proxy"))
            .filter(|name| names(&sources.config["extraEnvs"]).all(|kept| kept != *name));
        let containers = names(&spec["containers"]).skip(1).chain(names(&spec["initContainers"]));
        let others = (volumes.map(|name| ("volume", name)))
            .chain(variables.map(|name| ("variable", name)))
            .chain(containers.map(|name| ("container", name)));
        let lost = others.filter(|(_, name)| !sources.patches.contains(name));
        edits.extend(lost.map(|(kind, name)| format!("the {kind} {name}")));
        edits
    }

    /// They last only if kubeadm has them in its own environment.
    pub fn proxy_variables(&self) -> Vec<(&str, &str)> {
        let each = items(&self.container()["env"])
            .filter_map(|it| Some((it["name"].as_str()?, it["value"].as_str()?)));
        each.filter(|(name, _)| name.to_lowercase().ends_with("_proxy")).collect()
    }
}

impl Sources<'_> {
    /// From v1beta4 on, `extraArgs` is a list that may repeat a flag.
    fn configured(&self, flag: &str) -> Vec<&str> {
        match &self.config["extraArgs"] {
            Json::Array(list) => list
                .iter()
                .filter(|item| item["name"] == flag)
                .filter_map(|item| item["value"].as_str())
                .collect(),
            map => map[flag].as_str().into_iter().collect(),
        }
    }

    fn is_patched(&self, flag: &str) -> bool {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        let mut words = self.patches.split(|letter| !is_in_name(letter));
        words.any(|word| word.strip_prefix("--") == Some(flag))
    }

    fn lacks_flag(&self, name: &str, value: &str) -> Option<String> {
        let configured = self.configured(name);
        match self.own_flags.get(name) {
            _ if configured.contains(&value) || self.is_patched(name) => None,
            _ if !configured.is_empty() => {
                Some(format!("the value of --{name}, which differs from kubeadm-config's"))
            }
            None => Some(format!("the flag --{name}")),
            Some(usual) if !usual.contains(&value) => {
                Some(format!("--{name}={value}, which goes back to {}", usual.first()?))
            }
            Some(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edits(command: &[&str], config: Json, patches: &str) -> Vec<String> {
        let pod = StaticPod(json!({"spec": {"containers": [{"name": "a", "command": command}]}}));
        let own_flags = [("bind-address", vec!["127.0.0.1"]), ("kubeconfig", vec![])].into();
        pod.hand_edits(&Sources { own_flags, config, patches, ..Sources::default() })
    }

    #[test]
    fn a_flag_lasts_if_kubeadm_its_config_or_a_patch_has_it() {
        let command = ["a", "--kubeconfig=/x", "--audit-log-path", "/log", "--v=2"];
        assert_eq!(edits(&command, json!({}), ""), ["the flag --audit-log-path", "the flag --v"]);
        let as_map = json!({"extraArgs": {"audit-log-path": "/log"}});
        assert!(edits(&command, as_map, "value: --v=2").is_empty());
        let as_list = json!({"extraArgs": [{"name": "v", "value": "2"}]});
        assert_eq!(edits(&command, as_list, "--audit-log-path-x"), ["the flag --audit-log-path"]);
    }

    #[test]
    fn a_changed_value_is_an_edit_too() {
        let command = ["a", "--bind-address=0.0.0.0"];
        assert!(edits(&command, json!({}), "")[0].ends_with("goes back to 127.0.0.1"));
        let config = json!({"extraArgs": {"bind-address": "::"}});
        assert!(edits(&command, config, "")[0].contains("differs from kubeadm-config's"));
    }
}
