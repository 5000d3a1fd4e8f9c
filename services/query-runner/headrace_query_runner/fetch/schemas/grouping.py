"""Sorts members into groups with identical schemas, and lists how the groups differ. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from headrace_query_runner.drivers.base import DeclaredColumn
from headrace_query_runner.fetch.schemas.column_types import DeclaredType
from headrace_shared.models.drift import DifferenceKind, DriftGroup, SchemaDifference

MAX_DISTINCT_ENTRIES = 1_000_000
DIFFERENCES_IN_A_REPLY = 20_000
MOST_DIFFERENCES_IN_A_GROUP, FEWEST_DIFFERENCES_IN_A_GROUP = 1000, 10

Table = frozenset[tuple[str, DeclaredType]]
"""Each column's name and type. Their order is no difference, as rows are merged by name."""
_Difference = tuple[DifferenceKind, str, str | None, DeclaredType | None, DeclaredType | None]


class TooManySchemas(Exception):
    """The distinct schemas have more than `MAX_DISTINCT_ENTRIES` tables and columns."""


@dataclass
class _Variant:
    """One engine's members that have exactly the same schema."""

    engine: str
    tables: frozenset[tuple[str, Table]]
    positions: list[int] = field(default_factory=list)


class SchemaGroups:
    """Holds one copy of each distinct schema, and one of each distinct table within those."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._tables: dict[tuple[str, Table], tuple[str, Table]] = {}
        self._variants: dict[tuple[str, frozenset[tuple[str, Table]]], _Variant] = {}
        self._entry_count = 0

    def add(self, position: int, engine: str, columns: Iterable[DeclaredColumn]) -> None:
        """The schema of the member at this position in `labels`. Raises `TooManySchemas`."""
        by_table = defaultdict(list)
        for each in columns:
            # SQLite stores any size of value, whatever a column declares.
            declared = DeclaredType(each.type, each.native_type, engine != "sqlite")
            by_table[each.table].append((each.name, declared))
        tables = frozenset((name, frozenset(own)) for name, own in by_table.items())
        variant = self._variants.get((engine, tables)) or self._new_variant(engine, tables)
        variant.positions.append(position)

    def largest_first(self) -> list[DriftGroup]:
        groups = sorted(_across_engines(self._variants.values()), key=_rank)
        share = DIFFERENCES_IN_A_REPLY // max(len(groups), 1)
        limit = min(max(share, FEWEST_DIFFERENCES_IN_A_GROUP), MOST_DIFFERENCES_IN_A_GROUP)
        return [self._as_model(group, groups[0], limit) for group in groups]

    def _new_variant(self, engine: str, tables: frozenset[tuple[str, Table]]) -> _Variant:
        added = len(tables) + sum(len(each[1]) for each in tables if each not in self._tables)
        if self._entry_count + added > MAX_DISTINCT_ENTRIES:
            raise TooManySchemas
        self._entry_count += added
        shared = frozenset(self._tables.setdefault(each, each) for each in tables)
        variant = self._variants[engine, shared] = _Variant(engine, shared)
        return variant

    def _as_model(self, group: list[_Variant], largest: list[_Variant], limit: int) -> DriftGroup:
        # Two members of one engine give the most exact comparison.
        pairs = sorted(product(largest, group), key=lambda pair: pair[0].engine != pair[1].engine)
        differing = (pair for pair in pairs if group is not largest and _differ(*pair))
        differences = _differences(*pair) if (pair := next(differing, None)) else iter(())
        return DriftGroup(
            hosts=[self._labels[position] for position in _positions(group)],
            differences=[_described(*each) for each in islice(differences, limit)],
            differences_omitted=sum(1 for _ in differences),
        )


def _across_engines(variants: Iterable[_Variant]) -> list[list[_Variant]]:
    """Engines name their types differently, so a group may have one variant of each engine."""
    groups: list[list[_Variant]] = []
    by_outline: dict[int, list[list[_Variant]]] = defaultdict(list)
    for variant in sorted(variants, key=lambda each: _rank([each])):
        candidates = by_outline[_outline_hash(variant)]
        for group in candidates:
            is_new_engine = all(each.engine != variant.engine for each in group)
            if is_new_engine and not any(_differ(each, variant) for each in group):
                group.append(variant)
                break
        else:
            groups.append([variant])
            candidates.append(groups[-1])
    return groups


def _outline_hash(variant: _Variant) -> int:
    """Equal for any two that could share a group."""
    return hash(frozenset((name, len(columns)) for name, columns in variant.tables))


def _positions(group: list[_Variant]) -> list[int]:
    return sorted(position for variant in group for position in variant.positions)


def _rank(group: list[_Variant]) -> tuple[int, int]:
    positions = _positions(group)
    return -len(positions), positions[0]


def _differ(expected: _Variant, found: _Variant) -> bool:
    return any(_differences(expected, found))


def _differences(expected: _Variant, found: _Variant) -> Iterator[_Difference]:
    ours, theirs = dict(expected.tables - found.tables), dict(found.tables - expected.tables)
    for table in sorted(ours.keys() | theirs.keys()):
        if table in ours and table in theirs:
            columns = dict(ours[table]), dict(theirs[table])
            yield from _column_differences(table, *columns, expected.engine == found.engine)
        else:
            yield "missing_table" if table in ours else "extra_table", table, None, None, None


def _column_differences(
    table: str,
    expected: Mapping[str, DeclaredType],
    found: Mapping[str, DeclaredType],
    is_one_engine: bool,
) -> Iterator[_Difference]:
    for column in sorted(expected.keys() | found.keys()):
        ours, theirs = expected.get(column), found.get(column)
        if ours is None or theirs is None:
            yield "missing_column" if ours else "extra_column", table, column, ours, theirs
        elif ours != theirs and (is_one_engine or not ours.corresponds_to(theirs)):
            yield "different_type", table, column, ours, theirs


def _described(
    kind: DifferenceKind,
    table: str,
    column: str | None,
    expected: DeclaredType | None,
    found: DeclaredType | None,
) -> SchemaDifference:
    names = [each and each.name for each in (expected, found)]
    if expected and found and expected.name == found.name:  # one name, two meanings
        names = [f"{each.name} ({each.kind})" for each in (expected, found)]
    return SchemaDifference(
        kind=kind, table=table, column=column, expected=names[0], found=names[1]
    )
