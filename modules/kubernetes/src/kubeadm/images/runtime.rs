//! What the host's container runtime has, and what a registry offers the host.

use std::collections::{BTreeMap, BTreeSet};

use saltern_contract::{Failure, HostQuestion};
use saltern_transport::{Output, quote};
use serde_json::Value as Json;

use crate::json::{items, text};
use crate::kubeadm::installation::{PATH, parts};

#[derive(Clone, Debug)]
pub struct Stored;

impl HostQuestion for Stored {
    type Answer = BTreeSet<String>;

    fn name(&self) -> Option<String> {
        Some("images".into())
    }

    fn script(&self) -> String {
        format!(
            "{PATH}if command -v crictl >/dev/null; then crictl images -o json; \
             else ctr -n k8s.io images list -q; fi"
        )
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        if !output.succeeded() {
            return Err(Failure::of_command("list the images, with crictl or ctr", &output));
        }
        Ok(match serde_json::from_slice::<Json>(&output.stdout) {
            Ok(listed) => {
                let tags = items(&listed["images"]).flat_map(|image| items(&image["repoTags"]));
                tags.map(|tag| text(tag).into()).collect()
            }
            Err(_) => output.text().lines().map(String::from).collect(),
        })
    }
}

pub enum Offer {
    Offered,
    Refused(String),
    Unknown(String),
}

/// It asks as the runtime would, without a login, and pulls nothing.
#[derive(Clone, Debug)]
pub struct Offers(pub Vec<String>);

impl HostQuestion for Offers {
    type Answer = BTreeMap<String, Offer>;

    fn name(&self) -> Option<String> {
        Some(format!("registry {}", self.0.join(" ")))
    }

    fn script(&self) -> String {
        let asks = self.0.iter().map(|image| format!("ask {}\n", quote(image)));
        format!("{PATH}{}{}", include_str!("offers.sh"), asks.collect::<String>())
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let answers = parts(&output);
        let offer = |image: &String| {
            let statuses: Vec<_> = answers.get(image).map_or("", |it| it).split(' ').collect();
            let all_are = |those: &[&str]| statuses.iter().all(|status| those.contains(status));
            match () {
                _ if statuses.contains(&"200") => Offer::Offered,
                _ if statuses.contains(&"no-curl") => Offer::Unknown("the host has no curl".into()),
                _ if statuses.contains(&"detour") => {
                    Offer::Unknown("the container runtime uses its own proxy, mirror or CA".into())
                }
                _ if all_are(&["000"]) => {
                    Offer::Refused("the host cannot reach its registry".into())
                }
                _ if all_are(&["404", "000"]) => {
                    Offer::Refused("its registry does not have it".into())
                }
                _ => Offer::Unknown(format!("its registry answers {}", statuses.join(", "))),
            }
        };
        Ok(self.0.iter().map(|image| (image.clone(), offer(image))).collect())
    }
}
