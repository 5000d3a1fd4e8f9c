"""The batches that await their sink's confirmation."""

import secrets
from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import datetime

import sqlalchemy as sa

from headrace_ingest_writer.sinks.batch import Batch, OpenAttempt, Rows, batch_key
from headrace_ingest_writer.state.store import Claim, ClaimLost, Transaction, packed, unpacked
from headrace_ingest_writer.state.tables import batches, contents, key_counts
from headrace_shared.models.pipelines import Output

_OWN = batches.c.pipeline_id == sa.bindparam("pipeline")
# The partition is checked too, because a batch is reassigned when the pipeline's input changes.
_ONE = sa.and_(
    _OWN,
    batches.c.number == sa.bindparam("batch"),
    batches.c.input_partition == sa.bindparam("partition"),
)
_KEYS_USED = (
    sa.select(sa.func.coalesce(sa.func.sum(key_counts.c.keys_used), 0))
    .where(key_counts.c.credential == sa.bindparam("by"))
    .scalar_subquery()
)
_COUNT_KEY = sa.text(
    f"insert into {key_counts.name} as counts (credential, pipeline_id, keys_used) "
    "values (:by, :pipeline, 1) "
    "on conflict (credential, pipeline_id) do update set keys_used = counts.keys_used + 1"
)
_OPEN_ATTEMPT = (
    batches.update()
    .where(_ONE, batches.c.sent_at.is_(None))
    .values(sent_with=sa.bindparam("by"), keys_before=_KEYS_USED)
)
_EARLIER_ATTEMPT = sa.select(
    batches.c.sent_at, batches.c.sent_with, _KEYS_USED - batches.c.keys_before
).where(_ONE)
_CLOSE_ATTEMPT = batches.update().where(_ONE).values(sent_at=None, sent_with=None, keys_before=None)
_REMOVE = batches.delete().where(_ONE)
_BATCH_COLUMNS = [field.name for field in fields(Batch) if field.name != "rows"]


async def add(
    transaction: Transaction,
    claim: Claim,
    pipeline_name: str,
    parts: Sequence[Rows],
    output: Output,
    replaces_table: bool,
) -> list[Batch]:
    target = output.type, output.table, replaces_table
    added, partition = [], claim.input_partitions[0]
    for rows in parts:
        number = transaction.next_number()
        key = batch_key(pipeline_name, claim.nonce, number)
        added.append(Batch(number, partition, number, 0, key, *target, rows))
    await _insert(transaction, added)
    return added


async def substitute(
    transaction: Transaction, pipeline_name: str, batch: Batch, parts: Sequence[Rows]
) -> list[Batch]:
    """Replaces a batch with these parts, which get new keys and keep its turn in the queue.

    They are a run of their own, as they go before batches with lower numbers.
    """
    await remove(transaction, batch)
    added, first_row, run = [], batch.first_row, secrets.token_hex(8)
    for rows in parts:
        number = transaction.next_number()
        key = batch_key(pipeline_name, run, number)
        added.append(replace(batch, number=number, key=key, first_row=first_row, rows=rows))
        first_row += len(rows.messages)
    await _insert(transaction, added)
    return added


async def remove(transaction: Transaction, batch: Batch) -> None:
    if not (await transaction.execute(_REMOVE, **_which(batch))).rowcount:
        raise ClaimLost


async def remove_written(transaction: Transaction, batch: Batch, rows_refused: int) -> None:
    await remove(transaction, batch)
    transaction.totals.rows_written += len(batch.rows.messages) - rows_refused
    transaction.totals.batches_written += 1
    transaction.totals.last_refusal = None


