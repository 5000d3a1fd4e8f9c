"""Edits that are prepared in memory, with no lock held, and then stored together."""

import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic_core import to_json

from headrace_catalog.auth.permissions import Permissions
from headrace_catalog.store.documents import (
    ANY_LOCATION,
    Edit,
    Key,
    Store,
    StoredDocument,
    in_chunks,
    reading,
)
from headrace_catalog.store.kinds import CONNECTIONS, FOLLOWED_PATHS, KINDS_BY_PATH, LOCATIONS, Kind
from headrace_catalog.store.source_bodies import connections_at_locations
from headrace_catalog.store.tables import documents
from headrace_shared.core.errors import NotFound, TooLarge
from headrace_shared.core.identity import Caller
from headrace_shared.core.settings import MB
from headrace_shared.models.base import NAME_PATTERN
from headrace_shared.state.database import Database

TIME_SLICE_SECONDS = 0.005
MAX_EDITED_MB = 32  # `copy_of` lets a small request expand to any size

T = TypeVar("T")
Throttle = Callable[[], AbstractAsyncContextManager[object]]


@dataclass(frozen=True)
class _Entry:
    stored: StoredDocument
    uses: Collection[Key]
    is_visible: bool


@dataclass(frozen=True)
class _Step:
    read: dict[Key, StoredDocument | None]
    edit: Edit | None
    result: Any


