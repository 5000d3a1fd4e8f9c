"""The change events that cannot be written as rows."""

from collections.abc import Collection, Sequence

from msgspec import Raw

from headrace_ingest_writer.mapping.fields import Cells
from headrace_shared.clients.tidepool import Table

OPERATION = "_op"
DELETE_REFUSED = (
    "the event deletes its row, and a pipeline cannot delete from an upsert table. Delete the "
    "row there unless it has been inserted again, or write to an append table and map `_op`"
)
DELETE_UNMARKED = (
    "the event deletes its row, and without `_op` it would look like a new row in the table. Give "
    "the table a string column for `_op`, and map it"
)

_DELETE = Raw(b'"delete"')


def deletes(operations: Cells) -> list[int]:
    return [row for row, operation in enumerate(operations) if operation == _DELETE]


def why_no_deletes(table: Table, paths: Collection[str | None]) -> str | None:
    """The path None is the message, which has `_op` in it."""
    if table.mode == "upsert":
        return DELETE_REFUSED
    return None if OPERATION in paths or None in paths else DELETE_UNMARKED


def why_unwritable(unchanged: Sequence[str], paths: Collection[str | None]) -> str | None:
    """Null would overwrite the value that the event leaves out. The path None is the message."""
    for name in unchanged:
        if any(path is None or _overlap(name, path) for path in paths):
            return (
                f"the event leaves out the value of '{name}', which is large and did not change. "
                "Leave that field out of the mapping, or have later events carry it with REPLICA "
                "IDENTITY FULL on the source table"
            )
    return None


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")
