"""Checks the caller's rights, and gathers what another service needs to run a definition."""

from collections.abc import Sequence
from typing import Any

from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.documents.omitted_fields import with_stored_fields
from headrace_catalog.documents.references import variables_in
from headrace_catalog.resolve.locations import members_from
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import StoredDocument, in_chunks
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import (
    CHECKS,
    COLLECTIONS,
    CONNECTIONS,
    LOCATIONS,
    SOURCES,
    VARIABLES,
    Kind,
)
from headrace_shared.core.errors import Invalid, NotFound
from headrace_shared.http.routing import require_admin
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.internal.resolved import (
    Definition,
    ResolvedCheck,
    ResolvedConnection,
    ResolvedMember,
    ResolvedSource,
    ResolvedTargets,
)
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import members_of
from headrace_shared.models.sources.source import Collection, LibraryCollection, Source


class Resolver:
    def __init__(self, permissions: Permissions, keyring: Keyring, max_hosts: int) -> None:
        self._permissions = permissions
        self._store = permissions.store
        self._keyring = keyring
        self._max_hosts = max_hosts

    async def connection(self, name: str) -> ResolvedConnection:
        return self._decrypted(await self._permissions.connection_to_query(name))

    async def source(self, source: str | Source) -> ResolvedSource:
        if isinstance(source, Source):
            await self._permissions.connection_to_query(source.connection)
            return await self._resolved(source, None)
        match source.split("/"):
            case ["library", name]:
                body = (await self._permissions.get(SOURCES, name)).body
            case [_, check, name]:
                body = (await self._permissions.get(CHECKS, check)).body["sources"].get(name)
        if body is None:
            raise NotFound.named("source", source)
        return await self._resolved(Source.model_validate(body), source)

    async def check(self, name: str) -> ResolvedCheck:
        stored = await self._permissions.get(CHECKS, name)
        check = CHECKS.adapter.validate_python(stored.body)
        sources = {
            key: await self._resolved(source, f"checks/{name}/{key}")
            for key, source in check.sources.items()
        }
        return ResolvedCheck(id=stored.id, name=name, check=check, sources=sources)

    async def targets(
        self, connection: str | dict[str, Any], collection: Collection | None
    ) -> ResolvedTargets:
        if isinstance(connection, str):
            resolved = await self.connection(connection)
        else:
            resolved = await self._unsaved(connection)
        return ResolvedTargets(connection=resolved, members=await self._members(collection))

    async def definitions(
        self, kind: Kind, found: Sequence[StoredDocument]
    ) -> list[Definition[Any]]:
        """Each document goes as it is stored, with its secrets. The follower validates it."""
        uses = await self._store.dependencies_of(kind, [stored.name for stored in found])
        used = {
            user: [name for path, name in targets if path == CONNECTIONS.path]
            for user, targets in uses.items()
        }
        opened = {
            name: self._decrypted(stored)
            for chunk in in_chunks(set().union(*used.values()))
            for name, stored in (await self._store.named(CONNECTIONS, chunk)).items()
        }
        return [
            Definition[Any](
                id=stored.id,
                name=stored.name,
                version=stored.version,
                document=encryption.join(stored.body, stored.secrets, self._keyring),
                connections={name: opened[name] for name in used[stored.name]},
            )
            for stored in found
        ]

    def check_host_count(self, count: int) -> None:
        if count > self._max_hosts:
            raise Invalid.at(
                "collection",
                f"This has {count:,} hosts, and the most is {self._max_hosts:,}. "
                "Split it, or raise HEADRACE_MAX_HOSTS.",
            )

    async def _resolved(self, source: Source, reference: str | None) -> ResolvedSource:
        variables = await self._store.named(VARIABLES, variables_in(source))
        return ResolvedSource(
            reference=reference,
            source=source,
            connection=self._decrypted(await self._permissions.get(CONNECTIONS, source.connection)),
            members=await self._members(source.collection),
            variables={
                name: VARIABLES.adapter.validate_python(each.body)
                for name, each in variables.items()
            },
        )

    async def _members(self, collection: Collection | None) -> list[ResolvedMember] | None:
        if collection is None:
            return None
        members = await self._look_up(collection)
        self.check_host_count(len(members))
        return members

    async def _look_up(self, collection: Collection) -> list[ResolvedMember]:
        if collection.locations:
            locations = {
                each.name: each.body["properties"] for each in await self._store.find(LOCATIONS)
            }
            return members_from(collection.locations, locations)
        hosts = collection.hosts or []
        if collection.library:
            stored = await self._store.get(COLLECTIONS, collection.library)
            if stored is None:
                message = f"There is no collection named '{collection.library}'."
                raise Invalid.at("collection.library", message)
            hosts = LibraryCollection.model_validate(stored.body).hosts
        return [ResolvedMember(label=each.source_label, member=each) for each in members_of(hosts)]

    async def _unsaved(self, body: dict[str, Any]) -> ResolvedConnection:
        require_admin(self._permissions.caller, "try a connection that is not saved")
        saved = await self._store.get(CONNECTIONS, body["name"]) if body.get("name") else None
        settings = with_stored_fields(self._keyring, CONNECTIONS, body, saved)
        return _resolved_connection("unsaved", settings.name or "unsaved", settings)

    def _decrypted(self, stored: StoredDocument) -> ResolvedConnection:
        body = encryption.join(stored.body, stored.secrets, self._keyring)
        return _resolved_connection(
            stored.id, stored.name, CONNECTIONS.adapter.validate_python(body)
        )


def _resolved_connection(connection_id: str, name: str, settings: Any) -> ResolvedConnection:
    fields = [key for key, secret in settings.secrets().items() if secret == UNREADABLE]
    detail = (
        f"No secret key opens the stored {' and '.join(fields)} of the connection '{name}'. An "
        "admin can enter it again, or put the key that encrypted it in HEADRACE_OLD_SECRET_KEYS."
    )
    unreadable = Failure(code="credential_unreadable", detail=detail) if fields else None
    return ResolvedConnection(id=connection_id, name=name, settings=settings, unreadable=unreadable)
