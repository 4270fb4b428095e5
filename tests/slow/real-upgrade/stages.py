"""What is tried on the cluster. Each stage starts where the one before has ended."""

import json
import time
from collections.abc import Sequence
from typing import Any

from lab import CACHE, Failure, Lab, expect, expect_in, output, succeeds, wait_until

MANIFESTS = "/etc/kubernetes/manifests"
REMOVED_GATE = "DevicePluginCDIDevices"


def certs(lab: Lab) -> None:
    """Only before `minor`: saltern finds etcd by its flags, and the lab's image for 1.34 rewrites two."""
    for host in lab.control_plane:
        kubeadm_certs(lab, host, "renew all", "certificateValidityPeriod: 1s")
        expect_in(" ".join(expiring(lab, host, 1)), "admin.conf", "apiserver", "etcd-server", "scheduler.conf")
    lab.kubeconfig.write_text(lab.sh("node1", "cat /etc/kubernetes/admin.conf"))
    time.sleep(2)
    # As after a power cut, the API server starts afresh, and cannot log in to etcd.
    for host in lab.control_plane:
        lab.sh(host, "kill -KILL $(pidof kube-apiserver)")
    time.sleep(10)
    expect("the API answers", succeeds(lambda: lab.get("nodes")), False)

    renew = f"orchestrate certs --roster {lab.folder}/roster"
    lab.run(renew).exits(0)
    lab.kubeconfig.write_text(lab.sh("node1", "cat /etc/kubernetes/admin.conf"))
    for host in lab.control_plane:
        expect(f"certificates with under 300 days on {host}", expiring(lab, host, 300), [])

    # A new pod takes the controller manager, the scheduler and a kubelet, and its log takes the API
    # server's login to that kubelet.
    lab.kubectl("create job renewed --image registry.k8s.io/lab/web:1 -- echo renewed")
    lab.kubectl("wait job renewed --for condition=Complete --timeout 180s")
    expect("the new pod's log", lab.kubectl("logs job/renewed"), "renewed\n")

    processes = "pidof etcd kube-apiserver kube-controller-manager kube-scheduler; sha256sum /etc/kubernetes/pki/*.crt"
    before = [lab.sh(host, processes) for host in lab.control_plane]
    lab.run(renew).exits(0)
    expect("after a second run", [lab.sh(host, processes) for host in lab.control_plane], before)
    lab.kubectl("delete job renewed --cascade=foreground")
    lab.kubectl("wait nodes --all --for condition=Ready --timeout 120s")
    lab.kubectl("wait pods --all --all-namespaces --for condition=Ready --timeout 120s")


def plan(lab: Lab) -> None:
    with lab.unchanged():
        expect_in(lab.run("upgrade plan").exits(0), "The API server is at 1.33.4")
        expect_in(lab.run("upgrade plan --to 1.34.0").exits(1), "1 failed", "runs etcd 3.5.16")
        fine = lab.run("upgrade plan --to 1.34.0 --set allow=etcd-version").exits(0)
        expect_in(fine, "0 could not be run", "first-control-plane", *lab.hosts)
        expect_in(lab.run("upgrade plan --to 1.35.0 --set allow=etcd-version").exits(1), "v1.35/deb", "cgroup v1")

    # The kubelet of 1.33 takes this flag and this gate, and that of 1.34 neither.
    host, flags = lab.workers[-1], f"--register-schedulable=true --feature-gates={REMOVED_GATE}=true"
    lab.sh(host, f"echo 'KUBELET_EXTRA_ARGS={flags}' >/etc/default/kubelet; systemctl restart kubelet; sleep 5; systemctl is-active kubelet")
    problems = lab.run(f"upgrade plan --to 1.34.0 --release {lab.without_notes}").exits(1)
    expect_in(problems, "2 failed", "--register-schedulable, in /etc/default/kubelet", REMOVED_GATE, "no upgrade notes for 1.34")
    lab.sh(host, "echo KUBELET_EXTRA_ARGS= >/etc/default/kubelet; systemctl restart kubelet")

    budget = "patch poddisruptionbudget web --type merge --patch '{\"spec\": {\"minAvailable\": %d}}'"
    lab.kubectl(budget % 3)
    lab.kubectl("wait poddisruptionbudget web --for jsonpath={.status.desiredHealthy}=3")
    with lab.offline(), lab.unchanged():
        problems = lab.run("upgrade plan --to 1.34.0").exits(1)
        expect_in(problems, "default/web", "kube-apiserver:v1.34.0", "control:8080", "could not check")
    lab.kubectl(budget % 2)


