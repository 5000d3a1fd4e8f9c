"""The sources in a document's JSON. It need not be valid: what has a wrong shape is skipped."""

from collections.abc import Iterator, Mapping
from typing import Any

from headrace_catalog.store.kinds import CHECKS, COLLECTIONS, PIPELINES, SOURCES, Kind


def outermost_sources(kind: Kind, body: object) -> list[Any]:
    """Each is an object, or a `library/NAME`."""
    match body:
        case dict() if kind is SOURCES:
            return [body]
        case {"source": source} if kind is COLLECTIONS:
            return [source]
        case {"sources": dict(sources)} if kind is CHECKS:
            return list(sources.values())
        case {"input": {"source": source}} if kind is PIPELINES:
            return [source]
    return []


def nested_in(source: object) -> list[Any]:
    match source:
        case {"inputs": dict(inputs)}:
            return list(inputs.values())
        case {"collection": {"source": member_query}} if member_query:
            return [member_query]
    return []


def sources_in(kind: Kind, body: object) -> Iterator[Any]:
    """At any depth, outermost first. It does not follow names into the library."""
    found = outermost_sources(kind, body)
    for source in found:
        yield source
        found += nested_in(source)


def connections_at_locations(
    kind: Kind, body: dict[str, Any], locations: Mapping[str, Mapping[str, str]]
) -> set[str]:
    """The connections that a valid document takes from locations. They need not exist."""
    names = set()
    for source in sources_in(kind, body):
        match source:
            case {"collection": {"locations": {"connection_property": key} as query} as collection}:
                where = {*query["where"].items(), *collection.get("where", {}).items()}
                selected = (each for each in locations.values() if where <= each.items())
                names |= {each[key] for each in selected if key in each}
    return names
