"""Gathers all that one source's run needs: its inputs, members, connections and variables."""

from collections.abc import Iterable

from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.documents.nesting import Library, Nested, library_name
from headrace_catalog.documents.references import variables_in, variables_named
from headrace_catalog.resolve.connections import Connections, unknown_connection
from headrace_catalog.resolve.locations import members_from
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.kinds import COLLECTIONS, SOURCES, VARIABLES, Kind
from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Access
from headrace_shared.models.internal.resolved import (
    MemberQuery,
    RequiredRights,
    ResolvedConnection,
    ResolvedJoin,
    ResolvedMember,
    ResolvedSource,
    ResolvedTargets,
)
from headrace_shared.models.sources.members import Tags, has_tags, members_of
from headrace_shared.models.sources.source import Collection, LibraryCollection, Source


class SourceResolver:
    """For one run. The caller needs `access` to every connection that it reaches."""

    def __init__(
        self,
        permissions: Permissions,
        connections: Connections,
        access: Access,
        max_hosts: int,
        field: str,
    ) -> None:
        self._permissions = permissions
        self._store = permissions.store
        self._connections = connections
        self._access = access
        self._max_hosts = max_hosts
        self._host_count = 0
        self._authors_seen: list[str] = []
        self.library = Library(self._fetch, field)

    async def source(
        self, source: Source, reference: str | None, author: str | None, expect: str | None = None
    ) -> ResolvedSource | ResolvedJoin:
        """`author` is the non-admin who saved the document that holds it, if one did.

        `expect` is its check's condition, whose variables count as the source's.
        """
        with self.library.within_source():
            stored = await self._store.named(
                VARIABLES, variables_in(source) | variables_named(expect)
            )
            variables = {
                name: VARIABLES.adapter.validate_python(each.body) for name, each in stored.items()
            }
            if source.connection is None:
                inputs = {
                    name: await self._nested(each, author)
                    for name, each in (source.inputs or {}).items()
                }
                return ResolvedJoin(
                    reference=reference, source=source, variables=variables, inputs=inputs
                )
            connection = await self._connections.get(source.connection, self._access)
            targets = await self.targets(connection, source.collection, author)
            return ResolvedSource(
                **dict(targets), reference=reference, source=source, variables=variables
            )

    def count_hosts_anew(self) -> None:
        """Each side of a check is a run of its own, and may have the most hosts."""
        self._host_count = 0

    async def targets(
        self, connection: ResolvedConnection, collection: Collection | None, author: str | None
    ) -> ResolvedTargets:
        if collection is None:
            return ResolvedTargets(connection=connection, members=None)
        if collection.locations:
            locations = await self._permissions.locations()
            members = members_from(collection.locations, locations, collection.where)
            return await self._listed(connection, members)
        if collection.library is None:
            return await self._from(connection, collection, [collection.where], author)
        with self.library.following(COLLECTIONS, collection.library):
            stored = await self.library.read(COLLECTIONS, collection.library)
            shared = LibraryCollection.model_validate(stored.body)
            return await self._from(connection, shared, [collection.where, shared.where], author)

    async def _from(
        self,
        connection: ResolvedConnection,
        collection: Collection | LibraryCollection,
        where: list[Tags],
        author: str | None,
    ) -> ResolvedTargets:
        if collection.source is None:
            members = [
                ResolvedMember(label=each.source_label, member=each)
                for each in members_of(collection.hosts or [])
                if has_tags(each.tags, *where)
            ]
            return await self._listed(connection, members)
        seen_before = len(self._authors_seen)
        # Only admins save library collections.
        own_author = author if isinstance(collection, Collection) else None
        source = await self._nested(collection.source, own_author)
        authors = {*self._authors_seen[seen_before:], *filter(None, [author])}
        rights = RequiredRights(access=self._access, authors=sorted(authors))
        query = MemberQuery(source=source, where=[each for each in where if each], rights=rights)
        return ResolvedTargets(connection=connection, members=[], member_query=query)

    async def _listed(
        self, connection: ResolvedConnection, members: list[ResolvedMember]
    ) -> ResolvedTargets:
        self._host_count += len(members)
        check_host_count(self._host_count, self._max_hosts)
        names = {each.member.connection for each in members if each.member}
        others = await self._connections.existing(filter(None, names), self._access)
        return ResolvedTargets(
            connection=connection,
            members=list(_failing_without(others, members)),
            member_connections=others,
        )

    async def _nested(self, source: Nested, author: str | None) -> ResolvedSource | ResolvedJoin:
        if not isinstance(source, str):
            assert isinstance(source, Source), "`copy_of` is replaced first"
            return await self.source(source, None, author)
        name = library_name(source)
        with self.library.following(SOURCES, name):
            stored = await self.library.read(SOURCES, name)
            if author := await self._store.author_of(SOURCES, name):
                self._authors_seen.append(author)
            return await self.source(Source.model_validate(stored.body), source, author)

    async def _fetch(self, kind: Kind, name: str) -> StoredDocument:
        if kind is COLLECTIONS:
            if (stored := await self._store.get(kind, name)) is None:
                raise Invalid.at("collection.library", f"There is no collection named '{name}'.")
            if self._access == "view":  # a viewer runs it through a source, and cannot read it
                return stored
        return await self._permissions.get(kind, name)


def check_host_count(count: int, max_hosts: int) -> None:
    if count > max_hosts:
        raise Invalid.at(
            "collection",
            f"This has {count:,} hosts, and the most is {max_hosts:,}. "
            "Split it, or raise HEADRACE_MAX_HOSTS.",
        )


def _failing_without(
    connections: dict[str, ResolvedConnection], members: list[ResolvedMember]
) -> Iterable[ResolvedMember]:
    for each in members:
        name = each.member.connection if each.member else None
        if name is None or name in connections:
            yield each
        else:
            yield ResolvedMember(label=each.label, member=None, error=unknown_connection(name))