async def oldest(transaction: Transaction, claim: Claim) -> Batch | None:
    first = (
        sa.select(*(batches.c[name].label(name) for name in [*_BATCH_COLUMNS, "layout"]))
        .where(_OWN, batches.c.input_partition.in_(claim.input_partitions))
        .order_by(batches.c.sequence, batches.c.first_row)
        .limit(1)
    )
    if (row := (await transaction.execute(first)).first()) is None:
        return None
    stored = sa.select(contents.c.body, contents.c.messages).where(
        contents.c.pipeline_id == transaction.pipeline_id, contents.c.number == row.number
    )
    body, messages = (await transaction.execute(stored)).one()
    described = {name: getattr(row, name) for name in _BATCH_COLUMNS}
    return Batch(**described, rows=Rows(body, unpacked(messages), row.layout))


async def open_attempt(
    transaction: Transaction, batch: Batch, credential: str, now: datetime
) -> OpenAttempt | None:
    """Records that the batch is about to be sent. Returns the earlier attempt if one is open."""
    which = _which(batch)
    if (await transaction.execute(_OPEN_ATTEMPT, **which, by=credential, sent_at=now)).rowcount:
        await transaction.execute(_COUNT_KEY, by=credential)
        return None
    earlier = (await transaction.execute(_EARLIER_ATTEMPT, **which, by=credential)).first()
    if earlier is None:
        raise ClaimLost
    sent_at, sent_with, keys_since = earlier
    return OpenAttempt(sent_at, sent_with, int(keys_since))


async def close_attempt(transaction: Transaction, batch: Batch) -> None:
    """For an attempt that is known to have written nothing."""
    await transaction.execute(_CLOSE_ATTEMPT, **_which(batch))


async def any_older(transaction: Transaction, claim: Claim, prefix: str) -> bool:
    """Whether an input partition with this prefix has a batch from before the claim."""
    # Not LIKE, which ignores case on SQLite.
    has_prefix = sa.func.substr(batches.c.input_partition, 1, len(prefix)) == prefix
    older = sa.exists().where(_OWN, has_prefix, batches.c.sequence < claim.epoch)
    return bool((await transaction.execute(sa.select(older))).scalar_one())


async def any_up_to(transaction: Transaction, sequence: int) -> bool:
    exists = sa.exists().where(_OWN, batches.c.sequence <= sequence)
    return bool((await transaction.execute(sa.select(exists))).scalar_one())


async def input_partitions_in_use(transaction: Transaction) -> set[str]:
    in_use = sa.select(batches.c.input_partition).where(_OWN).distinct()
    return set((await transaction.execute(in_use)).scalars())


async def keys(transaction: Transaction) -> list[str]:
    return list((await transaction.execute(sa.select(batches.c["key"]).where(_OWN))).scalars())


async def reassign(transaction: Transaction, old_names: Sequence[str], new_name: str) -> None:
    update = batches.update().where(_OWN, batches.c.input_partition.in_(old_names))
    await transaction.execute(update.values(input_partition=new_name))


async def renew_unsent_keys(transaction: Transaction, pipeline_name: str) -> None:
    """After a restore, a sink may know these keys without having the rows, and would drop them."""
    unsent = sa.select(batches.c.number).where(_OWN, batches.c.sent_at.is_(None))
    for number in (await transaction.execute(unsent)).scalars().all():
        key = batch_key(pipeline_name, secrets.token_hex(8), number)  # each is a run of its own
        await transaction.execute(
            batches.update().where(_OWN, batches.c.number == number).values(key=key)
        )


async def row_count(transaction: Transaction) -> int:
    total = sa.select(sa.func.sum(batches.c.row_count)).where(_OWN)
    return int((await transaction.execute(total)).scalar_one() or 0)


async def _insert(transaction: Transaction, added: Sequence[Batch]) -> None:
    described = [
        {name: getattr(batch, name) for name in _BATCH_COLUMNS}
        | {"row_count": len(batch.rows.messages), "layout": batch.rows.layout}
        for batch in added
    ]
    await transaction.insert(batches, described)
    for batch in added:  # one at a time, to limit the memory that a large run needs
        stored = {"body": batch.rows.body, "messages": packed(batch.rows.messages)}
        await transaction.insert(contents, [{"number": batch.number, **stored}])


def _which(batch: Batch) -> dict[str, object]:
    return {"batch": batch.number, "partition": batch.input_partition}
