"""Requests, replies and routing, with no knowledge of any one service."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    origin: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    body: Any

    def option(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]

    def link_after(self, marker: str) -> str:
        query = urlencode({**self.query, "marker": [marker]}, doseq=True)
        return f"{self.origin}{self.path}?{query}"


@dataclass
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Refusal(Exception):
    """Each service words this in its own way. Only Neutron uses `kind`."""

    status: int
    message: str
    kind: str = "HTTPBadRequest"


Handler = Callable[..., Reply]


class Routes:
    """Handlers by "METHOD /path". Each `*` is one segment, passed on as an argument."""

    def __init__(self, besides: "Routes | None" = None) -> None:
        self.handlers: list[tuple[re.Pattern[str], Handler]] = list(besides.handlers) if besides else []

    def __call__(self, route: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.handlers.append((re.compile(re.escape(route).replace(r"\*", "([^/]+)")), handler))
            return handler

        return add

    def answer(self, subject: object, request: Request) -> Reply:
        for pattern, handler in self.handlers:
            if match := pattern.fullmatch(f"{request.method} {request.path}"):
                return handler(subject, request, *match.groups())
        raise Refusal(404, f"The fake cloud has no {request.method} {request.path}.", "HTTPNotFound")


def page(
    items: list[Json], request: Request, most: int, markers: list[str] | None = None
) -> tuple[list[Json], str | None]:
    """The items after the marker, and the next page's marker. A full last page still has one.

    `markers` are the ids in order, for a list in which an item that is gone keeps its place.
    """
    if marker := request.option("marker"):
        ids = markers or [item["id"] for item in items]
        if marker not in ids:
            raise Refusal(400, f"marker [{marker}] not found")
        items = [item for item in items if item["id"] in ids[ids.index(marker) + 1 :]]
    limit = min(int(request.option("limit", "0")) or most, most)
    return items[:limit], items[limit - 1]["id"] if len(items) >= limit else None
