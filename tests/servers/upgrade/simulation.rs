//! Real sshd hosts, a real API server and a real etcd. kubeadm, the kubelet, the container runtime
//! and each control-plane host's own API server are stand-ins: see `tests/lab/simulated`.

use std::collections::HashMap;
use std::fs;
use std::ops::RangeInclusive;
use std::process::Command;

use saltern_testkit::{Daemon, Etcd, Fleet, REPOSITORY, Run, Running, tool, wait_until};
use serde_json::{Value, json};

use crate::kubernetes::cluster::Cluster;

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

pub struct Simulation<'a> {
    pub fleet: &'a Fleet,
    pub cluster: Cluster,
    pub etcd: Etcd<'a>,
    pods: Vec<Daemon>,
}

/// What a plan lists under `Failures` or `Warnings`.
pub fn section<'a>(run: &'a Run, title: &str) -> &'a str {
    let rest = run.stdout.split_once(&format!("\n{title}\n")).unwrap_or_default().1;
    rest.split("\n\n").next().unwrap()
}

pub fn hosts(numbers: RangeInclusive<usize>) -> Vec<String> {
    numbers.map(|number| format!("node{number}")).collect()
}

impl<'a> Simulation<'a> {
    /// The first `control_planes` hosts are those, and the others are workers.
    pub fn start(fleet: &'a Fleet, control_planes: usize, version: &str) -> Self {
        Self::with_names(fleet, control_planes, version, &fleet.hosts())
    }

    pub fn with_names(
        fleet: &'a Fleet,
        control_planes: usize,
        version: &str,
        nodes: &[String],
    ) -> Self {
        let members = hosts(1..=control_planes);
        let etcd =
            Etcd::start(fleet, "3.5", &members.iter().map(String::as_str).collect::<Vec<_>>());
        let cluster = Cluster::in_fleet(fleet);
        for name in ["kubeadm-config", "kubelet-config"] {
            cluster.create(CONFIG_MAPS, json!({"metadata": {"name": name}}));
        }
        let (ca, admin) = cluster.server.credentials();
        let [ca, cert, key] = [&ca.cert, &admin.cert, &admin.key].map(|path| path.display());
        let real = tool("kubernetes-1.34.3", "kubeadm").display().to_string();
        cluster.project.sh(&format!(
            "cp -R {REPOSITORY}/tests/lab/simulated . && cp {ca} simulated/ca.crt && \
             cp {cert} simulated/admin.crt && cp {key} simulated/admin.key && dirname {real} >simulated/real && \
             tar -cf simulated.tar simulated"
        ));
        let archive = fs::read(cluster.project.path("simulated.tar")).unwrap();
        for (host, node) in fleet.hosts().iter().zip(nodes) {
            let role = if members.contains(host) { "control-plane" } else { "" };
            let address = Fleet::ipv4(host);
            fleet.write(host, "/tmp/simulated.tar", &archive);
            fleet.sh(host, &format!(
                "tar -xf /tmp/simulated.tar -C /opt; /opt/simulated/join {node} {address} {version} {role}"
            ));
        }
        let serve = |host: &String| {
            let script = "cd /opt/simulated/api; pki=/etc/kubernetes/pki; \
                exec openssl s_server -quiet -HTTP -accept 6443 -cert $pki/apiserver.crt -key $pki/apiserver.key";
            let command = fleet.inside(host, Command::new("sh").args(["-c", script]));
            Daemon::start(&command, cluster.project.path(&format!("{host}.log")))
        };
        let api_servers = members.iter().map(serve).collect();
        let simulation = Self { fleet, cluster, etcd, pods: api_servers };
        simulation.configure("folder: folder");
        simulation
    }

    /// From now on, the manifests of these hosts say what runs there.
    pub fn run_static_pods(&mut self, hosts: &[String]) {
        self.pods.clear();
        for host in hosts {
            self.etcd.stop(host);
            for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
            {
                let command = self
                    .fleet
                    .inside(host, Command::new("/opt/simulated/static-pod").arg(component));
                self.pods.push(Daemon::start(
                    &command,
                    self.cluster.project.path(&format!("{host}-{component}.log")),
                ));
            }
        }
        for host in hosts {
            wait_until("etcd", || self.etcd.ctl(host, &["endpoint", "health"]).status == Some(0));
        }
    }

    /// Writes `saltern.yaml`, with short waits and these options.
    pub fn configure(&self, options: &str) {
        let usual = "ready_times: 1, drain_timeout: 2, timeout: 30, snapshots: snapshots";
        let text = format!("options: {{kubernetes: {{{usual}, {options}}}}}\n");
        self.cluster.project.write("saltern.yaml", text);
    }

    /// Fills `folder/VERSION`.
    pub fn carry_in(&self, version: &str, without_image: &str) {
        self.cluster.project.sh(&format!("simulated/make-folder {version} folder {without_image}"));
    }

