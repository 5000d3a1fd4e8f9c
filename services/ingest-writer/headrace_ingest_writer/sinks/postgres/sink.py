"""A pipeline's table in PostgreSQL."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import asyncpg
import msgspec

from headrace_ingest_writer.errors import NeedsAction, PipelineError
from headrace_ingest_writer.mapping.rows import MappedRows
from headrace_ingest_writer.mapping.table import Table, TableColumn
from headrace_ingest_writer.messages import Message
from headrace_ingest_writer.sinks.base import Outcome, Refused, Retry, Sink, Written
from headrace_ingest_writer.sinks.batch import Batch, Layout, OpenAttempt, Rows
from headrace_ingest_writer.sinks.postgres import encoding
from headrace_ingest_writer.sinks.postgres.description import describe
from headrace_ingest_writer.sinks.postgres.encoding import BatchLayout
from headrace_ingest_writer.sinks.postgres.keys import Keys
from headrace_ingest_writer.sinks.postgres.rows import write_rows
from headrace_ingest_writer.sinks.postgres.session import Session
from headrace_ingest_writer.sinks.postgres.statements import quoted
from headrace_shared.models.connections.sql import PostgresConnection
from headrace_shared.models.pipelines import PostgresOutput


class PostgresSink(Sink):
    description_seconds = 1  # a batch that was mapped for an outdated table is mapped again

    def __init__(self, output: PostgresOutput, connection: PostgresConnection) -> None:
        self._output = output
        self._session = Session(connection, output.timeout_seconds)

    async def write(self, batch: Batch) -> Outcome:
        """The key and the rows commit together, so the key shows whether the rows are there."""
        layout = msgspec.convert(batch.rows.layout, BatchLayout)
        keys, may_be_written = Keys(layout.schema), False
        try:
            async with self._session.transaction() as session:
                if not await self._has_keys(session, keys, layout):
                    gone = f"the table '{batch.table_name}' and its batches' keys were gone."
                    return Refused(gone, [], "outdated")
                if known := await keys.claim(session, batch.key):
                    receipt = known
                else:
                    receipt = await write_rows(session, batch, layout)
                    await keys.save_receipt(session, batch.key, receipt)
                    may_be_written = True
        except PipelineError as error:
            return Retry(error, may_be_written)
        if receipt.refusal is None:
            return Written(receipt.problems)
        reason = receipt.refusal.rstrip(".")
        detail = f"PostgreSQL refused the batch for the table '{batch.table_name}': {reason}."
        return Refused(
            detail,
            receipt.problems,
            "outdated" if receipt.is_outdated else "rows",
            checked_key=True,
        )

    async def describe(self) -> Table:
        name, upserts = self._output.table, self._output.mode == "upsert"
        async with self._session.transaction() as session:
            found = await describe(session, name)
        if found is None:
            raise NeedsAction(
                "table_not_found",
                f"PostgreSQL has no table '{name}', and a view will not do. Create it, or correct "
                "`output.table`. As in SQL, a name with capitals needs double quotes.",
            )
        if reason := found.why_unwritable(upserts=upserts):
            raise NeedsAction("mapping_misfit", f"The table '{name}' cannot be written: {reason}.")
        return Table(
            found.name,
            found.columns,
            key=list(found.primary_key) if upserts else (),
            keeps_omitted_values=True,
            why_not_replaceable=found.why_not_replaceable(upserts=upserts),
            why_no_deletes=found.why_no_deletes(),
            schema=found.schema,
        )

    def layout(self, table: Table, columns: Sequence[TableColumn]) -> Layout:
        assert table.schema
        typed = [(column.name, column.type.name) for column in columns]
        return msgspec.structs.asdict(BatchLayout(table.schema, table.name, typed, list(table.key)))

    def encode(self, rows: MappedRows, messages: Sequence[Message]) -> list[Rows]:
        return [Rows(encoding.encode(rows), messages, self.layout(rows.table, rows.columns))]

    @property
    def credential(self) -> str:
        return "postgres"

    def why_key_may_be_forgotten(self, attempt: OpenAttempt, now: datetime) -> str | None:
        return None  # `keep_keys` spares every key in the outbox

    async def keep_keys(self, table: Table, pipeline_name: str, pending: Collection[str]) -> None:
        assert table.schema
        keys = Keys(table.schema)
        async with self._session.transaction() as session:
            if not await keys.exists(session):
                await self._create(session, keys)
            await keys.prune(session, pipeline_name, pending)

    async def close(self) -> None:
        await self._session.close()

    async def _has_keys(self, session: Any, keys: Keys, layout: BatchLayout) -> bool:
        """False if the batch's table is gone too, as when its schema was dropped."""
        if not await keys.exists(session):
            if await describe(session, quoted(layout.schema, layout.table)) is None:
                return False
            await self._create(session, keys)
        return True

    async def _create(self, session: Any, keys: Keys) -> None:
        try:
            await session.execute(keys.definition)
        except asyncpg.InsufficientPrivilegeError:
            user = quoted(self._session.user)
            grant = f"grant select, insert, update, delete on {keys.table} to {user}"
            raise NeedsAction(
                "bookkeeping_table_missing",
                "Headrace needs a table for the keys of its batches, and may not create it. Run: "
                f"{keys.definition}; {grant};",
            ) from None
