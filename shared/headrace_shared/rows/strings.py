"""Arrow string operations that the encoders share."""

import pyarrow as pa
import pyarrow.compute as pc


def concatenate(*parts: pa.Array | str) -> pa.Array:
    """Join the parts of each row. A row with a null part is null."""
    typed = [pa.scalar(part, pa.string()) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*typed, pa.scalar("", pa.string()))


def offsets_of(strings: pa.Array) -> pa.Array:
    """Where each value starts in the array's data buffer, and where the last one ends."""
    buffers = [None, strings.buffers()[1]]
    return pa.Array.from_buffers(pa.int32(), len(strings) + 1, buffers, offset=strings.offset)


def bytes_of(strings: pa.Array) -> pa.Buffer:
    """All the values end to end, without a copy."""
    data = strings.buffers()[2]
    if len(strings) == 0 or data is None:
        return pa.py_buffer(b"")
    offsets = offsets_of(strings)
    return data[offsets[0].as_py() : offsets[-1].as_py()]


def matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Replaces each value that does not fully match the pattern with null."""
    return only_where(pc.match_substring_regex(text, f"^(?:{pattern})$"), text)


def only_where(condition: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(condition, values, None)
