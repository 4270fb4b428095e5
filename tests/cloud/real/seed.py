"""Fills a new lab with the names that the fake cloud has too. Runs inside the lab's root."""

import json
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

KEYSTONE = "http://127.0.0.1:5000/v3"
ENDPOINTS = {
    "compute": "http://127.0.0.1:8774/v2.1",
    "network": "http://127.0.0.1:9696",
    "image": "http://127.0.0.1:9292",
    "placement": "http://127.0.0.1:8778",
}


class Login:
    def __init__(self, name: str) -> None:
        named = {"name": name, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": {**named, "password": f"{name}-password"}}}
        body = json.dumps({"auth": {"identity": identity, "scope": {"project": named}}}).encode()
        with urlopen(Request(f"{KEYSTONE}/auth/tokens", body, {"Content-Type": "application/json"})) as reply:
            self.token = reply.headers["X-Subject-Token"]

    def call(self, method: str, url: str, body: Any = None) -> Any:
        is_file = isinstance(body, bytes)
        kind = "application/octet-stream" if is_file else "application/json"
        content = body if is_file or body is None else json.dumps(body).encode()
        headers = {"X-Auth-Token": self.token, "Content-Type": kind}
        with urlopen(Request(url, content, headers, method=method)) as reply:
            return json.loads(reply.read() or "null")

    def create(self, url: str, kind: str, /, **fields: object) -> str:
        return str(self.call("POST", url, {kind: fields})[kind]["id"])


def write_clouds_yaml(credential_id: str) -> None:
    def by_password(name: str) -> dict[str, str]:
        domains = {"user_domain_name": "Default", "project_domain_name": "Default"}
        return {"username": name, "password": f"{name}-password", "project_name": name, **domains}

    credential = {"application_credential_id": credential_id, "application_credential_secret": "roll-secret"}
    logins = {
        "lab": ("password", by_password("demo")),
        "lab-credential": ("v3applicationcredential", credential),
        "lab-admin": ("password", by_password("admin")),
    }
    clouds = {
        name: {"auth_type": kind, "region_name": "RegionOne", "auth": {"auth_url": KEYSTONE, **auth}}
        for name, (kind, auth) in logins.items()
    }
    Path("/clouds.yaml").write_text(json.dumps({"clouds": clouds}, indent=2))


def seed_identity() -> None:
    admin = Login("admin")
    for kind, url in ENDPOINTS.items():
        service = admin.create(f"{KEYSTONE}/services", "service", type=kind, name=kind)
        place = {"interface": "public", "region_id": "RegionOne", "url": url}
        admin.create(f"{KEYSTONE}/endpoints", "endpoint", service_id=service, **place)
    project = admin.create(f"{KEYSTONE}/projects", "project", name="demo", domain_id="default")
    user = admin.create(
        f"{KEYSTONE}/users", "user", name="demo", domain_id="default", password="demo-password"
    )
    role = admin.call("GET", f"{KEYSTONE}/roles?name=member")["roles"][0]["id"]
    admin.call("PUT", f"{KEYSTONE}/projects/{project}/users/{user}/roles/{role}")
    url = f"{KEYSTONE}/users/{user}/application_credentials"
    write_clouds_yaml(Login("demo").create(url, "application_credential", name="roll", secret="roll-secret"))


def seed_resources() -> None:
    admin, demo = Login("admin"), Login("demo")
    nova, neutron, glance = ENDPOINTS["compute"], ENDPOINTS["network"] + "/v2.0", ENDPOINTS["image"] + "/v2"
    for size, name in enumerate(("small", "large"), 1):
        admin.create(
            f"{nova}/flavors", "flavor", id=str(size), name=name, vcpus=size, ram=512 * size, disk=size
        )
    for name in ("debian-12", "debian-13"):
        image = {"name": name, "visibility": "public", "disk_format": "raw", "container_format": "bare"}
        admin.call(
            "PUT", f"{glance}/images/{admin.call('POST', f'{glance}/images', image)['id']}/file", bytes(1024)
        )
    for name, cidr in (("cluster", "192.0.2.0/24"), ("storage", "198.51.100.0/24")):
        network = demo.create(f"{neutron}/networks", "network", name=name)
        demo.create(
            f"{neutron}/subnets", "subnet", network_id=network, cidr=cidr, ip_version=4, enable_dhcp=False
        )
    demo.call("POST", f"{nova}/os-keypairs", {"keypair": {"name": "admin"}})
    demo.create(f"{neutron}/security-groups", "security_group", name="nodes")


if __name__ == "__main__":
    {"identity": seed_identity, "resources": seed_resources}[sys.argv[1]]()
