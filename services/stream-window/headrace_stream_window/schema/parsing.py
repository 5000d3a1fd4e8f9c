"""Parses JSON messages into Arrow columns.

A decoder compiled from the columns handles the messages that fit them. A misfit is parsed field by
field, so it slows down no other message. DuckDB's parser would round 1.7 to an integer, and Arrow's
would fail the whole batch. Neither reports which value was wrong.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from headrace_shared.kafka.decoding import (
    DECODE_ERRORS,
    NULL,
    ObjectDecoder,
    explain,
    json_texts,
    members_of,
)
from headrace_shared.kafka.formats.decoder import MessageSchema
from headrace_shared.models.streams.columns import KeyPath, StreamColumn, is_readable_key, leaves
from headrace_stream_window.schema import values
from headrace_stream_window.schema.inference import OUTLIER_FRACTION
from headrace_stream_window.schema.versions import DeclaredTypes, declared_types, may_be_misread

MAX_IGNORED_FIELDS = 200  # beyond this, only each object's first ignored field is recorded
MISFITS_KEPT = 20
CHUNK_MESSAGES = 2048  # their Python objects stay in the CPU cache until converted to Arrow


@dataclass
class Parsed:
    arrays: list[pa.Array] = field(default_factory=list)
    by_path: dict[KeyPath, pa.Array] = field(default_factory=dict)
    malformed: list[int] = field(default_factory=list)
    """The positions of the messages that are not JSON objects, and have no row."""
    problem: str | None = None
    """Why one of those is malformed, unless they are all empty."""
    mistyped: Counter[KeyPath] = field(default_factory=Counter)
    mistyped_columns: set[str] = field(default_factory=set)
    numbers_as_text: Counter[KeyPath] = field(default_factory=Counter)
    mixed_columns: set[str] = field(default_factory=set)
    """Text columns in which more than `OUTLIER_FRACTION` of the values were numbers."""
    misfit_count: int = 0
    misfits: list[bytes] = field(default_factory=list)
    """A sample of the messages that did not fit the columns."""


class _Versions:
    """The types that each message's own schema declares."""

    def __init__(
        self, schemas: Mapping[MessageSchema, list[int]], columns: Sequence[StreamColumn]
    ) -> None:
        self._schemas = schemas
        self._declared = {schema: declared_types(schema, columns) for schema in schemas}
        self.doubtful: set[int] = set()
        """The messages whose values the compiled decoder might accept, and misread."""
        for schema, positions in schemas.items():
            declared = self._declared[schema]
            if any(may_be_misread(declared.get(path), each.type) for path, each in leaves(columns)):
                self.doubtful.update(positions)

    def types_of(self, position: int) -> DeclaredTypes:
        return self._declared[schema] if (schema := self._by_position.get(position)) else {}

    @functools.cached_property
    def _by_position(self) -> dict[int, MessageSchema]:
        return {each: schema for schema, positions in self._schemas.items() for each in positions}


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

    def parse(
        self, messages: Sequence[bytes], schemas: Mapping[MessageSchema, list[int]] | None = None
    ) -> Parsed:
        parsed, already_ignored = Parsed(), len(self._ignored)
        chunks, versions = [], _Versions(schemas or {}, self._columns)
        for first in range(0, len(messages) or 1, CHUNK_MESSAGES):
            events = self._events(messages[first : first + CHUNK_MESSAGES], first, versions, parsed)
            chunks.append(_arrays(self._root, events, parsed))
        parsed.by_path = {
            path: pa.concat_arrays([chunk[path] for chunk in chunks]) for path in chunks[0]
        }
        parsed.arrays = [_assemble(column, (), "", parsed) for column in self._columns]
        if len(self._ignored) > already_ignored:
            self._compile()
        return parsed

    def _events(
        self, messages: Sequence[bytes], first: int, versions: _Versions, parsed: Parsed
    ) -> list[object]:
        texts = json_texts(messages)
        events, errors = self._root.decoder.decode(texts)
        misfits = list(errors)
        if doubtful := versions.doubtful:
            misfits = [at for at in range(len(texts)) if at in errors or first + at in doubtful]
        for position in misfits:
            message, declared = messages[position], versions.types_of(first + position)
            try:
                events[position] = self._parse_by_field(message, texts[position], declared, parsed)
            except DECODE_ERRORS as error:
                events[position] = None
                parsed.malformed.append(first + position)
                if message and not parsed.problem:
                    parsed.problem = explain(message, error)
        return [event for event in events if event is not None] if misfits else events

    def _compile(self) -> None:
        self.ignored_paths = frozenset(self._ignored)
        self._root.compile(list(self._ignored))

    def _parse_by_field(
        self, message: bytes, text: bytes, declared: DeclaredTypes, parsed: Parsed
    ) -> object:
        already_ignored = len(self._ignored)
        event = self._fill(self._root, members_of(text), declared, parsed)
        parsed.misfit_count += 1
        if len(self._ignored) > already_ignored or len(parsed.misfits) < MISFITS_KEPT:
            parsed.misfits.append(message)
        return event

    def _fill(
        self,
        wanted: _Object,
        given: dict[str, msgspec.Raw],
        declared: DeclaredTypes,
        parsed: Parsed,
    ) -> object:
        for key in given.keys() - wanted.members.keys():
            is_first = wanted.path not in self._objects_with_ignored
            if is_first or len(self._ignored) < MAX_IGNORED_FIELDS:
                self._ignored[(*wanted.path, key[:1025])] = None
                self._objects_with_ignored.add(wanted.path)
        filled = []
        for key, member in wanted.members.items():
            raw, path = given.get(key, NULL), (*wanted.path, key)
            if isinstance(member, StreamColumn) and member.type == "text" and values.is_number(raw):
                parsed.numbers_as_text[path] += 1
            try:
                if isinstance(member, StreamColumn):
                    filled.append(values.decode(raw, member.type, declared.get(path)))
                else:
                    filled.append(self._object(member, raw, declared, parsed))
            except values.Mistyped:
                parsed.mistyped[path] += 1
                filled.append(None)
        return wanted.decoder.struct(*filled)

    def _object(
        self, wanted: _Object, raw: msgspec.Raw, declared: DeclaredTypes, parsed: Parsed
    ) -> object:
        try:
            return None if raw == NULL else self._fill(wanted, members_of(raw), declared, parsed)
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