def minor(lab: Lab) -> None:
    """By apt and from a registry, with no notes for the minor, and with the runner killed twice."""
    earlier, last = len(lab.writes()), lab.workers[-1]
    with lab.available():
        runner = lab.run(f"upgrade apply --to 1.34.0 --yes --release {lab.without_notes}")
        runner.kill_when("kubeadm upgrade apply", lambda: lab.holds("node1", f"grep :v1.34.0 {MANIFESTS}/kube-apiserver.yaml"))
        expect("snapshots", len(list(runner.home.glob("saltern-snapshots/*.db"))), 1)

        wait_until("the API server to stop", lambda: not succeeds(lambda: lab.get("nodes --server https://node1:6443")))
        expect("kubeadm still runs", lab.holds("node1", "pgrep -x kubeadm"), True)
        lab.run("resume").kill_when(f"the drain of {last}", lambda: is_being_drained(lab, last))
        expect(f"the Node {last}", nodes(lab)[last], "v1.33.4 Ready cordoned")
        expect_in(lab.run("status").exits(0), "in progress", "saltern resume")
        lab.run("resume").exits(0)

    expect_upgraded(lab, "1.34.0", lab.writes()[earlier:])
    expect("runs of kubeadm", lab.sh("node1", "ls /etc/kubernetes/tmp | grep -c backup-manifests"), "1")
    for host in lab.hosts:
        packages = lab.sh(host, "dpkg-query -W -f '${db:Status-Want} ${Version}\\n' kubeadm kubelet kubectl")
        expect(f"the packages of {host}", packages.splitlines(), ["hold 1.34.0-1.1"] * 3)
    with lab.unchanged():
        expect_in(lab.run("upgrade apply --to 1.34.0 --yes").exits(0), "Nothing to do")


def patch(lab: Lab) -> None:
    """From a folder, with the repositories and the registry cut off."""
    earlier = len(lab.writes())
    apply = f"upgrade apply --to 1.34.3 --yes --set folder={CACHE}/cluster-offline"
    with lab.offline():
        with lab.available():
            lab.run(apply).exits(0)
        expect_upgraded(lab, "1.34.3", lab.writes()[earlier:])
        with lab.unchanged():
            expect_in(lab.run(apply).exits(0), "Nothing to do")


def reboot(lab: Lab) -> None:
    host = lab.workers[-1]
    before = lab.get(f"node {host}")["status"]["nodeInfo"]
    lab.sh(host, "systemctl reboot --no-block")
    wait_until(f"{host} to report a new boot", lambda: lab.get(f"node {host}")["status"]["nodeInfo"]["bootID"] != before["bootID"])
    lab.kubectl(f"wait node {host} --for condition=Ready --timeout 120s")
    expect(f"the Node {host}", nodes(lab)[host], f"{before['kubeletVersion']} Ready")


def minors(lab: Lab) -> None:
    """From a cluster of its own, at 1.32. The lab's later etcd is not late enough, so that check is allowed."""
    earlier, patch = len(lab.writes()), output(CACHE / "etcd-later/usr/bin/etcd", "--version").split()[2]
    lab.kubectl("wait pods --all --all-namespaces --for condition=Ready --timeout 120s")
    lab.kubectl("delete deployment coredns --namespace kube-system --cascade=foreground")
    with lab.available():
        said = lab.run(f"upgrade apply --to 1.34.3 --yes --set etcd_patch={patch}-0 --set allow=etcd-version").exits(0)
    expect("what was not checked", [line for line in said.partition("\nWarnings\n")[2].splitlines() if "could not check" in line], [])
    expect_in(said, "to 1.33.4, on the way to 1.34.3", f"etcd-patch: {len(lab.control_plane)} of {len(lab.control_plane)} hosts finished")
    expect_upgraded(lab, "1.34.3", lab.writes()[earlier:], lab.control_plane)
    expect("the removed CoreDNS", lab.get("deployments --namespace kube-system")["items"], [])
    for host in lab.control_plane:
        expect_in(lab.sh(host, "cat /etc/kubernetes/tmp/kubeadm-backup-manifests-*/etcd.yaml"), f"etcd:{patch}-0")


