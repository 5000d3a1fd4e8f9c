"""Messages that could not be delivered, and why. They stay until deleted or replayed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec
import sqlalchemy as sa

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.store import Totals, Transaction, packed, unpacked
from headrace_ingest_writer.state.tables import dead_letters
from headrace_shared.core.settings import MB

PAGE_BYTES = 8 * MB

_OWN = dead_letters.c.pipeline_id == sa.bindparam("pipeline")


class Cause(msgspec.Struct, frozen=True, omit_defaults=True):
    code: Literal["not_mapped", "refused", "replace_refused", "in_doubt"]
    detail: str
    problems: list[RowProblem] = []
    origin: str | None = None
    batch_key: str | None = None


@dataclass(frozen=True)
class Letter:
    cause: Cause
    messages: Sequence[Message]


@dataclass(frozen=True)
class StoredLetter:
    number: int
    created_at: datetime
    letter: Letter


async def add(transaction: Transaction, letters: Sequence[Letter], now: datetime) -> None:
    numbered = [StoredLetter(transaction.next_number(), now, letter) for letter in letters]
    await put_back(transaction, numbered)
    transaction.totals.rows_dead_lettered += sum(len(letter.messages) for letter in letters)


async def put_back(transaction: Transaction, letters: Sequence[StoredLetter]) -> None:
    rows = []
    for each in letters:
        messages = packed(each.letter.messages)
        rows.append(
            {
                "number": each.number,
                "created_at": each.created_at,
                "row_count": len(each.letter.messages),
                "byte_count": len(messages),
                "cause": msgspec.to_builtins(each.letter.cause),
                "messages": messages,
            }
        )
        transaction.totals.dead_rows += len(each.letter.messages)
        transaction.totals.dead_bytes += len(messages)
    await transaction.insert(dead_letters, rows)


async def page(
    transaction: Transaction, *, after: int, limit: int, among: Collection[int] | None = None
) -> tuple[list[StoredLetter], bool]:
    """The next letters, oldest first and fewer if they are large, and whether more follow."""
    letter = dead_letters.c
    chosen = _OWN & (letter.number > after) & _among(among)
    sizes = sa.select(letter.number, letter.byte_count).where(chosen).order_by(letter.number)
    candidates = (await transaction.execute(sizes.limit(limit + 1))).all()
    last, size = after, 0
    for number, byte_count in candidates[:limit]:
        last, size = number, size + byte_count
        if size >= PAGE_BYTES:
            break
    whole = sa.select(letter.number, letter.created_at, letter.cause, letter.messages)
    rows = await transaction.execute(
        whole.where(chosen, letter.number <= last).order_by(letter.number)
    )
    letters = [
        StoredLetter(number, created_at, Letter(msgspec.convert(cause, Cause), unpacked(messages)))
        for number, created_at, cause, messages in rows
    ]
    return letters, len(candidates) > len(letters)


async def existing(transaction: Transaction, among: Collection[int]) -> set[int]:
    numbers = sa.select(dead_letters.c.number).where(_OWN, _among(among))
    return set((await transaction.execute(numbers)).scalars())


async def remove(transaction: Transaction, among: Collection[int] | None) -> int:
    """Removes the letters with these numbers, or all for None. Returns how many it removed."""
    letter = dead_letters.c
    delete = dead_letters.delete().where(_OWN, _among(among))
    sizes = (await transaction.execute(delete.returning(letter.row_count, letter.byte_count))).all()
    transaction.totals.dead_rows -= sum(size.row_count for size in sizes)
    transaction.totals.dead_bytes -= sum(size.byte_count for size in sizes)
    return len(sizes)


def error_if_full(totals: Totals, settings: IngestWriterSettings) -> NeedsAction | None:
    max_rows, max_mb = settings.max_dead_letter_rows, settings.max_dead_letter_mb
    if totals.dead_rows < max_rows and totals.dead_bytes < max_mb * MB:
        return None
    return NeedsAction(
        "dead_letters_full",
        f"The dead letters have reached their cap of {max_rows:,} rows or {max_mb:g} MB. The "
        "input waits until an admin replays or deletes some.",
    )


def _among(numbers: Collection[int] | None) -> sa.ColumnElement[bool]:
    return sa.true() if numbers is None else dead_letters.c.number.in_(numbers)
