"""Which of a Parquet file's columns need more precision than microseconds.

An INT96 timestamp has nanoseconds in any year. Arrow reads it as microseconds in any year, or as
nanoseconds from 1677 to 2262, so only the values can tell which reading keeps them.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headrace_shared.rows.strings import concatenate

_MAX_MICROSECONDS = (2**63 - 1) // 1000 - 1  # that fit in 64 bits as nanoseconds


@dataclass
class Precision:
    has_nanoseconds: bool = False
    has_far_years: bool = False
    has_fine_durations: bool = False


def precisions(path: Path, file: pq.ParquetFile) -> dict[int, Precision]:
    """By a column's position. Most files have no column that needs this scan."""
    stored = iter(file.schema)
    suspects = []
    for position, field in enumerate(file.schema_arrow):
        leaves = [(leaf.type, next(stored)) for leaf in _leaves(pa.nulls(0, field.type))]
        if any(kind == pa.duration("ns") or leaf.physical_type == "INT96" for kind, leaf in leaves):
            suspects.append(position)
    if not suspects:
        return {}
    status = path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _scanned(path, tuple(suspects), version)


def exact_text(coarse: pa.ChunkedArray, fine: pa.ChunkedArray) -> pa.ChunkedArray:
    """One INT96 column, read in both units, as text with all nine places."""
    text = pc.replace_substring(coarse.cast(pa.timestamp("us")).cast(pa.string()), " ", "T")
    places = pc.ascii_lpad(_remainders(coarse, fine).cast(pa.string()), 3, "0")
    return concatenate(text, places, "Z" if coarse.type.tz else "")


@lru_cache(maxsize=64)
def _scanned(path: Path, positions: tuple[int, ...], version: Hashable) -> dict[int, Precision]:
    found = {position: Precision() for position in positions}
    readings = _batches(path, positions, "us"), _batches(path, positions, "ns")
    for coarse, fine in zip(*readings, strict=True):
        for position, *columns in zip(positions, coarse, fine, strict=True):
            for leaves in zip(*map(_leaves, columns), strict=True):
                _add(found[position], *leaves)
    return found


def _batches(path: Path, positions: tuple[int, ...], unit: str) -> Iterator[list[pa.Array]]:
    with pq.ParquetFile(path, coerce_int96_timestamp_unit=unit, pre_buffer=False) as file:
        names = file.schema_arrow.names
        # Arrow cannot select columns by name if names repeat or contain a dot.
        by_name = len(set(names)) == len(names) and not any("." in name for name in names)
        for batch in file.iter_batches(
            columns=[names[at] for at in positions] if by_name else None
        ):
            yield [batch.column(names[at] if by_name else at) for at in positions]


def _add(precision: Precision, coarse: pa.Array, fine: pa.Array) -> None:
    if coarse.type != fine.type:
        precision.has_nanoseconds |= pc.not_equal(_remainders(coarse, fine), 0).true_count > 0
        is_far = pc.greater(pc.abs(coarse.cast(pa.int64())), _MAX_MICROSECONDS)
        precision.has_far_years |= is_far.true_count > 0
    elif fine.type == pa.duration("ns"):
        cut = fine.cast(pa.duration("us"), safe=False).cast(fine.type)
        precision.has_fine_durations |= pc.not_equal(cut, fine).true_count > 0


def _remainders(coarse: pa.Array, fine: pa.Array) -> pa.Array:
    """For a far year both sides overflow alike, so their difference is still right."""
    return pc.subtract(fine.cast(pa.int64()), pc.multiply(coarse.cast(pa.int64()), 1000))


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(values.storage)
    elif pa.types.is_struct(kind):
        for member in values.flatten():
            yield from _leaves(member)
    elif kind.num_fields:
        yield from _leaves(values.values)
    else:
        yield values
