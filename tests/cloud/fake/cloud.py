"""What the cloud holds. The names and sizes are those of the real lab."""

import time
import uuid
from dataclasses import dataclass, field

from wire import Json

PROJECT = {"id": "0de0" * 8, "name": "demo", "domain": {"id": "default", "name": "Default"}}
USER = {"id": "05e4" * 8, "name": "demo", "domain": {"id": "default", "name": "Default"}}
PASSWORD = "demo-password"
CREDENTIAL = {"id": "c4ed" * 8, "name": "roll", "secret": "roll-secret"}
KEY_PAIR = "admin"
REGION = "RegionOne"


def new_id() -> str:
    return str(uuid.uuid4())


def timestamp(seconds_from_now: float = 0, fraction: str = "") -> str:
    return time.strftime(f"%Y-%m-%dT%H:%M:%S{fraction}Z", time.gmtime(time.time() + seconds_from_now))


def named(*names: str) -> list[Json]:
    return [{"id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)), "name": name} for name in names]


def flavors() -> list[Json]:
    return [
        {"id": "1", "name": "small", "vcpus": 1, "ram": 512, "disk": 1},
        {"id": "2", "name": "large", "vcpus": 2, "ram": 1024, "disk": 2},
    ]


@dataclass
class Settings:
    """Described in ../README.md."""

    page_size: int = 1000
    token_seconds: int = 3600
    build_polls: int = 1
    delete_polls: int = 1
    soft_delete: bool = False
    failing_builds: int = 0
    hypervisors: int = 100
    max_instances: int = 20
    max_cores: int = 40
    max_ram: int = 51200
    max_ports: int = 50
    max_group_members: int = 10
    max_gigabytes: int = 1000
    next_addresses: list[str] = field(default_factory=list)
    console: str = "FAKE CONSOLE OUTPUT\nANOTHER\nLAST LINE"
    hook: list[str] = field(default_factory=list)


@dataclass
class Server:
    name: str
    id: str = field(default_factory=new_id)
    status: str = "BUILD"
    metadata: dict[str, str] = field(default_factory=dict)
    image: str = ""
    flavor: str = "1"
    user_data: str = ""
    key_name: str | None = None
    availability_zone: str = "nova"
    server_group: str | None = None
    networks: list[Json] = field(default_factory=list)
    security_groups: list[str] = field(default_factory=list)
    ports_made_by_nova: list[str] = field(default_factory=list)
    volumes: list[str] = field(default_factory=list)
    volumes_made_by_nova: list[str] = field(default_factory=list)
    console: str | None = None
    fault: str = ""
    locked: bool = False
    deleting: bool = False
    polls_left: int = 0
    created: str = field(default_factory=timestamp)


@dataclass
class Cloud:
    settings: Settings = field(default_factory=Settings)
    token_expiry: dict[str, float] = field(default_factory=dict)
    servers: dict[str, Server] = field(default_factory=dict)
    every_server_id: list[str] = field(default_factory=list)
    server_groups: dict[str, Json] = field(default_factory=dict)
    ports: dict[str, Json] = field(default_factory=dict)
    addresses_given: int = 0
    flavors: list[Json] = field(default_factory=flavors)
    images: list[Json] = field(default_factory=lambda: named("debian-12", "debian-13"))
    networks: list[Json] = field(default_factory=lambda: named("cluster", "storage"))
    security_groups: list[Json] = field(default_factory=lambda: named("default", "nodes"))
    subnets: list[Json] = field(default_factory=list)
    floating_ips: list[Json] = field(default_factory=list)
    pools: list[Json] = field(default_factory=list)
    volumes: list[Json] = field(default_factory=list)
    volume_types: list[Json] = field(default_factory=lambda: named("standard", "ssd"))
    events: list[Json] = field(default_factory=list)

    def add(self, server: Server) -> None:
        self.servers[server.id] = server
        self.every_server_id.append(server.id)

    def flavor_of(self, server: Server) -> Json:
        return next(flavor for flavor in self.flavors if flavor["id"] == server.flavor)

    def ports_of(self, server: Server) -> list[Json]:
        return [port for port in self.ports.values() if port["device_id"] == server.id]

    def members_of(self, group: str) -> list[Server]:
        return [server for server in self.servers.values() if server.server_group == group]
