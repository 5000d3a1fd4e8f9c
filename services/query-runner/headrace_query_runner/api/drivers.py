"""`GET /v1/drivers`: the kinds of system that Headrace can and cannot connect to."""

import functools
from typing import Any, get_args

from fastapi import Response

from headrace_query_runner.drivers.base import Driver, DriverMetadata, Group, Verified
from headrace_query_runner.drivers.registry import DRIVERS, why_unavailable
from headrace_query_runner.drivers.unsupported import UNSUPPORTED
from headrace_shared.http.routing import public_router
from headrace_shared.models.base import Model, Page
from headrace_shared.models.connections import Connection

router = public_router("drivers")


class DriverInfo(Model):
    type: str
    """The `type` of its connections."""
    name: str
    group: Group
    runs_on: str | None
    """The type whose driver it uses, if it has none of its own."""
    available: bool
    reason: str | None
    """Why it is not available, with the install command where there is one."""
    verified: Verified | None
    """How it was tested. `server`: against the product itself. `protocol`: against another with
    the same protocol. `adapter`: only the code that it shares with others. Null if unsupported."""
    limits: list[str]
    takes_queries: bool
    """False for a destination."""
    fans_out: bool
    """Whether a source on it may have a collection."""
    connection_schema: dict[str, Any] | None
    """The JSON Schema of its connections. Null if it is unsupported."""
    query_schema: dict[str, Any] | None
    """The JSON Schema of its queries. Null when they are SQL text."""


@router.get("/drivers", response_model=Page[DriverInfo])
def list_drivers() -> Response:
    """Lists every type of connection, on one page."""
    return Response(_page(), media_type="application/json")


@functools.cache
def _page() -> str:
    return Page[DriverInfo](items=described_drivers()).model_dump_json()


def described_drivers() -> list[DriverInfo]:
    return [_described(kind, driver.metadata, driver) for kind, driver in DRIVERS.items()] + [
        _described(kind, metadata, None) for kind, metadata in UNSUPPORTED.items()
    ]


def _described(kind: str, metadata: DriverMetadata, driver: type[Driver[Any]] | None) -> DriverInfo:
    reason = why_unavailable(metadata)
    query_model = driver.query_model if driver else None
    return DriverInfo(
        type=kind,
        name=metadata.name,
        group=metadata.group,
        runs_on=metadata.runs_on,
        available=reason is None,
        reason=reason,
        verified=metadata.verified,
        limits=list(metadata.limits) if driver else [],
        takes_queries=driver is not None and metadata.takes_queries,
        fans_out=driver is not None and driver.for_member is not Driver.for_member,
        connection_schema=_connection_schema(kind) if driver else None,
        query_schema=query_model.model_json_schema() if query_model else None,
    )


def _connection_schema(kind: str) -> dict[str, Any]:
    models = get_args(get_args(Connection)[0])
    (model,) = (each for each in models if kind in get_args(each.model_fields["type"].annotation))
    schema: dict[str, Any] = model.model_json_schema()
    return schema
