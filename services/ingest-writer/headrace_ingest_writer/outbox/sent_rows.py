"""Digests of the rows that an incremental source has sent, and may still read again."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from headrace_ingest_writer.state.store import Transaction
from headrace_ingest_writer.state.tables import sent_rows

VALUES_AT_A_TIME = 10_000

_OWN = sa.and_(
    sent_rows.c.pipeline_id == sa.bindparam("pipeline"),
    sent_rows.c.cursor_id == sa.bindparam("cursor"),
)
_BETWEEN = sa.select(sent_rows.c.value, sent_rows.c.digests).where(
    _OWN, sent_rows.c.value.between(sa.bindparam("lowest"), sa.bindparam("highest"))
)
_BELOW_FLOOR = (
    sa.select(sent_rows.c.value)
    .where(_OWN, sent_rows.c.value < sa.bindparam("lowest"))
    .limit(sa.bindparam("most"))
    .correlate(None)
)
_FORGET = sent_rows.delete().where(_OWN, sent_rows.c.value.in_(_BELOW_FLOOR))
# SQLite and PostgreSQL share this syntax.
_SAVE = sa.text(
    f"insert into {sent_rows.name} (pipeline_id, cursor_id, value, digests) "
    "values (:pipeline, :cursor, :value, :digests) "
    "on conflict (pipeline_id, cursor_id, value) do update set digests = excluded.digests"
)
_INVERTED = bytes(range(255, -1, -1))


async def between(
    transaction: Transaction, cursor_id: int, lowest: Any, highest: Any
) -> dict[bytes, bytes]:
    bounds = {"lowest": sortable(lowest), "highest": sortable(highest)}
    found = await transaction.execute(_BETWEEN, cursor=cursor_id, **bounds)
    return dict(found.all())


async def save(transaction: Transaction, digests: Sequence[tuple[int, dict[bytes, bytes]]]) -> None:
    """For each cursor's id, its digests by value."""
    rows = [
        {"pipeline": transaction.pipeline_id, "cursor": cursor_id, "value": value, "digests": each}
        for cursor_id, by_value in digests
        for value, each in by_value.items()
    ]
    await transaction.connection.execute(_SAVE, rows)


async def forget_some(transaction: Transaction, floors: list[tuple[int, Any]]) -> None:
    """Deletes digests below each cursor's floor, and pops the finished cursors from `floors`.

    It deletes only some, since a first load can leave millions and other writes wait meanwhile.
    """
    room = VALUES_AT_A_TIME
    while floors and room:
        cursor_id, floor = floors[-1]
        bounds = {"lowest": sortable(floor), "most": room}
        room -= (await transaction.execute(_FORGET, cursor=cursor_id, **bounds)).rowcount
        if room:
            floors.pop()


def sortable(value: str | date | float | Decimal) -> bytes:
    """Bytes that sort as the values do, and are the same for `5`, `5.0` and `5.00`."""
    match value:
        case str():
            return value.encode()
        case datetime():
            moment = value.astimezone(UTC) if value.tzinfo else value
            return moment.isoformat(timespec="microseconds")[:26].encode()
        case date():
            return value.isoformat().encode()
    if not value:
        return b"1"
    digits, _, exponent = format(Decimal(str(value)), "e").lstrip("-").partition("e")
    size = (int(exponent) + 2**15).to_bytes(2) + digits.replace(".", "").rstrip("0").encode()
    return b"2" + size if value > 0 else b"0" + size.translate(_INVERTED) + b"\xff"
