"""The files that connections name, themselves or through collections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace_catalog.resolve.locations import members_from
from headrace_catalog.store.documents import Store, StoredDocument
from headrace_catalog.store.kinds import (
    CHECKS,
    COLLECTIONS,
    CONNECTIONS,
    LOCATIONS,
    PIPELINES,
    SOURCES,
    Kind,
)
from headrace_shared.models.internal.resolved import NamedFiles
from headrace_shared.models.sources.members import Member, members_of
from headrace_shared.models.sources.source import Collection, LibraryCollection


async def named_files(store: Store) -> list[NamedFiles]:
    connections = [each for each in await store.find(CONNECTIONS) if "path" in each.body]
    fleets = {each.name for each in connections if each.body.get("allowed_hosts")}
    members = await _members_by_connection(store, fleets) if fleets else {}
    return [
        NamedFiles(
            connection=each.name,
            path=each.body["path"],
            allowed_hosts=each.body.get("allowed_hosts", []),
            members=members.get(each.name, {}),
        )
        for each in connections
    ]


async def _members_by_connection(store: Store, fleets: set[str]) -> dict[str, dict[str, list[str]]]:
    # Any run may put a collection from the library together with any connection.
    library = {
        _title(COLLECTIONS, each): _paths(
            members_of(LibraryCollection.model_validate(each.body).hosts or [])
        )
        for each in await store.find(COLLECTIONS)
    }
    found = {name: defaultdict(list, library) for name in fleets}
    locations = {each.name: each.body["properties"] for each in await store.find(LOCATIONS)}
    for kind in (SOURCES, CHECKS, PIPELINES):
        for stored in await store.find(kind):
            for source in _sources_in(kind, stored.body):
                if source.get("connection") in fleets and source.get("collection"):
                    listed = _own_members(Collection(**source["collection"]), locations)
                    found[source["connection"]][_title(kind, stored)] += _paths(listed)
    return dict(found)


def _sources_in(kind: Kind, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if kind is SOURCES:
        yield body
    elif kind is CHECKS:
        yield from body["sources"].values()
    elif source := body["input"].get("source"):
        yield source


def _own_members(
    collection: Collection, locations: Mapping[str, Mapping[str, str]]
) -> list[Member]:
    if collection.locations:
        resolved = members_from(collection.locations, locations)
        return [each.member for each in resolved if each.member]
    return members_of(collection.hosts or [])


def _paths(members: Iterable[Member]) -> list[str]:
    return [member.host for member in members if member.host]


def _title(kind: Kind, stored: StoredDocument) -> str:
    return f"the {kind.noun} '{stored.name}'"
