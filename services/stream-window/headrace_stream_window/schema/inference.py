"""Infers a stream's columns from its events."""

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
SMALL_BYTES = 16 * 1024  # a value up to this size is faster to decode whole
OUTLIER_FRACTION = 0.1  # this fraction of values may be of another type, and is read as mistyped

_KINDS = {bool: "boolean", float: "float", str: "text", list: "array", dict: "object"}
_JSON_TYPES = dict.fromkeys(("integer", "long", "decimal", "float"), "number")
# A column gets the first type that holds every kind of value seen, without loss.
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
    """Fields that have always been null. Each is json until its first value gives it a type."""


@dataclass
class _FieldStats:
    kinds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """How many values of each kind it has had."""
    members: dict[str, "_FieldStats"] = field(default_factory=dict)
    is_map: bool = False
    has_had_value: bool = False

    @property
    def dominant_kinds(self) -> set[str]:
        """The kinds without the outliers."""
        by_json_type = defaultdict[str, float](float)
        for kind, count in self.kinds.items():
            by_json_type[_JSON_TYPES.get(kind, kind)] += count
        total = sum(by_json_type.values())
        for json_type, count in by_json_type.items():
            if total - count <= OUTLIER_FRACTION * total:
                return {kind for kind in self.kinds if _JSON_TYPES.get(kind, kind) == json_type}
        return set(self.kinds)

    @property
    def has_columns(self) -> bool:
        return self.dominant_kinds == {"object"} and bool(self.members) and not self.is_map


class SchemaInferrer:
    """Counts the kinds of value in each field. A column inferred earlier counts as one value."""

    def __init__(self, max_columns: int, known: InferredSchema | None = None) -> None:
        self.has_events = False
        self._root = _FieldStats()
        self._columns_left = max_columns
        if known:
            self._add_known(self._root, known.columns, (), known.untyped)

    def observe(self, messages: Sequence[bytes], sampled_from: int | None = None) -> None:
        """`sampled_from` is the number of messages that these represent."""
        for text in json_texts(messages):
            try:
                event = _outline(text.lstrip(), 0)
            except _UNREADABLE:
                continue
            if not isinstance(event, dict):
                continue
            self.has_events = True
            self._record(self._root, event, 0, (sampled_from or len(messages)) / len(messages))

    def observe_fields(self, documents: Mapping[KeyPath, Iterable[str]]) -> None:
        """Records JSON values for fields that are already known."""
        for path, texts in documents.items():
            stats = self._root
            for key in path:
                stats = stats.members[key]
            stats.has_had_value = True
            for text in texts:
                with suppress(*_UNREADABLE):
                    self._record(stats, _outline(text.encode(), len(path)), len(path), 1)

    def inferred(self) -> InferredSchema:
        return InferredSchema(
            _columns(self._root, RESERVED_NAMES), frozenset(_untyped(self._root, ()))
        )

    def _add_known(
        self,
        parent: _FieldStats,
        columns: Sequence[StreamColumn],
        under: KeyPath,
        untyped: frozenset[KeyPath],
    ) -> None:
        for column in columns:
            path = under + column.keys
            parent.members[path[-1]] = member = _FieldStats(has_had_value=path not in untyped)
            if column.fields or column.type != "json":
                member.kinds["object" if column.fields else column.type] = 1
            self._columns_left -= 1
            self._add_known(member, column.fields or [], path, untyped)

    def _record(self, stats: _FieldStats, value: object, depth: int, weight: float) -> None:
        if value is not None:
            stats.kinds[_kind(value)] += weight
            stats.has_had_value = True
        if not isinstance(value, dict) or depth == MAX_NESTING:
            return
        for key, member in value.items():
            if key not in stats.members:
                if depth and (len(stats.members) == MAX_MEMBERS or not is_readable_key(key)):
                    stats.is_map = True
                    return
                if self._columns_left <= 0 or not is_readable_key(key):
                    continue
                self._columns_left -= 1
                stats.members[key] = _FieldStats()
            self._record(stats.members[key], member, depth + 1, weight)


def _outline(text: bytes | msgspec.Raw, depth: int) -> object:
    """Decodes only what inference needs. Decoded whole, JSON can take 25 times its size."""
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


def _untyped(parent: _FieldStats, under: KeyPath) -> Iterator[KeyPath]:
    for key, stats in parent.members.items():
        if not stats.has_had_value:
            yield (*under, key)
        elif stats.has_columns:
            yield from _untyped(stats, (*under, key))


def _columns(parent: _FieldStats, reserved: Sequence[str] = ()) -> list[StreamColumn]:
    names = distinct_names((key[:1000] for key in parent.members), reserved)
    return [
        _column(name, key, stats)
        for name, (key, stats) in zip(names, parent.members.items(), strict=True)
    ]


def _column(name: str, key: str, stats: _FieldStats) -> StreamColumn:
    dominant = stats.dominant_kinds
    fitting = (kind for kinds, kind in _TYPES if dominant and dominant <= kinds)
    kind: ColumnType = next(fitting, "json")
    return StreamColumn(
        name=name,
        type=kind,
        field=None if name == key else [key] if "." in key else key,
        scale=0 if kind == "decimal" else None,
        fields=_columns(stats) if stats.has_columns else None,
    )
