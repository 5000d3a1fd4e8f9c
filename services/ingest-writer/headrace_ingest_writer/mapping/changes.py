"""The change events that cannot be written as rows."""

from collections.abc import Collection, Sequence

from msgspec import Raw

from headrace_ingest_writer.mapping.fields import Cells

OPERATION = "_op"
DELETE_REFUSED = (
    "the event deletes its row, and a pipeline cannot delete from an upsert table. Delete the "
    "row there, or write to an append table and map `_op`"
)

_DELETE = Raw(b'"delete"')


def deletes(operations: Cells) -> list[int]:
    return [row for row, operation in enumerate(operations) if operation == _DELETE]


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
