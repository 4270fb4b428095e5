"""Compute v2.1: servers."""

import base64
import re
import secrets

import nova
from cinder import make_volume
from cloud import KEY_PAIR, PROJECT, Cloud, Server
from lifecycle import NO_HOST, poll
from nova import listing, usage
from wire import Json, Refusal, Reply, Request, Routes

routes = Routes(besides=nova.routes)
FIELDS = {"name", "imageRef", "flavorRef", "networks", "metadata", "user_data", "security_groups"}
FIELDS |= {"key_name", "availability_zone", "config_drive", "description", "block_device_mapping_v2"}


def invalid(attribute: str, why: str) -> Refusal:
    return Refusal(400, f"Invalid input for field/attribute {attribute}. {why}")


def find(cloud: Cloud, server_id: str) -> Server:
    if server_id not in cloud.servers:
        raise Refusal(404, f"Instance {server_id} could not be found.")
    return cloud.servers[server_id]


def view(cloud: Cloud, server: Server) -> Json:
    flavor, ports = cloud.flavor_of(server), cloud.ports_of(server)
    addresses: dict[str, list[Json]] = {}
    for port in ports:
        network = next(network["name"] for network in cloud.networks if network["id"] == port["network_id"])
        address = {"addr": port["fixed_ips"][0]["ip_address"], "version": 4, "OS-EXT-IPS:type": "fixed"}
        addresses.setdefault(network, []).append({**address, "OS-EXT-IPS-MAC:mac_addr": port["mac_address"]})
        for floating in (each for each in cloud.floating_ips if each.get("port_id") == port["id"]):
            addresses[network].append({"addr": floating["floating_ip_address"], "version": 4, "OS-EXT-IPS:type": "floating"})
    task = "deleting" if server.deleting else "spawning" if server.status == "BUILD" else None
    body = {
        **{
            key: getattr(server, key)
            for key in ("id", "name", "status", "metadata", "key_name", "locked", "created")
        },
        "tenant_id": PROJECT["id"],
        "image": {"id": server.image} if server.image else "",
        "flavor": {"original_name": flavor["name"], **{key: flavor[key] for key in ("vcpus", "ram", "disk")}},
        "addresses": addresses,
        "os-extended-volumes:volumes_attached": [{"id": volume} for volume in server.volumes],
        "OS-EXT-AZ:availability_zone": server.availability_zone,
        "OS-EXT-STS:task_state": task,
    }
    used = {group for port in ports for group in port["security_groups"]}
    if used:
        body["security_groups"] = [
            {"name": group["name"]} for group in cloud.security_groups if group["id"] in used
        ]
    if server.status == "ERROR":
        body["fault"] = {"code": 500, "created": server.created, "message": server.fault}
    return body


def view_in_list(cloud: Cloud, server: Server) -> Json:
    """Nova reads a list's faults from one cell, and a server that was never placed is in another."""
    body = view(cloud, server)
    if server.fault == NO_HOST:
        body.pop("fault", None)
    return body


def listed(cloud: Cloud, request: Request) -> list[Json]:
    if not request.option("marker"):
        for server in list(cloud.servers.values()):
            poll(cloud, server)
    return [
        view_in_list(cloud, server)
        for server in reversed(cloud.servers.values())
        if re.search(request.option("name"), server.name)
        and request.option("status", server.status) == server.status
        and server.status != "SOFT_DELETED"
    ]


@routes("GET /compute/v2.1/servers")
def list_servers(cloud: Cloud, request: Request) -> Reply:
    return listing(
        cloud, request, "servers", [{"id": one["id"], "name": one["name"]} for one in listed(cloud, request)]
    )


@routes("GET /compute/v2.1/servers/detail")
def list_servers_in_detail(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "servers", listed(cloud, request))


@routes("GET /compute/v2.1/servers/*")
def show_server(cloud: Cloud, _: Request, server_id: str) -> Reply:
    poll(cloud, find(cloud, server_id))
    return Reply(200, {"server": view(cloud, find(cloud, server_id))})


def checked_metadata(metadata: Json) -> dict[str, str]:
    for key, value in metadata.items():
        if (
            not re.fullmatch(r"[a-zA-Z0-9_:. -]{1,255}", key)
            or not isinstance(value, str)
            or len(value) > 255
        ):
            raise invalid("metadata", f"Value: {metadata}.")
    return metadata


def decoded_user_data(text: str) -> str:
    if len(text) > 65535:
        raise invalid("user_data", "It is too long.")
    try:
        return base64.b64decode(text).decode(errors="replace")
    except ValueError:
        raise invalid("user_data", f"'{text}' is not a 'base64'") from None


def security_group_id(cloud: Cloud, name: str) -> str:
    for group in cloud.security_groups:
        if name in (group["id"], group["name"]):
            return str(group["id"])
    raise Refusal(400, f"Security group {name} not found.")


