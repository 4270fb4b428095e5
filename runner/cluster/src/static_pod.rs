//! A control-plane manifest.

use std::path::{Path, PathBuf};

use semver::Version;
use serde_json::Value as Json;

use crate::json::items;
use crate::node::version_of_image;

#[derive(Clone, Debug)]
pub struct StaticPod(pub Json);

impl StaticPod {
    fn container(&self) -> &Json {
        &self.0["spec"]["containers"][0]
    }

    pub fn version(&self) -> Option<Version> {
        version_of_image(self.image())
    }

    pub fn image(&self) -> &str {
        self.container()["image"].as_str().unwrap_or_default()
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

    /// Each mount of a host's path: where it is in the container, and on the host.
    pub fn host_paths(&self) -> impl Iterator<Item = (&str, &str)> {
        items(&self.container()["volumeMounts"]).filter_map(|mount| {
            let volume =
                items(&self.0["spec"]["volumes"]).find(|it| it["name"] == mount["name"])?;
            Some((mount["mountPath"].as_str()?, volume["hostPath"]["path"].as_str()?))
        })
    }

    /// Where etcd's data is on the host.
    pub fn data_folder(&self) -> Option<PathBuf> {
        self.host_path_of("data-dir")
    }

    /// Where the path that a flag names is on the host.
    pub fn host_path_of(&self, flag: &str) -> Option<PathBuf> {
        let inside = Path::new(self.flag(flag)?);
        let below =
            self.host_paths().filter_map(|(at, host)| Some((inside.strip_prefix(at).ok()?, host)));
        let (rest, host) = below.min_by_key(|(rest, _)| rest.components().count())?;
        Some(Path::new(host).components().chain(rest.components()).collect())
    }

    /// They last only if kubeadm has them in its own environment.
    pub fn proxy_variables(&self) -> Vec<(&str, &str)> {
        let each = items(&self.container()["env"])
            .filter_map(|it| Some((it["name"].as_str()?, it["value"].as_str()?)));
        each.filter(|(name, _)| name.to_lowercase().ends_with("_proxy")).collect()
    }
}
