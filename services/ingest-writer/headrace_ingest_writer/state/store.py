"""Transactions on one pipeline's state. Writes run one at a time, and check their claim."""

import dataclasses
import functools
import secrets
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.state.tables import input_partitions, leases, pipelines
from headrace_shared.core.errors import NotFound, Unavailable
from headrace_shared.state.database import Database
from headrace_shared.state.replicas import PRESENCE_PREFIX

Position = dict[str, Any]


class ClaimLost(Exception):
    """Another worker has taken over. Discard what is in memory, then claim again or stop."""


@dataclass(frozen=True)
class Claim:
    """A fencing token: it owns input partitions until any is claimed with a higher epoch."""

    input_partitions: Sequence[str]
    """The owner's batches are all stored under the first."""
    epoch: int
    nonce: str
    """Makes idempotency keys unique even after the database is restored from a backup."""


@dataclass
class Totals:
    last_number: int = 0
    rows_written: int = 0
    batches_written: int = 0
    rows_skipped: int = 0
    rows_filtered: int = 0
    rows_ambiguous: int = 0
    rows_dead_lettered: int = 0
    gaps_skipped: int = 0
    gaps_of_unknown_size: int = 0
    rows_passed_over: int = 0
    waiting_rows: int = 0
    waiting_bytes: int = 0
    dead_rows: int = 0
    dead_bytes: int = 0
    closed_by: str | None = None
    last_refusal: dict[str, Any] | None = None
    last_run: dict[str, Any] | None = None
    null_streaks: dict[str, int] | None = None
    restored_to: datetime | None = None
    restored_number: int = 0

    @property
    def rows_left_out(self) -> int:
        return self.rows_skipped + self.rows_filtered


_TOTALS = sa.select(*(pipelines.c[field.name] for field in dataclasses.fields(Totals))).where(
    pipelines.c.id == sa.bindparam("pipeline")
)
_LOCK_TOTALS = _TOTALS.with_for_update(key_share=True)
_SAVE_TOTALS = pipelines.update().where(pipelines.c.id == sa.bindparam("pipeline"))
_OWN_PARTITIONS = input_partitions.c.pipeline_id == sa.bindparam("pipeline")
_COUNT_CLAIMED = sa.select(sa.func.count()).where(
    _OWN_PARTITIONS, input_partitions.c.epoch == sa.bindparam("epoch")
)
_POSITIONS = sa.select(input_partitions.c.name, input_partitions.c.position).where(_OWN_PARTITIONS)


@dataclass(frozen=True)
class Transaction:
    connection: AsyncConnection
    pipeline_id: str
    totals: Totals
    """In a write, changes to these are saved with it."""

    async def execute(
        self, statement: sa.Executable, **values: object
    ) -> "sa.CursorResult[*tuple[Any, ...]]":
        """Binds the pipeline's id as `pipeline`."""
        return await self.connection.execute(statement, {"pipeline": self.pipeline_id, **values})

    async def insert(self, table: sa.Table, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            owned = [{"pipeline_id": self.pipeline_id, **row} for row in rows]
            await self.connection.execute(table.insert(), owned)

    def next_number(self) -> int:
        self.totals.last_number += 1
        return self.totals.last_number

    async def positions(self) -> dict[str, Position | None]:
        return dict((await self.execute(_POSITIONS)).all())

    def require_open(self) -> None:
        """Call this before taking in new rows."""
        if self.totals.closed_by:
            raise Unavailable(
                "The pipeline is being deleted. It takes new rows again if the deletion fails.",
                code="pipeline_closing",
            )

    async def save_positions(self, positions: Mapping[str, Position | None]) -> None:
        await self._set("position", positions)

    async def claim(self, names: Sequence[str]) -> Claim:
        """Once this commits, every write by the partitions' earlier owners raises `ClaimLost`."""
        epoch = self.next_number()
        await self._set("epoch", dict.fromkeys(names, epoch))
        return Claim(names, epoch, nonce=secrets.token_hex(8))

    async def _set(self, column: str, by_input_partition: Mapping[str, object]) -> None:
        if by_input_partition:
            rows = [
                {"pipeline": self.pipeline_id, "name": input_partition, "value": value}
                for input_partition, value in by_input_partition.items()
            ]
            await self.connection.execute(_upsert_of(column), rows)


@functools.cache
def _upsert_of(column: str) -> sa.Executable:
    """SQLite and PostgreSQL share this syntax."""
    return sa.text(
        f"insert into {input_partitions.name} (pipeline_id, lane, {column}) "
        "values (:pipeline, :name, :value) "
        f"on conflict (pipeline_id, lane) do update set {column} = excluded.{column}"
    ).bindparams(sa.bindparam("value", type_=input_partitions.c[column].type))


class StateStore:
    def __init__(self, database: Database, pipeline_id: str) -> None:
        self._database = database
        self._pipeline_id = pipeline_id
        self.last_seen = Totals()
        """As of this replica's latest transaction."""

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Transaction]:
        async with self._database.read() as connection:
            yield await self._begin(connection, _TOTALS)

    @asynccontextmanager
    async def write(self, claim: Claim | None = None) -> AsyncIterator[Transaction]:
        """A write that raises `Unavailable` may have committed. Read before repeating it."""
        async with self._database.write() as connection:
            transaction = await self._begin(connection, _LOCK_TOTALS)
            if claim:
                held = await transaction.execute(_COUNT_CLAIMED, epoch=claim.epoch)
                if held.scalar_one() != len(claim.input_partitions):
                    raise ClaimLost
            before = dataclasses.replace(transaction.totals)
            yield transaction
            if transaction.totals != before:
                await transaction.execute(_SAVE_TOTALS, **vars(transaction.totals))
        self.last_seen = transaction.totals

    async def confirm(self, claim: Claim) -> None:
        """Raises `ClaimLost` after a takeover, which an idle owner would otherwise miss."""
        async with self.write(claim):
            pass

    async def _begin(self, connection: AsyncConnection, query: sa.Executable) -> Transaction:
        row = (await connection.execute(query, {"pipeline": self._pipeline_id})).first()
        if row is None:
            raise PipelineDeleted("This pipeline has just been deleted.")
        self.last_seen = Totals(*row)
        return Transaction(connection, self._pipeline_id, Totals(*row))


class PipelineDeleted(NotFound):
    """Another replica has deleted the pipeline's state."""


async def stored_pipelines(database: Database) -> set[str]:
    async with database.read() as connection:
        return set(await connection.scalars(sa.select(pipelines.c.id)))


async def store_pipelines(
    database: Database, *, added: Collection[str], deleted: Collection[str]
) -> None:
    """Deleting a pipeline deletes its positions, outbox and dead letters."""
    if not added and not deleted:
        return
    async with database.write() as connection:
        for pipeline_id in sorted(added):
            add = database.insert(pipelines).values(id=pipeline_id)
            await connection.execute(add.on_conflict_do_nothing())
        await connection.execute(pipelines.delete().where(pipelines.c.id.in_(deleted)))
        # Includes earlier deletions, since a replica that is behind can recreate a lease.
        is_orphan = leases.c.name.not_in(sa.select(pipelines.c.id))
        is_presence = leases.c.name.startswith(PRESENCE_PREFIX)
        await connection.execute(leases.delete().where(is_orphan, ~is_presence))


def packed(messages: Sequence[Message]) -> bytes:
    return msgspec.msgpack.encode(messages)


def unpacked(stored: bytes) -> list[Message]:
    return msgspec.msgpack.decode(stored, type=list[Message])
