"""Counts the values in JSON without parsing it.

A count stops soon after `limit`. For invalid JSON it covers at least what a parser would read.
"""

import codecs
from collections.abc import Iterator
from typing import Any

SLICE_BYTES = 64 * 1024

_SPACE = b" \t\r\n"
_DEPTH_CHANGES = bytes((byte in b"[{") - (byte in b"]}") & 0xFF for byte in range(256))


def count_values(body: bytes, limit: int) -> int:
    """Counts at every depth. An empty list or object counts as two, as it uses more memory."""
    if (upper_bound := _value_marks(body)) < limit:
        return 1 + upper_bound
    count = 1
    for text in _outside_strings(body, dropped=b""):
        if (count := count + _value_marks(text)) > limit:
            break
    return count


def count_messages(body: bytes, limit: int) -> int:
    """The items of an array, or the values of NDJSON. A bare number or word counts by its bytes."""
    if len(body) <= limit:
        return len(body)
    count, depth, level = 0, 0, None
    for text in _outside_strings(body.removeprefix(codecs.BOM_UTF8), dropped=_SPACE + b","):
        if not text:
            continue
        level = int(text.startswith(b"[")) if level is None else level
        changes = _as_array(text.translate(_DEPTH_CHANGES)).view("int8")
        depths_after = changes.cumsum(dtype="int32") + depth
        count += int(((depths_after - changes == level) & (changes >= 0)).sum())
        depth = int(depths_after[-1])
        if count > limit:
            break
    return count


def _value_marks(text: bytes) -> int:
    return sum(map(text.count, b",[{"))


def _outside_strings(body: bytes, dropped: bytes) -> Iterator[bytes]:
    """Yields the body in slices, with each string reduced to its closing quote."""
    quotes_before, escape = 0, b""
    for start in range(0, len(body), SLICE_BYTES):
        text = (escape + body[start : start + SLICE_BYTES]).replace(b"\\\\", b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        characters = _as_array(text.replace(b'\\"', b"").translate(None, dropped))
        if len(characters):
            is_in_string = ((characters == ord('"')).cumsum(dtype="uint8") + quotes_before) & 1
            quotes_before = int(is_in_string[-1])
            yield characters[is_in_string == 0].tobytes()


def _as_array(text: bytes) -> Any:
    import numpy as np  # imported late, as only a large body needs it

    return np.frombuffer(text, np.uint8)
