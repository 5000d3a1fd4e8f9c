"""Checks a large request's connection and host count before the slow validation of its body."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from fastapi import Request
from pydantic import TypeAdapter, ValidationError

from headrace_query_runner.runs.readers.access import Reader
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Forbidden, Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.http.bodies import json_at
from headrace_shared.http.routing import require_admin
from headrace_shared.models.base import Name
from headrace_shared.models.checks.check import MAX_SOURCES
from headrace_shared.models.sources.source import MAX_INPUTS

_NAME = TypeAdapter(Name)
# The catalog checks the rest later. Each level scans the body again, and each source costs a call.
_DEPTH_CHECKED, _SOURCES_CHECKED = 4, 20


async def precheck_run(request: Request, body: bytes) -> None:
    if (source := json_at(body, "source")) and source.startswith(b"{"):
        await _check_sources(request, _with_connections(source, "source"), "A join")
    if (check := json_at(body, "check")) and check.startswith(b"{"):
        await _check_sources(request, _sources_of(check), "An unsaved check")


async def _check_sources(request: Request, sources: Iterator[tuple[str, bytes]], what: str) -> None:
    written_out = list(islice(sources, _SOURCES_CHECKED))
    for field, each in written_out:
        await _check_access(request, each, f"{field}.connection")
    if not written_out:
        await _require_any_query_access(request, what)


def _sources_of(check: bytes) -> Iterator[tuple[str, bytes]]:
    if (sources := json_at(check, "sources") or b"").startswith(b"{"):
        by_name = msgspec.json.decode(sources, type=dict[str, msgspec.Raw])
        if len(by_name) > MAX_SOURCES:
            raise Invalid.at("check.sources", f"A check has at most {MAX_SOURCES} sources.")
        for name, raw in by_name.items():
            if (each := bytes(raw)).startswith(b"{") and not json_at(each, "copy_of"):
                yield from _with_connections(each, f"check.sources.{name[:100]}")


def _with_connections(source: bytes, field: str, depth: int = 0) -> Iterator[tuple[str, bytes]]:
    """The source, and those of its inputs and member queries that the request writes out."""
    inputs = json_at(source, "inputs") or b""
    if not inputs.startswith(b"{"):
        if depth == 0 or not json_at(source, "copy_of"):
            yield field, source
            member_query = json_at(json_at(source, "collection") or b"", "source") or b""
            if member_query.startswith(b"{") and depth < _DEPTH_CHECKED:
                yield from _with_connections(member_query, f"{field}.collection.source", depth + 1)
        return
    by_name = msgspec.json.decode(inputs, type=dict[str, msgspec.Raw])
    if len(by_name) > MAX_INPUTS:
        raise Invalid.at(f"{field}.inputs", f"A join has at most {MAX_INPUTS} inputs.")
    for name, raw in by_name.items() if depth < _DEPTH_CHECKED else ():
        if (each := bytes(raw)).startswith(b"{"):
            yield from _with_connections(each, f"{field}.inputs.{name[:100]}", depth + 1)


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


async def _require_any_query_access(request: Request, what: str) -> None:
    """For a join or a check of saved sources, whose connections only the catalog knows."""
    catalog: CatalogClient = request.app.state.components[CatalogClient]
    reader = await Reader.of(request.scope["caller"], catalog)
    if not (reader.caller.admin or reader.queryable):
        raise Forbidden(f"{what} is a new query. Ask an admin for `query` on its connections.")


def _host_count(targets: bytes) -> int:
    hosts = json_at(json_at(targets, "collection") or b"", "hosts") or b""
    return len(msgspec.json.decode(hosts, type=list[msgspec.Raw])) if hosts.startswith(b"[") else 0
