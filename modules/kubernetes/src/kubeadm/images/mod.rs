//! The images that a host needs for a version: whether they can be had, and getting them.

mod fetch;
mod runtime;
mod trial;

use saltern_contract::{
    Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec, unchecked,
};
use saltern_transport::kube::Resource;

pub use fetch::present;
use runtime::{Offer, Offers, Stored};
pub use trial::{Trial, components_accept_flags};

use super::ask::kubeadm::{Written, declare};
use super::config;
use super::folder::Folder;
use super::installation::{Inspect, Installation};
use crate::check;
use crate::simulated;

const CONTROL_PLANE: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

const ETCD_TAG: &str = "Another tag of etcd's image that is needed too.";

fn name_of(image: &str) -> &str {
    image.rsplit('/').next().and_then(|last| last.split(':').next()).unwrap_or_default()
}

/// Whether a host may run this image. kubeadm's health check runs `pause` on any Node.
fn is_needed(image: &str, host: &Installation, facts: &Facts) -> Observed<bool> {
    let exists = |resource: Resource, name| {
        simulated::current(facts, &resource.object("kube-system", name)).map(|it| it.is_some())
    };
    Ok(match name_of(image) {
        "kube-proxy" => exists(Resource::DAEMON_SET, "kube-proxy")?,
        "coredns" => exists(Resource::DEPLOYMENT, "coredns")?,
        "etcd" => host.manifests.contains_key("etcd"),
        name => host.is_control_plane() || !CONTROL_PLANE.contains(&name),
    })
}

pub fn available() -> StateSpec {
    let signature = Signature::new(
        "Checks that each image that a version's kubeadm lists is on the host or available: in `folder`, or in the registry if no folder is given. It pulls nothing.",
    );
    let signature = check::with_version(signature)
        .optional(
            "pause",
            Kind::Text,
            "The tag of the pause image, for when kubeadm cannot be asked.",
        )
        .optional("etcd_tag", Kind::Text, ETCD_TAG);
    check::spec(declare(signature), Scope::Host, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (version, host) = (check::target(args)?, facts.host(&Inspect)?);
    let (config, stored) = (config::stored(facts)?, facts.host(&Stored)?);
    let mut found = Findings::fine("all its images are available");
    let mut images = Written::by_target(args, facts)?.images().unwrap_or_else(|cause| {
        found
            .warnings
            .push(unchecked(format!("the images of pause, etcd and CoreDNS for {version}"), cause));
        let registry = config["imageRepository"].as_str().unwrap_or("registry.k8s.io");
        let own =
            CONTROL_PLANE.iter().chain(&["kube-proxy"]).map(|name| format!("{name}:v{version}"));
        own.chain(args.text("pause").map(|tag| format!("pause:{tag}")))
            .map(|it| format!("{registry}/{it}"))
            .collect()
    });
    let etcd =
        images.iter().find(|image| name_of(image) == "etcd").and_then(|it| it.rsplit_once(':'));
    images.extend(etcd.zip(args.text("etcd_tag")).map(|((name, _), tag)| format!("{name}:{tag}")));
    let mut missing = Vec::new();
    for image in images {
        if is_needed(&image, &host, facts)? && !stored.contains(&image) {
            missing.push(image);
        }
    }
    if let Some(folder) = Folder::of(args, &version, &host) {
        let contents = facts.live(&folder)?;
        let lacking = missing.iter().filter(|image| contents.archive_of(image).is_none());
        let place = contents.place.display();
        return Ok(found.problems(lacking.map(|image| {
            format!("the image {image} is missing; put it in {place} as a .tar file")
        })));
    }
    for (image, offer) in facts.host(&Offers(missing))?.iter() {
        match offer {
            Offer::Offered => {}
            Offer::Refused(why) => {
                found.problems.push(format!("the image {image} is not on the host, and {why}"));
            }
            Offer::Unknown(why) => {
                found.warnings.push(unchecked("whether images can be pulled", why));
            }
        }
    }
    found.warnings.dedup();
    Ok(found)
}
