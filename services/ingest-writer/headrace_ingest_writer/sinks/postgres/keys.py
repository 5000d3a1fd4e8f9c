"""The table `headrace_batches`, which has the key of each run's last batch.

A run writes its batches in the order of their numbers, so its last key stands for all before it.
"""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

import msgspec

from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.sinks.batch import parts_of_key
from headrace_ingest_writer.sinks.postgres.statements import quoted

TABLE = "headrace_batches"
KEPT_AFTER_A_RUN = timedelta(days=30)  # for a replica that was frozen, or a restored backup


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """What became of a batch, for a writer that did not get the reply to its commit."""

    problems: list[RowProblem] = []
    refusal: str | None = None
    """Why none of it was written."""
    is_outdated: bool = False
    """Whether that is because the table has changed."""


class Keys:
    def __init__(self, schema: str) -> None:
        self.table = quoted(schema, TABLE)
        self.definition = (
            f"create table if not exists {self.table} (pipeline text, run text, "
            "batch bigint not null, receipt text, written_at timestamptz not null default now(), "
            "primary key (pipeline, run))"
        )

    async def exists(self, session: Any) -> bool:
        return bool(await session.fetchval("select to_regclass($1) is not null", self.table))

    async def claim(self, session: Any, key: str) -> Receipt | None:
        """None if the key is new. It first waits for any other transaction that has this key."""
        parts = parts_of_key(key)
        is_new = await session.fetchval(
            f"insert into {self.table} as last (pipeline, run, batch) values ($1, $2, $3) "
            "on conflict (pipeline, run) do update "
            "set batch = excluded.batch, receipt = null, written_at = now() "
            "where last.batch < excluded.batch returning true",
            *parts,
        )
        if is_new:
            return None
        stored = await session.fetchval(
            f"select receipt from {self.table} where (pipeline, run, batch) = ($1, $2, $3)", *parts
        )
        return msgspec.json.decode(stored or "{}", type=Receipt)

    async def save_receipt(self, session: Any, key: str, receipt: Receipt) -> None:
        if receipt != Receipt():
            await session.execute(
                f"update {self.table} set receipt = $4 where (pipeline, run, batch) = ($1, $2, $3)",
                *parts_of_key(key),
                msgspec.json.encode(receipt).decode(),
            )

    async def prune(self, session: Any, pipeline_name: str, pending: Collection[str]) -> None:
        """A run with a batch in the outbox stays, however long its pipeline was paused."""
        await session.execute(
            f"delete from {self.table} "
            "where pipeline = $1 and written_at < now() - $2::interval and run <> all ($3::text[])",
            pipeline_name,
            KEPT_AFTER_A_RUN,
            [parts_of_key(key)[1] for key in pending],
        )
