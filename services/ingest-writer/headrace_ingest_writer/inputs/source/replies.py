"""The rows of a run's reply, as messages or grouped by host. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_ingest_writer.inputs.source.cursors import unusable
from headrace_ingest_writer.messages import SourceTypes
from headrace_shared.models.pipelines import Cursor, SourceInput
from headrace_shared.models.results import ColumnType
from headrace_shared.models.runs import RECORD_METADATA_KEY, RunRecord
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import arrow_type, as_text, encode_ndjson, type_name
from headrace_shared.rows.infinity import has_infinity

CURSOR_TYPES = ("integer", "decimal", "float", "date", "timestamp", "timestamptz", "text")
MAX_TEXT_BYTES = 2000  # PostgreSQL indexes no more than about 2,700


@dataclass(frozen=True)
class HostRows:
    """In the order of the cursor's column."""

    table: pa.Table | None = None
    values: Sequence[Any] = field(default_factory=list)
    came_in_order: bool = True


def read_run(reply: bytes) -> tuple[RunRecord, pa.Table]:
    table = pa.ipc.open_stream(reply).read_all()
    return RunRecord.model_validate_json(table.schema.metadata[RECORD_METADATA_KEY]), table


def messages_of(table: pa.Table) -> list[bytes]:
    """The API quotes decimals and large integers for JavaScript. A mapping needs numbers."""
    for position, column in enumerate(table.schema):
        if type_name(column.type) in ("integer", "decimal"):
            digits = as_text(table[position]).cast(arrow_type("json"))
            table = table.set_column(position, column.name, digits)
    return encode_ndjson(table).split(b"\n")[:-1]


def column_types(table: pa.Table) -> dict[str, tuple[ColumnType, int]]:
    """Leaves out text with no values, as some systems call any such column text."""
    return {
        name: (type_name(column.type), getattr(column.type, "scale", 0))
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.type not in (pa.string(), pa.null()) or column.null_count < len(column)
    }


def types_after(
    before: SourceTypes | None, given: SourceInput, run: RunRecord, table: pa.Table
) -> SourceTypes | None:
    """A column without values in this run keeps the type that it had."""
    if not table.num_rows:
        return before
    names = set(table.column_names)
    kept = {name: kind for name, kind in before.columns.items() if name in names} if before else {}
    return SourceTypes(kept | column_types(table), _time_zone(given, run))


def _time_zone(given: SourceInput, run: RunRecord) -> str | None:
    """The one that the source's own steps use."""
    zone = run.request.time_zone
    if zone == "local" and isinstance(given.source, Source) and not given.source.collection:
        [own, *others] = {host.time_zone for host in run.hosts} or {None}
        return own if own and not others and not own.startswith(("+", "-")) else zone
    return given.time_zone or (None if zone == "UTC" else zone)  # a run says UTC for none


def rows_by_host(
    run: RunRecord, table: pa.Table, cursor: Cursor, *, is_fleet: bool
) -> dict[str, HostRows]:
    """Raises `NeedsAction` if the cursor's column cannot be used."""
    if not table.num_rows:  # an API with nothing new gives no columns either
        return {}
    for needed in [cursor.column, *(cursor.key or []), *["_source"] * is_fleet]:
        if needed not in table.column_names:
            raise unusable(f"the result has no column '{needed}'")
    _check_values(table[cursor.column], cursor.column)
    if not is_fleet:
        return {run.hosts[0].host: _in_order(table, cursor.column)}
    labels = as_text(table["_source"]).combine_chunks().dictionary_encode(null_encoding="encode")
    hosts = labels.dictionary.to_pylist()
    if not set(hosts) <= {host.host for host in run.hosts}:
        raise unusable("`_source` must reach the result unchanged, to identify each row's host")
    if not _ascends(labels.indices):
        table = table.take(pc.sort_indices(labels.indices))
    by_host, start = {}, 0
    for host, count in zip(hosts, labels.indices.value_counts().field("counts"), strict=True):
        by_host[host] = _in_order(table.slice(start, count.as_py()), cursor.column)
        start += count.as_py()
    return by_host


def _check_values(values: pa.ChunkedArray, name: str) -> None:
    if pc.any(values.is_null(nan_is_null=True)).as_py():
        raise unusable(f"'{name}' is null or NaN in a row. Leave such rows out")
    if (kind := type_name(values.type)) not in CURSOR_TYPES:
        raise unusable(f"'{name}' is {kind}, and must be a number, a date, a timestamp or text")
    # No later row could have a higher value.
    if has_infinity(values) or (kind == "float" and pc.any(pc.is_inf(values)).as_py()):
        raise unusable(f"'{name}' is infinite in a row. Leave such rows out")
    if kind == "text" and pc.max(pc.binary_length(values)).as_py() > MAX_TEXT_BYTES:
        raise unusable(f"'{name}' is longer than {MAX_TEXT_BYTES:,} bytes in a row")


def _in_order(table: pa.Table, column: str) -> HostRows:
    came_in_order = _ascends(table[column])
    table = table if came_in_order else table.sort_by(column)
    return HostRows(table, table[column].to_pylist(), came_in_order)


def _ascends(values: pa.Array | pa.ChunkedArray) -> bool:
    return not pc.any(pc.greater(values[:-1], values[1:])).as_py()
