"""Finds a column's distinct values, and converts them, without many copies of a large column."""

import itertools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headrace_shared.rows.strings import bytes_of, offsets_of

_BLOCK_VALUES = 65_536
_ROWS_PER_GROUP = 250_000
_MAX_GROUPS = 16
_SAMPLE_SIZE = 20_000


def distinct_values(text: pa.ChunkedArray) -> tuple[pa.Array, pa.ChunkedArray]:
    """The values in the order of their first rows, and each row's position among them."""
    if len(text) <= _ROWS_PER_GROUP or _has_few_values(text):
        encoded = pc.dictionary_encode(text)
        distinct = encoded.chunks[-1].dictionary if encoded.chunks else pa.array([], pa.string())
        return distinct, pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32())
    first_rows = _first_rows(text)
    is_first = first_rows == np.arange(len(text), dtype=np.int32)
    positions = _positions(first_rows, is_first, text)
    del first_rows
    return filtered(text, pa.array(is_first)).combine_chunks(), positions


def filtered(values: pa.ChunkedArray, mask: pa.Array) -> pa.ChunkedArray:
    """Copies only the chunks that lose a row."""
    chunks = []
    for chunk, start in zip(values.chunks, _starts(values), strict=False):
        kept = mask.slice(start, len(chunk))
        chunks.append(chunk.filter(kept) if kept.false_count else chunk)
    return pa.chunked_array(chunks, values.type)


def in_blocks(convert: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.ChunkedArray:
    """For a conversion of several steps, each of which would otherwise copy all the values."""
    return pa.chunked_array(list(map(convert, blocks_of(values))))


def blocks_of(values: pa.Array) -> list[pa.Array]:
    return [values.slice(at, _BLOCK_VALUES) for at in range(0, max(len(values), 1), _BLOCK_VALUES)]


def _has_few_values(text: pa.ChunkedArray) -> bool:
    """Estimated from how often a sample repeats itself. A wrong guess costs only time or memory."""
    is_sampled = np.zeros(len(text), bool)
    is_sampled[np.random.default_rng(0).integers(len(text), size=_SAMPLE_SIZE)] = True
    counts = pc.value_counts(text.filter(is_sampled)).field("counts").to_numpy()
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    return bool(len(counts) + once * (once - 1) / (2 * (twice + 1)) < _ROWS_PER_GROUP)  # Chao1


def _first_rows(text: pa.ChunkedArray) -> NDArray[np.int32]:
    """For each row, the first row with its value, or -1 if it is null.

    Arrow's hash table takes up to 160 bytes a value, so it gets one group of values at a time.
    """
    count = min(len(text) // _ROWS_PER_GROUP + 1, _MAX_GROUPS)
    groups = np.concatenate([_byte_sums(chunk) for chunk in text.chunks]) % count
    groups[text.is_null().to_numpy()] = count
    first_rows = np.full(len(text), -1, np.int32)
    for group in range(count):
        is_member = groups == group
        rows = np.flatnonzero(is_member)
        codes = text.filter(is_member).combine_chunks().dictionary_encode().indices.to_numpy()
        # Codes are given in order, so the highest so far rises at each value's first row.
        is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
        first_rows[rows] = rows[is_new][codes]
    return first_rows


def _byte_sums(text: pa.Array) -> NDArray[np.uint8]:
    """A cheap hash. An uneven one only makes a group larger."""
    if len(text) == 0:
        return np.zeros(0, np.uint8)
    running = np.zeros(len(data := bytes_of(text)) + 1, np.uint8)
    np.cumsum(np.frombuffer(data, np.uint8), dtype=np.uint8, out=running[1:])
    offsets = offsets_of(text).to_numpy()
    sums: NDArray[np.uint8] = np.diff(running[offsets - offsets[0]])
    return sums


def _positions(
    first_rows: NDArray[np.int32], is_first: NDArray[np.bool_], text: pa.ChunkedArray
) -> pa.ChunkedArray:
    """In the text's own small chunks, so that values taken by them fit the memory that it frees."""
    counts = np.cumsum(is_first, dtype=np.int32)
    parts = (first_rows[start:end] for start, end in itertools.pairwise(_starts(text)))
    return pa.chunked_array([pa.array(counts[rows] - 1, mask=rows < 0) for rows in parts])


def _starts(values: pa.ChunkedArray) -> list[int]:
    """Where each chunk starts, and where the last one ends."""
    return list(itertools.accumulate(map(len, values.chunks), initial=0))
