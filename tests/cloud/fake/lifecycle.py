"""What happens to a server between calls. Time passes only when the server is read."""

from dataclasses import asdict

from cloud import Cloud, Server
from neutron import make_port, remove_port
from wire import Json, Refusal

NO_HOST = "No valid host was found. There are not enough hosts available."


def describe(cloud: Cloud, server: Server) -> Json:
    """All that a test may know of a server."""
    addresses = [ip["ip_address"] for port in cloud.ports_of(server) for ip in port["fixed_ips"]]
    return {**asdict(server), "addresses": addresses}


def announce(cloud: Cloud, event: str, server: Server) -> None:
    cloud.events.append({"event": event, "server": describe(cloud, server)})


def poll(cloud: Cloud, server: Server) -> None:
    if server.polls_left > 0:
        server.polls_left -= 1
    else:
        settle(cloud, server)


def settle(cloud: Cloud, server: Server) -> None:
    if server.deleting and cloud.settings.soft_delete:
        server.status, server.deleting = "SOFT_DELETED", False
        announce(cloud, "deleted", server)
    elif server.deleting:
        remove(cloud, server)
    elif server.status == "BUILD":
        try:
            schedule(cloud, server)
            plug(cloud, server)
            server.status = "ACTIVE"
        except Refusal as refusal:
            server.status, server.fault = "ERROR", refusal.message
        announce(cloud, server.status.lower(), server)


def schedule(cloud: Cloud, server: Server) -> None:
    if cloud.settings.failing_builds > 0:
        cloud.settings.failing_builds -= 1
        raise Refusal(500, NO_HOST)
    group = cloud.server_groups.get(server.server_group or "")
    if group and group["policies"] == ["anti-affinity"]:
        placed = sum(member.status == "ACTIVE" for member in cloud.members_of(group["id"]))
        if placed >= cloud.settings.hypervisors:
            raise Refusal(500, NO_HOST)


def plug(cloud: Cloud, server: Server) -> None:
    for network in server.networks:
        if "port" in network:
            port = cloud.ports.get(network["port"])
        else:
            groups = {"security_groups": server.security_groups} if server.security_groups else {}
            port = make_port(cloud, {"network_id": network["uuid"], **groups})
            server.ports_made_by_nova.append(port["id"])
        if not port or port["device_id"]:
            raise Refusal(500, f"Build of instance {server.id} aborted: Failed to allocate the network(s).")
        port.update(device_id=server.id, device_owner=f"compute:{server.availability_zone}", status="ACTIVE")


def remove(cloud: Cloud, server: Server, release_ports: bool = True) -> None:
    announce(cloud, "deleted", server)
    del cloud.servers[server.id]
    cloud.volumes = [each for each in cloud.volumes if each["id"] not in server.volumes_made_by_nova]
    for port in cloud.ports_of(server) if release_ports else []:
        port.update(device_id="", device_owner="", status="DOWN")
        if port["id"] in server.ports_made_by_nova:
            remove_port(cloud, port["id"])
