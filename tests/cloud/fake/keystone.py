"""Identity v3: tokens and the catalog."""

import secrets
import time
from http import HTTPStatus

from cloud import CREDENTIAL, PASSWORD, PROJECT, REGION, USER, Cloud, timestamp
from wire import Json, Refusal, Reply, Request, Routes

routes = Routes()
UNAUTHORIZED = "The request you have made requires authentication."
ENDPOINTS = {"identity": "/identity/v3", "compute": "/compute/v2.1", "network": "/network", "image": "/image"}
ENDPOINTS |= {"volumev3": "/volume/v3", "load-balancer": "/load-balancer"}


def error(refusal: Refusal) -> Json:
    title = HTTPStatus(refusal.status).phrase
    return {"error": {"code": refusal.status, "title": title, "message": refusal.message}}


def accepts(cloud: Cloud, request: Request) -> bool:
    return cloud.token_expiry.get(request.headers.get("x-auth-token", ""), 0) > time.time()


def refers_to(given: Json, known: Json, what: str) -> bool:
    if "id" in given:
        return bool(given["id"] == known["id"])
    if "domain" not in known:
        return bool(given["name"] == known["name"])
    if "domain" not in given:
        raise Refusal(400, f"Expecting to find domain in {what}.")
    return given["name"] == known["name"] and refers_to(given["domain"], known["domain"], "domain")


def is_valid(auth: Json) -> bool:
    identity = auth["identity"]
    if identity["methods"] == ["password"]:
        user = identity["password"]["user"]
        project = auth.get("scope", {}).get("project", PROJECT)
        known = refers_to(user, USER, "user") and refers_to(project, PROJECT, "project")
        return known and user["password"] == PASSWORD
    if identity["methods"] == ["application_credential"]:
        given = identity["application_credential"]
        if "scope" in auth:
            raise Refusal(401, "Application credentials cannot request a scope.")
        known = refers_to(given, CREDENTIAL, "") and ("id" in given or refers_to(given["user"], USER, "user"))
        return known and given["secret"] == CREDENTIAL["secret"]
    return False


def catalog(origin: str) -> list[Json]:
    place = {"interface": "public", "region": REGION, "region_id": REGION}
    return [
        {"id": kind, "name": kind, "type": kind, "endpoints": [{"id": kind, "url": origin + path, **place}]}
        for kind, path in ENDPOINTS.items()
    ]


@routes("POST /identity/v3/auth/tokens")
def log_in(cloud: Cloud, request: Request) -> Reply:
    auth = request.body["auth"]
    if not is_valid(auth):
        raise Refusal(401, UNAUTHORIZED)
    token, life, methods = (
        "gAAAAA" + secrets.token_urlsafe(24),
        cloud.settings.token_seconds,
        auth["identity"]["methods"],
    )
    body = {
        "methods": methods,
        "user": USER,
        "issued_at": timestamp(0, ".000000"),
        "expires_at": timestamp(life, ".000000"),
    }
    if "scope" in auth or methods == ["application_credential"]:
        cloud.token_expiry[token] = time.time() + life
        body |= {"project": PROJECT, "catalog": catalog(request.origin)}
    return Reply(201, {"token": body}, {"X-Subject-Token": token})
