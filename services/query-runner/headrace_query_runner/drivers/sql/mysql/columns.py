"""Maps MySQL's types to the API's. A type that is not listed is text."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo

import pyarrow as pa
import pyarrow.compute as pc
from pymysql.constants import FIELD_TYPE, FLAG
from sqlglot import exp

from headrace_query_runner.drivers.sql.mysql.client import Field
from headrace_query_runner.drivers.sql.mysql.rows import LARGEST_DECLARED_SCALE
from headrace_query_runner.drivers.sql.mysql.zones.uses import parsed
from headrace_query_runner.drivers.values.text_values import from_text, text_with_own_order
from headrace_query_runner.drivers.values.wire_rows import WireColumn
from headrace_query_runner.query.zone_names import offset_text
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import arrow_type
from headrace_shared.sql.analysis.parsed import aggregates
from headrace_shared.sql.binding.statements import Statement

_BINARY_CHARSET = 63

_NAMES = {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.BIT: "bit",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DECIMAL: "decimal",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.NEWDATE: "date",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.DATETIME: "datetime",
    FIELD_TYPE.TIMESTAMP: "timestamp",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.NULL: "null",
}
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year"), "integer"),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob"), "binary"),
    **dict.fromkeys(("longblob", "geometry", "point", "linestring", "polygon"), "binary"),
    "bit": "integer",
    "float": "float",
    "double": "float",
    "decimal": "decimal",
    "date": "date",
    "time": "time",
    "datetime": "timestamp",
    "timestamp": "timestamptz",
    "json": "json",
}


@dataclass(frozen=True)
class ResultFormat:
    """How a result's values are encoded, which depends on how the query was run."""

    clock: tzinfo = UTC
    """The time zone in which a TIMESTAMP is written."""
    rounds_floats: bool = False
    stores_bits: bool = False
    """The rows went through a cursor's table, so every BIT arrives as bits and not as digits."""
    may_store_digits: bool = False
    """A BIT may have been stored in that table as digits. See `copies_expressions`."""


def column_type(native_type: str) -> ColumnType:
    return _TYPES.get(native_type.lower(), "text")


def wire_column(field: Field, form: ResultFormat) -> WireColumn:
    of_strings = "binary" if field.charsetnr == _BINARY_CHARSET else "text"
    native = _NAMES.get(field.type_code, of_strings)
    convert: Callable[[pa.Array, Warn], pa.Array]
    if native == "bit":
        is_stored = form.stores_bits or (field.org_name and not field.flags & FLAG.BINARY)
        convert = functools.partial(_bits, field.length, bool(is_stored))
        if form.may_store_digits:
            convert = functools.partial(_stored_digits_or_bits, field.length)
    elif field.flags & (FLAG.ENUM | FLAG.SET) and native == "text":
        convert = text_with_own_order
    elif native == "timestamp":
        convert = functools.partial(_instants, form.clock)
    elif native == "float" and form.rounds_floats:
        convert = _rounded_floats
    else:
        scale = field.scale if field.scale <= LARGEST_DECLARED_SCALE else 0
        convert = functools.partial(_values, column_type(native), scale)
    return WireColumn(field.name, native, convert)


def _values(kind: ColumnType, scale: int, cells: pa.Array, warn: Warn) -> pa.Array:
    if kind == "binary":
        return cells
    return from_text(cells.cast(pa.string()), kind, warn, scale)


def _rounded_floats(cells: pa.Array, warn: Warn) -> pa.Array:
    if cells.null_count < len(cells):
        warn(
            Code.VALUES_LOST,
            "is rounded to six digits, because the server would not prepare the query. Cast it "
            "to double",
        )
    return _values("float", 0, cells, warn)


def _instants(clock: tzinfo, cells: pa.Array, warn: Warn) -> pa.Array:
    readings = _values("timestamp", 0, cells, warn)
    if clock is UTC:
        return readings.view(arrow_type("timestamptz"))
    offset = clock.utcoffset(None)
    zone = str(clock) if offset is None else offset_text(offset)
    earliest, latest = (
        pc.assume_timezone(readings, zone, ambiguous=choice, nonexistent=choice)
        for choice in ("earliest", "latest")
    )
    if not earliest.equals(latest):
        warn(
            Code.TWO_READINGS,
            f"holds a local time that occurs twice in {zone}, and the server does not say "
            "which it is. Select its `unix_timestamp`, or set `time_zone` to UTC",
        )
    return earliest.cast(arrow_type("timestamptz"))


def _bits(width: int, is_stored: bool, cells: pa.Array, warn: Warn) -> pa.Array:
    distinct = cells.dictionary_encode()
    readings = [
        [int.from_bytes(cell)] if is_stored else _bit_readings(cell, width)
        for cell in distinct.dictionary.to_pylist()
    ]
    if any(len(each) > 1 for each in readings):
        warn(Code.TWO_READINGS, "holds bits that the server may have sent as digits. Add 0 to it")
    numbers = pa.array([str(each[0]) for each in readings], pa.string())
    return from_text(numbers, "integer", warn).take(distinct.indices)


def _stored_digits_or_bits(width: int, cells: pa.Array, warn: Warn) -> pa.Array:
    """Digits that do not fit are stored as all ones."""
    for cell in cells.unique().drop_null().to_pylist():
        if cell.lstrip(b"\0").isdigit() or int.from_bytes(cell) == 2**width - 1:
            warn(Code.TWO_READINGS, "holds bits that the server may have misread. Add 0 to it")
    return _bits(width, True, cells, warn)


def _bit_readings(cell: bytes, width: int) -> list[int]:
    """The values that a cell may mean. Some expressions send bits and others digits, unmarked."""
    as_bits = int.from_bytes(cell)
    if not cell.isdigit() or (len(cell) > 1 and cell.startswith(b"0")):
        return [as_bits]
    may_be_bits = len(cell) == (width + 7) // 8 and as_bits < 2**width
    return [as_bits, int(cell)] if may_be_bits else [int(cell)]


def copies_expressions(statement: Statement) -> bool:
    """Whether MariaDB may turn a BIT into its digits, and store those as the bits.

    It does that to an expression that is selected beside a grand total, or in a rollup.
    """
    query = parsed(statement)
    return query is None or any(map(_copies, query.find_all(exp.Select)))


def _copies(select: exp.Select) -> bool:
    group = select.args.get("group")
    others = [each.unalias() for each in select.expressions if not any(aggregates(each, select))]
    has_totals = group.find(exp.Rollup) if group else len(others) < len(select.expressions)
    return bool(has_totals) and any(not isinstance(output, exp.Column) for output in others)
