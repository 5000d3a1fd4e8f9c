"""Checks a large request's connection and host count before the slow validation of its body."""

import msgspec
from fastapi import Request
from pydantic import TypeAdapter, ValidationError

from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.http.bodies import json_at
from headrace_shared.http.routing import require_admin
from headrace_shared.models.base import Name

_NAME = TypeAdapter(Name)


async def precheck_run(request: Request, body: bytes) -> None:
    if (source := json_at(body, "source")) and source.startswith(b"{"):
        await _check_access(request, source, "source.connection")


async def precheck_probe(request: Request, body: bytes) -> None:
    connection = json_at(body, "connection")
    if connection and connection.startswith(b"{"):
        require_admin(request.scope["caller"], "try a connection that is not saved")
    elif json_at(body, "collection"):
        await _check_access(request, body, "connection")


async def _check_access(request: Request, targets: bytes, field: str) -> None:
    caller: Caller = request.scope["caller"]
    if caller.admin:
        return
    try:
        name = _NAME.validate_json(json_at(targets, "connection") or b"null")
    except ValidationError:
        raise Invalid.at(field, "Give the name of a saved connection.") from None
    catalog: CatalogClient = request.app.state.components[CatalogClient]
    await catalog.require_may_query(name, _host_count(targets), caller)


def _host_count(targets: bytes) -> int:
    hosts = json_at(json_at(targets, "collection") or b"", "hosts") or b""
    return len(msgspec.json.decode(hosts, type=list[msgspec.Raw])) if hosts.startswith(b"[") else 0
