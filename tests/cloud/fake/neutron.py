"""Network v2.0: ports, floating IPs, and look-up of networks, subnets, security groups and quota."""

from ipaddress import ip_address

from cloud import PROJECT, Cloud, new_id, timestamp
from wire import Json, Refusal, Reply, Request, Routes, page

routes = Routes()
OWNER = {"project_id": PROJECT["id"], "tenant_id": PROJECT["id"]}
WRITABLE = {"name", "description", "device_id", "device_owner", "security_groups", "admin_state_up"}
WRITABLE |= {"allowed_address_pairs", "port_security_enabled"}
FILTERS = {"id", "name", "description", "status", "network_id", "device_id", "device_owner", *OWNER}
FILTERS |= {"floating_ip_address"}
LONGEST_TEXT = 255


def error(refusal: Refusal) -> Json:
    return {"NeutronError": {"type": refusal.kind, "message": refusal.message, "detail": ""}}


def find(items: list[Json], item_id: str, what: str) -> Json:
    for item in items:
        if item["id"] == item_id:
            return item
    kind = what.title().replace(" ", "") + "NotFound"
    raise Refusal(404, f"{what} {item_id} could not be found.", kind)


def find_port(cloud: Cloud, port_id: str) -> Json:
    return find(list(cloud.ports.values()), port_id, "Port")


def listing(cloud: Cloud, request: Request, key: str, items: list[Json]) -> Reply:
    items = sorted(({**OWNER, **item} for item in items), key=lambda item: str(item["id"]))
    for name, values in request.query.items():
        tags = set(",".join(values).split(","))
        if name in FILTERS:
            items = [item for item in items if item.get(name) in values]
        elif name == "tags":
            items = [item for item in items if tags <= set(item.get("tags", []))]
        elif name == "tags-any":
            items = [item for item in items if tags & set(item.get("tags", []))]
        elif name not in {"limit", "marker", "fields"}:
            raise Refusal(400, f"['{name}'] is invalid attribute for filtering")
    if request.option("marker"):
        find(items, request.option("marker"), key.removesuffix("s").replace("_", " ").capitalize())
    items, marker = page(items, request, cloud.settings.page_size)
    body: Json = {key: items}
    if marker:
        body[f"{key}_links"] = [{"rel": "next", "href": request.link_after(marker)}]
    return Reply(200, body)


def check_port(cloud: Cloud, given: Json, allowed: set[str]) -> None:
    if unknown := given.keys() - allowed:
        raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(sorted(unknown))}'")
    for key in ("name", "description"):
        if len(given.get(key, "")) > LONGEST_TEXT:
            raise Refusal(400, f"Invalid input for {key}. Reason: exceeds maximum length of {LONGEST_TEXT}.")
    if given.get("port_security_enabled") is False and (given.get("security_groups") or given.get("allowed_address_pairs")):
        raise Refusal(400, "Port security must be enabled in order to use security groups or address pairs.")
    for group in given.get("security_groups", []):
        find(cloud.security_groups, group, "Security group")


def next_address(cloud: Cloud) -> str:
    chosen = cloud.settings.next_addresses
    return chosen.pop(0) if chosen else str(ip_address("127.0.8.0") + cloud.addresses_given)


def make_port(cloud: Cloud, given: Json) -> Json:
    network = find(cloud.networks, given["network_id"], "Network")
    if 0 <= cloud.settings.max_ports <= len(cloud.ports):
        raise Refusal(409, "Quota exceeded for resources: ['port'].", "OverQuota")
    cloud.addresses_given += 1
    fixed_ips = [
        {"subnet_id": wanted.get("subnet_id", network["id"]), "ip_address": wanted.get("ip_address") or next_address(cloud)}
        for wanted in given.get("fixed_ips", [{}])
    ]
    taken = {ip["ip_address"] for port in cloud.ports.values() for ip in port["fixed_ips"]}
    if taken & {wanted.get("ip_address") for wanted in given.get("fixed_ips", [])}:
        raise Refusal(409, "IP address already allocated in subnet.", "IpAddressAlreadyAllocated")
    port = {
        "id": new_id(),
        "name": "",
        "description": "",
        "status": "DOWN",
        "admin_state_up": True,
        "device_id": "",
        "device_owner": "",
        "mac_address": "fa:16:3e:" + cloud.addresses_given.to_bytes(3).hex(":"),
        "security_groups": [cloud.security_groups[0]["id"]],
        "tags": [],
        "created_at": timestamp(),
        **OWNER,
        **given,
        "fixed_ips": fixed_ips,
    }
    cloud.ports[port["id"]] = port
    return port


