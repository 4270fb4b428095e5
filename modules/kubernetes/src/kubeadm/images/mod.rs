//! The images that a host needs for a version: whether they can be had, and getting them.

mod fetch;
mod runtime;

use saltern_contract::{Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec};
use saltern_transport::kube::Resource;

pub use fetch::present;
use runtime::{Offer, Offers, Stored};

use super::config;
use super::folder::Folder;
use super::installation::{Inspect, Installation};
use crate::check;
use crate::simulated;

const CONTROL_PLANE: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// Whether a host may run this image. kubeadm's health check runs `pause` on any Node.
fn is_needed(image: &str, host: &Installation, facts: &Facts) -> Observed<bool> {
    let name = image.rsplit('/').next().and_then(|last| last.split(':').next());
    Ok(match name.unwrap_or_default() {
        "kube-proxy" => {
            let id = Resource::DAEMON_SET.object("kube-system", "kube-proxy");
            simulated::current(facts, &id)?.is_some()
        }
        "etcd" => host.manifests.contains_key("etcd"),
        name => host.is_control_plane() || !CONTROL_PLANE.contains(&name),
    })
}

pub fn available() -> StateSpec {
    let signature = Signature::new(
        "Checks that each image of a version is on the host, or else in the folder, or with no folder in the registry. It pulls nothing, and needs no kubeadm of that version.",
    );
    let signature = check::with_version(signature)
        .required("pause", Kind::Text, "The tag of that version's pause image.")
        .with(Folder::parameter());
    check::spec(signature, Scope::Host, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (version, host) = (check::target(args)?, facts.host(&Inspect)?);
    let (config, stored) = (config::stored(facts)?, facts.host(&Stored)?);
    let registry = config["imageRepository"].as_str().unwrap_or("registry.k8s.io");
    let own = CONTROL_PLANE.iter().chain(&["kube-proxy"]).map(|name| format!("{name}:v{version}"));
    let mut missing = Vec::new();
    for image in own.chain([format!("pause:{}", args.required_text("pause"))]) {
        let image = format!("{registry}/{image}");
        if is_needed(&image, &host, facts)? && !stored.contains(&image) {
            missing.push(image);
        }
    }
    let mut found = Findings::fine("its images can be had");
    let others = format!(
        "could not learn the images of etcd and CoreDNS, which only the new kubeadm can name \
         (`kubeadm config images list --kubernetes-version {version}`)"
    );
    if let Some(folder) = Folder::of(args, &version, &host) {
        let contents = facts.live(&folder)?;
        let lacking = missing.iter().filter(|image| contents.archive_of(image).is_none());
        let place = contents.place.display();
        return Ok(found
            .problems(
                lacking.map(|image| format!("carry in the image {image}, as a .tar in {place}")),
            )
            .warnings([format!("{others}; carry them in too")]));
    }
    for (image, offer) in facts.host(&Offers(missing))?.iter() {
        match offer {
            Offer::Offered => {}
            Offer::Refused(why) => {
                found.problems.push(format!("the image {image} is not on the host, and {why}"));
            }
            Offer::Unknown(why) => {
                found.warnings.push(format!("could not learn whether images can be pulled: {why}"));
            }
        }
    }
    found.warnings.dedup();
    Ok(found.warnings([format!("{others}; they too are fetched before any restart")]))
}