def check_references(cloud: Cloud, server: Server) -> None:
    if not any(flavor["id"] == server.flavor for flavor in cloud.flavors):
        raise Refusal(400, f"Flavor {server.flavor} could not be found.")
    if server.image and not any(image["id"] == server.image for image in cloud.images):
        raise Refusal(400, "Can not find requested image")
    if server.key_name not in (None, KEY_PAIR):
        raise Refusal(400, "Invalid key_name provided.")
    if server.availability_zone != "nova":
        raise Refusal(400, "The requested availability zone is not available")
    if server.server_group and server.server_group not in cloud.server_groups:
        raise Refusal(400, f"Instance group {server.server_group} could not be found.")
    for wanted in server.networks:
        if "port" not in wanted:
            if not any(network["id"] == wanted["uuid"] for network in cloud.networks):
                raise Refusal(400, f"Network {wanted['uuid']} could not be found.")
        elif wanted["port"] not in cloud.ports:
            raise Refusal(400, f"Port id {wanted['port']} could not be found.")
        elif cloud.ports[wanted["port"]]["device_id"]:
            raise Refusal(409, f"Port {wanted['port']} is still in use.")


def check_quota(cloud: Cloud, server: Server) -> None:
    flavor = cloud.flavor_of(server)
    for (name, (used, limit)), wanted in zip(usage(cloud).items(), (1, flavor["vcpus"], flavor["ram"])):
        if 0 <= limit < used + wanted:
            raise Refusal(
                403,
                f"Quota exceeded for {name}: Requested {wanted}, but already used {used} of {limit} {name}",
            )
    if server.server_group and 0 <= cloud.settings.max_group_members <= len(
        cloud.members_of(server.server_group)
    ):
        raise Refusal(403, "Quota exceeded, too many servers in group")


@routes("POST /compute/v2.1/servers")
def create_server(cloud: Cloud, request: Request) -> Reply:
    given = request.body["server"]
    if unknown := given.keys() - FIELDS:
        raise invalid("server", f"Additional properties are not allowed ({sorted(unknown)} were unexpected)")
    if None in (value for key, value in given.items() if key != "description"):
        raise invalid("server", "None is not of type 'string'")
    if not re.fullmatch(r"\S(.{0,253}\S)?", given["name"]):
        raise Refusal(400, "An invalid 'name' value was provided.")
    if not given.get("imageRef") and not given.get("block_device_mapping_v2"):
        raise Refusal(400, "Missing imageRef attribute")
    if given["networks"] in ("auto", []):
        raise Refusal(409, "Multiple possible networks found, use a Network ID to be more specific.")
    server = Server(
        name=given["name"],
        image=given.get("imageRef", ""),
        flavor=str(given["flavorRef"]),
        networks=[] if given["networks"] == "none" else given["networks"],
        metadata=checked_metadata(given.get("metadata", {})),
        user_data=decoded_user_data(given.get("user_data", "")),
        security_groups=[
            security_group_id(cloud, group["name"]) for group in given.get("security_groups", [])
        ],
        key_name=given.get("key_name"),
        availability_zone=given.get("availability_zone", "nova"),
        server_group=request.body.get("os:scheduler_hints", {}).get("group"),
        polls_left=cloud.settings.build_polls,
    )
    check_references(cloud, server)
    check_quota(cloud, server)
    for mapping in given.get("block_device_mapping_v2", []):
        if "volume_type" in mapping and nova.version(request) != "2.67":
            raise invalid("0", "Additional properties are not allowed ('volume_type' was unexpected)")
        server.volumes.append(make_volume(cloud, mapping))
        server.volumes_made_by_nova += server.volumes[-1:] if mapping.get("delete_on_termination") else []
    cloud.add(server)
    return Reply(202, {"server": {"id": server.id, "adminPass": "admin-pass-" + secrets.token_hex(4)}})


@routes("DELETE /compute/v2.1/servers/*")
def delete_server(cloud: Cloud, _: Request, server_id: str) -> Reply:
    server = find(cloud, server_id)
    if server.locked:
        raise Refusal(409, f"Instance {server_id} is locked")
    if not server.deleting:
        server.deleting, server.polls_left = True, cloud.settings.delete_polls
    return Reply(204)


def with_writable_metadata(cloud: Cloud, server_id: str) -> Server:
    server = find(cloud, server_id)
    if server.locked:
        raise Refusal(409, f"Instance {server_id} is locked")
    if server.status in ("BUILD", "ERROR") or server.deleting:
        raise Refusal(
            409,
            f"Cannot 'update metadata' instance {server_id} while it is in vm_state {server.status.lower()}",
        )
    return server


@routes("POST /compute/v2.1/servers/*/metadata")
def merge_metadata(cloud: Cloud, request: Request, server_id: str) -> Reply:
    server = with_writable_metadata(cloud, server_id)
    server.metadata |= checked_metadata(request.body["metadata"])
    return Reply(200, {"metadata": server.metadata})


@routes("DELETE /compute/v2.1/servers/*/metadata/*")
def delete_metadata(cloud: Cloud, _: Request, server_id: str, key: str) -> Reply:
    if with_writable_metadata(cloud, server_id).metadata.pop(key, None) is None:
        raise Refusal(404, "Metadata item was not found")
    return Reply(204)


@routes("POST /compute/v2.1/servers/*/action")
def act(cloud: Cloud, request: Request, server_id: str) -> Reply:
    server, (action,) = find(cloud, server_id), request.body
    if action in ("lock", "unlock"):
        server.locked = action == "lock"
        return Reply(202)
    if action != "os-getConsoleOutput":
        raise Refusal(400, f"There is no such action: {action}")
    if server.status != "ACTIVE":
        raise Refusal(409, f"Instance {server_id} is not ready")
    output = cloud.settings.console if server.console is None else server.console
    length = int(request.body[action].get("length") or -1)
    return Reply(200, {"output": output if length < 0 else "\n".join(output.split("\n")[-length:])})
