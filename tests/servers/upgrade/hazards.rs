//! Edits by hand and other hazards, on files that a real kubeadm wrote; and clusters that have none.

use saltern_testkit::Fleet;
use serde_json::json;

use super::simulation::{CONFIG_MAPS, Simulation, section};

const PLAN: &str = "upgrade plan --to 1.34.3";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";

/// A manifest, a script for sed, and what the plan must say.
const IN_MANIFESTS: [(&str, &str, &str); 19] = [
    (
        "kube-apiserver",
        r"/- kube-apiserver$/a\    - --audit-log-path=/log",
        "lose the flag --audit-log-path",
    ),
    (
        "kube-apiserver",
        "s/=NodeRestriction/&,AlwaysPullImages/",
        "--enable-admission-plugins changed from NodeRestriction,Al",
    ),
    ("kube-apiserver", "/--allow-privileged/d", "get the flag --allow-privileged"),
    (
        "kube-apiserver",
        r"/- kube-apiserver$/a\    - --service-account-issuer=https://old.example.test",
        "--service-account-issuer changed",
    ),
    (
        "kube-apiserver",
        r"s/^    volumeMounts:/&\n    - {name: a, mountPath: \/keys}/; s/^  volumes:/&\n  - {name: a, hostPath: {path: \/keys}}/",
        "lose the mount /keys",
    ),
    ("kube-apiserver", "s/cpu: 250m/cpu: 2/", "resources.requests.cpu changed from 2 to 250m"),
    (
        "kube-apiserver",
        "s/failureThreshold: 8/failureThreshold: 80/",
        "livenessProbe.failureThreshold changed from 80 to 8",
    ),
    (
        "kube-apiserver",
        "/^  hostNetwork/a\\  hostAliases: [{ip: 192.0.2.9, hostnames: [login]}]",
        "lose hostAliases",
    ),
    (
        "kube-controller-manager",
        "s/bind-address=127.0.0.1/bind-address=0.0.0.0/",
        "--bind-address changed from 0.0.0.0",
    ),
    (
        "kube-controller-manager",
        r"/^    image: /a\    env: [{name: TOKEN, value: hunter2}]",
        "lose the variable TOKEN",
    ),
    (
        "kube-controller-manager",
        "/^  hostNetwork/i\\  - {name: shipper, image: a}",
        "lose the container shipper",
    ),
    ("kube-controller-manager", "/^  labels:/a\\    team: ops", "lose the label team"),
    (
        "kube-scheduler",
        "s/registry.k8s.io/images.example.test/",
        "image changed from images.example.test/kube-scheduler",
    ),
    (
        "kube-scheduler",
        "/^  hostNetwork/a\\  initContainers: [{name: prepare, image: a}]",
        "lose the container prepare",
    ),
    ("kube-scheduler", "/readOnly: true/d", "the mount /etc/kubernetes/scheduler.conf changed"),
    (
        "kube-scheduler",
        r"/^    image: /a\    securityContext: {runAsUser: 9}",
        "lose securityContext.container",
    ),
    (
        "etcd",
        r"/- etcd$/a\    - --quota-backend-bytes=8589934592",
        "etcd is about to lose the flag --quota-backend-bytes",
    ),
    (
        "etcd",
        "s/metrics-urls=http:..127.0.0.1/metrics-urls=http:\\/\\/0.0.0.0/",
        "--listen-metrics-urls changed",
    ),
    ("etcd", "s,path: /var/lib/etcd$,&-restored,", "etcd's data is in /var/lib/etcd-restored"),
];

/// A host, a script, and what the plan must say.
const ON_HOSTS: [(&str, &str, &str); 11] = [
    (
        "node1",
        "cp /etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/manifests/etcd.yaml.bak",
        "etcd.yaml.bak is a second manifest",
    ),
    (
        "node1",
        "sed -i 's/etcd:3.6.5-0/etcd:3.5.16-0/' /etc/kubernetes/manifests/etcd.yaml",
        "runs etcd 3.5.16, and needs 3.5.32",
    ),
    (
        "node1",
        "echo KUBELET_EXTRA_ARGS=--feature-gates=CSIMigrationAWS=true >/etc/default/kubelet",
        "unrecognized feature gate: CSIMigrationAWS",
    ),
    ("node2", "echo 'maxPods: 250' >>/var/lib/kubelet/config.yaml", "lose maxPods"),
    (
        "node2",
        "sed -i 's/Driver: systemd/Driver: cgroupfs/' /var/lib/kubelet/config.yaml",
        "cgroupDriver changed from cgroupfs to systemd",
    ),
    (
        "node2",
        "sed -i /^rotateCertificates/d /var/lib/kubelet/config.yaml",
        "get rotateCertificates",
    ),
    (
        "node2",
        "echo 'KUBELET_EXTRA_ARGS=\"--v 2 --cloud-config /a\"' >/etc/default/kubelet",
        "--cloud-config, in /etc/default/kubelet",
    ),
    (
        "node2",
        "echo 'Environment=A=--network-plugin=cni' >>$own",
        "--network-plugin, in /etc/systemd/system/kubelet.service.d/20-own.conf",
    ),
    (
        "node2",
        "echo EnvironmentFile=-/etc/own >>$own; echo B=--logtostderr >/etc/own",
        "--logtostderr, in /etc/own",
    ),
    (
        "node2",
        "printf 'ExecStart=\\nExecStart=/opt/kubelet\\n' >>$own",
        "starts /opt/kubelet, and an upgrade replaces /usr/bin/kubelet",
    ),
    (
        "node2",
        "echo Nice=-5 >>/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
        "10-kubeadm.conf was edited",
    ),
];

