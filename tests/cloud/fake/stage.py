"""Runs each call: logs it, applies the faults that a test ordered, and hands it to a service."""

import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from typing import Any

import cinder
import glance
import keystone
import neutron
import nova
import nova_servers
import octavia
from cloud import Cloud
from wire import Json, Refusal, Reply, Request

SERVICES = {
    "identity": (keystone.routes, keystone.error),
    "compute": (nova_servers.routes, nova.error),
    "network": (neutron.routes, neutron.error),
    "image": (glance.routes, glance.error),
    "volume": (cinder.routes, nova.error),
    "load-balancer": (octavia.routes, octavia.error),
}
ACTIONS = (
    "hold-before",
    "hold-after",
    "lose-request",
    "lose-reply",
    "fail-before",
    "fail-after",
    "expire-tokens",
)


@dataclass
class Fault:
    """Described in ../README.md."""

    action: str
    match: str = ""
    nth: int = 1
    times: int = 1
    status: int = 503
    seen: int = 0

    def strikes(self, request: Request) -> bool:
        if not re.search(self.match, f"{request.method} {request.path}"):
            return False
        self.seen += 1
        return self.nth <= self.seen < self.nth + self.times


@dataclass(eq=False)
class Hold:
    call: Json
    proceed: bool | None = None


@dataclass
class Stage:
    """Whoever reads or writes this holds `changed`."""

    cloud: Cloud = field(default_factory=Cloud)
    saved: Cloud = field(default_factory=Cloud)
    calls: list[Json] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    changed: threading.Condition = field(default_factory=threading.Condition)

    def call(self, request: Request) -> Reply | None:
        """None means that the connection is closed with no answer."""
        entry = {key: getattr(request, key) for key in ("method", "path", "query", "body")} | {"status": None}
        self.calls.append(entry)
        striking = [fault for fault in self.faults if fault.strikes(request)]
        action = striking[0].action if striking else ""
        if action == "lose-request" or (action == "hold-before" and not self.hold(entry)):
            return None
        if action == "expire-tokens":
            self.cloud.token_expiry.clear()
        if action != "fail-before":
            reply = self.serve(request)
            entry["status"] = reply.status
        if action == "lose-reply" or (action == "hold-after" and not self.hold(entry)):
            return None
        return Reply(striking[0].status, "The server is unavailable.") if action.startswith("fail") else reply

    def hold(self, call: Json) -> bool:
        hold = Hold(call)
        self.holds.append(hold)
        self.changed.notify_all()
        self.changed.wait_for(lambda: hold.proceed is not None)
        self.holds.remove(hold)
        self.changed.notify_all()
        return bool(hold.proceed)

    def release(self, proceed: bool) -> None:
        for hold in self.holds:
            hold.proceed = proceed
        self.changed.notify_all()
        self.changed.wait_for(lambda: all(hold.proceed is None for hold in self.holds))

    def serve(self, request: Request) -> Reply:
        service = request.path.split("/")[1]
        routes, error = SERVICES.get(service, SERVICES["identity"])
        if service != "identity" and not keystone.accepts(self.cloud, request):
            return Reply(401, keystone.error(Refusal(401, keystone.UNAUTHORIZED)))
        known = len(self.cloud.events)
        body: Any
        try:
            if service == "compute":
                nova.check_version(request)
            return routes.answer(self.cloud, request)
        except Refusal as refusal:
            status, body = refusal.status, error(refusal)
        except (AttributeError, KeyError, TypeError, ValueError, re.error) as problem:
            status, body = 400, error(Refusal(400, f"Invalid input: {problem!r}"))
        finally:
            self.publish(known)
        return Reply(status, body)

    def publish(self, known: int) -> None:
        """Tells the test of the events after the first `known`."""
        for event in self.cloud.events[known:] if self.cloud.settings.hook else []:
            hook = subprocess.run(
                self.cloud.settings.hook,
                input=json.dumps(event),
                stdout=subprocess.PIPE,
                text=True,
                check=False,
            )
            event["hook_status"] = hook.returncode
            if hook.stdout and (server := self.cloud.servers.get(event["server"]["id"])):
                server.console = hook.stdout
        self.changed.notify_all()
