"""Parses JSON messages into Arrow columns.

A decoder compiled from the columns handles the messages that fit them. A misfit is parsed field by
field, so it slows down no other message. DuckDB's parser would round 1.7 to an integer, and Arrow's
would fail the whole batch. Neither reports which value was wrong.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from headrace_shared.kafka.decoding import (
    DECODE_ERRORS,
    NULL,
    ObjectDecoder,
    json_texts,
    members_of,
)
from headrace_shared.models.streams.columns import KeyPath, StreamColumn, is_readable_key, leaves
from headrace_stream_window.schema import values
from headrace_stream_window.schema.inference import OUTLIER_FRACTION

MAX_IGNORED_FIELDS = 200  # beyond this, only each object's first ignored field is recorded
MISFITS_KEPT = 20
CHUNK_MESSAGES = 2048  # their Python objects stay in the CPU cache until converted to Arrow


@dataclass
class Parsed:
    arrays: list[pa.Array] = field(default_factory=list)
    by_path: dict[KeyPath, pa.Array] = field(default_factory=dict)
    malformed: list[int] = field(default_factory=list)
    """The positions of the messages that are not JSON objects, and have no row."""
    mistyped: Counter[KeyPath] = field(default_factory=Counter)
    mistyped_columns: set[str] = field(default_factory=set)
    numbers_as_text: Counter[KeyPath] = field(default_factory=Counter)
    mixed_columns: set[str] = field(default_factory=set)
    """Text columns in which more than `OUTLIER_FRACTION` of the values were numbers."""
    misfit_count: int = 0
    misfits: list[bytes] = field(default_factory=list)
    """A sample of the messages that did not fit the columns."""


class _Object:
    """The keys that the columns read in one JSON object."""

    def __init__(self, path: KeyPath) -> None:
        self.path = path
        self.members: dict[str, _Object | StreamColumn] = {}
        self.decoder: ObjectDecoder

    def add(self, path: KeyPath, column: StreamColumn) -> None:
        key, *rest = path
        member = self.members.setdefault(key, _Object((*self.path, key)) if rest else column)
        if isinstance(member, _Object):
            member.add(tuple(rest), column)

    def compile(self, ignored: Sequence[KeyPath]) -> ObjectDecoder:
        """A decoding error is how a new field is noticed, so ignored fields are declared too."""
        annotations = {
            key: member.compile(ignored).struct | None
            if isinstance(member, _Object)
            else values.annotation_of(member.type)
            for key, member in self.members.items()
        }
        own = [path[-1] for path in ignored if path[:-1] == self.path]
        annotations |= dict.fromkeys(filter(is_readable_key, own), msgspec.Raw)
        is_strict = len(ignored) < MAX_IGNORED_FIELDS or not own
        self.decoder = ObjectDecoder(annotations, refuse_other_keys=is_strict)
        return self.decoder


class Parser:
    def __init__(self, columns: Sequence[StreamColumn], ignored: Iterable[KeyPath] = ()) -> None:
        self._columns = columns
        self._ignored = dict.fromkeys(ignored)
        self._objects_with_ignored = {path[:-1] for path in self._ignored}
        self._root = _Object(())
        for path, column in leaves(columns):
            self._root.add(path, column)
        self._compile()

    @property
    def ignored_fields(self) -> list[str]:
        return sorted(".".join(path) for path in self._ignored)

    def with_columns(self, columns: Sequence[StreamColumn]) -> "Parser":
        """Keeps the ignored fields, so `columns` must read the same fields as before."""
        return Parser(columns, self._ignored)

    def parse(self, messages: Sequence[bytes]) -> Parsed:
        parsed, already_ignored = Parsed(), len(self._ignored)
        chunks = []
        for first in range(0, len(messages) or 1, CHUNK_MESSAGES):
            events = self._events(messages[first : first + CHUNK_MESSAGES], first, parsed)
            chunks.append(_arrays(self._root, events, parsed))
        parsed.by_path = {
            path: pa.concat_arrays([chunk[path] for chunk in chunks]) for path in chunks[0]
        }
        parsed.arrays = [_assemble(column, (), "", parsed) for column in self._columns]
        if len(self._ignored) > already_ignored:
            self._compile()
        return parsed

    def _events(self, messages: Sequence[bytes], first: int, parsed: Parsed) -> list[object]:
        texts = json_texts(messages)
        events, errors = self._root.decoder.decode(texts)
        for position in errors:
            try:
                events[position] = self._parse_by_field(messages[position], texts[position], parsed)
            except DECODE_ERRORS:
                events[position] = None
                parsed.malformed.append(first + position)
        return [event for event in events if event is not None] if errors else events

    def _compile(self) -> None:
        self.ignored_paths = frozenset(self._ignored)
        self._root.compile(list(self._ignored))

    def _parse_by_field(self, message: bytes, text: bytes, parsed: Parsed) -> object:
        already_ignored = len(self._ignored)
        event = self._fill(self._root, members_of(text), parsed)
        parsed.misfit_count += 1
        if len(self._ignored) > already_ignored or len(parsed.misfits) < MISFITS_KEPT:
            parsed.misfits.append(message)
        return event

    def _fill(self, wanted: _Object, given: dict[str, msgspec.Raw], parsed: Parsed) -> object:
        for key in given.keys() - wanted.members.keys():
            is_first = wanted.path not in self._objects_with_ignored
            if is_first or len(self._ignored) < MAX_IGNORED_FIELDS:
                self._ignored[(*wanted.path, key[:1025])] = None
                self._objects_with_ignored.add(wanted.path)
        filled = []
        for key, member in wanted.members.items():
            raw = given.get(key, NULL)
            if isinstance(member, StreamColumn) and member.type == "text" and values.is_number(raw):
                parsed.numbers_as_text[(*wanted.path, key)] += 1
            try:
                filled.append(self._value(member, raw, parsed))
            except values.Mistyped:
                parsed.mistyped[(*wanted.path, key)] += 1
                filled.append(None)
        return wanted.decoder.struct(*filled)

    def _value(self, wanted: _Object | StreamColumn, raw: msgspec.Raw, parsed: Parsed) -> object:
        if isinstance(wanted, StreamColumn):
            return values.decode(raw, wanted.type)
        try:
            return None if raw == NULL else self._fill(wanted, members_of(raw), parsed)
        except msgspec.ValidationError:
            raise values.Mistyped from None


def _arrays(wanted: _Object, objects: list[Any], parsed: Parsed) -> dict[KeyPath, pa.Array]:
    """The values at each path. An object's own path gets its null mask."""
    arrays = {}
    for key, member in wanted.members.items():
        path, found = (*wanted.path, key), wanted.decoder.values(objects, key)
        if isinstance(member, _Object):
            empty = member.decoder.struct()
            arrays[path] = pa.array(~np.fromiter(map(bool, found), bool, len(found)))
            arrays |= _arrays(member, [each or empty for each in found], parsed)
        else:
            arrays[path], mistyped = values.to_arrow(found, member)
            if mistyped:
                parsed.mistyped[path] += mistyped
    return arrays


def _assemble(column: StreamColumn, under: KeyPath, prefix: str, parsed: Parsed) -> pa.Array:
    path, reference = under + column.keys, prefix + column.name
    array = parsed.by_path[path]
    if any(path[: len(bad)] == bad for bad in parsed.mistyped):
        parsed.mistyped_columns.add(reference)
    if parsed.numbers_as_text[path] > OUTLIER_FRACTION * (len(array) - array.null_count):
        parsed.mixed_columns.add(reference)
    if not column.fields:
        return array
    members = [_assemble(each, path, f"{reference}.", parsed) for each in column.fields]
    names = [member.name for member in column.fields]
    return pa.StructArray.from_arrays(members, names, mask=array)
