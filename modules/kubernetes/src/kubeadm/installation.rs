//! How kubeadm has set a host up.

use std::collections::BTreeMap;

use saltern_cluster::static_pod::StaticPod;
use saltern_contract::{Failure, FunctionSpec, Halt, HostQuestion, Observed, Signature};
use saltern_model::Value;
use saltern_transport::Output;

/// sudo's PATH may lack the places where people put these programs.
pub const PATH: &str = "PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin\n";
pub const API_SERVER: &str = "kube-apiserver";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";

/// The output of a script that prints a NUL and a line with a name before each of its parts.
pub fn parts(output: &Output) -> BTreeMap<String, String> {
    let text = String::from_utf8_lossy(&output.stdout);
    let named = text.split('\0').filter_map(|part| part.split_once('\n'));
    let filled = named.map(|(name, text)| (name, text.trim())).filter(|(_, it)| !it.is_empty());
    filled.map(|(name, text)| (name.into(), text.into())).collect()
}

#[derive(Clone, Debug)]
pub struct Inspect;

pub struct Installation {
    parts: BTreeMap<String, String>,
    /// By component. Only root can read them.
    pub manifests: BTreeMap<String, StaticPod>,
}

pub struct KubeletFlag<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub file: &'a str,
}

impl HostQuestion for Inspect {
    type Answer = Installation;

    fn name(&self) -> Option<String> {
        Some("kubeadm installation".into())
    }

    fn script(&self) -> String {
        format!("{PATH}{}", include_str!("installation.sh"))
    }

    fn parse(&self, output: Output) -> Result<Installation, Failure> {
        let (parts, mut manifests) = (parts(&output), BTreeMap::new());
        for (name, text) in &parts {
            let Some(component) = name.strip_prefix("manifest ") else { continue };
            let manifest = serde_yaml::from_str(text).map_err(|error| {
                let line = error.location().map_or(1, |place| place.line());
                Failure::new(format!(
                    "/etc/kubernetes/manifests/{component}.yaml is not valid YAML at line {line}; fix it"
                ))
            })?;
            manifests.insert(component.into(), StaticPod(manifest));
        }
        Ok(Installation { parts, manifests })
    }
}

impl Installation {
    pub fn part(&self, name: &str) -> &str {
        self.parts.get(name).map_or("", String::as_str)
    }

    pub fn is_root(&self) -> bool {
        self.part("uid") == "0"
    }

    pub fn path(&self, program: &str) -> Option<&str> {
        Some(self.part(&format!("path {program}"))).filter(|path| path.starts_with('/'))
    }

    pub fn needed_path(&self, program: &str) -> Observed<&str> {
        let missing = || Halt::refuse(format!("{program} is not on this host's PATH; install it"));
        self.path(program).ok_or_else(missing)
    }

    /// As Kubernetes names it.
    pub fn architecture(&self) -> &str {
        match self.part("machine") {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        }
    }

    pub fn flag(&self, component: &str, name: &str) -> Option<&str> {
        self.manifests.get(component)?.flag(name)
    }

    pub fn is_control_plane(&self) -> bool {
        self.manifests.contains_key(API_SERVER)
    }

    /// This host's own API server, at an address that its certificate has.
    pub fn api(&self) -> Option<(&str, &str)> {
        let port = self.flag(API_SERVER, "secure-port").unwrap_or("6443");
        Some((self.flag(API_SERVER, "advertise-address")?, port))
    }

    pub fn api_url(&self) -> Observed<String> {
        let (address, port) = self.api().ok_or_else(|| {
            Halt::refuse(
                "cannot read a kube-apiserver manifest; run this as root on a control-plane host",
            )
        })?;
        Ok(match address.contains(':') {
            true => format!("https://[{address}]:{port}"),
            false => format!("https://{address}:{port}"),
        })
    }

    pub fn certificate_folder(&self) -> &str {
        let file = self.flag(API_SERVER, "tls-cert-file").and_then(|it| it.rsplit_once('/'));
        file.map_or("/etc/kubernetes/pki", |(folder, _)| folder)
    }

