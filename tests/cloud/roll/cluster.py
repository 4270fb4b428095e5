"""A real kube-apiserver with an etcd of its own, and no controllers."""

import base64
import json
import os
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from client import Json, wait

CACHE = Path(os.environ.get("SALTERN_LAB_CACHE", "/var/cache/saltern-lab"))
ADMIN_TOKEN = "admin-token"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Cluster:
    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup, self.port = cleanup, free_port()
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.certificate, self.kubeconfig = self.folder / "cert.pem", self.folder / "kubeconfig"
        self.write_files()
        self.start_servers()
        wait("the API server", self.is_up)
        self.let_bootstrap_tokens_register_nodes()

    def write_files(self) -> None:
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout key.pem -out cert.pem"
        command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,admin,system:masters\n")
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority-data": authority}
        kubeconfig = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": ADMIN_TOKEN}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))

    def spawn(self, program: Path, flags: str) -> None:
        log = self.cleanup.enter_context((self.folder / f"{program.name}.log").open("w"))
        process = subprocess.Popen([program, *flags.split()], cwd=self.folder, stdout=log, stderr=log)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)

    def start_servers(self) -> None:
        etcd = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            CACHE / "etcd-3.5/bin/etcd",
            f"""--unsafe-no-fsync --listen-peer-urls=http://127.0.0.1:0
            --listen-client-urls={etcd} --advertise-client-urls={etcd}""",
        )
        # The advertised address is never contacted, but a loopback one is refused.
        self.spawn(
            CACHE / "kubernetes-1.34.3/bin/kube-apiserver",
            f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={self.port}
            --advertise-address=192.0.2.100 --endpoint-reconciler-type=none
            --service-cluster-ip-range=10.96.0.0/24 --disable-admission-plugins=ServiceAccount
            --tls-cert-file=cert.pem --tls-private-key-file=key.pem
            --service-account-issuer=lab --service-account-key-file=key.pem
            --service-account-signing-key-file=key.pem
            --token-auth-file=tokens.csv --enable-bootstrap-token-auth --authorization-mode=RBAC""",
        )

    def is_up(self) -> bool:
        try:
            paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
            return all(self.request("GET", path)[0] == 200 for path in paths)
        except OSError:
            return False

    def let_bootstrap_tokens_register_nodes(self) -> None:
        binding = {
            "metadata": {"name": "joining"},
            "roleRef": {"kind": "ClusterRole", "name": "system:node"},
            "subjects": [{"kind": "Group", "name": "system:bootstrappers:kubeadm:default-node-token"}],
        }
        self.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)

    def request(
        self, method: str, path: str, body: Json | None = None, token: str = ADMIN_TOKEN
    ) -> tuple[int, bytes]:
        context = ssl.create_default_context(cafile=self.certificate)
        connection = HTTPSConnection("127.0.0.1", self.port, timeout=30, context=context)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, json.dumps(body) if body else None, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        status, text = self.request(method, path, body)
        assert status < 300, f"{method} {path}: {status} {text!r}"
        return json.loads(text)

    def objects(self, plural: str) -> dict[str, Json]:
        """Those of every namespace, by name."""
        return {item["metadata"]["name"]: item for item in self.call("GET", f"/api/v1/{plural}")["items"]}

    def run_pod_on(self, node: str) -> None:
        """With no grace period, an eviction removes it although no kubelet runs."""
        spec = {
            "nodeName": node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "a", "image": "a"}],
        }
        self.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": node}, "spec": spec})

    def clear(self) -> None:
        in_system = ("secrets", "configmaps")
        for path in (
            "nodes",
            "namespaces/default/pods",
            *(f"namespaces/kube-system/{it}" for it in in_system),
        ):
            self.call("DELETE", f"/api/v1/{path}")
        self.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/saltern")
