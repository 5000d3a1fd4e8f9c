"""Regular expressions over a column of text."""

import pyarrow as pa
import pyarrow.compute as pc

_FIRST_LOOK = 64
_LONGEST_QUOTE = 60


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$", ignore_case=True)


def all_match(values: pa.Array, pattern: str) -> bool:
    # Most columns that fail do so at once.
    return not any(matches(part, pattern).false_count for part in (values[:_FIRST_LOOK], values))


def any_holds(values: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern, ignore_case=True)).as_py())


def longest(values: pa.Array) -> int:
    return pc.max(pc.binary_length(values)).as_py() or 0


def quoted(value: str) -> str:
    """A cell, as a message shows it."""
    return f"'{value}'" if len(value) <= _LONGEST_QUOTE else f"'{value[:_LONGEST_QUOTE]}…'"
