"""The `saltern cluster` commands, on three control-plane hosts. Each stage leaves a whole cluster, but the last."""

import json

from lab import SCRIPTS, Lab, expect, expect_in, output, succeeds, wait_until
from stages import MANIFESTS, nodes


def members(lab: Lab) -> list[str]:
    status = json.loads(lab.run("cluster status --format json").exits(0))
    return sorted(member["name"] for member in status["etcd"] if not member["is_learner"])


def expect_ready(lab: Lab, hosts: list[str]) -> None:
    lab.kubectl("wait nodes --all --for condition=Ready --timeout 120s")
    expect("the Nodes", nodes(lab), dict.fromkeys(hosts, json.loads(lab.kubectl("get --raw /version"))["gitVersion"] + " Ready"))


def has_workload(lab: Lab, host: str) -> bool:
    return bool(lab.get(f"pods --field-selector spec.nodeName={host}")["items"])


def status(lab: Lab) -> None:
    with lab.unchanged():
        expect_in(lab.run("cluster status").exits(0), "The API server is at 1.33.4", "leader", "expires in", "No problem")
        expect_in(lab.run("cluster defrag").exits(2), "add --yes")
        lab.run("cluster patch --reboot --dry-run").exits(0)
        lab.run(f"cluster remove {lab.control_plane[-1]} --dry-run").exits(0)
    lab.run("cluster defrag --yes").exits(0)


def restore(lab: Lab) -> None:
    """After two members have lost their data, and with the runner killed while the control plane is stopped."""
    backup, roster = lab.results / "backup.tar", f"--roster {lab.folder}/roster"
    lab.kubectl("create configmap saved")
    expect_in(lab.run(f"cluster backup --out {backup}").exits(0), "keys of the CAs")
    lab.kubectl("delete configmap saved")
    lab.kubectl("create configmap later")
    seen = lab.get("configmap later")["metadata"]["resourceVersion"]
    for host in lab.control_plane[1:]:
        lab.sh(host, "echo lost | tee /var/lib/etcd/member/wal/*.wal /var/lib/etcd/member/snap/db; kill -KILL $(pidof etcd) || :")
    wait_until("the API to fail", lambda: not succeeds(lambda: lab.get("nodes")))
    expect_in(lab.run(f"cluster status {roster}").exits(1), "the API does not answer", "node2: no answer", "node3: no answer", "expires in")
    expect_in(lab.run(f"cluster restore {backup} --dry-run").exits(0), "configmaps 1")

    runner = lab.run(f"cluster restore {backup} --yes {roster}")
    runner.kill_when("the stop of etcd", lambda: lab.holds("node1", f"test ! -e {MANIFESTS}/etcd.yaml"))
    lab.run(f"resume {roster}").exits(0)

    wait_until("the load balancer", lambda: succeeds(lambda: lab.get("nodes")))
    expect("ConfigMaps", sorted(each["metadata"]["name"] for each in lab.get("configmaps")["items"]), ["kube-root-ca.crt", "saved"])
    watch = lab.kubectl(f"get --raw '/api/v1/namespaces/default/configmaps?watch=1&timeoutSeconds=5&resourceVersion={seen}'")
    expect_in(watch, '"code":410')
    expect("the old data", lab.holds("node1", "ls /var/lib/etcd/restore-*/old-member/snap/db"), True)
    lab.kubectl("create job restored --image registry.k8s.io/lab/web:1 -- true")
    lab.kubectl("wait job restored --for condition=Complete --timeout 180s")
    lab.kubectl("delete job/restored configmap/saved --cascade=foreground")
    expect_ready(lab, lab.hosts)
    expect("etcd's members", members(lab), lab.control_plane)


def rejoin_worker(lab: Lab) -> None:
    host = lab.workers[-1]
    with lab.available(drains=has_workload(lab, host)):
        lab.run(f"cluster remove {host} --yes").exits(0)
        expect_ready(lab, lab.hosts[:-1])
        lab.sh(host, "apt-get --yes --allow-change-held-packages remove kubeadm kubelet kubectl")
        lab.run(f"cluster add {host} --yes").exits(0)
    expect_ready(lab, lab.hosts)
    expect("what is held", lab.sh(host, "apt-mark showhold").split(), ["kubeadm", "kubectl", "kubelet"])


def rejoin_control_plane(lab: Lab) -> None:
    """With the runner killed during `kubeadm join`."""
    host = lab.control_plane[-1]

    def secrets() -> list[str]:
        """Less the token by which kubeadm lets its upload expire, which nobody can log in with."""
        every = lab.get("secrets --namespace kube-system")["items"]
        return [each["metadata"]["name"] for each in every if each["data"].keys() & {"usage-bootstrap-authentication", "ca.key"}]

    before = secrets()
    with lab.available(drains=has_workload(lab, host)):
        lab.run(f"cluster remove {host} --yes").exits(0)
        expect("etcd's members", members(lab), lab.control_plane[:-1])
        lab.run(f"cluster add {host} --control-plane --yes").kill_when("kubeadm join", lambda: lab.holds(host, "pgrep -f 'kubeadm [j]oin'"))
        lab.run("resume").exits(0)
    expect_ready(lab, lab.hosts)
    expect("etcd's members", members(lab), lab.control_plane)
    expect("Secrets", secrets(), before)


def boots(lab: Lab) -> dict[str, str]:
    return {host: lab.sh(host, "cat /proc/sys/kernel/random/boot_id") for host in lab.hosts}


def os_patch(lab: Lab) -> None:
    """Every host, with the runner killed during a reboot."""
    before = boots(lab)
    with lab.available(through=lab.hosts):
        runner = lab.run("cluster patch --reboot --yes")
        runner.kill_when("the reboot of node2", lambda: not lab.holds("node2", f"grep {before['node2']} /proc/sys/kernel/random/boot_id"))
        wait_until("node2", lambda: lab.holds("node2", "systemctl is-active kubelet"))
        lab.run("resume").exits(0)
    expect("rebooted", [host for host, boot in boots(lab).items() if boot != before[host]], lab.hosts)
    expect_ready(lab, lab.hosts)


def dead_host(lab: Lab) -> None:
    first, *others = lab.hosts
    # A replica that dies with its host takes requests with it, whatever is done afterwards.
    lab.kubectl(f"drain {first} --pod-selector app=web")
    lab.kubectl(f"uncordon {first}")
    lab.kubectl("rollout status deployment web")
    with lab.available(through=others, drains=False):
        output(SCRIPTS / "fleet", "stop", lab.folder, first)
        wait_until(f"{first} to be NotReady", lambda: succeeds(lambda: expect_in(nodes(lab)[first], "NotReady")))
        expect_in(lab.run(f"cluster remove {others[0]} --yes").exits(1), "quorum")
        lab.run(f"cluster remove {first} --yes").exits(0)
    expect_ready(lab, others)
    expect("etcd's members", members(lab), lab.control_plane[1:])


MAINTENANCE = {stage.__name__: stage for stage in (status, restore, rejoin_worker, rejoin_control_plane, os_patch, dead_host)}
