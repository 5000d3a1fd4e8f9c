"""Rows as NDJSON. Deletes need requests of their own."""

import functools
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec

from headrace_ingest_writer.mapping.rows import MappedRows
from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.sinks.batch import Layout, Rows

DELETES: Layout = {"method": "DELETE"}

_encode_lines = msgspec.json.Encoder().encode_lines
_decode_key = msgspec.json.Decoder(tuple[Any, ...], float_hook=Decimal).decode


def encode(rows: MappedRows, messages: Sequence[Message]) -> list[Rows]:
    row_type = _row_type(tuple(column.name for column in rows.columns))
    objects = list(map(row_type, *rows.values)) if rows.values else [row_type()] * rows.count
    if not rows.actions:
        return [Rows(_encode_lines(objects), messages)]
    groups = zip(_in_three_requests(rows), (DELETES, None, DELETES), strict=True)
    return [
        Rows(_encode_lines([objects[row] for row in group]), [messages[r] for r in group], layout)
        for group, layout in groups
        if group
    ]


def _in_three_requests(rows: MappedRows) -> tuple[list[int], list[int], list[int]]:
    """Deletes, writes, and deletes of rows just written. Each key ends as its last event says.

    A request for each unbroken series of events would be one for every other row.
    """
    by_name = dict(zip((column.name for column in rows.columns), rows.values, strict=True))
    parts = zip(*(by_name[name] for name in rows.table.key), strict=True)
    # Decoded again, so that 1.0 and 1.00 are one key.
    keys = [_decode_key(msgspec.json.encode(each)) for each in parts]
    writes = [row for row in range(rows.count) if row not in rows.actions]
    last_write = {keys[row]: row for row in writes}
    late = {row for row in rows.actions if last_write.get(keys[row], row) < row}
    return sorted(rows.actions.keys() - late), writes, sorted(late)


@functools.lru_cache(maxsize=1024)
def _row_type(names: tuple[str, ...]) -> Any:
    attributes = {f"column_{number}": name for number, name in enumerate(names)}
    return msgspec.defstruct("Row", list(attributes), rename=attributes, gc=False)
