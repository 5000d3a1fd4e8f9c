"""Sources within sources: replacing copies, following names, and the limits on both."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from pydantic_core import to_json

from headrace_catalog.store.documents import Key, StoredDocument
from headrace_catalog.store.kinds import COLLECTIONS, KINDS_BY_PATH, SOURCES, Kind
from headrace_catalog.store.source_bodies import nested_in, outermost_sources
from headrace_shared.core.errors import Invalid
from headrace_shared.core.settings import MB
from headrace_shared.models.sources.source import (
    MAX_NESTING,
    MAX_SOURCES_IN_A_RUN,
    TOO_DEEP,
    TOO_MANY_SOURCES,
    Collection,
    LibraryCollection,
    Source,
    SourceCopy,
)

MAX_LIBRARY_MB = 32

Nested = Source | SourceCopy | str
Fetch = Callable[[Kind, str], Awaitable[StoredDocument]]
C = TypeVar("C", Collection, LibraryCollection)


def library_name(reference: str) -> str:
    return reference.removeprefix("library/")


class Library:
    """The library, as one run or save reads it. A few names can expand to any size, so it counts.

    `field` is where in the request a refusal points.
    """

    def __init__(self, fetch: Fetch, field: str) -> None:
        self._fetch = fetch
        self._field = field
        self._bytes = 0
        self._sources = 0
        self._depth = 0
        self._path: list[Key] = []

    async def read(self, kind: Kind, name: str) -> StoredDocument:
        stored = await self._fetch(kind, name)
        self._bytes += len(to_json(stored.body))
        if self._bytes > MAX_LIBRARY_MB * MB:
            raise self._refusal(
                f"What this takes from the library is over {MAX_LIBRARY_MB} MB, counting each use "
                "in full. Use fewer or smaller sources"
            )
        return stored

    @contextmanager
    def within_source(self) -> Iterator[None]:
        self._sources += 1
        if self._sources > MAX_SOURCES_IN_A_RUN:
            raise self._refusal(TOO_MANY_SOURCES)
        if self._depth >= MAX_NESTING:
            raise self._refusal(TOO_DEEP)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def following(self, kind: Kind, name: str) -> Iterator[None]:
        key = kind.path, name
        if key in self._path:
            circle = [*self._path[self._path.index(key) :], key]
            raise Invalid.at(self._field, circle_message(circle), code="circular_reference")
        self._path.append(key)
        try:
            yield
        finally:
            self._path.pop()

    async def source_with_copies(self, source: Source | SourceCopy) -> Source:
        """Replaces each `copy_of`, at any depth. What is stored has none, so copies end there."""
        if isinstance(source, SourceCopy):
            original = await self.read(SOURCES, library_name(source.copy_of))
            return Source.model_validate({**original.body, "name": None})
        changed: dict[str, object] = {}
        if source.inputs:
            changed["inputs"] = {
                name: each if isinstance(each, str) else await self.source_with_copies(each)
                for name, each in source.inputs.items()
            }
        if source.collection and source.collection.source:
            changed["collection"] = await self.collection_with_copies(source.collection)
        return source.model_copy(update=changed) if changed else source

    async def collection_with_copies(self, collection: C) -> C:
        if collection.source is None or isinstance(collection.source, str):
            return collection
        source = await self.source_with_copies(collection.source)
        return collection.model_copy(update={"source": source})

    async def check_limits(self, kind: Kind, name: str, body: dict[str, Any]) -> None:
        """Refuses a document that no run could resolve."""
        with ExitStack() as stack:
            stack.enter_context(self.following(kind, name))
            if kind is COLLECTIONS:  # it only runs as part of a source
                stack.enter_context(self.within_source())
            for source in outermost_sources(kind, body):
                await self._count(source)

    async def _count(self, source: str | dict[str, Any]) -> None:
        if isinstance(source, str):
            await self._count_saved(SOURCES, library_name(source))
            return
        with self.within_source():
            for nested in nested_in(source):
                await self._count(nested)
            if name := (source.get("collection") or {}).get("library"):
                await self._count_saved(COLLECTIONS, name)

    async def _count_saved(self, kind: Kind, name: str) -> None:
        with self.following(kind, name):
            for source in outermost_sources(kind, (await self.read(kind, name)).body):
                await self._count(source)

    def _refusal(self, message: str) -> Invalid:
        return Invalid.at(self._field, f"{message}.")


def circle_message(circle: list[Key]) -> str:
    first, *rest = (f"{KINDS_BY_PATH[path].noun} '{name}'" for path, name in circle)
    uses = ", which uses the ".join(rest)
    return f"The {first} uses the {uses}, so a run would never end. Remove one of these uses."
