//! A real kube-apiserver with an etcd of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::process::{run, wrap};
use crate::{Authority, Daemon, Fleet, Identity, free_port, tool};

/// RBAC is on. No controller runs unless asked for, and pods need no service account.
pub struct ApiServer {
    server: Option<Daemon>,
    /// etcd and the controller manager.
    companions: Vec<Daemon>,
    package: String,
    flags: Vec<String>,
    /// What puts a command on the server's network.
    network: Command,
    address: String,
    port: u16,
    etcd_url: String,
    authority: Authority,
    serving: Identity,
    admin: Identity,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if nothing answered.
    pub status: u16,
    /// A string if the answer is not JSON.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.body
    }
}

impl ApiServer {
    pub const OLDEST: &str = "1.17.5";
    pub const NEWEST: &str = "1.34.3";

    /// On free loopback ports of this machine.
    pub fn start(version: &str) -> Self {
        Self::with_flags(version, &[])
    }

    /// As [`Self::start`], with more flags for kube-apiserver.
    pub fn with_flags(version: &str, flags: &[&str]) -> Self {
        Self::boot(version, flags, Command::new("env"), "127.0.0.1", free_port())
    }

    /// At 192.0.2.100:6443, which `control` and every host can reach.
    pub fn in_fleet(fleet: &Fleet, version: &str) -> Self {
        Self::in_fleet_with_flags(fleet, version, &[])
    }

    pub fn in_fleet_with_flags(fleet: &Fleet, version: &str, flags: &[&str]) -> Self {
        let network = fleet.on_network_of("control", &Command::new("env"));
        Self::boot(version, flags, network, &Fleet::ipv4("control"), 6443)
    }

    /// At the host's own 127.0.0.1:6443, out of `control`'s reach. The host gets an admin.conf.
    pub fn on_host(fleet: &Fleet, host: &str, version: &str) -> Self {
        let network = fleet.on_network_of(host, &Command::new("env"));
        let server = Self::boot(version, &[], network, "127.0.0.1", 6443);
        fleet.write(host, "/etc/kubernetes/admin.conf", fs::read(server.kubeconfig()).unwrap());
        server
    }

    fn boot(version: &str, flags: &[&str], network: Command, address: &str, port: u16) -> Self {
        let authority = Authority::create();
        let mut server = Self {
            server: None,
            companions: Vec::new(),
            package: format!("kubernetes-{version}"),
            flags: flags.iter().map(ToString::to_string).collect(),
            network,
            address: address.to_owned(),
            port,
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            serving: authority.issue("/CN=kube-apiserver", &["localhost", "control", address]),
            admin: authority.issue("/O=system:masters/CN=kubernetes-admin", &[]),
            authority,
            folder: TempDir::new().unwrap(),
        };
        server.write_kubeconfig("admin", &server.admin);
        server.start_etcd();
        server.start_again();
        server
    }

    pub fn url(&self) -> String {
        format!("https://{}:{}", self.address, self.port)
    }

    /// The path of the administrator's kubeconfig. It has one context, `lab`.
    pub fn kubeconfig(&self) -> String {
        self.path("admin.conf").display().to_string()
    }

    /// The CA's certificate, and the administrator's.
    pub fn credentials(&self) -> (&Identity, &Identity) {
        (self.authority.identity(), &self.admin)
    }

    /// The path of a kubeconfig for a user who has only the roles that the test binds.
    pub fn kubeconfig_for(&self, user: &str) -> String {
        self.write_kubeconfig(user, &self.authority.issue(&format!("/CN={user}"), &[]));
        self.path(&format!("{user}.conf")).display().to_string()
    }

    /// Kills the API server. Its objects stay.
    pub fn stop(&mut self) {
        self.server = None;
    }

    pub fn start_again(&mut self) {
        self.stop();
        let mut server = self.spawn("kube-apiserver", &self.server_command());
        // The namespace is made in the background, on some versions after /readyz says yes.
        let probes = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"];
        server.wait_until(|| probes.iter().all(|path| self.get(path).status == 200));
        self.server = Some(server);
    }

