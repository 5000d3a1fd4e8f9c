"""`infinity` and `-infinity` among dates and timestamps.

They are stored as DuckDB stores them, as the largest tick count and its negation. So they sort
and compare correctly in Arrow and in the sandbox, and only a conversion has to handle them.
"""

from collections.abc import Callable
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = pa.Array | pa.ChunkedArray

_SPELLINGS = ("-infinity", "infinity")


def has_infinity(values: Values) -> bool:
    """False for a column of any other type."""
    if not (pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)):
        return False
    ticks, limit = ticks_of(values), _limit(values.type)
    extremes = pc.min_max(ticks).as_py()
    if extremes["min"] is None or -limit < extremes["min"] <= extremes["max"] < limit:
        return False
    return bool(pc.any(_signs(values).is_valid()).as_py())


def without_infinity(values: Values) -> Values:
    """Replaces each infinity with null."""
    return pc.if_else(_signs(values).is_valid(), None, values) if has_infinity(values) else values


def keeping_infinity(values: Values, convert: Callable[[Values], Values]) -> Values:
    """Converts the finite values to dates, timestamps or text, and carries the others over."""
    if not has_infinity(values):
        return convert(values)
    return _with_infinity(convert(without_infinity(values)), _signs(values))


def parsing_infinity(text: Values, parse: Callable[[Values], Values]) -> Values:
    """Parses text as dates or timestamps. `parse` gets null for `infinity` and `-infinity`."""
    signs = pc.index_in(text, pa.array(_SPELLINGS))
    if signs.null_count == len(signs):
        return parse(text)
    return _with_infinity(parse(pc.if_else(signs.is_valid(), None, text)), signs)


def ticks_of(values: Values) -> Values:
    return values.cast(_tick_type(values.type))


def _signs(values: Values) -> Values:
    """0 for `-infinity`, 1 for `infinity`, and null for any other value."""
    return pc.index_in(ticks_of(values), _infinite_ticks(values.type))


def _with_infinity(finite: Values, signs: Values) -> Values:
    kind = finite.type
    infinite = pa.array(_SPELLINGS) if kind == pa.string() else _infinite_ticks(kind).view(kind)
    return pc.coalesce(infinite.take(signs), finite)


def _infinite_ticks(kind: pa.DataType) -> pa.Array:
    return pa.array([-_limit(kind), _limit(kind)], _tick_type(kind))


def _tick_type(kind: pa.DataType) -> pa.DataType:
    return pa.int32() if kind.bit_width == 32 else pa.int64()


def _limit(kind: pa.DataType) -> int:
    return int(2 ** (kind.bit_width - 1) - 1)
