//! `images_present`.

use saltern_contract::files::sha256;
use saltern_contract::{
    Args, Change, Decision, Facts, Failure, Halt, HostQuestion, Kind, Observed, Script, Signature,
    State, StateSpec,
};
use saltern_model::Value;
use saltern_transport::{Input, Output, Request, quote};
use semver::Version;

use super::is_needed;
use super::runtime::Stored;
use crate::check;
use crate::kubeadm::config;
use crate::kubeadm::folder::Folder;
use crate::kubeadm::installation::{Inspect, Installation, PATH};

pub fn present() -> StateSpec {
    let signature = Signature::new(
        "Fetches the images that the host's kubeadm lists for a version and that this host may run. They are imported from `folder`, or pulled if no folder is given.",
    );
    let signature =
        check::with_version(signature).optional("etcd_tag", Kind::Text, super::ETCD_TAG);
    StateSpec::new(signature.with(Folder::parameter()), |args, _| {
        Ok(Box::new(Present { version: check::version(args)?, args: args.clone() }))
    })
}

struct Present {
    args: Args,
    version: Version,
}

impl State for Present {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        if facts.has_simulated() {
            // The kubeadm that could name them is yet to be installed.
            let would = format!("would fetch the images of {} that it lacks", self.version);
            return Ok(Change::new(would, "")
                .change("images", "fetched")
                .uncertain("the kubeadm that lists the images is not installed yet")
                .into());
        }
        let (host, mut config) = (facts.host(&Inspect)?, config::stored(facts)?);
        config["kubernetesVersion"] = format!("v{}", self.version).into();
        let mut named = Named { configs: vec![config.to_string()] };
        if let Some(tag) = self.args.text("etcd_tag") {
            crate::json::merge(
                &mut config,
                &serde_json::json!({"etcd": {"local": {"imageTag": tag}}}),
            );
            named.configs.push(config.to_string());
        }
        let (stored, mut missing) = (facts.host(&Stored)?, Vec::new());
        for image in facts.host(&named)?.iter() {
            if is_needed(image, &host, facts)?
                && !stored.contains(image)
                && !missing.contains(image)
            {
                missing.push(image.clone());
            }
        }
        if missing.is_empty() {
            return Ok(Decision::done("it has all the images"));
        }
        let scripts = match Folder::of(&self.args, &self.version, &host) {
            Some(folder) => imports(&missing, &host, &folder, facts)?,
            None => vec![pull(&missing, &host, &named)],
        };
        let names = missing.join(", ");
        let change = Change::new(format!("would fetch {names}"), "fetched the images");
        let change =
            scripts.into_iter().fold(change.change("images", Value::list(missing)), Change::action);
        Ok(change.then_confirm().into())
    }
}

/// Both tools go through the runtime, and so use its mirrors and logins. kubeadm pulls them all.
fn pull(images: &[String], host: &Installation, named: &Named) -> Script {
    let each = images.iter().map(|image| format!("crictl pull {} || exit\n", quote(image)));
    let script = if host.path("crictl").is_some() { each.collect() } else { named.command("pull") };
    Script::new("pull the images", Request::new(format!("{PATH}{script}")))
}

fn imports(
    images: &[String],
    host: &Installation,
    folder: &Folder,
    facts: &Facts,
) -> Observed<Vec<Script>> {
    let contents = facts.live(folder)?;
    let lacking = images.iter().filter(|image| contents.archive_of(image).is_none());
    let lacking = lacking.map(String::as_str).collect::<Vec<_>>().join(", ");
    if !lacking.is_empty() {
        let place = contents.place.display();
        return Err(Halt::refuse(format!(
            "missing images: {lacking}; put them in {place} as .tar files, and list them in its SHA256SUMS"
        )));
    }
    let command = match (host.path("ctr"), host.path("podman")) {
        (Some(_), _) => "ctr -n k8s.io images import -",
        (None, Some(_)) => "podman load",
        (None, None) => {
            return Err(Halt::refuse("importing images needs ctr or podman; install one"));
        }
    };
    let archives: std::collections::BTreeSet<_> =
        images.iter().filter_map(|image| Some(&contents.archive_of(image)?.path)).collect();
    let import = |archive: &std::path::PathBuf| {
        let request = Request::new(format!("{PATH}{command}")).input(Input::File(archive.clone()));
        Script::new(format!("import {}", archive.display()), request.leaves_no_process())
    };
    Ok(archives.into_iter().map(import).collect())
}

/// The images that the host's kubeadm names for some ClusterConfigurations.
#[derive(Clone)]
struct Named {
    configs: Vec<String>,
}

/// Messages show a question, and the configuration may hold a secret.
impl std::fmt::Debug for Named {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "kubeadm config images {}",
            saltern_contract::files::sha256(self.configs.concat().as_bytes())
        )
    }
}

impl Named {
    fn command(&self, verb: &str) -> String {
        let each = self.configs.iter().map(|config| {
            format!(
                "printf %s {} | kubeadm config images {verb} --config /dev/stdin",
                quote(config)
            )
        });
        each.collect::<Vec<_>>().join(" && ")
    }
}

impl HostQuestion for Named {
    type Answer = Vec<String>;

    fn name(&self) -> Option<String> {
        Some(format!("kubeadm images {:.8}", sha256(self.configs.concat().as_bytes())))
    }

    fn script(&self) -> String {
        format!("{PATH}{}", self.command("list"))
    }

    fn parse(&self, output: Output) -> Result<Vec<String>, Failure> {
        let images: Vec<_> = output.text().lines().map(String::from).collect();
        match output.succeeded() && !images.is_empty() {
            true => Ok(images),
            false => Err(Failure::of_command("have kubeadm list its images", &output)),
        }
    }
}
