"""The rows of checks that have `keep_differences_days`. No other rows are ever stored."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import sqlalchemy as sa

from headrace_query_runner.results.exports.streaming import batches
from headrace_query_runner.state.tables import kept_rows
from headrace_shared.models.runs import RunRecord
from headrace_shared.state.database import Database

# Stored in parts, so that a page of rows loads little, and no write holds up others for long.
PART_MB = 4

_part = kept_rows.c


@dataclass(frozen=True)
class KeptPage:
    """Some rows of a run, before they are loaded."""

    run_id: str
    check_id: str
    parts: Sequence[int]
    size_bytes: int
    """The memory that loading them takes."""
    offset: int
    """Where the page starts in the first of the parts."""


class KeptRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, record: RunRecord, check_id: str, rows: pa.Table) -> None:
        """If it is interrupted, `find` ignores the parts that were stored."""
        run = {"run_id": record.id, "check_id": check_id, "started_at": record.started_at}
        parts = batches(rows, PART_MB) if rows.num_rows else iter([rows])
        number = first_row = 0
        while (part := await asyncio.to_thread(next, parts, None)) is not None:
            place = {"part": number, "first_row": first_row, "row_count": part.num_rows}
            data = {"size_bytes": part.nbytes, "arrow": await asyncio.to_thread(_encoded, part)}
            async with self._database.write() as connection:
                await connection.execute(kept_rows.insert(), run | place | data)
            number, first_row = number + 1, first_row + part.num_rows

    async def find(self, record: RunRecord, offset: int, limit: int | None) -> KeptPage | None:
        if not (record.check and record.comparison and record.status in ("succeeded", "partial")):
            return None
        fields = (_part.part, _part.check_id, _part.first_row, _part.row_count, _part.size_bytes)
        query = sa.select(*fields).where(_part.run_id == record.id).order_by(_part.part)
        async with self._database.read() as connection:
            parts = (await connection.execute(query)).all()
        if not parts or sum(each.row_count for each in parts) != record.row_count:
            return None
        # Even a page with no rows needs a part, for its columns.
        first, *later = [p for p in parts if p.first_row + p.row_count > offset] or parts[-1:]
        wanted = [first, *(p for p in later if limit is None or p.first_row < offset + limit)]
        return KeptPage(
            record.id,
            first.check_id,
            [each.part for each in wanted],
            sum(each.size_bytes for each in wanted),
            offset - first.first_row,
        )

    async def load(self, page: KeptPage) -> pa.Table | None:
        """The page's parts in full. None if they have just been purged."""
        query, tables = sa.select(_part.arrow).where(_part.run_id == page.run_id), []
        for number in page.parts:
            async with self._database.read() as connection:
                encoded = await connection.scalar(query.where(_part.part == number))
            if encoded is None:
                return None
            tables.append(await asyncio.to_thread(_decoded, encoded))
        return pa.concat_tables(tables)

    async def check_ids(self) -> set[str]:
        async with self._database.read() as connection:
            return set(await connection.scalars(sa.select(_part.check_id).distinct()))

    async def delete_started_before(self, check_id: str, moment: datetime) -> None:
        """A run at a time, so that the records of new runs are not kept waiting."""
        old = sa.select(_part.run_id).where(_part.check_id == check_id, _part.started_at < moment)
        async with self._database.read() as connection:
            run_ids = list(await connection.scalars(old.distinct()))
        for run_id in run_ids:
            async with self._database.write() as connection:
                await connection.execute(kept_rows.delete().where(_part.run_id == run_id))


def _encoded(rows: pa.Table | pa.RecordBatch) -> bytes:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write(rows)
    return bytes(sink.getvalue())


def _decoded(encoded: bytes) -> pa.Table:
    return pa.ipc.open_stream(encoded).read_all()
