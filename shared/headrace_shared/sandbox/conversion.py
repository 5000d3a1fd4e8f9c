"""Moves data between Arrow and DuckDB where their own conversion would lose information."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from headrace_shared.core.notices import Code, Warn
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type, repair_json
from headrace_shared.sandbox.protocol import LEAST_DECIMAL_DIGITS

# Exported, these overflow, lose their zone, or arrive as DuckDB's private bytes.
_WIDE_INTEGERS = {"hugeint", "uhugeint", "bignum"}
_AS_TEXT = _WIDE_INTEGERS | {"time with time zone", "bit", "variant", "union", "geometry", "enum"}
_NESTED = {"list", "array", "struct", "tuple", "map"}
# DuckDB's JSON admits bare NaN, Infinity and trailing commas, which no other reader does.
_SUSPECT_JSON = r"(?i)(^|[\[:,])\s*-?(nan|inf)|,\s*[\]}]"


def with_narrow_decimals(table: pa.Table) -> pa.Table:
    """Declares each decimal column no wider than its values need, without copying it.

    Where `case`, `coalesce` or `union` mixes scales, DuckDB rounds rather than drop a whole digit.
    A 38-digit decimal has none to spare, so 0.005 beside such a column would become 0.01.
    """
    for position, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if pa.types.is_decimal128(field.type) and field.type.precision > LEAST_DECIMAL_DIGITS:
            extremes = pc.min_max(column).as_py().values()
            whole_digits = max(max(each.adjusted() + 1, 0) if each else 0 for each in extremes)
            scale = field.type.scale
            narrow = pa.decimal128(max(whole_digits + scale, LEAST_DECIMAL_DIGITS), scale)
            viewed = pa.chunked_array([chunk.view(narrow) for chunk in column.chunks], narrow)
            table = table.set_column(position, field.with_type(narrow), viewed)
    return table


def exportable(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """The relation, cast so that Arrow can carry every value. `restore` undoes the casts."""
    export_types = [_export_type(kind) for kind in relation.types]
    if export_types == relation.types:
        return relation
    casts = (f"#{position}::{kind}" for position, kind in enumerate(export_types, start=1))
    return relation.project(", ".join(casts))


def restore(column: pa.ChunkedArray, kind: DuckDBPyType, warn: Warn) -> pa.Array | pa.ChunkedArray:
    if not _needs_restoring(kind):
        return column
    restored = _restore(column.combine_chunks(), kind)
    if kind.id in _WIDE_INTEGERS and restored.type == pa.string():
        warn(Code.NUMBERS_AS_TEXT, f"is text, because it needs more than {DECIMAL_DIGITS} digits")
    return restored


def _children(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    children = kind.children if kind.id in _NESTED else []
    return [(name, child) for name, child in children if isinstance(child, DuckDBPyType)]


def _export_type(kind: DuckDBPyType) -> DuckDBPyType:
    if kind.id in _AS_TEXT:
        return VARCHAR
    children = _children(kind)
    export_types = [_export_type(child) for _, child in children]
    if kind.id == "array":
        return duckdb.list_type(export_types[0])
    if export_types == [child for _, child in children]:
        return kind
    if kind.id == "list":
        return duckdb.list_type(export_types[0])
    if kind.id == "map":
        return duckdb.map_type(*export_types)
    names = [name or f"element{number}" for number, (name, _) in enumerate(children, start=1)]
    return duckdb.struct_type(dict(zip(names, export_types, strict=True)))


def _needs_restoring(kind: DuckDBPyType) -> bool:
    if kind.id in _WIDE_INTEGERS or str(kind) == "JSON":
        return True
    return any(_needs_restoring(child) for _, child in _children(kind))


def _restore(values: pa.Array, kind: DuckDBPyType) -> pa.Array:
    if not _needs_restoring(kind):
        return values
    if kind.id in _WIDE_INTEGERS:
        return _narrowest_integers(values)
    if kind.id not in _NESTED:
        return _strict_json(values)
    children, nulls = [child for _, child in _children(kind)], values.is_null()
    if pa.types.is_struct(values.type):
        members = list(map(_restore, values.flatten(), children))
        return pa.StructArray.from_arrays(members, [f.name for f in values.type], mask=nulls)
    if pa.types.is_map(values.type):
        keys, items = map(_restore, (values.keys, values.items), children)
        return pa.MapArray.from_arrays(values.offsets, keys, items, mask=nulls)
    items = _restore(values.values, children[0])
    return pa.ListArray.from_arrays(values.offsets, items, mask=nulls)


def _narrowest_integers(digits: pa.Array) -> pa.Array:
    """DuckDB makes any sum of integers a HUGEINT, but the user expects an integer."""
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:
        longest = pc.max(pc.binary_length(pc.ascii_ltrim(digits, "-"))).as_py()
        return digits.cast(arrow_type("decimal")) if longest <= DECIMAL_DIGITS else digits


def _strict_json(documents: pa.Array) -> pa.Array:
    suspect = pc.fill_null(pc.match_substring_regex(documents, _SUSPECT_JSON), False)
    if suspect.true_count:
        repaired = [repair_json(text) for text in documents.filter(suspect).to_pylist()]
        documents = pc.replace_with_mask(documents, suspect, pa.array(repaired, pa.string()))
    return documents.cast(pa.json_())