def bundle(lab: Lab) -> None:
    """From a cluster of its own. The bundle is gathered and signed, and then its sources are cut off."""
    earlier, server = len(lab.writes()), "http://192.0.2.100:8080"
    file, key, signers = (lab.results / name for name in ("kubernetes.tgz", "key", "signers"))
    output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers.write_text(f"site {key.with_suffix('.pub').read_text()}")
    lab.run(f"release gather 1.34.3 --out {file} --download-url {server}/release --registry-mirror {server}").exits(0)
    apply = f"upgrade apply --release {file} --signers {signers} --yes --set allow=etcd-version"
    for host in lab.hosts:  # A closed site has its own workloads' images. They are in no release.
        pinned = json.dumps({"spec": {"nodeName": host}})
        lab.kubectl(f"run pull --image registry.k8s.io/lab/web:1 --overrides '{pinned}' -- -c 'sleep 60'")
        lab.kubectl("wait pod/pull --for condition=Ready --timeout 60s")
        lab.kubectl("delete pod pull --now")
    with lab.offline():
        with lab.unchanged():
            expect_in(lab.run(apply).exits(2), "is not signed")
        lab.run(f"release sign {file} --key {key}").exits(0)
        with lab.available():
            lab.run(apply).exits(0)
        expect_upgraded(lab, "1.34.3", lab.writes()[earlier:])
        expect_in(lab.run("history").exits(0), output("sha256sum", file).split()[0], "signed by site")


def kubeadm_certs(lab: Lab, host: str, words: str, setting: str = "") -> str:
    """With a configuration of its own, so that kubeadm asks neither the API nor the internet."""
    version = lab.sh(host, "kubeadm version -o short")
    config = f"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: {version}\n{setting}"
    return lab.sh(host, f"echo '{config}' | kubeadm certs {words} --config /dev/stdin")


def expiring(lab: Lab, host: str, days: int) -> list[str]:
    report = kubeadm_certs(lab, host, "check-expiration --output json")
    present = (each for each in json.loads(report)["certificates"] if not each.get("missing"))
    return [each["name"] for each in present if each.get("residualTime", 0) < days * 86400]


def nodes(lab: Lab) -> dict[str, str]:
    def describe(node: Any) -> str:
        is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"]["conditions"])
        cordon = " cordoned" if node["spec"].get("unschedulable") else ""
        return f"{node['status']['nodeInfo']['kubeletVersion']} {'Ready' if is_ready else 'NotReady'}{cordon}"

    return {node["metadata"]["name"]: describe(node) for node in lab.get("nodes")["items"]}


def is_being_drained(lab: Lab, host: str) -> bool:
    try:
        pods = lab.get(f"pods --field-selector spec.nodeName={host}")["items"]
    except Failure:  # the API server restarts during an upgrade
        return False
    return any("deletionTimestamp" in pod["metadata"] for pod in pods)


def expect_upgraded(lab: Lab, version: str, writes: list[Any], drained_first: Sequence[str] = ()) -> None:
    expect("the Nodes", nodes(lab), dict.fromkeys(lab.hosts, f"v{version} Ready"))
    containers = (each for pod in lab.get("pods --namespace kube-system")["items"] for each in pod["spec"]["containers"])
    tags = [each["image"].rpartition(":")[2] for each in containers if each["name"].startswith("kube-")]
    expect("the control plane and kube-proxy", tags, [f"v{version}"] * (3 * len(lab.control_plane) + len(lab.hosts)))
    expect_in(lab.kubectl("get configmap kubeadm-config --namespace kube-system --output yaml"), f"kubernetesVersion: v{version}")
    for host in lab.hosts:
        expect_in(lab.sh(host, "kubeadm version -o short"), version)
        expect_in(lab.sh(host, "kubectl version --client"), version)

    # A write that leaves a Node's cordon as it was is about its taint.
    done, cordoned = [], dict.fromkeys(lab.hosts, False)
    for event in (each for each in writes if each["objectRef"]["resource"] == "nodes" and each["responseStatus"]["code"] < 300):
        host, is_on = event["objectRef"]["name"], bool(event["requestObject"].get("spec", {}).get("unschedulable"))
        if is_on != cordoned[host]:
            done.append(f"{'cordon' if is_on else 'uncordon'} {host}")
        cordoned[host] = is_on
    turns = [*drained_first, *lab.hosts]
    expect("each Node's turn, one at a time", done, [f"{verb} {host}" for host in turns for verb in ("cordon", "uncordon")])
    expect("taints left", "saltern/" in json.dumps([node["spec"] for node in lab.get("nodes")["items"]]), False)


UPGRADE = {stage.__name__: stage for stage in (certs, plan, minor, patch, reboot, minors, bundle)}
