"""Columns from the events that a stream has seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from headrace_shared.kafka.decoding import json_texts, members_of
from headrace_shared.models.results import ColumnType
from headrace_shared.models.streams.columns import (
    EXACT_IN_FLOAT,
    MAX_NESTING,
    RESERVED_NAMES,
    KeyPath,
    StreamColumn,
    is_readable_key,
)
from headrace_shared.rows import DECIMAL_DIGITS, distinct_names

MAX_MEMBERS = 100  # an object with more is a map, whose keys are data
SMALL_BYTES = 16 * 1024  # a value that is quicker to decode whole
STRAY_SHARE = 0.1  # values of another sort, up to this share, do not decide a column's type

_KINDS = {bool: "boolean", float: "float", str: "text", list: "array", dict: "object"}
_SORTS = dict.fromkeys(("integer", "long", "decimal", "float"), "number")
# The first that holds every kind seen, without loss.
_TYPES: list[tuple[set[str], ColumnType]] = [
    ({"boolean"}, "boolean"),
    ({"integer", "long"}, "integer"),
    ({"integer", "float"}, "float"),
    ({"integer", "long", "decimal"}, "decimal"),
    ({"boolean", "integer", "long", "decimal", "float", "text"}, "text"),
]

_decode_value = msgspec.json.Decoder(float_hook=float).decode  # 1e999 is a number too
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


@dataclass(frozen=True)
class InferredSchema:
    columns: list[StreamColumn]
    untyped: frozenset[KeyPath] = frozenset()
    """The fields that have only been null. Each is json until its first value gives it a type."""


@dataclass
class _Field:
    kinds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """How many values of each kind it has had."""
    members: dict[str, "_Field"] = field(default_factory=dict)
    is_map: bool = False
    has_had_value: bool = False

    @property
    def usual_kinds(self) -> set[str]:
        """Without the strays, which will be read as mistyped."""
        by_sort = defaultdict[str, float](float)
        for kind, count in self.kinds.items():
            by_sort[_SORTS.get(kind, kind)] += count
        total = sum(by_sort.values())
        for sort, count in by_sort.items():
            if total - count <= STRAY_SHARE * total:
                return {kind for kind in self.kinds if _SORTS.get(kind, kind) == sort}
        return set(self.kinds)

    @property
    def has_columns(self) -> bool:
        return self.usual_kinds == {"object"} and bool(self.members) and not self.is_map


class SchemaInferrer:
    """The kinds of value seen in each field. A column inferred earlier counts as one value."""

    def __init__(self, max_columns: int, known: InferredSchema | None = None) -> None:
        self.has_events = False
        self._root = _Field()
        self._room = max_columns
        if known:
            self._recall(self._root, known.columns, (), known.untyped)

    def observe(self, messages: Sequence[bytes], standing_for: int | None = None) -> None:
        """`standing_for` is the number of messages that these are a sample of."""
        for text in json_texts(messages):
            try:
                event = _outline(text.lstrip(), 0)
            except _UNREADABLE:
                continue
            if not isinstance(event, dict):
                continue
            self.has_events = True
            self._note(self._root, event, 0, (standing_for or len(messages)) / len(messages))

    def observe_fields(self, documents: Mapping[KeyPath, Iterable[str]]) -> None:
        """Values, as JSON, of fields that are already known."""
        for path, texts in documents.items():
            seen = self._root
            for key in path:
                seen = seen.members[key]
            seen.has_had_value = True
            for text in texts:
                with suppress(*_UNREADABLE):
                    self._note(seen, _outline(text.encode(), len(path)), len(path), 1)

    def inferred(self) -> InferredSchema:
        return InferredSchema(
            _columns(self._root, RESERVED_NAMES), frozenset(_untyped(self._root, ()))
        )

    def _recall(
        self,
        parent: _Field,
        columns: Sequence[StreamColumn],
        under: KeyPath,
        untyped: frozenset[KeyPath],
    ) -> None:
        for column in columns:
            path = under + column.keys
            parent.members[path[-1]] = member = _Field(has_had_value=path not in untyped)
            if column.fields or column.type != "json":
                member.kinds["object" if column.fields else column.type] = 1
            self._room -= 1
            self._recall(member, column.fields or [], path, untyped)

    def _note(self, seen: _Field, value: object, depth: int, weight: float) -> None:
        if value is not None:
            seen.kinds[_kind(value)] += weight
            seen.has_had_value = True
        if not isinstance(value, dict) or depth == MAX_NESTING:
            return
        for key, member in value.items():
            if key not in seen.members:
                if depth and (len(seen.members) == MAX_MEMBERS or not is_readable_key(key)):
                    seen.is_map = True
                    return
                if self._room <= 0 or not is_readable_key(key):
                    continue
                self._room -= 1
                seen.members[key] = _Field()
            self._note(seen.members[key], member, depth + 1, weight)


def _outline(text: bytes | msgspec.Raw, depth: int) -> object:
    """A value, without what no column depends on. Built whole, it can take 25 times its size."""
    view = memoryview(text)
    if len(view) <= SMALL_BYTES or view[0] not in b"[{":
        return _decode_value(text)
    if view[0] == ord("["):
        return []
    members = members_of(text).items() if depth < MAX_NESTING else ()
    first = islice(members, MAX_MEMBERS + 1 if depth else None)
    return {key: _outline(member, depth + 1) for key, member in first}


def _kind(value: object) -> str:
    if type(value) is not int:
        return _KINDS[type(value)]
    if abs(value) <= EXACT_IN_FLOAT:
        return "integer"
    if -(2**63) <= value < 2**63:
        return "long"
    return "decimal" if abs(value) < 10**DECIMAL_DIGITS else "text"


def _untyped(parent: _Field, under: KeyPath) -> Iterator[KeyPath]:
    for key, seen in parent.members.items():
        if not seen.has_had_value:
            yield (*under, key)
        elif seen.has_columns:
            yield from _untyped(seen, (*under, key))


def _columns(parent: _Field, reserved: Sequence[str] = ()) -> list[StreamColumn]:
    names = distinct_names((key[:1000] for key in parent.members), reserved)
    return [
        _column(name, key, seen)
        for name, (key, seen) in zip(names, parent.members.items(), strict=True)
    ]


def _column(name: str, key: str, seen: _Field) -> StreamColumn:
    usual = seen.usual_kinds
    fitting = (kind for kinds, kind in _TYPES if usual and usual <= kinds)
    kind: ColumnType = next(fitting, "json")
    return StreamColumn(
        name=name,
        type=kind,
        field=None if name == key else [key] if "." in key else key,
        scale=0 if kind == "decimal" else None,
        fields=_columns(seen) if seen.has_columns else None,
    )
