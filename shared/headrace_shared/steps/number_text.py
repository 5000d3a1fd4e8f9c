"""Numeric comparison of numbers that are kept as text because no numeric type can hold them.

Such columns are rare, so a Python object for each distinct value is affordable.
"""

from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

_FLOAT_EXPONENTS = 400  # beyond these, a number written in full could be of any length


def ranks(*columns: pa.ChunkedArray) -> list[pa.ChunkedArray] | None:
    """Integers that compare as the numbers do. None if any value is not a number."""
    spellings = pa.chunked_array([column.unique() for column in columns]).unique().drop_null()
    try:
        keys = [_key(Decimal(text)) for text in spellings.to_pylist()]
    except InvalidOperation:
        return None
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    by_spelling = pa.array([rank_of[key] for key in keys], pa.int64())
    return [by_spelling.take(pc.index_in(column, spellings)) for column in columns]


def in_one_spelling(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Equal text for equal numbers, so 1.10 is 1.1. Any other text stays as it is."""
    spellings = column.unique().drop_null()
    shortest = pa.array(map(_shortest, spellings.to_pylist()), pa.string())
    return shortest.take(pc.index_in(column, spellings))


def _key(number: Decimal) -> tuple[bool, Decimal]:
    """NaN comes last, as in PostgreSQL."""
    return number.is_nan(), Decimal(0) if number.is_nan() else number


def _shortest(text: str) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    if abs(number.adjusted()) > len(text) + _FLOAT_EXPONENTS:
        return text
    in_full = f"{number:f}" if number else "0"
    return in_full.rstrip("0").rstrip(".") if "." in in_full else in_full
