//! The `kubeadm` module against real kubeadm binaries, on lab hosts.

use std::process::{Command, Stdio};

use saltern_testkit::{ApiServer, Daemon, Fleet, Project, Run, project, tool};
use serde_json::{Value, json};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
/// So that kubeadm need not look for a default route.
const INIT: &str = "kind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: 192.0.2.101}\n\
                    nodeRegistration: {criSocket: 'unix:///run/none.sock'}";
const APPLY: [&str; 8] =
    ["apply", "main", "--format", "json", "--target", "node1", "--kube-via", "node1"];

/// An API server that only `node1` can reach.
struct Stored {
    server: ApiServer,
    fleet: Fleet,
    project: Project,
}

impl Stored {
    fn put(&self, config: &str) {
        let data = json!({"ClusterConfiguration": config, "ClusterStatus": "left # alone"});
        self.server.request("DELETE", &format!("{CONFIG_MAPS}/kubeadm-config"), &Value::Null);
        let config_map = json!({"metadata": {"name": "kubeadm-config"}, "data": data});
        self.server.request("POST", CONFIG_MAPS, &config_map).ok();
    }

    fn config(&self) -> String {
        let data = self.server.get(&format!("{CONFIG_MAPS}/kubeadm-config")).ok()["data"].take();
        assert_eq!(data["ClusterStatus"], "left # alone");
        data["ClusterConfiguration"].as_str().unwrap().into()
    }

    fn apply(&self, more: &[&str]) -> Run {
        self.fleet.run(&self.project, &[&APPLY, more].concat())
    }
}

fn header(version: &str) -> String {
    format!("apiVersion: kubeadm.k8s.io/{version}\nkind: ClusterConfiguration\n")
}

/// Runs kubeadm on a host with this ClusterConfiguration.
fn kubeadm(fleet: &Fleet, release: &str, config: &str, commands: &[&str]) {
    let version = config.lines().find(|line| line.starts_with("apiVersion")).unwrap();
    fleet.write("node1", "/root/config.yaml", format!("{config}---\n{version}\n{INIT}\n"));
    let program = tool(&format!("kubernetes-{release}"), "kubeadm");
    fleet.sh("node1", &format!("ln -sf {} /usr/local/bin/kubeadm", program.display()));
    for command in commands {
        fleet.sh("node1", &format!("kubeadm {command} --config /root/config.yaml"));
    }
}

#[test]
fn the_config_is_updated_through_ssh() {
    let fleet = Fleet::start(1);
    let server = ApiServer::on_host(&fleet, "node1", ApiServer::NEWEST);
    let stored = Stored { server, fleet, project: project!() };
    stored.project.main(
        "audit:
  kubeadm.config_updated:
    - set: {networking: {dnsDomain: lab.test}}
    - extra_args: {apiServer: {audit-log-maxage: 30, profiling: false}}",
    );
    let as_map = "{audit-log-path: 'on'}";
    let as_list = "[{name: audit-log-path, value: 'on'}, {name: tls-sni-cert-key, value: a}, {name: tls-sni-cert-key, value: b}]";
    kubeadm_accepts_what_is_written(&stored, "1.17.5", "v1beta1", as_map);
    kubeadm_accepts_what_is_written(&stored, "1.17.5", "v1beta2", as_map);
    kubeadm_accepts_what_is_written(&stored, "1.25.3", "v1beta3", as_map);
    let manifest = kubeadm_accepts_what_is_written(&stored, "1.34.3", "v1beta4", as_list);
    assert_eq!(manifest.matches("--tls-sni-cert-key=").count(), 2);

    stored.put(&header("v9"));
    stored.apply(&[]).exits(2).says("kubeadm.k8s.io/v9").says("upgrade saltern first");
    assert_eq!(stored.config(), header("v9"));
    stored.put(&header("v1beta4"));
    ten_writers_lose_no_update(&stored);
}

/// Returns the API server's manifest, as kubeadm then writes it.
fn kubeadm_accepts_what_is_written(
    stored: &Stored,
    release: &str,
    version: &str,
    flags: &str,
) -> String {
    let before = format!(
        "{}kubernetesVersion: v{release}\nnovelty: {{kept: [1]}}\napiServer: {{extraArgs: {flags}}}\n",
        header(version)
    );
    stored.put(&before);
    stored.apply(&["--dry-run"]).exits(0).says("+  dnsDomain: lab.test");
    assert_eq!(stored.config(), before);
    assert_eq!(stored.apply(&[]).exits(0).changed(), ["audit"]);
    assert!(stored.apply(&[]).exits(0).changed().is_empty());

    let after = stored.config();
    assert!(
        after.contains(&format!("/{version}\n")) && after.contains("novelty:\n  kept:\n  - 1\n"),
        "{after}"
    );
    kubeadm(&stored.fleet, release, &after, &["init phase control-plane apiserver"]);
    let manifest = stored.fleet.sh("node1", "cat /etc/kubernetes/manifests/kube-apiserver.yaml");
    for flag in ["--audit-log-maxage=30\n", "--profiling=false\n", "--audit-log-path=on\n"] {
        assert!(manifest.contains(flag), "{flag} in {manifest}");
    }
    manifest
}