fn start(fleet: &Fleet) -> Simulation<'_> {
    let simulation = Simulation::start(fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    simulation
}

fn edit_stored(simulation: &Simulation, name: &str, key: &str, edit: impl Fn(&str) -> String) {
    let path = format!("{CONFIG_MAPS}/{name}");
    let text = edit(simulation.cluster.get(&path)["data"][key].as_str().unwrap());
    simulation.cluster.patch(&path, json!({"data": {key: text}}));
}

#[track_caller]
fn assert_named<'a>(
    simulation: &Simulation,
    problems: impl IntoIterator<Item = &'a str>,
) -> String {
    let run = simulation.run_without_writing(PLAN).exits(1);
    let failures = section(&run, "Failures");
    let missed: Vec<_> = problems.into_iter().filter(|it| !failures.contains(it)).collect();
    assert!(missed.is_empty(), "{missed:#?} not in {failures}");
    run.output()
}

#[test]
fn each_edit_and_hazard_is_named() {
    let fleet = Fleet::start(2);
    let simulation = start(&fleet);
    simulation.configure("allow: [images]");
    simulation.sh("node1", "install_addon kube-proxy; install_addon coredns");
    for host in fleet.hosts() {
        fleet.sh(&host, "/opt/simulated/make-packages apt 1.33.4 1.34.3; mkdir -p /etc/systemd/system/kubelet.service.d");
    }
    fleet.sh("node2", "for place in /tmp /var/tmp; do mount -t tmpfs -o noexec tmpfs $place; done");
    simulation.run_without_writing(PLAN).exits(0);

    for (component, script, _) in IN_MANIFESTS {
        let script = shlex::try_quote(script).unwrap();
        fleet.sh("node1", &format!("sed -i {script} /etc/kubernetes/manifests/{component}.yaml"));
    }
    for (host, script, _) in ON_HOSTS {
        fleet.sh(host, &format!("own=/etc/systemd/system/kubelet.service.d/20-own.conf; {script}"));
    }
    let pod = |spec| json!({"spec": {"replicas": 5, "template": {"spec": spec}}});
    simulation.cluster.patch(
        &format!("{APPS}/daemonsets/kube-proxy"),
        pod(json!({"nodeSelector": {"proxy": "on"}})),
    );
    simulation
        .cluster
        .patch(&format!("{APPS}/deployments/coredns"), pod(json!({"tolerations": []})));
    edit_stored(&simulation, "kubeadm-config", "ClusterConfiguration", |text| {
        format!("{text}scheduler: {{extraArgs: [{{name: v, value: '4'}}]}}\n")
    });
    let in_cluster =
        ["lose nodeSelector.proxy", "coredns is about to get tolerations", "get the flag --v,"];
    let seeded = IN_MANIFESTS.iter().chain(&ON_HOSTS).map(|(.., said)| *said).chain(in_cluster);
    let said = assert_named(&simulation, seeded);
    assert!(!said.contains("hunter2") && !said.contains("replicas"), "{said}");
    // The moved data folder shows as a changed mount too.
    assert_eq!(
        said.matches(" is about to ").count(),
        IN_MANIFESTS.len() + 3 + in_cluster.len(),
        "{said}"
    );

    // All but three can be kept in the project.
    let adopted = simulation.run_without_writing("cluster adopt --format json").exits(1).json();
    let left: Vec<_> = adopted["left"].as_object().unwrap().keys().collect();
    let unkept = ["image changed", "lose nodeSelector.proxy", "10-kubeadm.conf was edited"];
    assert!(
        left.len() == 3 && unkept.iter().all(|it| left.iter().any(|line| line.contains(it))),
        "{left:#?}"
    );
    simulation.cluster.project.sh("echo '# mine' >>pillar/kubeadm.sls");
    simulation.run("cluster adopt").exits(2).says("add --force");

    // Each of these keeps a program from saying more.
    fleet.sh(
        "node1",
        "mkdir /etc/kubernetes/patches; echo '[{' >/etc/kubernetes/patches/etcd+json.json",
    );
    edit_stored(&simulation, "kubelet-config", "kubelet", |text| {
        format!("{text}featureGates: {{PodSecurity: true}}\n")
    });
    assert_named(
        &simulation,
        ["could not convert patch", "unrecognized feature gate: PodSecurity"],
    );
    edit_stored(&simulation, "kubeadm-config", "ClusterConfiguration", |text| {
        format!("{text}featureGates: {{EtcdLearnerMode: true}}\n")
    });
    assert_named(&simulation, ["EtcdLearnerMode is not a valid feature name"]);
}