    /// Each line that has a say in how the kubelet is started, with its file.
    pub fn kubelet_lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.part("kubelet").lines().filter_map(|line| line.split_once(':'))
    }

    pub fn kubelet_flags(&self) -> Vec<KubeletFlag<'_>> {
        let mut flags = Vec::new();
        for (file, line) in self.kubelet_lines() {
            let mut words =
                line.split([' ', '\t', '"', '\'']).filter(|it| !it.is_empty()).peekable();
            while let Some(word) = words.next() {
                let after_variable = || Some(word.split_once("=--")?.1);
                let Some(flag) = word.strip_prefix("--").or_else(after_variable) else { continue };
                let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
                let apart = words.next_if(|next| value.is_empty() && !next.contains("--"));
                flags.push(KubeletFlag { name, value: apart.unwrap_or(value), file });
            }
        }
        flags
    }

    pub fn manager(&self) -> Option<&'static str> {
        ["apt", "dnf"].into_iter().find(|name| self.part(name).lines().any(|it| it == "kubelet"))
    }

    fn etcd_member(&self) -> Option<Value> {
        let pod = self.manifests.get("etcd")?;
        Some(Value::map([
            ("name", pod.flag("name")?),
            ("peer_url", pod.flag("initial-advertise-peer-urls")?),
            ("data_dir", pod.data_folder()?.to_str()?),
            ("image", pod.image()),
        ]))
    }

    /// The arguments with which the `etcd` states reach what the API server uses.
    fn etcd(&self) -> Option<Value> {
        let flag = |name| self.flag(API_SERVER, name);
        let endpoints = Value::list(flag("etcd-servers")?.split(','));
        let files = [("cacert", "etcd-cafile"), ("cert", "etcd-certfile"), ("key", "etcd-keyfile")];
        let files = files.into_iter().filter_map(|(key, name)| Some((key, flag(name)?.into())));
        Some(Value::map([("endpoints", endpoints)].into_iter().chain(files)))
    }
}

pub fn lookup() -> FunctionSpec {
    let signature = Signature::new(
        "How kubeadm has set the host up: `root`, `control_plane`, `paths` of its programs, the `manager` of its packages and those `packages`, `cert_dir`, `api` (its `address` and `port`), `etcd` (arguments for the `etcd` states), `local_etcd` with its `etcd_version` and `etcd_member` (`name`, `peer_url`, `data_dir`, `image`), and its API server's `encryption_config` and `proxy` variables.",
    );
    FunctionSpec::lookup(signature, |_, facts| {
        let host = facts.host(&Inspect)?;
        let programs = ["kubeadm", "kubelet", "kubectl"];
        let proxy = host.manifests.get(API_SERVER).map(StaticPod::proxy_variables);
        let encryption = host
            .manifests
            .get(API_SERVER)
            .and_then(|it| it.host_path_of("encryption-provider-config"));
        Ok(Value::map([
            ("root", Value::from(host.is_root())),
            ("control_plane", host.is_control_plane().into()),
            ("paths", Value::map(programs.map(|name| (name, host.path(name))))),
            ("manager", host.manager().into()),
            ("packages", Value::list(host.part(host.manager().unwrap_or_default()).lines())),
            ("cert_dir", host.certificate_folder().into()),
            (
                "api",
                host.api()
                    .map(|(address, port)| Value::map([("address", address), ("port", port)]))
                    .into(),
            ),
            ("etcd", host.etcd().into()),
            ("local_etcd", host.manifests.contains_key("etcd").into()),
            (
                "etcd_version",
                host.manifests
                    .get("etcd")
                    .and_then(StaticPod::version)
                    .map(|it| it.to_string())
                    .into(),
            ),
            ("etcd_member", host.etcd_member().into()),
            ("encryption_config", encryption.as_deref().and_then(|it| it.to_str()).into()),
            ("proxy", Value::map(proxy.unwrap_or_default())),
        ]))
    })
}