fn ten_writers_lose_no_update(Stored { fleet, project, .. }: &Stored) {
    let start = |writer: usize| {
        let state = |n| {
            format!(
                "s{n}: {{kubeadm.config_updated: [extra_args: {{etcd: {{w{writer}-{n}: 1}}}}]}}\n"
            )
        };
        project.write(&format!("states/w{writer}.sls"), (0..5).map(state).collect::<String>());
        let mut command =
            fleet.command(project, &["apply", &format!("w{writer}"), "-vv", "--kube-via", "node1"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let writers: Vec<_> = (0..10).map(start).collect();
    let finish =
        |writer: std::process::Child| Run::from(writer.wait_with_output().unwrap()).exits(0).stderr;
    let logs: String = writers.into_iter().map(finish).collect();
    assert!(logs.contains("answered 409"), "the writers never met:\n{logs}");
    let config =
        fleet.run(project, &["exec", "kubeadm.config", "--kube-via", "node1"]).exits(0).stdout;
    for (writer, n) in (0..10).flat_map(|writer| (0..5).map(move |n| (writer, n))) {
        assert!(config.contains(&format!("w{writer}-{n}")), "{config}");
    }
}

#[test]
fn certificates_are_renewed_with_the_api_down() {
    let (fleet, project) = (Fleet::start(1), project!());
    let apply = |sls: &str, more: &[&str]| {
        fleet.run(project.main(sls), &[&["apply", "main", "--format", "json"], more].concat())
    };
    let files = || fleet.sh("node1", "find /etc/kubernetes -type f | sort | xargs cksum");
    let renew = "certs: kubeadm.certificates_renewed";
    let served = "served: {kubeadm.certificate_served: [port: 16443, timeout: 3]}";
    apply(renew, &[]).exits(1).says("target control-plane hosts");

    let config = header("v1beta4")
        + "kubernetesVersion: v1.34.3\ncertificateValidityPeriod: 125h\nencryptionAlgorithm: ECDSA-P256\n";
    kubeadm(&fleet, "1.34.3", &config, &["init phase certs all", "init phase kubeconfig all"]);
    let listed =
        fleet.run(&project, &["exec", "kubeadm.certificates", "--format", "json"]).exits(0);
    assert_eq!(listed.stdout.matches(r#""days_left": 5,"#).count(), 11, "{}", listed.stdout);
    let old_server = serve_certificate(&fleet, &project);
    apply(served, &[]).exits(0);

    fleet.sh("node1", "mv /etc/kubernetes/pki/etcd/ca.key /root");
    let before = files();
    apply(renew, &[]).exits(1).says("signed by an external CA");
    assert_eq!(files(), before);
    fleet.sh("node1", "mv /root/ca.key /etc/kubernetes/pki/etcd");
    let before = files();
    apply(renew, &["--dry-run"]).exits(0).says("would renew admin.conf, apiserver, ");
    assert_eq!(files(), before);

    let changes = apply(renew, &[]).exits(0).state("certs")["changes"].take();
    fleet.sh("node1", &format!("test -s {}/etc/kubernetes/pki/apiserver.key", changes["backup"]));
    assert!(apply(renew, &[]).exits(0).says("364 days left").changed().is_empty());
    apply(served, &[]).exits(1).says("another certificate").says("restart that server");
    drop(old_server);
    let _new_server = serve_certificate(&fleet, &project);
    apply(served, &[]).exits(0);

    kubeadm(&fleet, "1.17.5", &header("v1beta2"), &[]);
    let forced = "certs: {kubeadm.certificates_renewed: [certificates: etcd-peer, force: true]}";
    apply(forced, &[]).exits(0).says("renewed etcd-peer");
}

/// Unlike a recent API server, this one reads its certificate only when it starts.
fn serve_certificate(fleet: &Fleet, project: &Project) -> Daemon {
    let mut server = Command::new("openssl");
    server.args(["s_server", "-www", "-accept", "127.0.0.1:16443"]);
    for (flag, file) in [("-cert", "apiserver.crt"), ("-key", "apiserver.key")] {
        project.write(file, fleet.sh("node1", &format!("cat /etc/kubernetes/pki/{file}")));
        server.arg(flag).arg(project.path(file));
    }
    Daemon::start(&fleet.on_network_of("node1", &server), project.path("server.log"))
}
