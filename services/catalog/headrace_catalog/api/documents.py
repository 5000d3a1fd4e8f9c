"""List, read, save and delete: the same four routes for every kind of document."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Response
from fastapi.responses import JSONResponse
from pydantic import PlainValidator, create_model

from headrace_catalog.api.dependencies import (
    DEFAULT_PAGE_SIZE,
    NameCursor,
    PageSize,
    PathName,
    TheDatabase,
    TheEditor,
    TheKeyring,
)
from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.documents import editing
from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.editing import Preconditions
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import reading
from headrace_catalog.store.kinds import CONNECTIONS, KINDS, PIPELINES, Kind
from headrace_shared.core.errors import Conflict, PreconditionFailed
from headrace_shared.http.routing import AnyCaller, public_router, refusals, require_admin
from headrace_shared.models.base import Model, Page


class ConnectionSummary(Model):
    """What a non-admin user sees of a connection."""

    name: str
    type: str
    writable: bool = False
    """Present only if true. Pipelines write to such a connection, and it takes no queries."""


class Use(Model):
    kind: str
    name: str


async def _preconditions(
    if_match: Annotated[str | None, Header(description="The `ETag` that you read.")] = None,
    if_none_match: Annotated[str | None, Header(description="`*` only creates.")] = None,
) -> Preconditions:
    return Preconditions(if_match, if_none_match)


PreconditionHeaders = Annotated[Preconditions, Depends(_preconditions)]


def _lister(kind: Kind) -> Callable[..., Any]:
    async def list_documents(
        caller: AnyCaller,
        database: TheDatabase,
        cursor: NameCursor = None,
        limit: PageSize = DEFAULT_PAGE_SIZE,
    ) -> Response:
        async with reading(database) as store:
            permissions = Permissions(store, caller)
            found, has_more = await permissions.page(kind, cursor or "", limit)
        items = [permissions.shown(kind, stored) for stored in found]
        return JSONResponse({"items": items, "next": items[-1]["name"] if has_more else None})

    return list_documents


def _reader(kind: Kind) -> Callable[..., Any]:
    async def read(name: PathName, caller: AnyCaller, database: TheDatabase) -> Response:
        async with reading(database) as store:
            permissions = Permissions(store, caller)
            stored = await permissions.get(kind, name)
        return JSONResponse(permissions.shown(kind, stored), headers={"ETag": stored.etag})

    return read


def _saver(kind: Kind) -> Callable[..., Any]:
    async def save(
        name: PathName,
        body: Any,
        preconditions: PreconditionHeaders,
        caller: AnyCaller,
        editor: TheEditor,
        keyring: TheKeyring,
    ) -> Response:
        async def plan(draft: Draft) -> editing.Saved:
            saved = await editing.save(draft, keyring, kind, name, body, preconditions)
            if kind is CONNECTIONS:
                await editing.require_outputs_writable(draft, name)
            encryption.require_none_lost(body, saved.stored.secrets)
            return saved

        saved = await editor.edit(caller, plan)
        status = 201 if saved.action == "create" else 200
        return JSONResponse(saved.stored.body, status, {"ETag": saved.stored.etag})

    # The model documents the body. `editing` validates it, once the kept secrets are in it.
    unvalidated = PlainValidator(lambda body: body, json_schema_input_type=kind.model)
    save.__annotations__["body"] = Annotated[Any, unvalidated, Body()]
    return save


async def _force(
    force: Annotated[
        bool, Query(description="Delete it even if it holds undelivered rows or dead letters.")
    ] = False,
) -> bool:
    return force


async def _nothing_to_force() -> bool:
    return False


def _deleter(kind: Kind) -> Callable[..., Any]:
    async def delete(
        name: PathName,
        preconditions: PreconditionHeaders,
        caller: AnyCaller,
        editor: TheEditor,
        force: Annotated[bool, Depends(_force if kind is PIPELINES else _nothing_to_force)],
    ) -> None:
        await editor.edit(
            caller, lambda draft: editing.delete(draft, kind, name, preconditions, force=force)
        )

    return delete


def _router_for(kind: Kind) -> APIRouter:
    router, noun, one = public_router(kind.path.split("/")[0]), kind.noun, f"/{kind.path}/{{name}}"
    shown: Any = kind.model | ConnectionSummary if kind is CONNECTIONS else kind.model
    page = create_model(f"{noun.title()}Page", __base__=Page[Any], items=list[shown])
    created: dict[int | str, Any] = {201: {"model": kind.model, "description": "Created"}}
    refused = refusals(Conflict, PreconditionFailed)
    router.get(f"/{kind.path}", name=f"list_{noun}s", response_model=page)(_lister(kind))
    router.get(one, name=f"get_{noun}", response_model=shown)(_reader(kind))
    router.put(one, name=f"save_{noun}", response_model=kind.model, responses=created | refused)(
        _saver(kind)
    )
    router.delete(one, name=f"delete_{noun}", status_code=204, responses=refused)(_deleter(kind))
    return router


uses_router = public_router("connections")


@uses_router.get("/connections/{name}/uses")
async def list_connection_uses(
    name: PathName, caller: AnyCaller, database: TheDatabase
) -> Page[Use]:
    """The collections, sources, checks, streams and pipelines that name it. For admins."""
    async with reading(database) as store:
        await Permissions(store, caller).get(CONNECTIONS, name)
        require_admin(caller, "see what uses a connection")
        uses = (await store.dependents_of(CONNECTIONS, [name]))[name]
    return Page(items=[Use(kind=kind, name=user) for kind, user in uses])


routers = [*(_router_for(kind) for kind in KINDS), uses_router]
