"""The tests' side door. It needs no token, and its calls are neither logged nor counted as polls."""

from copy import deepcopy
from dataclasses import asdict, replace

from cloud import Cloud, Server, new_id
from lifecycle import announce, describe, plug, remove, settle
from neutron import make_port
from nova_servers import find
from stage import ACTIONS, Fault, Stage
from wire import Refusal, Reply, Request, Routes

routes = Routes()
DONE = Reply(200, {})
CATALOGS = ("flavors", "images", "networks", "security_groups", "subnets", "floating_ips", "pools", "volumes")


def answer(stage: Stage, request: Request) -> Reply:
    try:
        return routes.answer(stage, request)
    except (Refusal, KeyError, TypeError, ValueError) as problem:
        return Reply(400, {"error": repr(problem)})


@routes("GET /control/state")
def show_state(stage: Stage, _: Request) -> Reply:
    cloud = stage.cloud
    state = {
        "servers": [describe(cloud, server) for server in cloud.servers.values()],
        "ports": list(cloud.ports.values()),
        "server_groups": list(cloud.server_groups.values()),
        "settings": asdict(cloud.settings),
        "events": cloud.events,
        "calls": stage.calls,
    }
    return Reply(200, state | {name: getattr(cloud, name) for name in CATALOGS})


@routes("POST /control/save")
def save(stage: Stage, _: Request) -> Reply:
    stage.saved = deepcopy(stage.cloud)
    return DONE


@routes("POST /control/restore")
def restore(stage: Stage, _: Request) -> Reply:
    stage.release(proceed=False)
    stage.cloud, stage.calls, stage.faults = deepcopy(stage.saved), [], []
    return DONE


@routes("POST /control/reset")
def reset(stage: Stage, request: Request) -> Reply:
    stage.saved = Cloud()
    return restore(stage, request)


@routes("POST /control/settings")
def change_settings(stage: Stage, request: Request) -> Reply:
    stage.cloud.settings = replace(stage.cloud.settings, **request.body)
    return DONE


@routes("POST /control/expire-tokens")
def expire_tokens(stage: Stage, _: Request) -> Reply:
    stage.cloud.token_expiry.clear()
    return DONE


@routes("POST /control/settle")
def settle_all(stage: Stage, _: Request) -> Reply:
    known = len(stage.cloud.events)
    for server in list(stage.cloud.servers.values()):
        settle(stage.cloud, server)
    stage.publish(known)
    return DONE


@routes("POST /control/servers")
def add_server(stage: Stage, request: Request) -> Reply:
    cloud, known = stage.cloud, len(stage.cloud.events)
    usual = {
        "status": "ACTIVE",
        "image": cloud.images[0]["id"],
        "networks": [{"uuid": cloud.networks[0]["id"]}],
    }
    server = Server(**usual | request.body)
    plug(cloud, server)
    cloud.add(server)
    announce(cloud, server.status.lower(), server)
    stage.publish(known)
    return Reply(200, describe(cloud, server))


@routes("POST /control/servers/*")
def change_server(stage: Stage, request: Request, server_id: str) -> Reply:
    server = stage.cloud.servers[server_id] = replace(find(stage.cloud, server_id), **request.body)
    return Reply(200, describe(stage.cloud, server))


@routes("POST /control/servers/*/vanish")
def vanish(stage: Stage, request: Request, server_id: str) -> Reply:
    known, keep_bound = len(stage.cloud.events), (request.body or {}).get("keep_ports_bound", False)
    remove(stage.cloud, find(stage.cloud, server_id), release_ports=not keep_bound)
    stage.publish(known)
    return DONE


@routes("POST /control/ports")
def add_port(stage: Stage, request: Request) -> Reply:
    return Reply(200, make_port(stage.cloud, {"network_id": stage.cloud.networks[0]["id"], **request.body}))


@routes("POST /control/catalog/*")
def add_to_catalog(stage: Stage, request: Request, name: str) -> Reply:
    if name not in CATALOGS:
        raise ValueError(f"choose from {CATALOGS}")
    item = {"id": new_id(), **request.body}
    getattr(stage.cloud, name).append(item)
    return Reply(200, item)


@routes("POST /control/faults")
def add_fault(stage: Stage, request: Request) -> Reply:
    if request.body["action"] not in ACTIONS:
        raise ValueError(f"choose an action from {ACTIONS}")
    stage.faults.append(Fault(**request.body))
    return DONE


@routes("DELETE /control/faults")
def clear_faults(stage: Stage, _: Request) -> Reply:
    stage.faults.clear()
    return DONE


@routes("GET /control/held")
def await_hold(stage: Stage, request: Request) -> Reply:
    stage.changed.wait_for(lambda: stage.holds, float(request.option("wait", "0")))
    return Reply(200, {"held": stage.holds[0].call if stage.holds else None})


@routes("POST /control/release")
def release(stage: Stage, request: Request) -> Reply:
    stage.release((request.body or {}).get("proceed", False))
    return DONE


@routes("GET /control/events")
def await_events(stage: Stage, request: Request) -> Reply:
    known = int(request.option("from", "0"))
    stage.changed.wait_for(lambda: len(stage.cloud.events) > known, float(request.option("wait", "0")))
    return Reply(200, {"events": stage.cloud.events[known:]})
