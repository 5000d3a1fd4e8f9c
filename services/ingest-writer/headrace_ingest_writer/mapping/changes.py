"""What Debezium's change events mean for a table."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.fields import Fields
from headrace_shared.kafka.decoding import DECODE_ERRORS
from headrace_shared.models.sources.steps import Derive, Drop, Rename, Select, Step

OPERATION = "_op"
NEW_KEY_HEADER = "__debezium.newkey"
DELETE_UNMARKED = (
    "the event deletes its row, and without `_op` it would look like a new row in the table. Give "
    "the table a text column for `_op` and map it, or write to an upsert table"
)

_DELETE = Raw(b'"delete"')
_OPERATIONS = Fields({OPERATION})


def mark_deletes(texts: Sequence[bytes], details: Sequence[MessageDetails]) -> None:
    """Call this before any step, which could drop or rename `_op`."""
    for operation, each in zip(_OPERATIONS.find(texts)[0][OPERATION], details, strict=True):
        each.deletes = operation == _DELETE


def shows_operation(paths: Collection[str | None], steps: Sequence[Step]) -> bool:
    """Whether a row can show that it is a delete. The path None is the message."""
    showing = {OPERATION}
    for step in steps:
        match step:
            case Rename() if step.column in showing:
                showing = showing - {step.column} | {step.to}
            case Derive() if any(name in step.expression for name in showing):
                showing.add(step.column)
            case Drop():
                showing -= set(step.columns)
            case Select():
                showing &= set(step.columns)
    return any(reads(paths, name) for name in showing)


def is_inside(path: str | None, field: str) -> bool:
    return path is not None and f"{path}.".startswith(f"{field}.")


def reads(paths: Collection[str | None], field: str) -> bool:
    """The path None is the message."""
    return any(path is None or is_inside(path, field) or is_inside(field, path) for path in paths)


def why_unwritable(unchanged: Sequence[str], paths: Collection[str | None]) -> str | None:
    """Null would overwrite the value that the event leaves out."""
    for name in unchanged:
        if reads(paths, name):
            return (
                f"the event leaves out the value of '{name}', which is large and did not change. "
                "Leave that field out of the mapping, or have later events carry it with REPLICA "
                "IDENTITY FULL on the source table"
            )
    return None


def is_one_key_change(delete: MessageDetails, insert: MessageDetails) -> bool:
    """Debezium sends a change of key as two events, each with the other's key in a header."""
    new_key = dict(delete.headers or ()).get(NEW_KEY_HEADER)
    old_key = dict(insert.headers or ()).get("__debezium.oldkey")
    return delete.deletes and _is_same(new_key, insert.key) and _is_same(old_key, delete.key)


def _is_same(header: bytes | None, key: bytes | None) -> bool:
    try:
        return _payload(header or b"") == _payload(key or b"")
    except DECODE_ERRORS:
        return False


def _payload(key: bytes) -> dict[str, Any]:
    fields = msgspec.json.decode(key, type=dict[str, Any])
    return fields["payload"] if fields.keys() == {"schema", "payload"} else fields
