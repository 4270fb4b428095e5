"""A real etcd and kube-apiserver on loopback, with objects for them. Nothing else runs: no Node is real."""

import http.client
import json
import os
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("SALTERN_LAB_CACHE", "/var/cache/saltern-lab"))
KUBERNETES = CACHE / "kubernetes-1.34.3/bin"
PODS = "/api/v1/namespaces/default/pods"

Object = dict[str, Any]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Api:
    def __init__(self, folder: Path, port: int, at_the_end: ExitStack) -> None:
        self.folder, self.port, self.at_the_end = folder, port, at_the_end
        self.kubeconfig = folder / "kubeconfig"
        self.link: http.client.HTTPSConnection | None = None

    def start(self, program: Path, *flags: str) -> None:
        with (self.folder / f"{program.name}.log").open("w") as log:
            process = self.at_the_end.enter_context(subprocess.Popen([program, *flags], stdout=log, stderr=log))
        self.at_the_end.callback(process.kill)

    def ask(self, method: str, path: str, body: Object | None = None) -> Any:
        if not self.link:
            trust = ssl.create_default_context(cafile=self.folder / "apiserver.crt")
            self.link = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.link.request(method, path, json.dumps(body) if body else None, {"Authorization": "Bearer test", "Content-Type": kind})
        answer = self.link.getresponse()
        text = answer.read()
        if answer.status >= 300:
            raise OSError(f"{method} {path}: {answer.status} {text.decode()}")
        return json.loads(text)

    def wait_until_ready(self) -> None:
        for _ in range(300):
            try:
                self.ask("GET", "/api/v1/namespaces/default")
                return
            except OSError:
                self.link = None
                time.sleep(0.2)
        raise OSError(f"the API server did not start: {(self.folder / 'kube-apiserver.log').read_text()[-2000:]}")


@contextmanager
def api_server() -> Iterator[Api]:
    with ExitStack() as at_the_end:
        folder = Path(at_the_end.enter_context(tempfile.TemporaryDirectory()))
        api = Api(folder, free_port(), at_the_end)
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True, capture_output=True)
        (folder / "tokens").write_text("test,admin,1,system:masters\n")
        api.start(
            CACHE / "etcd-3.5/bin/etcd",
            *(f"--data-dir={folder}/etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
            *(f"--{kind}-client-urls={store}" for kind in ("listen", "advertise")),
            *(f"--{kind}-peer-urls={peer}" for kind in ("listen", "initial-advertise")),
        )
        api.start(
            KUBERNETES / "kube-apiserver",
            *(f"--etcd-servers={store}", f"--cert-dir={folder}", f"--secure-port={api.port}", "--bind-address=127.0.0.1"),
            *("--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", f"--token-auth-file={folder}/tokens"),
            *("--service-account-issuer=test", f"--service-account-key-file={folder}/key"),
            f"--service-account-signing-key-file={folder}/key",
            # No controller runs that would finish what these begin.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        )
        server = {"server": f"https://127.0.0.1:{api.port}", "certificate-authority": f"{folder}/apiserver.crt"}
        kubeconfig = {
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": server}],
            "users": [{"name": "a", "user": {"token": "test"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        }
        api.kubeconfig.write_text(json.dumps(kubeconfig))
        api.wait_until_ready()
        yield api


def node(name: str, labels: Object, allocatable: Object, spec: Object) -> Object:
    status = {"allocatable": allocatable, "capacity": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}}, "spec": spec, "status": status}


def pod(name: str, workload: str, resources: Object, spec: Object) -> Object:
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload, "uid": "1", "controller": True}
    container = {"name": "a", "image": "a", "resources": resources}
    metadata = {"name": name, "labels": {"app": workload}, "ownerReferences": [owner]}
    return {"metadata": metadata, "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **spec}}


def affinity(kind: str, workload: str, key: str) -> Object:
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": workload}}}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
