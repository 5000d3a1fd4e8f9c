"""The order in which one change saves library sources and collections, which use each other."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.nesting import circle_message
from headrace_catalog.store.documents import Key
from headrace_catalog.store.kinds import COLLECTIONS, FOLLOWED_PATHS, KINDS_BY_PATH, SOURCES, Kind
from headrace_catalog.store.source_bodies import sources_in
from headrace_shared.core.errors import Invalid, NotFound
from headrace_shared.models.base import NAME_PATTERN
from headrace_shared.models.sources.source import MAX_SOURCES_IN_A_RUN

_NAME = re.compile(NAME_PATTERN)
_REFERENCE = re.compile(f"library/({NAME_PATTERN})")


async def library_order(draft: Draft, bodies: Mapping[Key, Any]) -> dict[Key, set[Key]]:
    """Each document after those that it uses, with those. It includes stored ones in between."""
    needs: dict[Key, set[Key]] = {}
    pending = list(bodies)
    for key in pending:
        if key not in needs:
            await draft.pause()
            kind = KINDS_BY_PATH[key[0]]
            if key in bodies:
                needs[key] = set(_named_in(kind, bodies[key])) - {key}
            else:
                needs[key] = await _followed_by(draft, kind, key[1])
            pending += needs[key]
    try:
        sorter = TopologicalSorter({key: sorted(used) for key, used in needs.items()})
        return {key: needs[key] for key in sorter.static_order()}
    except CycleError as error:
        circle = error.args[1][::-1]
        path, name = next(key for key in circle if key in bodies)
        field, message = f"definitions.{path}.{name}", circle_message(circle)
        raise Invalid.at(field, message, code="circular_reference") from None


async def _followed_by(draft: Draft, kind: Kind, name: str) -> set[Key]:
    try:
        await draft.get(kind, name)
    except NotFound:  # saving what names it reports this
        return set()
    return {key for key in await draft.uses_of(kind, name) if key[0] in FOLLOWED_PATHS}


def _named_in(kind: Kind, body: Any) -> Iterator[Key]:
    for source in islice(sources_in(kind, body), MAX_SOURCES_IN_A_RUN):
        match source:
            case str(text) | {"copy_of": str(text)} if found := _REFERENCE.fullmatch(text):
                yield SOURCES.path, found[1]
            case {"collection": {"library": str(name)}} if _NAME.fullmatch(name):
                yield COLLECTIONS.path, name
