"""Checking text before Arrow reads it."""

import pyarrow as pa
import pyarrow.compute as pc


def matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Null in place of each value that is not wholly of the pattern."""
    return only_where(pc.match_substring_regex(text, f"^(?:{pattern})$"), text)


def only_where(condition: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(condition, values, None)
