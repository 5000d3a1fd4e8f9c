"""The routes that the other services call, through `CatalogClient`."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import Body, Depends, Query, Response
from pydantic import BaseModel, SecretStr

from headrace_catalog.api.dependencies import (
    PathName,
    TheDatabase,
    TheEditor,
    TheKeyring,
    TheSettings,
)
from headrace_catalog.auth import tokens
from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.documents import deletion_requests
from headrace_catalog.resolve import feed
from headrace_catalog.resolve.definitions import Resolver
from headrace_catalog.resolve.pipelines import unsaved_pipeline
from headrace_catalog.store.documents import reading
from headrace_catalog.store.kinds import CHECKS, KINDS, SOURCES
from headrace_shared.core.identity import Caller
from headrace_shared.http.routing import Admin, AnyCaller, internal_router
from headrace_shared.models.base import unique_version
from headrace_shared.models.checks.unsaved import UnsavedCheck
from headrace_shared.models.internal.changes import FollowedKind, HeldRows
from headrace_shared.models.internal.resolved import (
    CheckIdentity,
    CurrentVersion,
    Grant,
    RequiredRights,
)
from headrace_shared.models.sources.source import Collection, SourceOrReference

router = internal_router()


async def _resolver(
    caller: AnyCaller,
    database: TheDatabase,
    keyring: TheKeyring,
    settings: TheSettings,
) -> AsyncIterator[Resolver]:
    async with reading(database) as store:
        yield Resolver(Permissions(store, caller), keyring, settings.max_hosts)


TheResolver = Annotated[Resolver, Depends(_resolver, scope="function")]


@router.post("/authenticate")
async def authenticate(
    token: Annotated[str, Body(embed=True)],
    database: TheDatabase,
    settings: TheSettings,
) -> Caller:
    async with reading(database) as store:
        revision = await feed.current_revision(store, settings.secret_keys())
        return await tokens.authenticate(store, token, settings.admin_token, revision)


@router.get("/grants")
async def get_grants(caller: AnyCaller, database: TheDatabase) -> dict[str, Grant]:
    async with reading(database) as store:
        return await Permissions(store, caller).grants()


@router.get("/check-names")
async def get_check_names(_: Admin, database: TheDatabase) -> dict[str, str]:
    async with reading(database) as store:
        return await store.names_by_id(CHECKS)


@router.get("/current-versions")
async def get_current_versions(
    caller: AnyCaller, database: TheDatabase
) -> dict[str, CurrentVersion]:
    found = {}
    async with reading(database) as store:
        for prefix, kind in (("library", SOURCES), ("checks", CHECKS)):
            created = await store.creation_times(kind)
            for name, (id, number) in (await Permissions(store, caller).versions(kind)).items():
                found[f"{prefix}/{name}"] = CurrentVersion(
                    id=id, version=unique_version(id, number), created_at=created.get(name)
                )
    return found


@router.get("/connections/{name}")
async def resolve_connection(name: PathName, resolver: TheResolver, hosts: int = 0) -> Response:
    connection = await resolver.connection(name)
    resolver.check_host_count(hosts)
    return _with_secrets(connection)


@router.get("/host-count")
async def check_host_count(resolver: TheResolver, hosts: int) -> int:
    resolver.check_host_count(hosts)
    return hosts


@router.get("/checks/{name}")
async def resolve_check(name: PathName, resolver: TheResolver) -> Response:
    return _with_secrets(await resolver.check(name))


@router.get("/checks/{name}/identity")
async def identify_check(name: PathName, caller: AnyCaller, database: TheDatabase) -> CheckIdentity:
    async with reading(database) as store:
        stored = await Permissions(store, caller).get(CHECKS, name)
        return CheckIdentity(id=stored.id, created_at=await store.created_at(CHECKS, name))


@router.post("/resolve-check")
async def resolve_unsaved_check(check: UnsavedCheck, resolver: TheResolver) -> Response:
    return _with_secrets(await resolver.unsaved_check(check))


@router.post("/resolve-pipeline")
async def resolve_unsaved_pipeline(
    body: dict[str, Any], caller: AnyCaller, editor: TheEditor, keyring: TheKeyring
) -> Response:
    plan = partial(unsaved_pipeline, keyring, body)
    return _with_secrets(await editor.edit(caller, plan, dry_run=True))


class _SourceRequest(BaseModel):
    source: SourceOrReference


@router.post("/resolve-source")
async def resolve_source(request: _SourceRequest, resolver: TheResolver) -> Response:
    return _with_secrets(await resolver.source(request.source))


class _MemberConnectionsRequest(BaseModel):
    names: list[str]
    rights: RequiredRights


@router.post("/resolve-member-connections")
async def resolve_member_connections(
    request: _MemberConnectionsRequest, resolver: TheResolver
) -> Response:
    return _with_secrets(await resolver.member_connections(request.names, request.rights))


class _TargetsRequest(BaseModel):
    connection: str | dict[str, Any]
    collection: Collection | None


@router.post("/resolve-targets")
async def resolve_targets(request: _TargetsRequest, resolver: TheResolver) -> Response:
    return _with_secrets(await resolver.targets(request.connection, request.collection))


@router.get("/changes/{path}")
async def list_changes(
    path: FollowedKind,
    system: Admin,
    database: TheDatabase,
    keyring: TheKeyring,
    settings: TheSettings,
    since: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}-[0-9a-f]+$")] = None,
) -> Response:
    (kind,) = (kind for kind in KINDS if kind.path == path)
    async with reading(database) as store:
        resolver = Resolver(Permissions(store, system), keyring, settings.max_hosts)
        changes = await feed.changes_since(store, resolver, kind, since, settings.secret_keys())
    return _with_secrets(changes)


@router.post("/deletion-requests/{id}/answer", status_code=204)
async def answer_deletion_request(
    id: PathName, held: dict[str, HeldRows], _system: Admin, database: TheDatabase
) -> None:
    await deletion_requests.answer(database, id, held)


@router.post("/deletion-requests/{id}/spared")
async def list_spared_pipelines(id: PathName, _system: Admin, database: TheDatabase) -> list[str]:
    return await deletion_requests.spared_by(database, id)


def _with_secrets(answer: object) -> Response:
    return Response(msgspec.json.encode(answer, enc_hook=_reveal), media_type="application/json")


def _reveal(value: BaseModel | SecretStr) -> object:
    return value.get_secret_value() if isinstance(value, SecretStr) else value.model_dump()
