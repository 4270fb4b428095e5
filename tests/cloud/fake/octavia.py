"""Load Balancer v2: the members of pools. A change is pending until the members have been listed once."""

from cloud import Cloud, new_id
from neutron import find
from wire import Json, Refusal, Reply, Request, Routes

routes = Routes()
PLAIN = {"name": "", "weight": 1, "backup": False, "monitor_port": None, "provisioning_status": "ACTIVE"}


def error(refusal: Refusal) -> Json:
    return {"faultcode": "Client", "faultstring": refusal.message, "debuginfo": None}


def members_of(cloud: Cloud, pool_id: str) -> list[Json]:
    pool = find(cloud.pools, pool_id, "Pool")
    pool["members"] = [{"id": new_id(), **PLAIN, **member} for member in pool.get("members", [])]
    return list(pool["members"])


def changeable(cloud: Cloud, pool_id: str) -> Json:
    if any(member["provisioning_status"] != "ACTIVE" for member in members_of(cloud, pool_id)):
        raise Refusal(409, "Load Balancer is immutable and cannot be updated.")
    return find(cloud.pools, pool_id, "Pool")


@routes("GET /load-balancer/v2/lbaas/pools")
def list_pools(cloud: Cloud, _: Request) -> Reply:
    ids = {pool["id"]: [{"id": member["id"]} for member in members_of(cloud, pool["id"])] for pool in cloud.pools}
    return Reply(200, {"pools": [pool | {"members": ids[pool["id"]]} for pool in cloud.pools]})


@routes("GET /load-balancer/v2/lbaas/pools/*/members")
def list_members(cloud: Cloud, _: Request, pool_id: str) -> Reply:
    shown = members_of(cloud, pool_id)
    staying = (member for member in shown if member["provisioning_status"] != "PENDING_DELETE")
    find(cloud.pools, pool_id, "Pool")["members"] = [member | {"provisioning_status": "ACTIVE"} for member in staying]
    return Reply(200, {"members": shown})


@routes("POST /load-balancer/v2/lbaas/pools/*/members")
def create_member(cloud: Cloud, request: Request, pool_id: str) -> Reply:
    pool, given = changeable(cloud, pool_id), request.body["member"]
    if any(all(member[key] == given[key] for key in ("address", "protocol_port")) for member in pool["members"]):
        raise Refusal(409, "Another member on this pool is already using that address and port.")
    pool["members"].append({"id": new_id(), **PLAIN, **given, "provisioning_status": "PENDING_CREATE"})
    return Reply(201, {"member": pool["members"][-1]})


@routes("DELETE /load-balancer/v2/lbaas/pools/*/members/*")
def delete_member(cloud: Cloud, _: Request, pool_id: str, member_id: str) -> Reply:
    find(changeable(cloud, pool_id)["members"], member_id, "Member")["provisioning_status"] = "PENDING_DELETE"
    return Reply(204)
