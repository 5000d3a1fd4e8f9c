"""Matching a column of text against patterns, and the spellings of a missing value."""

import pyarrow as pa
import pyarrow.compute as pc

NO_VALUE_ERRORS = ("#N/A", "#DIV/0!", "#NUM!", "#NULL!")
"""The spreadsheet errors that mean "no result". The others mean a broken formula."""

NO_VALUE = "|".join(
    [
        *NO_VALUE_ERRORS,
        r"n/?a|n\.[ad]\.?|k\.a\.|nan|nat|null|none|nil|missing|not available|no data",
        r"[(<\[](?:n/?a|null|none|blank|empty)[)>\]]|\\N|#NV|-{1,3}|\.{1,3}",
        "[?…\N{EN DASH}\N{EM DASH}]",
    ]
)
"""Null only in a column of another type. In text they can be words, such as NA for Namibia."""

_QUICK_CHECK_SIZE = 64
_MAX_QUOTED_LENGTH = 60


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$", ignore_case=True)


def all_match(values: pa.Array, pattern: str) -> bool:
    # Most columns that fail do so in their first values.
    return not any(
        matches(part, pattern).false_count for part in (values[:_QUICK_CHECK_SIZE], values)
    )


def any_contains(values: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern, ignore_case=True)).as_py())


def share_matching(values: pa.Array | pa.ChunkedArray, pattern: str) -> float:
    return pc.mean(matches(values, pattern)).as_py() or 0


def longest(values: pa.Array) -> int:
    return pc.max(pc.binary_length(values)).as_py() or 0


def quoted(value: str) -> str:
    """A cell, as a message shows it."""
    return f"'{value}'" if len(value) <= _MAX_QUOTED_LENGTH else f"'{value[:_MAX_QUOTED_LENGTH]}…'"
