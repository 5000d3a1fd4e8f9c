"""The parts of a preview's reply, for msgspec: pydantic would round a decimal's digits. No I/O."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.mapping.metadata import message_time
from headrace_ingest_writer.mapping.rows import OMITTED, MappedRows, RowProblem
from headrace_ingest_writer.mapping.table import Table
from headrace_ingest_writer.messages import KafkaMessage, Message
from headrace_ingest_writer.previews.models import DestinationColumn, PreviewMessage
from headrace_ingest_writer.previews.samples import Samples
from headrace_shared.kafka.headers import header_values
from headrace_shared.models.results import ColumnType

LARGEST_JSON_INTEGER = 2**53


def mapped_rows(mapper: Mapper, samples: Samples, shaped: DecodedMessages) -> dict[str, Any]:
    """The fields of `Preview`. `shaped` is what the steps made of the decoded samples."""
    shaped = shaped.with_details() if mapper.metadata else shaped
    mapped, indexes = mapper.map(shaped.texts, shaped.details), samples.indexes
    left_out = mapped.left_out
    return _rows(mapped.rows) | {
        "row_messages": [index for row, index in enumerate(indexes) if row not in left_out],
        "problems": [
            replace(problem, row=indexes[row])
            for row, found in mapped.problems.items()
            for problem in found
        ],
        "skipped": sorted(_tombstones(samples) | {indexes[row] for row in mapped.skipped}),
        "filtered": sorted(indexes[row] for row in mapped.filtered),
    }


def no_rows(
    table: Table, misfits: Sequence[str], samples: Samples, shaped: DecodedMessages
) -> dict[str, Any]:
    """The same fields for a mapping that does not fit, with all that is known without one."""
    details = dict(zip(samples.indexes, shaped.details, strict=False))  # plain JSON has none
    return _rows(MappedRows(table, [], [], 0, {})) | {
        "row_messages": [],
        "problems": [
            *(RowProblem(f"the mapping does not fit the table: {reason}") for reason in misfits),
            *(RowProblem(each.problem, index) for index, each in details.items() if each.problem),
        ],
        "skipped": sorted(_tombstones(samples)),
        "filtered": [index for index, each in details.items() if each.is_filtered],
    }


def messages_read(samples: Samples) -> list[PreviewMessage]:
    decoded = samples.decoded.with_details()
    texts = dict(zip(samples.indexes, decoded.texts, strict=True))
    details = dict(zip(samples.indexes, decoded.details, strict=True))
    return [
        _message(message, texts.get(index), details.get(index) or MessageDetails.of(message))
        for index, message in enumerate(samples.messages)
    ]


def destination_columns(table: Table) -> list[DestinationColumn]:
    return [
        DestinationColumn(
            name=column.name,
            type=column.type.name,
            nullable=column.nullable,
            has_default=column.has_default,
            generated=column.is_filled,
            key=column.name in table.key,
            mapping_types=[] if column.is_filled else list(column.type.mapping_types),
        )
        for column in table.columns
    ]


def _rows(rows: MappedRows) -> dict[str, Any]:
    types = {column.name: column.type.api_type for column in rows.columns}
    by_row = [
        {name: values[row] for name, values in zip(types, rows.values, strict=True)}
        for row in range(rows.count)
    ]
    return {
        "columns": [{"name": name, "type": kind} for name, kind in types.items()],
        "rows": [[_api_value(row[name], kind) for name, kind in types.items()] for row in by_row],
        "actions": [rows.actions.get(row, "write") for row in range(rows.count)],
        "omitted": [[name for name, value in row.items() if value is OMITTED] for row in by_row],
    }


def _api_value(value: object, kind: ColumnType) -> object:
    """The API returns decimals and very large integers as strings."""
    text = "null" if value is OMITTED else msgspec.json.encode(value).decode()
    if text == "null":
        return None
    if kind == "decimal" or (kind == "integer" and abs(int(text)) > LARGEST_JSON_INTEGER):
        return text.strip('"')
    return value


def _tombstones(samples: Samples) -> set[int]:
    return set(range(len(samples.messages))).difference(samples.indexes)


def _message(message: Message, text: bytes | None, details: MessageDetails) -> PreviewMessage:
    is_from_kafka = isinstance(message, KafkaMessage)
    return PreviewMessage(
        text=text.decode(errors="backslashreplace") if text else None,
        partition=details.partition,
        offset=details.offset,
        timestamp=message_time(details.timestamp_ms),
        key=None if details.key is None else details.key.decode(errors="backslashreplace"),
        headers=header_values(details.headers or ()) if is_from_kafka else None,
    )
