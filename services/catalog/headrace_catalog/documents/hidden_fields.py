"""Fields that were filled from a variable or a file. Any may hold a secret, so no diff shows them.

A document keeps them as links, so that a later dry run hides the old value too.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import sqlalchemy as sa

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.documents.nesting import library_name
from headrace_catalog.store.documents import Key, Store
from headrace_catalog.store.kinds import SOURCES, Kind
from headrace_catalog.store.tables import links
from headrace_shared.models.base import NAME_PATTERN
from headrace_shared.models.sources.source import MAX_SOURCES_IN_A_RUN

HIDDEN = "hidden"
MAX_LINK_CHARACTERS = 500  # PostgreSQL limits the size of an index entry
ABSENT: Any = object()

Path = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_QUOTED = re.compile(r"'[^']++'?")


def value_at(value: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        is_in_list = isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value)
        if not (is_in_list or (isinstance(value, dict) and step in value)):
            return ABSENT
        value = value[step]
    return value


async def hidden_in(draft: Draft, kind: Kind, name: str) -> set[Path]:
    uses = draft.hidden_links.get((kind.path, name), await draft.uses_of(kind, name))
    return {tuple(json.loads(path)) for target, path in uses if target == HIDDEN}


async def hidden_after_saving(
    draft: Draft, kind: Kind, given: Any, body: dict[str, Any], stated: Collection[Path] | None
) -> set[Path]:
    """A save that states none, as from the console, keeps those that were hidden."""
    before = await hidden_in(draft, kind, body["name"])
    paths = set(before if stated is None else stated)
    # A login that the save omits keeps its stored user.
    paths |= {p for p in before if p[:1] == ("logins",) and value_at(given, p) is ABSENT}
    for place, source in _copies(given):
        if value_at(body, (*place, "copy_of")) is ABSENT:  # or it is only a key in a query
            paths |= {place + path for path in await hidden_in(draft, SOURCES, source)}
    return {path for path in map(_storable, paths) if value_at(body, path) not in (ABSENT, None)}


def as_links(paths: Iterable[Path]) -> set[Key]:
    return {(HIDDEN, json.dumps(path)) for path in paths}


async def store_links(store: Store, draft: Draft) -> None:
    """For the documents whose values stay the same, and so are not written again."""
    for (kind, name), targets in draft.hidden_links.items():
        own = sa.and_(links.c.kind == kind, links.c.name == name, links.c.target_kind == HIDDEN)
        await store.connection.execute(links.delete().where(own))
        for _, path in targets:
            row = {"kind": kind, "name": name, "target_kind": HIDDEN, "target_name": path}
            await store.connection.execute(links.insert().values(row))


def texts_at(body: Any, paths: Iterable[Path]) -> set[str]:
    values = [value_at(body, path) for path in paths]
    for value in values:
        values += value.values() if isinstance(value, dict) else ()
        values += value if isinstance(value, list) else ()
    return {value for value in values if isinstance(value, str) and value}


async def copied_texts(draft: Draft, given: Any) -> set[str]:
    """The hidden texts of the sources that an unvalidated document copies."""
    texts = set[str]()
    for _, name in islice(_copies(given), MAX_SOURCES_IN_A_RUN):
        if re.fullmatch(NAME_PATTERN, name) and (source := await draft.lookup(SOURCES, name)):
            texts |= texts_at(source.body, await hidden_in(draft, SOURCES, name))
    return texts


def redacted(message: str, texts: Collection[str]) -> str:
    """Without those texts, or any part of one that it quotes."""

    def unquoted(found: re.Match[str]) -> str:
        part = found[0].strip("'").partition("…")[0].partition("\\")[0].lower()
        return "'***'" if part and any(part in text.lower() for text in texts) else found[0]

    for text in sorted(texts, key=len, reverse=True):
        if text in message:
            message = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "***", message)
    return _QUOTED.sub(unquoted, message) if texts else message


def _storable(path: Path) -> Path:
    """A list is hidden whole, because an edit can move its items."""
    keys = tuple(takewhile(lambda step: isinstance(step, str), path))
    while len(json.dumps(keys)) > MAX_LINK_CHARACTERS:
        keys = keys[:-1]
    return keys


def _copies(given: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(given, dict):
        if len(given) == 1 and isinstance(source := given.get("copy_of"), str):
            yield path, library_name(source)
        for key, value in given.items():
            yield from _copies(value, (*path, key))