    /// Starts the real controller manager with only these, such as `disruption,replicaset`.
    pub fn start_controllers(&mut self, controllers: &str) {
        let mut manager = Command::new(tool(&self.package, "kube-controller-manager"));
        manager.args(["--leader-elect=false", "--secure-port=0", "--controllers", controllers]);
        manager.args(["--kubeconfig", &self.kubeconfig()]);
        manager.args(self.has_insecure_port().then_some("--port=0"));
        self.companions.push(self.spawn("kube-controller-manager", &manager));
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &Value::Null)
    }

    /// As the administrator. `PATCH` is a JSON merge patch; a null body is not sent.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--globoff", "--noproxy", "*", "--max-time", "30"]);
        curl.args(["--write-out", "\n%{http_code}", "--request", method]);
        curl.arg("--cacert").arg(&self.authority.identity().cert);
        curl.arg("--cert").arg(&self.admin.cert).arg("--key").arg(&self.admin.key);
        let file = NamedTempFile::new_in(&self.folder).unwrap();
        if !body.is_null() {
            fs::write(&file, body.to_string()).unwrap();
            let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
            curl.args(["--header", &format!("Content-Type: application/{kind}")]);
            curl.args(["--data-binary", &format!("@{}", file.path().display())]);
        }
        let answer = run(&mut self.on_network(curl.arg(self.url() + path))).stdout;
        let (text, status) = answer.rsplit_once('\n').unwrap_or(("", "0"));
        let body = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        Reply { status: status.parse().unwrap(), body }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn on_network(&self, command: &Command) -> Command {
        wrap(wrap(Command::new("env"), &self.network), command)
    }

    fn spawn(&self, name: &str, command: &Command) -> Daemon {
        Daemon::start(&self.on_network(command), self.path(&format!("{name}.log")))
    }

    /// Before 1.20 a plain HTTP port is open by default, and two servers would fight over it.
    fn has_insecure_port(&self) -> bool {
        self.package.split('.').nth(1).unwrap().parse::<u32>().unwrap() < 20
    }

    fn start_etcd(&mut self) {
        let mut etcd = Command::new(tool("etcd-3.5", "etcd"));
        etcd.args(["--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100"]);
        etcd.arg("--data-dir").arg(self.path("etcd"));
        etcd.args(["--listen-peer-urls", "http://127.0.0.1:0"]);
        etcd.args(["--listen-client-urls", &self.etcd_url]);
        etcd.args(["--advertise-client-urls", &self.etcd_url]);
        let mut daemon = self.spawn("etcd", &etcd);
        let log = self.path("etcd.log");
        daemon.wait_until(|| fs::read_to_string(&log).unwrap().contains("ready to serve client"));
        self.companions.push(daemon);
    }

    fn server_command(&self) -> Command {
        let mut server = Command::new(tool(&self.package, "kube-apiserver"));
        server.args(["--etcd-servers", &self.etcd_url, "--bind-address", &self.address]);
        server.arg(format!("--secure-port={}", self.port));
        server.args(self.has_insecure_port().then_some("--insecure-port=0"));
        server.args([
            // Never contacted, but a loopback address is refused here.
            "--advertise-address=192.0.2.100",
            "--endpoint-reconciler-type=none",
            "--allow-privileged=true",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
        ]);
        for (flag, file) in [
            ("--client-ca-file", &self.authority.identity().cert),
            ("--tls-cert-file", &self.serving.cert),
            ("--tls-private-key-file", &self.serving.key),
            ("--service-account-key-file", &self.serving.cert),
            ("--service-account-signing-key-file", &self.serving.key),
        ] {
            server.arg(flag).arg(file);
        }
        server.args(&self.flags);
        // Fewer collections make start-up quicker.
        server.env("GOGC", "400");
        server
    }

    fn write_kubeconfig(&self, user: &str, identity: &Identity) {
        let data = |path| BASE64_STANDARD.encode(fs::read(path).unwrap());
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": self.url(),
                "certificate-authority-data": data(&self.authority.identity().cert),
            }}],
            "users": [{"name": user, "user": {
                "client-certificate-data": data(&identity.cert),
                "client-key-data": data(&identity.key),
            }}],
        });
        fs::write(self.path(&format!("{user}.conf")), format!("{config:#}\n")).unwrap();
    }
}