    /// With no roster, and from an empty home folder each time.
    pub fn command(&self, line: &str) -> Command {
        let project = &self.cluster.project;
        project.sh("rm -rf home && mkdir home");
        let words = shlex::split(line).unwrap();
        let mut command = project.command(&words.iter().map(String::as_str).collect::<Vec<_>>());
        command.arg("--ssh-config").arg(self.fleet.ssh_config());
        self.fleet.inside("control", command.env("KUBECONFIG", self.cluster.server.kubeconfig()))
    }

    pub fn run(&self, line: &str) -> Run {
        let run = Run::from(self.command(line).output().unwrap());
        println!("$ saltern {line}\n{}", run.stdout);
        run
    }

    pub fn spawn(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    /// It writes neither to the cluster nor to a host.
    #[track_caller]
    pub fn run_without_writing(&self, line: &str) -> Run {
        let hosts = self.fleet.hosts();
        hosts.iter().for_each(|host| drop(self.fleet.sh(host, "touch /run/before")));
        let run = self.cluster.writes_nothing(|| self.run(line));
        let written = "find /etc /usr/bin /usr/local/bin /root /tmp /var/tmp /opt /var/lib/apt /var/cache/apt \
            /var/lib/kubelet /var/lib/saltern -mindepth 1 -newer /run/before ! -name 'rpmdb.sqlite-*' 2>/dev/null || :";
        hosts.iter().for_each(|host| assert_eq!(self.fleet.sh(host, written), "", "on {host}"));
        assert!(!self.cluster.project.exists("home/.local"));
        run
    }

    /// With the stand-ins' functions.
    pub fn sh(&self, host: &str, script: &str) -> String {
        self.fleet.sh(host, &format!(". /opt/simulated/common.sh\n{script}"))
    }

    pub fn fault(&self, host: &str, name: &str) {
        self.fleet.sh(host, &format!("touch /opt/simulated/faults/{name}"));
    }

    pub fn fix(&self, host: &str) {
        self.fleet.sh(host, "rm -f /opt/simulated/faults/*");
    }

    pub fn wait_until_held(&self, host: &str) {
        wait_until("a command to be held", || {
            self.fleet.exec(host, "test -e /opt/simulated/held").status == Some(0)
        });
    }

    /// The calls that changed a host: of kubeadm, and restarts of the kubelet.
    pub fn log(&self, host: &str) -> Vec<String> {
        self.fleet.sh(host, "cat /opt/simulated/log").lines().map(String::from).collect()
    }

    /// What saltern did to Nodes and pods, in order: `cordon node4`, `evict on-node4`, ...
    pub fn disruptions(&self) -> Vec<String> {
        let mut cordoned = HashMap::new();
        let describe = |event: &Value| {
            let (object, code) = (&event["objectRef"], event["responseStatus"]["code"].as_u64()?);
            let verb = match (object["resource"].as_str()?, event["verb"].as_str()?) {
                _ if code >= 300 => return None,
                ("pods", "create") => "evict",
                ("pods", "delete") => "delete",
                ("nodes", "get" | "list") => return None,
                // A write that leaves the cordon as it was is about a taint.
                ("nodes", _) => {
                    let (name, spec) =
                        (object["name"].to_string(), &event["requestObject"]["spec"]);
                    let is_on = spec["unschedulable"] == true;
                    let is_new = match cordoned.insert(name, is_on) {
                        Some(was_on) => was_on != is_on,
                        None => !spec["taints"].to_string().contains("saltern/"),
                    };
                    is_new.then_some(if is_on { "cordon" } else { "uncordon" })?
                }
                _ => return None,
            };
            Some(format!("{verb} {}", object["name"].as_str()?))
        };
        self.cluster.requests().iter().filter_map(describe).collect()
    }

    /// Each Node as `NAME VERSION`, and `cordoned` if it is.
    pub fn nodes(&self) -> Vec<String> {
        let describe = |node: &Value| {
            let (name, version) =
                (&node["metadata"]["name"], &node["status"]["nodeInfo"]["kubeletVersion"]);
            let cordoned = if node["spec"]["unschedulable"] == true { " cordoned" } else { "" };
            format!("{} {}{cordoned}", name.as_str().unwrap(), version.as_str().unwrap())
        };
        self.cluster.get("/api/v1/nodes")["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect()
    }

    /// A ready pod. `more` is merged over it.
    pub fn add_pod(&self, name: &str, node: &str, more: Value) {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": "1", "controller": true});
        let mut pod = json!({
            "metadata": {"name": name, "labels": {"app": name}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]},
        });
        for (part, fields) in more.as_object().unwrap() {
            pod[part].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        self.cluster.create(PODS, pod);
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.cluster.patch(&format!("{PODS}/{name}/status"), json!({"status": status}));
    }

    /// A budget over that pod which allows no disruption: for good with 1 pod expected, and only
    /// for now with more.
    pub fn block(&self, pod: &str, expected: u32) {
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": pod}}});
        self.cluster.create(BUDGETS, json!({"metadata": {"name": pod}, "spec": spec}));
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": expected});
        self.cluster.patch(&format!("{BUDGETS}/{pod}/status"), json!({"status": status}));
    }

    pub fn unblock(&self, pod: &str) {
        self.cluster.server.request("DELETE", &format!("{BUDGETS}/{pod}"), &Value::Null).ok();
    }
}
