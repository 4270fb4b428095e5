"""What only a cloud's operator can do. Nothing else in the tests tells the two clouds apart."""

import base64
from functools import cache

from client import Session, demo, password_auth, send, settings, wait


def fake_control() -> str | None:
    origin, is_fake, _ = settings()["auth_url"].partition("/identity/v3")
    return f"{origin}/control" if is_fake else None


@cache
def admin() -> Session:
    return Session(password_auth("lab-admin"))


def set_quota(instances: int = 20, ports: int = 50) -> None:
    if control := fake_control():
        send("POST", f"{control}/settings", {"max_instances": instances, "max_ports": ports}).expect(200)
        return
    project = demo().token["project"]["id"]
    admin().nova("PUT", f"/os-quota-sets/{project}", {"quota_set": {"instances": instances}}).expect(200)
    admin().neutron("PUT", f"/quotas/{project}", {"quota": {"port": ports}}).expect(200)


def revoke_tokens() -> None:
    """Returns once every service refuses the demo user's tokens."""
    old = demo()
    if control := fake_control():
        send("POST", f"{control}/expire-tokens").expect(200)
    else:
        user = f"/users/{old.token['user']['id']}"
        admin().service("identity")("PATCH", user, {"user": {"password": settings()["password"]}}).expect(200)
    wait("Nova to refuse a token", lambda: old.nova("GET", "/limits").status == 401)
    wait("Neutron to refuse a token", lambda: old.neutron("GET", "/ports").status == 401)
    demo.cache_clear()
    # Keystone revokes what was issued up to the end of that second.
    wait("a token that works", lambda: Session(password_auth()).nova("GET", "/limits").status == 200)


def running_servers() -> list[tuple[str, str, str]]:
    """The id, name and user data of each ACTIVE server."""
    if control := fake_control():
        servers = send("GET", f"{control}/state").expect(200)["servers"]
        return [(one["id"], one["name"], one["user_data"]) for one in servers if one["status"] == "ACTIVE"]
    return [
        (one["id"], one["name"], base64.b64decode(one["OS-EXT-SRV-ATTR:user_data"] or "").decode())
        for one in admin().nova.all("/servers/detail?all_tenants=1&status=ACTIVE", "servers")
    ]
