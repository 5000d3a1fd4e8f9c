"""The one type that can hold a column's values from all its hosts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.rows import arrow_type, as_json, as_text, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.infinity import keeping_infinity


def widen(parts: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """The parts in a common type. Where no other keeps every value, that is text."""
    # A part with no value fits any type, so it is ignored if another part has values.
    kinds = [part.type for part in parts if part.null_count < len(part)]
    kinds = kinds or [part.type for part in parts if part.type != pa.string()][:1]
    common = _narrowest(kinds)
    if common:
        with suppress(pa.ArrowInvalid):
            return [_without_loss(part, common) for part in parts]
    texts = [as_text(part) for part in parts]
    return (common == pa.float64() and _as_decimals(texts)) or texts


def as_json_values(parts: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """For documents, whose field is json in one batch and plain text or numbers in the next."""

    def encoded(chunk: pa.Array) -> pa.Array:
        return pc.if_else(chunk.is_valid(), as_json(chunk), None).cast(pa.json_())

    return [pa.chunked_array(list(map(encoded, part.chunks)), pa.json_()) for part in parts]


def _as_decimals(numbers: list[pa.ChunkedArray]) -> list[pa.ChunkedArray] | None:
    """A float counts as the number that it prints as."""
    text = pa.chunked_array([chunk for part in numbers for chunk in part.chunks], pa.string())
    if lost_values(text, decimals := cast_or_null(text, "decimal")):
        return None
    starts = accumulate(map(len, numbers), initial=0)
    return [decimals.slice(start, len(part)) for start, part in zip(starts, numbers, strict=False)]


def _narrowest(kinds: list[pa.DataType]) -> pa.DataType | None:
    names = {type_name(kind) for kind in kinds}
    if "decimal" in names and names <= {"integer", "decimal"}:
        return arrow_type("decimal", max(getattr(kind, "scale", 0) for kind in kinds))
    if len(names) == 1:
        return kinds[0]
    if "float" in names and names <= {"integer", "decimal", "float"}:
        return arrow_type("float")
    if names == {"date", "timestamp"}:
        return arrow_type("timestamp")
    if names == {"text", "binary"}:
        return arrow_type("binary")
    return None


def _without_loss(part: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Raises `ArrowInvalid` if a value would change."""
    if part.type == kind:
        return part
    if part.null_count == len(part):
        return pa.chunked_array([pa.nulls(len(part), kind)])
    if pa.types.is_integer(part.type) and pa.types.is_decimal(kind):
        return part.cast(arrow_type("decimal")).cast(kind)
    if pa.types.is_decimal(part.type) and pa.types.is_floating(kind):
        # Arrow rounds here silently, so check that each float prints as the same number.
        floats = as_text(part).cast(kind)
        if not floats.cast(pa.string()).cast(part.type).equals(part):
            raise pa.ArrowInvalid("A float cannot hold every digit")
        return floats
    return keeping_infinity(part, lambda finite: finite.cast(kind))
