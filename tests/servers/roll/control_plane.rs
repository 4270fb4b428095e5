//! Control-plane servers on lab hosts, with real sshd, etcd and kube-apiserver. `kubeadm` is a
//! stand-in, so the test itself starts the new member and registers the new Node.

use std::fs;

use saltern_testkit::{ApiServer, Etcd, FakeCloud, Fleet, Run, Running, tool, wait_until};
use serde_json::{Value, json};

use super::kubelets::{NODES, names, register};
use super::site::{Site, text};

const OLD: [&str; 3] = ["node1", "node2", "node3"];
const NEW: &str = "node4";

struct Lab<'a> {
    fleet: &'a Fleet,
    api: ApiServer,
    etcd: Etcd<'a>,
    site: Site,
}

impl<'a> Lab<'a> {
    fn start(fleet: &'a Fleet) -> Self {
        let (api, etcd) =
            (ApiServer::in_fleet(fleet, ApiServer::NEWEST), Etcd::start(fleet, "3.5", &OLD));
        let site = Site::new(FakeCloud::in_fleet(fleet), Some(api.kubeconfig()));
        let lab = Self { fleet, api, etcd, site };
        for host in fleet.hosts() {
            fleet.write(&host, "/usr/bin/kubeadm", include_str!("kubeadm"));
            fleet.sh(&host, "chmod +x /usr/bin/kubeadm");
        }
        lab.site.cloud.set(json!({"next_addresses": OLD.map(Fleet::ipv4)}));
        for host in OLD {
            register(
                &lab.api,
                &lab.site
                    .cloud
                    .post("servers", json!({"name": host, "console": lab.console(host)})),
            );
        }
        let config =
            json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration"});
        let kubeconfig: Value =
            serde_json::from_slice(&fs::read(lab.api.kubeconfig()).unwrap()).unwrap();
        for (namespace, name, key, data) in [
            ("kube-system", "kubeadm-config", "ClusterConfiguration", config),
            (
                "kube-public",
                "cluster-info",
                "kubeconfig",
                json!({"clusters": kubeconfig["clusters"]}),
            ),
        ] {
            let map = json!({"metadata": {"name": name}, "data": {key: data.to_string()}});
            lab.api
                .request("POST", &format!("/api/v1/namespaces/{namespace}/configmaps"), &map)
                .ok();
        }
        lab.declare(1);
        lab.run(&[&["roll", "adopt", "cp", "--as-current"], &OLD[..]].concat()).exits(0);
        lab
    }

    /// The group of nodes has no server yet, so any that it gets shows that the roll went on.
    fn declare(&self, surge: usize) {
        let ssh = json!({"user": "root", "priv": self.fleet.folder().join("id_ed25519")});
        let cp = json!({"role": "control-plane", "size": 3, "max_surge": surge, "ssh": ssh});
        self.site.declare("debian-12", json!({"cp": cp, "nodes": {"size": 1}}));
    }

    fn console(&self, host: &str) -> String {
        let key =
            fs::read_to_string(self.fleet.folder().join(format!("state/{host}.key.pub"))).unwrap();
        format!(
            "booting\n-----BEGIN SSH HOST KEY KEYS-----\n{key}-----END SSH HOST KEY KEYS-----\n"
        )
    }

    /// With no roster, and an ssh config that knows no host's key.
    fn start_run(&self, args: &[&str]) -> Running {
        self.site
            .project
            .write("ssh_config", "BindInterface fleet0\nUserKnownHostsFile /dev/null\n");
        let command = self.site.command(&[args, &["--ssh-config", "ssh_config"]].concat());
        Running::start(&mut self.fleet.inside("control", &command))
    }

    fn run(&self, args: &[&str]) -> Run {
        self.start_run(args).finish()
    }

    fn newcomer(&self) -> Value {
        self.site.servers("cp").pop().unwrap()
    }

    fn members(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.etcd.members(NEW).iter().map(|it| text(&it["name"]).to_owned()).collect();
        names.sort();
        names
    }

    fn has_tried_to_join(&self) -> bool {
        self.fleet.exec(NEW, "test -e /root/join.yaml").status == Some(0)
    }
}

#[test]
fn a_control_plane_server_is_replaced_with_its_etcd_member() {
    let fleet = Fleet::start(4);
    let mut lab = Lab::start(&fleet);
    a_host_with_another_key_than_its_console_showed_is_sent_nothing(&lab);
    a_server_that_never_joins_etcd_stops_the_roll(&lab);
    real_kubeadm_takes_what_it_is_given(&lab);
    once_it_has_joined_the_old_member_goes(&mut lab);
    no_server_goes_if_quorum_would(&mut lab);
    the_member_of_a_lost_server_is_removed_before_another_is_made(&lab);
}

