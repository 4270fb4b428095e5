//! What a version of kubeadm makes of the cluster's configuration, on one host.

use saltern_cluster::node::version_of;
use saltern_contract::{Args, Facts, Kind, Observed, Signature};
use saltern_transport::kube::Resource;
use saltern_transport::quote;
use semver::Version;
use serde_json::{Value as Json, json};

use super::{Answer, Ask, complaint, write};
use crate::json::text;
use crate::kubeadm::config;
use crate::kubeadm::desired::Desired;
use crate::kubeadm::folder::Folder;
use crate::kubeadm::installation::{API_SERVER, Inspect, Installation};
use crate::{check, simulated};

const ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";

/// States that are given the same values share one fetch of the program.
pub fn declare(signature: Signature) -> Signature {
    let has_version = signature.parameter("version").is_some();
    let about = "The version to upgrade to. Its binaries are fetched into a temporary folder and run from there.";
    let signature =
        if has_version { signature } else { signature.optional("version", Kind::Text, about) };
    declare_host(signature.with(Folder::parameter()))
}

/// For what asks the installed kubeadm alone.
pub fn declare_host(signature: Signature) -> Signature {
    Desired::declare(signature)
        .optional(
            "patches",
            Kind::Path,
            "The folder on the host that will be passed to kubeadm's `--patches`.",
        )
        .optional(
            "node",
            Kind::Text,
            "The Node's name, if it differs from the name in etcd's manifest.",
        )
}

pub struct Written(Answer);

impl Written {
    /// By the kubeadm of `version` among the arguments.
    pub fn by_target(args: &Args, facts: &Facts) -> Observed<Self> {
        match args.get("version") {
            _ if Desired::is_given(args) => Self::desired(args, facts),
            Some(_) => Self::by(&check::target(args)?, args, facts),
            None => Ok(Self(Err("no `version` is given".into()))),
        }
    }

    /// By the installed kubeadm, from the settings among the arguments.
    pub fn desired(args: &Args, facts: &Facts) -> Observed<Self> {
        let (host, desired) = (facts.host(&Inspect)?, Desired::read(args, facts)?);
        let mut script = String::from("cd \"$scratch\" && mkdir patches || exit\n");
        for (name, text) in desired.patches.iter().flatten() {
            script += &format!("printf %s {} >patches/{}\n", quote(text), quote(name));
        }
        for (name, value) in
            host.manifests.get(API_SERVER).iter().flat_map(|it| it.proxy_variables())
        {
            script += &format!("export {}\n", quote(&format!("{name}={value}")));
        }
        let mut config = Config::new(desired.cluster, running(&host).as_ref(), args, facts)?;
        if desired.patches.is_some() {
            config.init["patches"] = json!({"directory": "patches"});
        }
        script += &config.script(&host, &desired.kubelet.to_string());
        // kubeadm only warns of a key that it does not know, and drops it.
        script += "ask images config images list >/dev/null\n\
            part 'error keys' && grep -o 'unknown field.*' errors";
        Ask::installed("kubeadm", &script, facts).map(Self)
    }

    /// The installed kubeadm's, which may not be the cluster's.
    pub fn version(&self) -> Option<Version> {
        self.part("version").ok().and_then(version_of)
    }

    fn by(version: &Version, args: &Args, facts: &Facts) -> Observed<Self> {
        let script = script(Some(version), args, facts)?;
        Ask::version("kubeadm", version, &script, args, facts).map(Self)
    }

    /// By the installed kubeadm; by the one that wrote the manifests, if that was another minor's;
    /// and last by the target's.
    pub fn by_all(args: &Args, facts: &Facts) -> Observed<Vec<Self>> {
        let running = running(&*facts.host(&Inspect)?);
        let installed =
            Self(Ask::installed("kubeadm", &script(running.as_ref(), args, facts)?, facts)?);
        let minor = installed.version().map(|it| it.minor);
        let writer =
            running.filter(|it| Some(it.minor) != minor).map(|it| Self::by(&it, args, facts));
        [Some(Ok(installed)), writer, Some(Self::by_target(args, facts))]
            .into_iter()
            .flatten()
            .collect()
    }

    fn part(&self, name: &str) -> Result<&str, String> {
        let parts = self.0.as_ref().map_err(String::clone)?;
        let cause = || self.rejection().unwrap_or("kubeadm did not write it".into());
        parts.get(name).map(String::as_str).ok_or_else(cause)
    }

    /// Why kubeadm could not be asked at all.
    pub fn absence(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }

