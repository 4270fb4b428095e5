"""`saltern cluster adopt` and `reconfigure`, on three control-plane hosts. The stages build on each other."""

import json
import shlex

from lab import Lab, expect, expect_in, succeeds, wait_until
from maintenance import boots
from stages import MANIFESTS, expect_upgraded

API, CONTROLLERS, SCHEDULER, ETCD = (f"{MANIFESTS}/{name}.yaml" for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"))
KUBELET, ALL = "/var/lib/kubelet/config.yaml", "1234"
PLAN = "upgrade plan --to 1.34.0 --set allow=etcd-version"

# The hosts by number, a file, a script for sed, and what the file then has. `@` is the host's address.
EDITS = [
    ("123", API, r"/- kube-apiserver$/a\    - --event-ttl=2h", "--event-ttl=2h"),
    ("123", API, "s/=NodeRestriction/&,NamespaceExists/", "NodeRestriction,NamespaceExists"),
    ("1", API, r"s,^    volumeMounts:,&\n    - name: keys\n      mountPath: /keys,; s,^  volumes:,&\n  - {name: keys\, hostPath: {path: /opt}},", "mountPath: /keys"),
    ("123", CONTROLLERS, "s/bind-address=127.0.0.1/bind-address=0.0.0.0/", "--bind-address=0.0.0.0"),
    ("2", CONTROLLERS, r"/^    image: /a\    env: [{name: TOKEN, value: hunter2}]", "hunter2"),
    ("123", SCHEDULER, "s/cpu: 100m/cpu: 120m/", "cpu: 120m"),
    ("123", SCHEDULER, "s/failureThreshold: 8/failureThreshold: 80/", "failureThreshold: 80"),
    ("1", SCHEDULER, r"/^  labels:/a\    team: ops", "team: ops"),
    ("3", SCHEDULER, r"/^  hostNetwork/i\  - {name: shipper, image: 'registry.k8s.io/lab/web:1', command: [sleep, 99d]}", "name: shipper"),
    ("123", ETCD, r"/- etcd$/a\    - --quota-backend-bytes=4294967296", "--quota-backend-bytes=4294967296"),
    ("2", ETCD, "s,metrics-urls=.*,&\\,http://@:2381,", ",http://@:2381"),
    (ALL, KUBELET, "$a maxPods: 150", "maxPods: 150"),
    ("4", KUBELET, "$a podPidsLimit: 4096", "podPidsLimit: 4096"),
]
NAME, MEMORY = "api.example.test", "171Mi"


def edits_of(host: str) -> list[tuple[str, str, str]]:
    address = f"192.0.2.10{host[-1]}"
    return [(file, script.replace("@", address), kept.replace("@", address)) for hosts, file, script, kept in EDITS if host[-1] in hosts]


def settle(lab: Lab) -> None:
    wait_until("a healthy cluster", lambda: succeeds(lambda: lab.run("cluster patch --dry-run --only check").exits(0)))


def processes(lab: Lab) -> list[str]:
    return [lab.sh(host, "pidof etcd kube-apiserver kube-controller-manager kube-scheduler kubelet") for host in lab.hosts]


def expect_kept(lab: Lab, named: list[str]) -> None:
    expect("lost", [(host, kept) for host in lab.hosts for file, _, kept in edits_of(host) if kept not in lab.sh(host, f"cat {file}")], [])
    for host in named:
        expect_in(lab.sh("control", f"openssl s_client -connect {host}:6443 </dev/null 2>&1 | openssl x509 -noout -ext subjectAltName"), NAME)
    expect_in(json.dumps(lab.get("deployment coredns --namespace kube-system")["spec"]), MEMORY)


def adopt(lab: Lab) -> None:
    for host in lab.hosts:
        old = lab.sh(host, "pidof etcd kube-apiserver || :").split()
        for file in dict.fromkeys(file for file, _, _ in edits_of(host)):
            scripts = " ".join(f"-e {shlex.quote(script)}" for its, script, _ in edits_of(host) if its == file)
            lab.sh(host, f"sed {scripts} {file} >/run/edited && cp /run/edited {file}")
        lab.sh(host, "systemctl restart kubelet")
        if old:
            is_new = f"! kill -0 {old[0]} && ! kill -0 {old[1]} && curl -fk https://127.0.0.1:6443/readyz"
            wait_until(f"the pods of {host}", lambda: lab.holds(host, is_new))  # noqa: B023
    lab.sh("node1", f"rm /etc/kubernetes/pki/apiserver.*; kubeadm init phase certs apiserver --control-plane-endpoint api --apiserver-cert-extra-sans {NAME}")
    lab.kubectl(f"set resources deployment coredns --namespace kube-system --limits memory={MEMORY}")
    settle(lab)
    expect_kept(lab, ["node1"])

    project = f"-C {lab.results}/adopted"
    (lab.results / "adopted").mkdir()
    expect_in(lab.run(PLAN).exits(1), "--event-ttl", "podPidsLimit", "saltern cluster adopt")
    refused = lab.run("cluster reconfigure --yes --pillar '{kubeadm: {kubelet: {maxPods: 150}}}'").exits(1)
    expect_in(refused, "--event-ttl", "podPidsLimit", "nothing was written")
    with lab.unchanged():
        expect_in(lab.run(f"cluster adopt {project}").exits(0), "--event-ttl", "shipper", NAME, "is a secret")
        shown = lab.run(f"cluster reconfigure --dry-run {project}").exits(0)
        expect("a secret in the diff", "hunter2" in shown, False)
    with lab.available(drains=False):
        lab.run(f"cluster reconfigure --yes {project}").exits(0)
    expect_kept(lab, lab.control_plane)
    expect("edits in the plan", "is about to" in lab.run(PLAN).exits(0), False)
    before = processes(lab)
    lab.run(f"cluster reconfigure --yes {project}").exits(0)
    expect("processes after a second run", processes(lab), before)


def bad_flag(lab: Lab) -> None:
    """One that the image names, and one that only a start shows. saltern is killed during the second."""

    def with_flags(flags: str) -> str:
        return "--pillar '{kubeadm: {extra_args: {apiServer: {" + flags + "}}}}'"

    before, manifests = processes(lab), [lab.sh(host, f"cat {API}") for host in lab.control_plane]
    expect_in(lab.run(f"cluster reconfigure --yes {with_flags('no-such: 1')}").exits(1), "unknown flag: --no-such")
    expect("processes", processes(lab), before)
    lab.run("abort").exits(0)

    missing = with_flags("token-auth-file: /no/such.csv")
    lab.run(f"cluster reconfigure --yes {missing}").kill_when("the new manifest", lambda: lab.holds("node1", f"grep such.csv {API}"))
    expect_in(lab.run(f"resume {missing}").exits(1), "/no/such.csv", "kube-apiserver is ready again")
    expect("the first API server", lab.kubectl("get --raw /readyz --server https://node1:6443"), "ok")
    expect("the manifests", [lab.sh(host, f"cat {API}") for host in lab.control_plane], manifests)
    expect("the other hosts' processes", processes(lab)[1:], before[1:])
    expect("the stored flag", "such.csv" in json.dumps(lab.get("configmap kubeadm-config --namespace kube-system")), False)

    fixed = "--pillar '{kubeadm: {extra_args: {scheduler: {v: 1}}, kubelet: {serializeImagePulls: false}}}'"
    lab.run(f"resume --accept-changes {fixed}").exits(0)
    for host in lab.hosts:
        expect_in(lab.kubectl(f"get --raw /api/v1/nodes/{host}/proxy/configz"), '"serializeImagePulls":false')
    expect("schedulers with the flag", sum(lab.holds(host, "pgrep -f '^kube-scheduler.*--v=1'") for host in lab.hosts), 3)


def edits_upgraded(lab: Lab) -> None:
    """With an OS patch on the way, for which two hosts are due to reboot."""
    earlier, before, due = len(lab.writes()), boots(lab), [lab.control_plane[-1], lab.workers[-1]]
    for host in due:
        lab.sh(host, "touch /run/reboot-required")
    with lab.available():
        lab.run("upgrade apply --to 1.34.0 --yes --set allow=etcd-version --set os_patch=true").exits(0)
    expect_upgraded(lab, "1.34.0", lab.writes()[earlier:])
    expect("rebooted", [host for host, boot in boots(lab).items() if boot != before[host]], due)
    expect_kept(lab, lab.control_plane)


RECONFIGURE = {stage.__name__: stage for stage in (adopt, bad_flag, edits_upgraded)}
