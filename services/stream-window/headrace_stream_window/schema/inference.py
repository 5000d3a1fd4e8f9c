"""Infers a stream's columns from its messages' schemas, and otherwise from their values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
    field_for,
    is_readable_key,
)
from headrace_shared.rows import DECIMAL_DIGITS, distinct_names
from headrace_stream_window.schema.versions import FieldType, widened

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

_OBJECT = FieldType("object")

_decode_value = msgspec.json.Decoder(float_hook=float).decode  # 1e999 is a number too
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


@dataclass(frozen=True)
class InferredSchema:
    columns: list[StreamColumn]
    untyped: frozenset[KeyPath] = frozenset()
    """Fields that have always been null. Each is json until its first value gives it a type."""
    declared: frozenset[KeyPath] = frozenset()
    """Fields whose type came from a schema. Only another schema can widen it."""


@dataclass
class _FieldStats:
    kinds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """How many values of each kind it has had."""
    members: dict[str, "_FieldStats"] = field(default_factory=dict)
    is_map: bool = False
    has_had_value: bool = False
    declared: FieldType | None = None
    name: str | None = None
    """The name of its column, if it has one already."""

    def declare(self, declared: FieldType) -> None:
        self.declared, self.has_had_value = widened(self.declared or declared, declared), True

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
        if self.declared:
            return self.declared == _OBJECT and bool(self.members)
        return self.dominant_kinds == {"object"} and bool(self.members) and not self.is_map

    @property
    def field_type(self) -> FieldType:
        if self.declared == FieldType("float") and self.kinds.keys() & {"long", "decimal"}:
            return FieldType("text")  # another version's integers, which a float would round
        if self.declared:
            return self.declared
        dominant = self.dominant_kinds
        fitting = (kind for kinds, kind in _TYPES if dominant and dominant <= kinds)
        kind: ColumnType = next(fitting, "json")
        return FieldType(kind, 0 if kind == "decimal" else None)


class SchemaInferrer:
    """Counts the kinds of value in each field. A column inferred earlier counts as one value."""

    def __init__(self, max_columns: int, known: InferredSchema | None = None) -> None:
        self.has_events = False
        self._root = _FieldStats()
        self._columns_left = max_columns
        if known:
            self._add_known(self._root, known.columns, (), known)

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

    def observe_schema(
        self, columns: Sequence[StreamColumn], only: Collection[KeyPath] | None = None
    ) -> None:
        """Call it before `observe`. With `only`, other fields' types are left as they are."""
        self._declare(self._root, columns, (), only)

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
        fields = dict(_fields(self._root, ()))
        return InferredSchema(
            _columns(self._root, RESERVED_NAMES),
            untyped=frozenset(path for path, stats in fields.items() if not stats.has_had_value),
            declared=frozenset(path for path, stats in fields.items() if stats.declared),
        )

    def _declare(
        self,
        parent: _FieldStats,
        columns: Sequence[StreamColumn],
        under: KeyPath,
        only: Collection[KeyPath] | None,
    ) -> None:
        for column in columns:
            path, stats = under, parent
            for depth, key in enumerate(column.keys, 1):
                path += (key,)
                is_wanted = only is None or any(path[: len(each)] == each for each in only)
                if key not in stats.members:
                    if not is_wanted or self._columns_left <= 0:
                        break
                    self._columns_left -= 1
                    stats.members[key] = _FieldStats()
                stats = stats.members[key]
                if is_wanted:
                    stats.declare(FieldType.of(column) if depth == len(column.keys) else _OBJECT)
            else:
                self._declare(stats, column.fields or [], path, only)

    def _add_known(
        self,
        parent: _FieldStats,
        columns: Sequence[StreamColumn],
        under: KeyPath,
        known: InferredSchema,
    ) -> None:
        for column in columns:
            path = under + column.keys
            member = _FieldStats(has_had_value=path not in known.untyped, name=column.name)
            parent.members[path[-1]] = member
            if path in known.declared:
                member.declare(FieldType.of(column))
            elif column.fields or column.type != "json":
                member.kinds["object" if column.fields else column.type] = 1
            self._columns_left -= 1
            self._add_known(member, column.fields or [], path, known)

    def _record(self, stats: _FieldStats, value: object, depth: int, weight: float) -> None:
        if value is not None:
            stats.kinds[_kind(value)] += weight
            stats.has_had_value = True
        if not isinstance(value, dict) or depth == MAX_NESTING:
            return
        if stats.declared not in (None, _OBJECT):  # such as a map, whose keys are data
            return
        for key, member in value.items():
            if key not in stats.members:
                if depth and (len(stats.members) >= MAX_MEMBERS or not is_readable_key(key)):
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


def _fields(parent: _FieldStats, under: KeyPath) -> Iterator[tuple[KeyPath, _FieldStats]]:
    for key, stats in parent.members.items():
        yield (*under, key), stats
        if stats.has_columns:
            yield from _fields(stats, (*under, key))


def _columns(parent: _FieldStats, reserved: Sequence[str] = ()) -> list[StreamColumn]:
    """A column keeps its name, even one that has been reserved since."""
    members = parent.members
    taken = [*reserved, *(stats.name for stats in members.values() if stats.name)]
    names = iter(distinct_names((key[:1000] for key in members if not members[key].name), taken))
    return [_column(stats.name or next(names), key, stats) for key, stats in members.items()]


def _column(name: str, key: str, stats: _FieldStats) -> StreamColumn:
    kind, scale = stats.field_type
    return StreamColumn(
        name=name,
        type="json" if kind == "object" else kind,
        field=field_for(name, (key,)),
        scale=scale,
        fields=_columns(stats) if stats.has_columns else None,
    )