def remove_port(cloud: Cloud, port_id: str) -> None:
    del cloud.ports[port_id]
    for address in cloud.floating_ips:
        if address.get("port_id") == port_id:
            address.update(port_id=None, fixed_ip_address=None)


@routes("GET /network/v2.0/networks")
def list_networks(cloud: Cloud, request: Request) -> Reply:
    def subnets(network: Json) -> list[str]:
        """Each has one with its own id, from which a port gets its address by default."""
        return [network["id"], *(each["id"] for each in cloud.subnets if each["network_id"] == network["id"])]

    return listing(cloud, request, "networks", [each | {"subnets": subnets(each)} for each in cloud.networks])


@routes("GET /network/v2.0/subnets")
def list_subnets(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "subnets", cloud.subnets)


@routes("GET /network/v2.0/floatingips")
def list_floating_ips(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "floatingips", cloud.floating_ips)


@routes("PUT /network/v2.0/floatingips/*")
def update_floating_ip(cloud: Cloud, request: Request, ip_id: str) -> Reply:
    given, address = request.body["floatingip"], find(cloud.floating_ips, ip_id, "Floating IP")
    if given["fixed_ip_address"] not in (ip["ip_address"] for ip in find_port(cloud, given["port_id"])["fixed_ips"]):
        raise Refusal(400, f"Port {given['port_id']} does not have fixed ip {given['fixed_ip_address']}")
    address.update(given)
    return Reply(200, {"floatingip": address})


@routes("GET /network/v2.0/networks/*")
def show_network(cloud: Cloud, _: Request, network_id: str) -> Reply:
    return Reply(200, {"network": find(cloud.networks, network_id, "Network")})


@routes("GET /network/v2.0/security-groups")
def list_security_groups(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "security_groups", cloud.security_groups)


@routes("GET /network/v2.0/ports")
def list_ports(cloud: Cloud, request: Request) -> Reply:
    return listing(cloud, request, "ports", list(cloud.ports.values()))


@routes("POST /network/v2.0/ports")
def create_port(cloud: Cloud, request: Request) -> Reply:
    given = request.body["port"]
    check_port(cloud, given, WRITABLE | {"network_id", "fixed_ips", "tags"})
    # Neutron takes tags here and does not keep them.
    return Reply(201, {"port": make_port(cloud, {**given, "tags": []})})


@routes("GET /network/v2.0/ports/*")
def show_port(cloud: Cloud, _: Request, port_id: str) -> Reply:
    return Reply(200, {"port": find_port(cloud, port_id)})


@routes("PUT /network/v2.0/ports/*")
def update_port(cloud: Cloud, request: Request, port_id: str) -> Reply:
    check_port(cloud, request.body["port"], WRITABLE)
    port = find_port(cloud, port_id)
    port.update(request.body["port"])
    return Reply(200, {"port": port})


@routes("DELETE /network/v2.0/ports/*")
def delete_port(cloud: Cloud, _: Request, port_id: str) -> Reply:
    remove_port(cloud, find_port(cloud, port_id)["id"])
    return Reply(204)


@routes("PUT /network/v2.0/ports/*/tags")
def replace_tags(cloud: Cloud, request: Request, port_id: str) -> Reply:
    tags = request.body["tags"]
    if any(len(tag) > LONGEST_TEXT for tag in tags) or len(set(tags)) < len(tags):
        raise Refusal(400, "Invalid input for operation: a tag is too long or repeated.", "InvalidInput")
    find_port(cloud, port_id)["tags"] = tags
    return Reply(200, {"tags": tags})


@routes("GET /network/v2.0/quotas/*/details")
@routes("GET /network/v2.0/quotas/*/details.json")
def show_quota(cloud: Cloud, _: Request, project: str) -> Reply:
    if project != PROJECT["id"]:
        raise Refusal(403, "Only admin is authorized to access quotas for another tenant", "AdminRequired")
    return Reply(
        200, {"quota": {"port": {"limit": cloud.settings.max_ports, "used": len(cloud.ports), "reserved": 0}}}
    )