/// What each usual shape adds to kubeadm's configuration, and does on the control-plane host first.
const SHAPES: [(&str, &str); 5] = [
    ("", ""),
    (
        "controlPlaneEndpoint: 192.0.2.200:6443",
        "echo '{kind: Pod, metadata: {name: kube-vip}, spec: {containers: [{name: a, image: a}]}}' >/etc/kubernetes/manifests/kube-vip.yaml",
    ),
    (
        "apiServer:
  extraArgs:
  - {name: encryption-provider-config, value: /etc/kubernetes/keys/config.yaml}
  - {name: oidc-issuer-url, value: 'https://login.example.test'}
  - {name: oidc-required-claim, value: a=b}
  - {name: oidc-required-claim, value: c=d}
  extraEnvs: [{name: GOMEMLIMIT, value: 2GiB}]
  extraVolumes: [{name: keys, hostPath: /etc/kubernetes/keys, mountPath: /etc/kubernetes/keys, readOnly: true}]",
        "export HTTP_PROXY=http://192.0.2.9:3128",
    ),
    (
        "imageRepository: images.example.test/k8s",
        r#"mkdir /etc/kubernetes/patches; cd /etc/kubernetes/patches
echo 'spec: {containers: [{name: kube-apiserver, resources: {limits: {memory: 4Gi}}}]}' >kube-apiserver.yaml
echo '[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--heartbeat-interval=250"}]' >etcd+json.json
echo 'maxPods: 200' >kubeletconfiguration+merge.yaml
sed -i '/^kind: InitConfiguration/a patches: {directory: /etc/kubernetes/patches}' $home/init.yaml
real_kubeadm kubelet-start
"$(cat $home/real)/kubeadm" config images list --config $home/init.yaml >$home/images"#,
    ),
    (
        "etcd:
  external:
    endpoints: ['https://192.0.2.101:2379']
    caFile: /etc/kubernetes/pki/etcd/ca.crt
    certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key",
        "rm /etc/kubernetes/manifests/etcd.yaml",
    ),
];

/// The first has no kube-proxy. Each keeps what those before it have.
#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn the_usual_shapes_of_a_healthy_cluster_draw_no_alarm() {
    let fleet = Fleet::start(1);
    let simulation = start(&fleet);
    simulation.sh("node1", "install_addon coredns");
    for (number, (config, script)) in SHAPES.iter().enumerate() {
        let config = shlex::try_quote(config).unwrap();
        let addons =
            if number == 0 { "" } else { "install_addon kube-proxy; install_addon coredns" };
        simulation.sh(
            "node1",
            &format!("echo {config} >>$home/init.yaml\n{script}\nreconfigure 1.33.4\n{addons}"),
        );
        let run = simulation.run(PLAN).exits(0).says("No check found a problem");
        let warnings: Vec<_> = section(&run, "Warnings")
            .lines()
            .filter(|it| !it.contains("reached end of life"))
            .collect();
        let removed = [
            "  kube-proxy was removed, and stays removed: the upgrade sets `proxy.disabled` in kubeadm-config",
        ];
        assert_eq!(warnings, removed[..usize::from(number == 0)]);
    }
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn what_only_the_new_images_or_kubeadm_can_tell_stops_the_run_before_any_restart() {
    let fleet = Fleet::start(2);
    let simulation = start(&fleet);
    let configure = |flag: &str, value: &str| {
        simulation.sh("node1", &format!(
            "sed -i /^apiServer/d $home/init.yaml; echo 'apiServer: {{extraArgs: [{{name: {flag}, value: {value}}}]}}' >>$home/init.yaml; reconfigure 1.33.4"
        ))
    };
    simulation.sh("node1", "real_kubeadm certs all");
    configure("cloud-provider", "external");
    simulation.fault("node2", "preflight");
    let apply = "upgrade apply --to 1.34.3 --yes";
    simulation
        .run(&format!("{apply} --set kubeadm_flags=--force"))
        .exits(1)
        .says("unknown flag: --force");
    simulation
        .run(&format!("{apply} --set kubeadm_apply_flags=--force"))
        .exits(1)
        .says("the new kube-apiserver would not start: unknown flag: --cloud-provider")
        .says("SystemVerification");
    simulation.fix("node2");
    configure("enable-admission-plugins", "PodSecurityPolicy");
    simulation.run("resume").exits(1).says("\"PodSecurityPolicy\" is unknown");
    assert!(simulation.log("node1").is_empty() && simulation.disruptions().is_empty());

    configure("profiling", "\"false\"");
    let run = simulation.run("resume").exits(0);
    assert!(!run.stdout.contains("could not check"), "{}", run.stdout);
    assert_eq!(simulation.log("node1")[0], "kubeadm upgrade apply v1.34.3 --yes --force");
    assert_eq!(simulation.log("node2")[0], "kubeadm upgrade node");
    let stored = simulation.cluster.get(&format!("{CONFIG_MAPS}/kubeadm-config"));
    assert!(
        stored["data"]["ClusterConfiguration"]
            .as_str()
            .unwrap()
            .contains("proxy:\n  disabled: true")
    );
}
