"""Block Storage v3: what a roll reads of volumes."""

from cloud import Cloud, new_id
from neutron import find
from wire import Json, Refusal, Reply, Request, Routes

routes = Routes()


def used(cloud: Cloud) -> int:
    return sum(volume["size"] for volume in cloud.volumes)


def make_volume(cloud: Cloud, mapping: Json) -> str:
    """From one of Nova's block device mappings."""
    image, size = find(cloud.images, mapping["uuid"], "Image")["name"], mapping["volume_size"]
    if used(cloud) + size > cloud.settings.max_gigabytes:
        raise Refusal(413, "VolumeSizeExceedsAvailableQuota")
    kind = mapping.get("volume_type", cloud.volume_types[0]["name"])
    cloud.volumes.append({"id": new_id(), "size": size, "volume_type": kind, "image": image})
    return str(cloud.volumes[-1]["id"])


@routes("GET /volume/v3/volumes/*")
def show_volume(cloud: Cloud, _: Request, volume_id: str) -> Reply:
    return Reply(200, {"volume": find(cloud.volumes, volume_id, "Volume")})


@routes("GET /volume/v3/types")
def list_types(cloud: Cloud, _: Request) -> Reply:
    return Reply(200, {"volume_types": cloud.volume_types})


@routes("GET /volume/v3/types/default")
def show_default_type(cloud: Cloud, _: Request) -> Reply:
    return Reply(200, {"volume_type": cloud.volume_types[0]})


@routes("GET /volume/v3/limits")
def show_limits(cloud: Cloud, _: Request) -> Reply:
    volumes = {"maxTotalVolumes": -1, "totalVolumesUsed": len(cloud.volumes)}
    gigabytes = {"maxTotalVolumeGigabytes": cloud.settings.max_gigabytes, "totalGigabytesUsed": used(cloud)}
    return Reply(200, {"limits": {"absolute": volumes | gigabytes}})
