"""Compute v2.1, but for servers: flavors, server groups, limits and the form of an error."""

from cloud import KEY_PAIR, PROJECT, Cloud, new_id
from wire import Json, Refusal, Reply, Request, Routes, page

routes = Routes()
FAULTS = {400: "badRequest", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest"}
POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


def error(refusal: Refusal) -> Json:
    return {FAULTS.get(refusal.status, "computeFault"): {"code": refusal.status, "message": refusal.message}}


def version(request: Request) -> str | None:
    modern = request.headers.get("openstack-api-version", "").removeprefix("compute ")
    return modern or request.headers.get("x-openstack-nova-api-version")


def check_version(request: Request) -> None:
    is_create = request.method == "POST" and request.path.endswith("/servers")
    if version(request) not in ("2.47", "2.67" if is_create else "2.47"):
        raise Refusal(406, "The fake cloud speaks only microversion 2.47, and 2.67 for a create.")


def listing(cloud: Cloud, request: Request, key: str, items: list[Json]) -> Reply:
    markers = cloud.every_server_id[::-1] if key == "servers" else None
    items, marker = page(items, request, cloud.settings.page_size, markers)
    body: Json = {key: items}
    if marker:
        body[f"{key}_links"] = [{"rel": "next", "href": request.link_after(marker)}]
    return Reply(200, body)


def usage(cloud: Cloud) -> dict[str, tuple[int, int]]:
    """What is used, and the limit, of each resource."""
    flavors = [
        cloud.flavor_of(server) for server in cloud.servers.values() if server.status != "SOFT_DELETED"
    ]
    return {
        "instances": (len(flavors), cloud.settings.max_instances),
        "cores": (sum(flavor["vcpus"] for flavor in flavors), cloud.settings.max_cores),
        "ram": (sum(flavor["ram"] for flavor in flavors), cloud.settings.max_ram),
    }


@routes("GET /compute/v2.1/limits")
def show_limits(cloud: Cloud, _: Request) -> Reply:
    absolute = {
        "maxServerMeta": 128,
        "maxServerGroups": 10,
        "totalServerGroupsUsed": len(cloud.server_groups),
        "maxServerGroupMembers": cloud.settings.max_group_members,
    }
    names = (("Instances", "Instances"), ("Cores", "Cores"), ("RAM", "RAMSize"))
    for (used_name, limit_name), (used, limit) in zip(names, usage(cloud).values()):
        absolute |= {f"total{used_name}Used": used, f"maxTotal{limit_name}": limit}
    return Reply(200, {"limits": {"rate": [], "absolute": absolute}})


@routes("GET /compute/v2.1/flavors")
def list_flavors(cloud: Cloud, request: Request) -> Reply:
    return listing(
        cloud, request, "flavors", [{"id": one["id"], "name": one["name"]} for one in cloud.flavors]
    )


@routes("GET /compute/v2.1/flavors/detail")
def list_flavors_in_detail(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "flavors", cloud.flavors)


@routes("GET /compute/v2.1/flavors/*")
def show_flavor(cloud: Cloud, _: Request, flavor_id: str) -> Reply:
    for flavor in cloud.flavors:
        if flavor["id"] == flavor_id:
            return Reply(200, {"flavor": flavor})
    raise Refusal(404, f"Flavor {flavor_id} could not be found.")


@routes("GET /compute/v2.1/os-keypairs/*")
def show_key_pair(_cloud: Cloud, _: Request, name: str) -> Reply:
    if name != KEY_PAIR:
        raise Refusal(404, f"Keypair {name} not found for user.")
    return Reply(200, {"keypair": {"name": name}})


@routes("GET /compute/v2.1/os-availability-zone")
def list_zones(_cloud: Cloud, _: Request) -> Reply:
    return Reply(200, {"availabilityZoneInfo": [{"zoneName": "nova", "zoneState": {"available": True}}]})


def group_view(cloud: Cloud, group_id: str) -> Json:
    if group_id not in cloud.server_groups:
        raise Refusal(404, f"Instance group {group_id} could not be found.")
    members = [server.id for server in cloud.members_of(group_id)]
    return {**cloud.server_groups[group_id], "members": members, "metadata": {}, "project_id": PROJECT["id"]}


@routes("GET /compute/v2.1/os-server-groups")
def list_groups(cloud: Cloud, request: Request) -> Reply:
    limit = min(int(request.option("limit", "0")) or cloud.settings.page_size, cloud.settings.page_size)
    ids = list(cloud.server_groups)[int(request.option("offset", "0")) :][:limit]
    return Reply(200, {"server_groups": [group_view(cloud, group_id) for group_id in ids]})


@routes("POST /compute/v2.1/os-server-groups")
def create_group(cloud: Cloud, request: Request) -> Reply:
    given, group_id = request.body["server_group"], new_id()
    if given.keys() != {"name", "policies"} or given["policies"] not in [[policy] for policy in POLICIES]:
        raise Refusal(400, f"Invalid input for field/attribute server_group. Value: {given}.")
    cloud.server_groups[group_id] = {"id": group_id, **given}
    return Reply(200, {"server_group": group_view(cloud, group_id)})


@routes("GET /compute/v2.1/os-server-groups/*")
def show_group(cloud: Cloud, _: Request, group_id: str) -> Reply:
    return Reply(200, {"server_group": group_view(cloud, group_id)})


@routes("DELETE /compute/v2.1/os-server-groups/*")
def delete_group(cloud: Cloud, _: Request, group_id: str) -> Reply:
    del cloud.server_groups[group_view(cloud, group_id)["id"]]
    return Reply(204)
