"""A column of text as dates or times, under each order of day and month that all its values fit."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Readings, fitting
from headrace_query_runner.files.inference.distinct import blocks_of, in_blocks
from headrace_query_runner.files.inference.patterns import all_match, any_contains
from headrace_shared.rows import arrow_type
from headrace_shared.rows.strings import concatenate

LOOKS_LIKE_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|(?:\d\d?[-/. ]\w{1,9}\.?[-/. ]|[a-z]{3,9}\.? \d\d?,? )"
    r"\d\d(?:\d\d)?)(?:[T, ].*)?"
)

_ZONE = r"Z|[-+]\d\d(?::?\d\d)?"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d{1,6})?)?)"
    rf"[ \x{{202f}}]?(?P<half>[aApP][mM])? ?(?P<zone>{_ZONE}|UTC)?"
)
_PARTS = (
    r"(?P<first>\d{1,4})[-/.](?P<second>\w{1,9})[-/.](?P<third>\d{1,4})(?:(?:T|,? +)(?P<clock>.+))?"
)
# 31 Jan 2026 and Jan 31, 2026, each rewritten with its year first, or last if that has two digits.
_NAMED_MONTHS = {
    r"^(\d\d?)[ -]([A-Za-z]{3,9})\.?[ -](\d{4})\b": r"\3-\2-\1",
    r"^([A-Za-z]{3,9})\.? (\d\d?),? (\d{4})\b": r"\3-\1-\2",
    r"^(\d\d?) ([A-Za-z]{3,9})\.? (\d\d)\b": r"\1-\2-\3",
    r"^([A-Za-z]{3,9})\.? (\d\d?), (\d\d)\b": r"\2-\1-\3",
}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: f"{number:02}"
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": "09"}


def date_readings(values: pa.Array, order: str | None, century_start: int | None) -> Readings:
    """Keyed by order, or by "" where that makes no difference. Empty if they are text.

    A year of two digits is read only with a `century_start`.
    """
    if all_match(values, f"{_ISO_DATE}(?:{_ISO_CLOCK}(?:{_ZONE})?)?"):
        return fitting({"": _from_iso(pa.chunked_array([values]))})
    # 1:30 alone is as likely a duration or a ratio.
    if all_match(values, r"(?:\d\d:\d\d|\d:\d\d(?::\d\d|.?[ap]m)).*"):
        return fitting({"": _times(values)})
    if not all_match(values, LOOKS_LIKE_DATE):
        return {}
    has_points = all_match(values, r"\d+\.\d+\..*")
    if any_contains(values, r"^(?:\d\d?[ -])?[a-z]{3}"):
        values = in_blocks(_with_year_at_an_end, values).combine_chunks()
    if not all_match(values, f"(?-i:{_PARTS})"):
        return {}
    if all_match(values, r"\d{4}[-/.].*"):
        return fitting({"": _in_order(values, "ymd", None)})
    names_months = all_match(values, r"\d+[-/.][a-z]+[-/.].*")
    if (names_months and order != "ymd") or (has_points and not order):
        return fitting({"": _in_order(values, "dmy", century_start)})
    orders = [order] if order else ["dmy", "mdy", "ymd"]
    return fitting({each: _in_order(values, each, century_start) for each in orders})


def _with_year_at_an_end(values: pa.Array) -> pa.Array:
    for pattern, rewritten in _NAMED_MONTHS.items():
        values = pc.replace_substring_regex(values, pattern, rewritten)
    return values


def _in_order(values: pa.Array, order: str, century_start: int | None) -> pa.Array | None:
    blocks = []
    for block in blocks_of(values):
        blocks.append(iso := _as_iso(block, order, century_start))
        if iso is None or iso.null_count:
            return None
    return _from_iso(pa.chunked_array(blocks))


def _as_iso(values: pa.Array, order: str, century_start: int | None) -> pa.Array | None:
    *written, clocks = pc.extract_regex(values, f"^{_PARTS}$").flatten()
    field = dict(zip(order, written, strict=True))
    years = field["y"]
    if century_start:
        century = pa.array(str(year) for year in range(century_start, century_start + 100))
        in_century = pc.index_in(years, pc.utf8_slice_codeunits(century, 2))
        years = pc.coalesce(century.take(in_century), years)
    if not all_match(years, r"\d{4}"):
        return None
    known = pc.index_in(pc.ascii_lower(field["m"]), pa.array(_MONTH_NUMBERS))
    months = pa.array(_MONTH_NUMBERS.values()).take(known)
    clocks = pc.if_else(pc.equal(clocks, ""), "", concatenate("T", _iso_clocks(clocks)))
    return concatenate(years, "-", months, "-", pc.ascii_lpad(field["d"], 2, "0"), clocks)


def _iso_clocks(clocks: pa.Array) -> pa.Array:
    """Null for a value that is not a time of day."""
    clocks = pc.replace_substring_regex(clocks, r"(\.\d{6})0+", r"\1")
    hours, rest, half, zone = pc.extract_regex(clocks, f"^{_CLOCK}$").flatten()
    hours, half = hours.cast(pa.int64()), pc.ascii_lower(half)
    in_half = pc.if_else(pc.equal(hours, 12), 0, pc.if_else(pc.less(hours, 12), hours, None))
    from_halves = pc.add(in_half, pc.if_else(pc.equal(half, "pm"), 12, 0))
    hours = pc.if_else(pc.equal(half, ""), hours, from_halves).cast(pa.string())
    return concatenate(pc.ascii_lpad(hours, 2, "0"), rest, pc.replace_substring(zone, "UTC", "Z"))


def _times(values: pa.Array) -> pa.Array | None:
    iso = in_blocks(lambda block: concatenate("1970-01-01T", _iso_clocks(block)), values)
    stamps = _from_iso(iso)
    if stamps is None or stamps.null_count or stamps.type != arrow_type("timestamp"):
        return None
    return stamps.cast(arrow_type("time"))


def _from_iso(iso: pa.ChunkedArray) -> pa.Array | None:
    """None for 30 February, and for a column in which only some values have a zone."""
    if any_contains(iso, rf":\d\d(?:\.\d+)?(?:{_ZONE})$"):
        kind = arrow_type("timestamptz")
    else:
        kind = arrow_type("timestamp" if any_contains(iso, ":") else "date")
    try:
        return iso.cast(kind).combine_chunks()
    except pa.ArrowInvalid:
        return None
