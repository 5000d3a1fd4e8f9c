"""The files that connections name, themselves or through collections."""

from collections import defaultdict
from collections.abc import Iterable

from headrace_catalog.resolve.locations import Locations, members_from
from headrace_catalog.store.documents import Store
from headrace_catalog.store.kinds import (
    CHECKS,
    COLLECTIONS,
    CONNECTIONS,
    LOCATIONS,
    PIPELINES,
    SOURCES,
)
from headrace_catalog.store.source_bodies import sources_in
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
    """Not the members that a query lists, which only a run finds out."""
    found: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in fleets}

    def add(title: str, members: Iterable[Member], connections: set[str]) -> None:
        for member in members:
            for name in fleets & ({member.connection} if member.connection else connections):
                found[name][title] += [member.host] if member.host else []

    locations = {each.name: each.body["properties"] for each in await store.find(LOCATIONS)}
    for kind in (COLLECTIONS, SOURCES, CHECKS, PIPELINES):
        for stored in await store.find(kind):
            title = f"the {kind.noun} '{stored.name}'"
            if kind is COLLECTIONS:  # any run may put it together with any connection
                hosts = LibraryCollection.model_validate(stored.body).hosts
                add(title, members_of(hosts or []), fleets)
            for source in sources_in(kind, stored.body):
                if isinstance(source, dict) and source.get("collection"):
                    members = _own_members(Collection(**source["collection"]), locations)
                    add(title, members, {source["connection"]})
    return found


def _own_members(collection: Collection, locations: Locations) -> list[Member]:
    if collection.locations:
        resolved = members_from(collection.locations, locations, collection.where)
        return [each.member for each in resolved if each.member]
    return members_of(collection.hosts or [])
