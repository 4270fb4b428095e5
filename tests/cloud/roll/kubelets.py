"""Stands in for the kubelets of servers that never boot."""

import re
import threading

from admin import running_servers

from roll.cluster import Cluster

USER_DATA = "#cloud-config\n# join as {{ server.role }} with {{ join.token }}\n"


def ready_node(server_id: str, name: str, role: str) -> dict[str, object]:
    return {
        "metadata": {"name": name, "labels": {f"node-role.kubernetes.io/{role}": ""}},
        "spec": {"providerID": f"openstack:///{server_id}"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }


class Kubelets(threading.Thread):
    """Registers a Ready Node for each ACTIVE server, once, with the token in its user data."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self.cluster = cluster
        self.stopping = threading.Event()
        self.held_role = ""
        # Both are by the server's name, in the order that they came.
        self.booted: dict[str, str] = {}
        self.joined: list[str] = []

    def run(self) -> None:
        while not self.stopping.wait(0.5):
            for server_id, name, user_data in running_servers():
                found = re.search(r"join as (\S+) with (\S+)", user_data)
                if not found or name in self.joined:
                    continue
                role, token = found.groups()
                self.booted[name] = token
                node = ready_node(server_id, name, role)
                if (
                    role != self.held_role
                    and self.cluster.request("POST", "/api/v1/nodes", node, token)[0] == 201
                ):
                    self.joined.append(name)

    def stop(self) -> None:
        self.stopping.set()
        self.join()