class Draft(Permissions):
    """The catalog as it would be after the caller's edits, with the same permission checks.

    It reads what it needs in short transactions, so what it has read may change. Before storing
    its edits, call `catch_up` under the write lock, and prepare them again if it returns True.
    """

    def __init__(self, database: Database, caller: Caller, throttle: Throttle) -> None:
        """`throttle` is entered for each read, and between stretches of computing."""
        self.caller = caller
        self.edits: dict[Key, Edit] = {}
        self.hidden_links: dict[Key, set[Key]] = {}
        """For a document that stays the same, but whose hidden fields are others now."""
        self._edited_bytes = 0
        self._open: Callable[[], AbstractAsyncContextManager[Store]] = partial(reading, database)
        self._throttle = throttle
        self._slice_ends_at = 0.0
        self._revision: int | None = None
        self._entries: dict[Key, _Entry | None] = {}
        self._names: dict[Kind, list[str]] = {}
        self._stored_dependents: dict[Key, list[Key]] = {}
        self._edited_dependents: defaultdict[Key, list[Key]] = defaultdict(list)
        self._steps: dict[Key, _Step] = {}
        self._read_in_step: dict[Key, StoredDocument | None] | None = None

    async def get(self, kind: Kind, name: str) -> StoredDocument:
        entry = await self._entry(kind, name)
        if entry is None or not entry.is_visible:
            raise NotFound.named(kind.noun, name)
        return entry.stored

    async def lookup(self, kind: Kind, name: str) -> StoredDocument | None:
        """Whether or not the caller may see it."""
        entry = await self._entry(kind, name)
        return entry.stored if entry else None

    async def uses_of(self, kind: Kind, name: str) -> Collection[Key]:
        entry = await self._entry(kind, name)
        return entry.uses if entry else ()

    async def connections_reached(
        self, kind: Kind, body: dict[str, Any], uses: Collection[Key]
    ) -> list[str]:
        """Those that a document names, and those that it gets from the library and locations."""
        names, followed = set(), set()
        pending = [(kind, body, uses)]
        for its_kind, its_body, its_uses in pending:
            for path, name in its_uses:
                if path == CONNECTIONS.path:
                    names.add(name)
                elif (path, name) == ANY_LOCATION:
                    named = connections_at_locations(its_kind, its_body, await self.locations())
                    valid = (each for each in named if re.fullmatch(NAME_PATTERN, each))
                    names |= {each for each in valid if await self.lookup(CONNECTIONS, each)}
                elif path in FOLLOWED_PATHS and (path, name) not in followed:
                    followed.add((path, name))
                    if entry := await self._entry(KINDS_BY_PATH[path], name):
                        pending.append((KINDS_BY_PATH[path], entry.stored.body, entry.uses))
        return sorted(names)

    async def locations(self) -> dict[str, dict[str, str]]:
        names = await self.stored_names(LOCATIONS)
        await self.load(LOCATIONS, names)
        found = [await self.lookup(LOCATIONS, name) for name in names]
        return {each.name: each.body["properties"] for each in found if each}

    async def dependents_of(self, kind: Kind, name: str) -> list[Key]:
        self._read_in_step = None  # any document may come to use it, so the step is not reused
        await self.load_dependents(kind, [name])
        unedited = [
            key for key in self._stored_dependents[kind.path, name] if key not in self.edits
        ]
        return sorted(unedited + self._edited_dependents[kind.path, name])

    async def stored_names(self, kind: Kind) -> list[str]:
        if kind not in self._names:
            async with self._reading() as store:
                self._names[kind] = await store.names(kind)
        return self._names[kind]

    def add(self, edit: Edit) -> None:
        """At most one for each document."""
        if edit.action != "delete":
            self._edited_bytes += len(to_json(edit.stored.body))
        if self._edited_bytes > MAX_EDITED_MB * MB:
            raise TooLarge(
                f"What this changes is over {MAX_EDITED_MB} MB, counting each `copy_of` in full. "
                "Save it in parts."
            )
        self.edits[edit.key] = edit
        for target in edit.uses:
            self._edited_dependents[target].append(edit.key)

    def updated(self, kind: Kind) -> list[str]:
        edited = (edit.key for edit in self.edits.values() if edit.action == "update")
        return [name for path, name in edited if path == kind.path]

    def deleted(self, kind: Kind) -> list[StoredDocument]:
        gone = (edit.stored for edit in self.edits.values() if edit.action == "delete")
        return [stored for stored in gone if stored.kind == kind.path]

    async def load(self, kind: Kind, names: Iterable[str]) -> None:
        """Reads many at once, which would otherwise each be read when it is first asked for."""
        for chunk in in_chunks(name for name in names if (kind.path, name) not in self._entries):
            async with self._reading() as store:
                found = await store.named(kind, chunk)
                uses = await store.dependencies_of(kind, list(found))
                visible: Collection[str] = found
                if found and not self.caller.admin:
                    permissions = Permissions(store, self.caller)
                    seen = await permissions.find(kind, documents.c.name.in_(found))
                    visible = {stored.name for stored in seen}
            for name in chunk:
                entry = _Entry(found[name], uses[name], name in visible) if name in found else None
                self._entries[kind.path, name] = entry

    async def load_dependents(self, kind: Kind, names: Iterable[str]) -> None:
        unknown = (name for name in names if (kind.path, name) not in self._stored_dependents)
        for chunk in in_chunks(unknown):
            async with self._reading() as store:
                dependents = await store.dependents_of(kind, chunk)
            self._stored_dependents |= {(kind.path, name): dependents[name] for name in chunk}

    async def step(self, kind: Kind, name: str, edit: Callable[[], Awaitable[T]]) -> T:
        """Edits one document. After `catch_up` that is done again only if its inputs changed."""
        await self.pause()
        key = kind.path, name
        if (known := self._steps.get(key)) and self._is_current(known):
            if known.edit:
                self.add(known.edit)
            result: T = known.result
            return result
        self._read_in_step = {}
        try:
            result = await edit()
        finally:
            read, self._read_in_step = self._read_in_step, None
        if read is not None:
            self._steps[key] = _Step(read, self.edits.get(key), result)
        return result

    async def pause(self) -> None:
        """Lets other requests run, if this one has computed for long enough."""
        if time.monotonic() > self._slice_ends_at:
            async with self._throttle():
                self._slice_ends_at = time.monotonic() + TIME_SLICE_SECONDS

    async def catch_up(self, store: Store) -> bool:
        """Forgets what has changed since it was read. True if the edits may depend on it."""
        if self._revision is None or not (changed := await store.edited_since(self._revision)):
            return False
        self._revision = await store.revision()
        stale = changed & self._entries.keys()
        paths = {path for path, _ in changed}
        # A rotation seals every secret anew, and a grant decides what else is visible.
        if "keys" in paths or (CONNECTIONS.path in paths and not self.caller.admin):
            stale, self._steps = set(self._entries), {}
        is_stale = bool(stale or self._names or self._stored_dependents)
        for key in stale:
            del self._entries[key]
        self._names, self._stored_dependents = {}, {}
        return is_stale

    @contextmanager
    def under_lock(self, store: Store, throttle: Throttle) -> Iterator[None]:
        """Reads in the transaction that holds the write lock, which must wait for nobody."""
        usual = self._open, self._throttle
        self._open, self._throttle = lambda: nullcontext(store), throttle
        try:
            yield
        finally:
            self._open, self._throttle = usual

    def discard_edits(self) -> None:
        self.edits, self._edited_dependents, self._edited_bytes = {}, defaultdict(list), 0
        self.hidden_links = {}

    async def _entry(self, kind: Kind, name: str) -> _Entry | None:
        key = kind.path, name
        if key not in self.edits and key not in self._entries:
            await self.load(kind, [name])
        entry = self._known(key)
        if self._read_in_step is not None:
            self._read_in_step[key] = entry.stored if entry else None
        return entry

    def _known(self, key: Key) -> _Entry | None:
        if (edit := self.edits.get(key)) is None:
            return self._entries[key]
        return None if edit.action == "delete" else _Entry(edit.stored, edit.uses, is_visible=True)

    def _is_current(self, step: _Step) -> bool:
        return all(
            (key in self.edits or key in self._entries)
            and (entry.stored if (entry := self._known(key)) else None) is stored
            for key, stored in step.read.items()
        )

    @asynccontextmanager
    async def _reading(self) -> AsyncIterator[Store]:
        async with self._throttle(), self._open() as store:
            if self._revision is None:
                self._revision = await store.revision()
            yield store
