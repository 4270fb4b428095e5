"""A plain OpenStack client for the lab's clouds.yaml, and the base of the tests."""

import json
import os
import time
import unittest
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from functools import cache
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]
PAGE_SIZE = 3
NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"


@dataclass
class Reply:
    status: int
    headers: Message
    body: Any

    def expect(self, status: int) -> Any:
        assert self.status == status, f"expected {status}, got {self.status}: {self.body}"
        return self.body


def send(method: str, url: str, body: Json | None = None, token: str = "") -> Reply:
    headers = {"Content-Type": "application/json", "OpenStack-API-Version": "compute 2.47"}
    headers |= {"X-Auth-Token": token} if token else {}
    request = Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    try:
        reply = build_opener(ProxyHandler({})).open(request, timeout=60)
    except HTTPError as refusal:
        reply = refusal
    with reply:
        text = reply.read().decode()
    is_json = text and reply.headers.get_content_type() == "application/json"
    return Reply(reply.status, reply.headers, json.loads(text) if is_json else text)


def settings(cloud: str = "lab") -> Json:
    return dict(json.loads(Path(os.environ["SALTERN_LAB_CLOUDS"]).read_text())["clouds"][cloud]["auth"])


def password_auth(cloud: str = "lab") -> Json:
    given = settings(cloud)
    user = {"name": given["username"], "password": given["password"], "domain": {"name": "Default"}}
    return {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": given["project_name"], "domain": {"name": "Default"}}},
    }


def log_in(auth: Json) -> Reply:
    return send("POST", settings()["auth_url"] + "/auth/tokens", {"auth": auth})


@dataclass
class Service:
    url: str
    token: str

    def __call__(self, method: str, path: str, body: Json | None = None) -> Reply:
        return send(method, self.url + path, body, self.token)

    def get(self, path: str) -> Any:
        return self("GET", path).expect(200)

    def pages(self, path: str, key: str) -> list[list[Json]]:
        found = []
        links = [{"rel": "next", "href": self.url + path}]
        while url := next((link["href"] for link in links if link["rel"] == "next"), None):
            page = send("GET", url, token=self.token).expect(200)
            found.append(page[key])
            links = page.get(f"{key}_links", [])
        return found

    def all(self, path: str, key: str) -> list[Json]:
        return [item for page in self.pages(path, key) for item in page]


class Session:
    def __init__(self, auth: Json) -> None:
        reply = log_in(auth)
        self.token, self.secret = reply.expect(201)["token"], reply.headers["X-Subject-Token"]
        self.nova = self.service("compute")
        self.neutron = self.service("network", "/v2.0")
        self.glance = self.service("image", "/v2")

    def service(self, kind: str, version: str = "") -> Service:
        (endpoints,) = (entry["endpoints"] for entry in self.token["catalog"] if entry["type"] == kind)
        (url,) = (endpoint["url"] for endpoint in endpoints if endpoint["interface"] == "public")
        return Service(url + version, self.secret)


@cache
def demo() -> Session:
    return Session(password_auth())


@cache
def network_id(name: str = "cluster") -> str:
    return str(demo().neutron.get(f"/networks?name={name}")["networks"][0]["id"])


@cache
def image_id(name: str = "debian-12") -> str:
    return str(demo().glance.get(f"/images?name={name}")["images"][0]["id"])


@cache
def security_group_id(name: str) -> str:
    return str(demo().neutron.get(f"/security-groups?name={name}")["security_groups"][0]["id"])


def wait(what: str, is_done: Callable[[], object]) -> None:
    deadline, pause = time.monotonic() + 90, 0.005
    while not is_done():
        assert time.monotonic() < deadline, f"gave up on {what}"
        time.sleep(pause := min(2 * pause, 0.5))


def ids(items: list[Json]) -> list[str]:
    return [item["id"] for item in items]


class CloudTest(unittest.TestCase):
    """What a test makes through these methods is removed when it ends."""

    def setUp(self) -> None:
        self.name = f"test-{uuid.uuid4().hex[:6]}"

    @property
    def nova(self) -> Service:
        return demo().nova

    @property
    def neutron(self) -> Service:
        return demo().neutron

    @property
    def glance(self) -> Service:
        return demo().glance

    def make_port(self, **fields: object) -> Json:
        body = {"port": {"network_id": network_id(), "name": self.name, **fields}}
        port: Json = self.neutron("POST", "/ports", body).expect(201)["port"]
        self.addCleanup(self.neutron, "DELETE", f"/ports/{port['id']}")
        return port

    def port(self, port_id: str) -> Json:
        return dict(self.neutron.get(f"/ports/{port_id}")["port"])

    def make_group(self, policy: str) -> str:
        body = {"server_group": {"name": self.name, "policies": [policy]}}
        group: str = self.nova("POST", "/os-server-groups", body).expect(200)["server_group"]["id"]
        self.addCleanup(self.nova, "DELETE", f"/os-server-groups/{group}")
        return group

    def ask_for_server(self, group: str = "", **fields: object) -> Reply:
        server = {"name": self.name, "imageRef": image_id(), "flavorRef": "1", "networks": "none", **fields}
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        reply = self.nova("POST", "/servers", {"server": server, **hints})
        if reply.status == 202:
            self.addCleanup(self.delete_server, reply.body["server"]["id"])
        return reply

    def make_server(self, group: str = "", **fields: object) -> Json:
        return self.built(self.ask_for_server(group, **fields).expect(202)["server"]["id"])

    def server(self, server_id: str) -> Json:
        return dict(self.nova.get(f"/servers/{server_id}")["server"])

    def built(self, server_id: str) -> Json:
        wait("a build", lambda: self.server(server_id)["status"] != "BUILD")
        return self.server(server_id)

    def delete_server(self, server_id: str) -> None:
        self.assertIn(self.nova("DELETE", f"/servers/{server_id}").status, (204, 404))
        wait("a delete", lambda: self.nova("GET", f"/servers/{server_id}").status == 404)
