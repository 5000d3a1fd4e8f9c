"""The outbox of a restored backup. It does not show what was sent after the backup was taken."""

from datetime import datetime

from headrace_ingest_writer.outbox import batches, dead_letters, waiting
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.state.store import Claim, Transaction

IN_DOUBT = (
    "Headrace's database was restored from an older copy, and these messages may have been written "
    "after that copy was made. Look for their rows in the table, then replay or delete them."
)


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