    /// What kubeadm has against the configuration or the patches.
    pub fn rejection(&self) -> Option<String> {
        let parts = self.0.as_ref().ok()?;
        let said = |name| parts.get(&format!("error {name}"));
        ["images", "control-plane", "etcd", "kubelet-start", "keys"]
            .into_iter()
            .find_map(said)
            .map(|it| complaint(it))
    }

    pub fn images(&self) -> Result<Vec<String>, String> {
        Ok(self.part("images")?.lines().map(String::from).collect())
    }

    /// `etcd` and the other components, or `config` for the kubelet's.
    pub fn text(&self, name: &str) -> Result<&str, String> {
        self.part(&format!("file {name}.yaml"))
    }

    pub fn file(&self, name: &str) -> Result<Json, String> {
        serde_yaml::from_str(self.text(name)?).map_err(|error| error.to_string())
    }

    /// The object of that kind, among an add-on's.
    pub fn addon(&self, name: &str, kind: &str) -> Result<Json, String> {
        let lines =
            self.part(&format!("addon {name}"))?.lines().filter(|line| !line.starts_with('['));
        let printed = format!("\n{}", lines.collect::<Vec<_>>().join("\n"));
        // kubeadm does not always end the line after `---`.
        let mut objects =
            printed.split("\n---").filter_map(|it| serde_yaml::from_str::<Json>(it).ok());
        objects.find(|object| object["kind"] == kind).ok_or(format!("kubeadm printed no {kind}"))
    }
}

/// The text of the kubelets' configuration, as the cluster has it.
pub fn stored_kubelet_config(facts: &Facts) -> Observed<String> {
    let stored =
        simulated::current(facts, &Resource::CONFIG_MAP.object("kube-system", "kubelet-config"))?;
    Ok(text(&stored.unwrap_or_default()["data"]["kubelet"]).into())
}

pub fn running(host: &Installation) -> Option<Version> {
    host.manifests.get(API_SERVER)?.version()
}

fn script(version: Option<&Version>, args: &Args, facts: &Facts) -> Observed<String> {
    let config = Config::new(config::stored(facts)?, version, args, facts)?;
    Ok(config.script(&*facts.host(&Inspect)?, &stored_kubelet_config(facts)?))
}

/// What `kubeadm init phase` needs to know of the host and of the cluster.
pub struct Config {
    pub init: Json,
    pub cluster: Json,
}

impl Config {
    pub fn new(
        mut cluster: Json,
        version: Option<&Version>,
        args: &Args,
        facts: &Facts,
    ) -> Observed<Self> {
        let host = facts.host(&Inspect)?;
        if let Some(version) = version {
            cluster["kubernetesVersion"] = format!("v{version}").into();
        }
        // kubeadm would take a worker's CA, which has no key, for a broken external one.
        if !host.is_control_plane() {
            cluster["certificatesDir"] = "/nonexistent".into();
        }
        let mut init = json!({
            "apiVersion": cluster["apiVersion"],
            "kind": "InitConfiguration",
            "localAPIEndpoint": endpoint(&host),
            "nodeRegistration": {"criSocket": "unix:///var/run/containerd/containerd.sock"},
        });
        if let Some(name) = args.text("node").or(host.flag("etcd", "name")) {
            init["nodeRegistration"]["name"] = name.into();
        }
        if let Some(folder) = args.text("patches")
            && facts.files().target(folder)?.is_some()
        {
            init["patches"] = json!({"directory": folder});
        }
        Ok(Self { init, cluster })
    }

    /// A line of shell that writes it to `$scratch/config`.
    pub fn write(&self, kubelet: &str) -> String {
        write(
            "config",
            format!("{}\n---\n{}\n---\n{kubelet}", self.init, self.cluster)
                .trim_end_matches("---\n"),
        )
    }

    fn script(&self, host: &Installation, kubelet: &str) -> String {
        let (is_control_plane, has_etcd) =
            (host.is_control_plane(), host.manifests.contains_key("etcd"));
        format!(
            "is_control_plane={is_control_plane} has_etcd={has_etcd}\n{}{}",
            self.write(kubelet),
            include_str!("kubeadm.sh")
        )
    }
}

/// As an upgrade finds it. A worker has none, and nothing that it gets depends on it.
fn endpoint(host: &Installation) -> Json {
    let noted = host
        .manifests
        .get(API_SERVER)
        .and_then(|it| it.0["metadata"]["annotations"][ENDPOINT].as_str());
    let (address, port) =
        noted.and_then(|it| it.rsplit_once(':')).or(host.api()).unwrap_or(("192.0.2.1", ""));
    json!({"advertiseAddress": address.trim_matches(['[', ']']), "bindPort": port.parse().unwrap_or(6443)})
}