#[test]
fn with_no_surge_the_old_server_and_its_member_go_first() {
    let fleet = Fleet::start(4);
    let mut lab = Lab::start(&fleet);
    lab.declare(0);
    lab.site.cloud.set(json!({"next_addresses": [Fleet::ipv4(NEW)], "console": lab.console(NEW)}));
    let mut running = lab.start_run(&["roll", "--yes", "--replace=node1", "--instance-group=cp"]);
    wait_until("kubeadm join", || lab.has_tried_to_join() || running.has_ended());
    assert!(lab.has_tried_to_join(), "{}", running.finish().output());
    assert_eq!(lab.site.names("cp")[..2], OLD[1..]);
    assert_eq!(lab.etcd.members("node2").len(), 2);

    lab.etcd.forget("node1");
    let add = ["member", "add", NEW, "--learner", "--peer-urls=https://192.0.2.104:2380"];
    wait_until("etcd to take a learner", || lab.etcd.ctl("node2", &add).status == Some(0));
    lab.etcd.join(NEW, &Fleet::ipv4(NEW));
    register(&lab.api, &lab.newcomer());
    running.finish().exits(0);
    assert_eq!(lab.members(), ["node2", "node3", NEW]);
    assert!(lab.etcd.members(NEW).iter().all(|member| member["isLearner"] != true));
    lab.site.assert_whole("cp", 3, "debian-12");
}

fn a_host_with_another_key_than_its_console_showed_is_sent_nothing(lab: &Lab) {
    lab.site
        .cloud
        .set(json!({"next_addresses": [Fleet::ipv4(NEW)], "console": lab.console("node1")}));
    let run = lab.run(&["roll", "--yes", "--replace=node1", "--boot-timeout=1s"]).exits(1);
    run.says("to answer over SSH").says("host key");
    assert!(!lab.fleet.sshd_log(NEW).contains("Accepted publickey"));
}

fn a_server_that_never_joins_etcd_stops_the_roll(lab: &Lab) {
    lab.site.cloud.set(json!({"next_addresses": [Fleet::ipv4(NEW)], "console": lab.console(NEW)}));
    let impostor = format!("--replace={}", text(&lab.newcomer()["name"]));
    let mut running = lab.start_run(&["roll", "--yes", "--replace=node1", &impostor]);
    wait_until("kubeadm join", || lab.has_tried_to_join() || running.has_ended());
    register(&lab.api, &lab.newcomer());
    running.finish().exits(1).says("no member has the peer URL https://192.0.2.104:2380");
    assert_eq!(lab.site.names("cp")[..3], OLD);
    assert_eq!((lab.etcd.members("node1").len(), lab.site.names("nodes").len()), (3, 0));
}

fn real_kubeadm_takes_what_it_is_given(lab: &Lab) {
    let join = lab.fleet.sh(NEW, "cat /root/join.yaml");
    let upload: String =
        OLD.iter().map(|host| lab.fleet.exec(host, "cat /root/upload-certs.yaml").stdout).collect();
    let kubeadm = tool(&format!("kubernetes-{}", ApiServer::NEWEST), "kubeadm");
    for config in [&join, &upload] {
        lab.fleet.write(NEW, "/root/config.yaml", config);
        lab.fleet
            .sh(NEW, &format!("{} config validate --config /root/config.yaml", kubeadm.display()));
    }
    let join: Value = serde_json::from_str(&join).unwrap();
    assert!(upload.contains(text(&join["controlPlane"]["certificateKey"])));
    let digest = lab.site.project.sh(&format!(
        "jq -r '.clusters[0].cluster[\"certificate-authority-data\"]' {} | base64 -d | openssl x509 -pubkey -noout | \
         openssl pkey -pubin -outform der | sha256sum",
        lab.api.kubeconfig()
    ));
    assert_eq!(
        join["discovery"]["bootstrapToken"]["caCertHashes"],
        json!([format!("sha256:{}", &digest[..64])])
    );
}

fn once_it_has_joined_the_old_member_goes(lab: &mut Lab) {
    let add = ["member", "add", NEW, "--learner", "--peer-urls=https://192.0.2.104:2380"];
    wait_until("etcd to take a learner", || lab.etcd.ctl("node1", &add).status == Some(0));
    lab.etcd.join(NEW, &Fleet::ipv4(NEW));
    lab.run(&["resume", "--until", "cp"]).exits(0);
    assert_eq!(lab.members(), ["node2", "node3", NEW]);
    let new = lab.newcomer();
    assert_eq!(names(&lab.api, NODES), [text(&new["name"]), "node2", "node3"]);
    assert_eq!(names(&lab.api, "/api/v1/namespaces/kube-system/secrets"), [""; 0]);
    lab.site.assert_whole("cp", 3, "debian-12");
}

fn no_server_goes_if_quorum_would(lab: &mut Lab) {
    lab.declare(0);
    lab.etcd.stop("node2");
    let before = lab.site.names("cp");
    lab.run(&["roll", "--yes", "--force", "--validation-timeout=500ms"])
        .exits(1)
        .says("etcd to be healthy");
    lab.run(&["roll", "--yes", "--replace=node3"]).exits(1).says("will not remove").says("quorum");
    assert_eq!((lab.site.names("cp"), lab.members().len()), (before, 3));
}

fn the_member_of_a_lost_server_is_removed_before_another_is_made(lab: &Lab) {
    lab.site.change(&lab.site.servers("cp")[0], "/vanish", json!({}));
    lab.site.cloud.set(json!({"failing_builds": 1}));
    lab.run(&["roll", "--yes"]).exits(1).says("is ERROR");
    assert_eq!(lab.members(), ["node3", NEW]);
    assert!(!names(&lab.api, NODES).contains(&"node2".to_owned()));
}
