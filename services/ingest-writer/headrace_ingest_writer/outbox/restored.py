"""The outbox of a restored backup. It does not show what was sent after the backup was taken."""

from dataclasses import replace
from datetime import datetime

from msgspec import structs

from headrace_ingest_writer.outbox import batches, dead_letters, waiting
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.state.store import Claim, Transaction

IN_DOUBT = (
    "Headrace's database was restored from an older copy, and these messages may have been written "
    "after that copy was made. Look for their rows in the table, then replay or delete them."
)
MAYBE_REPLAYED = "This dead letter is from a backup, and may have been replayed after that."
LETTERS_AT_A_TIME = 5000


async def doubt_dead_letters(transaction: Transaction) -> None:
    """Marks those that are there as `in_doubt`, so that replaying all leaves them out."""
    after, has_more = 0, True
    while has_more:
        found, has_more = await dead_letters.page(transaction, after=after, limit=LETTERS_AT_A_TIME)
        changed = [
            replace(each, letter=Letter(_in_doubt(each.letter.cause), each.letter.messages))
            for each in found
            if each.letter.cause.code in ("not_mapped", "refused")
        ]
        await dead_letters.remove(transaction, [each.number for each in changed])
        await dead_letters.put_back(transaction, changed)
        after = found[-1].number if found else after


async def set_aside_batches(transaction: Transaction, claim: Claim, now: datetime) -> int:
    """Makes them dead letters, and returns their number of rows."""
    count = 0
    while batch := await batches.oldest(transaction, claim):
        await batches.remove(transaction, batch)
        # A replay would append a replacement's rows. The source is run again instead.
        if not batch.replaces_table:
            cause = Cause("in_doubt", IN_DOUBT, batch_key=batch.key)
            await dead_letters.add(transaction, [Letter(cause, batch.rows.messages)], now)
            count += len(batch.rows.messages)
    return count


async def set_aside_waiting(transaction: Transaction, now: datetime) -> int:
    """Spares the messages that have arrived since the restore."""
    count, last_restored = 0, transaction.totals.restored_number
    while (entry := await waiting.head(transaction, 1, 1)) and entry.last_number <= last_restored:
        messages = await waiting.messages_of(transaction, entry)
        await waiting.remove(transaction, entry)
        await dead_letters.add(transaction, [Letter(Cause("in_doubt", IN_DOUBT), messages)], now)
        count += len(messages)
    return count


def _in_doubt(cause: Cause) -> Cause:
    # A replay takes the problems of any other code for rows that the destination named.
    problems = [] if cause.code == "not_mapped" else cause.problems
    detail = f"{MAYBE_REPLAYED} {cause.detail}"
    return structs.replace(cause, code="in_doubt", detail=detail, problems=problems)
