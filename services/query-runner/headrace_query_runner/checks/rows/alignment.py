"""The compared columns of all sources in one table, each in a type that loses nothing."""

from collections.abc import Mapping, Set

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.checks.compare import Compare, ComparedValue
from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.rows import arrow_type, as_text, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import for_equality
from headrace_shared.rows.infinity import keeping_infinity
from headrace_shared.steps.base import StepFailed, column_of, failing_at, is_all_null

Columns = dict[str, pa.ChunkedArray]
"""One column as each source has it."""

# The types that fit in each, given that no digit is lost.
_HOLDS: dict[ColumnType, set[ColumnType]] = {
    "integer": {"integer", "boolean"},
    "decimal": {"decimal", "integer", "boolean"},
    "float": {"float", "integer"},
    "timestamp": {"timestamp", "date"},
}


def stacked(tables: Mapping[str, pa.Table | None], compare: Compare) -> pa.Table:
    """The columns `side`, `k0`… for the keys and `v0`… for the values. None is a failed source."""
    columns = {
        f"k{i}": _keys(key, _columns_named(tables, key)) for i, key in enumerate(compare.keys)
    }
    for i, value in enumerate(compare.listed_values):
        columns[f"v{i}"] = _values(value, _columns_named(tables, value.column))
    return pa.concat_tables(
        pa.table(
            {"side": pa.repeat(pa.scalar(side, pa.int8()), 0 if table is None else table.num_rows)}
            | {name: each[source] for name, each in columns.items()}
        )
        for side, (source, table) in enumerate(tables.items())
    )


def _columns_named(tables: Mapping[str, pa.Table | None], name: str) -> Columns:
    columns, no_rows = {}, pa.chunked_array([], pa.string())
    for source, table in tables.items():
        with failing_at(f"sources.{source}"):
            columns[source] = no_rows if table is None else column_of(table, name)
    return columns


def _keys(name: str, columns: Columns) -> Columns:
    """A key must show as the same value whichever of its rows comes first, so -0.0 becomes 0.0."""
    return {source: for_equality(each) for source, each in _in_common_type(name, columns).items()}


def takes_numbers(value: ComparedValue) -> bool:
    return bool(value.aggregate in ("sum", "avg") or value.tolerance or value.relative_tolerance)


def _values(value: ComparedValue, columns: Columns) -> Columns:
    # Counts are compared, so the sources need not agree on a type.
    if value.aggregate == "count":
        return {source: pc.if_else(each.is_valid(), True, None) for source, each in columns.items()}
    if value.aggregate == "distinct":
        return {source: as_text(for_equality(each)) for source, each in columns.items()}
    if takes_numbers(value):
        for source, column in columns.items():
            if type_name(column.type) not in NUMBERS and not is_all_null(column):
                raise StepFailed(
                    "type_mismatch",
                    f"Column '{value.column}' is {type_name(column.type)} in '{source}', and a "
                    f"sum, an average or a tolerance takes numbers. "
                    f"{_advice(source, value.column, 'decimal')}",
                )
        return _in_common_type(value.column, columns, if_empty="integer")
    return _in_common_type(value.column, columns)


def _in_common_type(name: str, columns: Columns, if_empty: ColumnType = "text") -> Columns:
    filled = {source: column for source, column in columns.items() if not is_all_null(column)}
    typed = _typed(columns, numbers_only=if_empty in NUMBERS) or filled
    kinds = {source: type_name(column.type) for source, column in typed.items()}
    kind = _common_type(name, kinds) if kinds else if_empty
    scale = max((getattr(column.type, "scale", 0) for column in typed.values()), default=0)
    common = arrow_type(kind, scale)
    converted = {source: pa.nulls(len(column), common) for source, column in columns.items()}
    for source, column in filled.items():
        converted[source] = column if column.type == common else _widened(column, common)
        if lost_values(column, converted[source]):
            raise StepFailed(
                "type_mismatch",
                f"Column '{name}' is {_describe_types(kinds)}, and no type holds every digit of "
                "both. Round or cast it in `normalise` of one of them.",
            )
    return converted


def _typed(columns: Columns, *, numbers_only: bool) -> Columns | None:
    """The columns whose types count, if they agree. Then it does not matter which rows are here.

    A column of nulls that has no other type is text.
    """
    typed = {
        source: column
        for source, column in columns.items()
        if not (column.type == pa.string() and is_all_null(column))
    }
    kind = type_holding({type_name(column.type) for column in typed.values()})
    return typed if kind and (kind in NUMBERS or not numbers_only) else None


def type_holding(kinds: Set[ColumnType]) -> ColumnType | None:
    """The one of these types that can hold the others, if its values can be compared."""
    return next((kind for kind in kinds - {"json"} if kinds <= _HOLDS.get(kind, {kind})), None)


def _common_type(name: str, kinds: dict[str, ColumnType]) -> ColumnType:
    present = set(kinds.values())
    if "json" in present:  # two texts of one document would be reported as a difference
        source = next(source for source, kind in kinds.items() if kind == "json")
        raise StepFailed(
            "type_mismatch",
            f"Column '{name}' is json in '{source}', where equal values can differ as text. "
            "Only json is compared with json, and not as a key. Derive the fields to compare, or "
            "compare the text. " + _advice(source, name, "text"),
        )
    if kind := type_holding(present):
        return kind
    # Advise casting text or floats first: they are most often a degraded exact type.
    source, *_, target = sorted(kinds, key=lambda s: (kinds[s] != "text", kinds[s] != "float"))
    if kinds[source] == kinds[target]:
        target = next(other for other in kinds if kinds[other] != kinds[source])
    raise StepFailed(
        "type_mismatch",
        f"Column '{name}' is {_describe_types(kinds)}, which cannot be compared without loss. "
        + _advice(source, name, "text" if kinds[target] == "binary" else kinds[target]),
    )


def _widened(column: pa.ChunkedArray, common: pa.DataType) -> pa.ChunkedArray:
    """Null where a value would change."""
    if common == pa.float64():
        is_exact = pc.and_(pc.less_equal(column, 2**53), pc.greater_equal(column, -(2**53)))
        return pc.if_else(is_exact, column, None).cast(common)
    try:
        if pa.types.is_decimal(common) and not pa.types.is_decimal(column.type):
            column = column.cast(pa.int64()).cast(arrow_type("decimal"))
        return keeping_infinity(column, lambda finite: finite.cast(common))
    except pa.ArrowInvalid:
        return cast_or_null(column, "decimal", scale=common.scale)


def _describe_types(kinds: dict[str, ColumnType]) -> str:
    return " and ".join(f"{kind} in '{source}'" for source, kind in kinds.items())


def _advice(source: str, column: str, to: str) -> str:
    step = f'{{"op": "cast", "column": "{column}", "type": "{to}"}}'
    return f"Add {step} to `normalise` of '{source}', or cast it in its query."
