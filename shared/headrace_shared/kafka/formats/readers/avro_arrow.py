"""From flat Avro records straight to Arrow, which spares a stream the way through JSON."""

from collections.abc import Collection
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.kafka.formats import values
from headrace_shared.kafka.formats.readers.avro_types import Plan
from headrace_shared.rows import arrow_type
from headrace_shared.rows.convert.temporal import fits_calendar

_DAY_MICROSECONDS = 86_400 * 10**6
_PLAIN_TYPES = ("boolean", "integer", "float", "decimal", "text", "binary")


def are_flat(members: Collection[Plan]) -> bool:
    return all(each.ticks_per_day or each.type.type in _PLAIN_TYPES for each in members)


def to_arrow(members: dict[str, Plan], records: list[Any]) -> list[pa.Array] | None:
    """Takes the records as fastavro read them. None if a value does not fit its column."""
    try:
        return [_array(plan, list(map(itemgetter(key), records))) for key, plan in members.items()]
    except (pa.ArrowException, ValueError, OverflowError, LookupError):
        return None


def _array(plan: Plan, read: list[Any]) -> pa.Array:
    kind = arrow_type(plan.type.type, plan.type.scale or 0)
    if plan.ticks_per_day:
        return _times(pa.array(read, pa.int64()), plan.ticks_per_day, kind)
    if (convert := plan.convert) and convert is not values.double:  # Arrow needs no text for NaN
        read = [None if each is None else convert(each) for each in read]
    return pa.array(read, kind)


def _times(ticks: pa.Array, ticks_per_day: int, kind: pa.DataType) -> pa.Array:
    if not fits_calendar(ticks, ticks_per_day):
        raise OverflowError
    if pa.types.is_date(kind):
        return ticks.cast(pa.int32()).cast(kind)
    return pc.multiply(ticks, _DAY_MICROSECONDS // ticks_per_day).cast(kind)
