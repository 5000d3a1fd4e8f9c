"""Stores each stream's inferred columns, its time of last use, and a day of rollups."""

import hashlib
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import MessageFormat
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Lease, Leases
from headrace_stream_window.rollups.partials import Partial, Summary
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.rollups.steps import KEPT_MINUTES, Steps
from headrace_stream_window.schema.inference import InferredSchema
from headrace_stream_window.storage.tables import leases, rollup_parts, streams
from headrace_stream_window.topic.position import NOTHING_READ, TopicPosition

_STREAM_COLUMNS = TypeAdapter(list[StreamColumn])
_POSITION = TypeAdapter[TopicPosition | None](TopicPosition | None)
_PARTIAL_FIELDS = [field.name for field in fields(Partial) if field.name != "summary"]
_parts = rollup_parts.c


class Origin(NamedTuple):
    """A stream on one topic. Columns and rollups are stored by origin, so topics never mix."""

    stream_id: str
    origin: str
    """`connection id/topic`, and then `/envelope` if it has one."""


class Storage:
    """A lease is named after its stream's id. A write with a stale lease raises `LeaseLost`."""

    def __init__(self, database: Database, leases: Leases, max_sketch_bytes: float) -> None:
        self._database = database
        self._leases = leases
        self._max_sketch_bytes = int(max_sketch_bytes)

    async def set_origin(self, lease: Lease, origin: Origin, now: float) -> None:
        """The data of the stream's earlier origins is kept until it expires."""
        row = self._database.insert(streams).values(id=origin.stream_id, origin=origin.origin)
        upsert = row.on_conflict_do_update(index_elements=["id", "origin"], set_={"left_at": None})
        leaving = streams.update().filter_by(id=origin.stream_id, left_at=None)
        async with self._write(lease) as connection:
            await connection.execute(leaving.values(left_at=datetime.fromtimestamp(now, UTC)))
            await connection.execute(upsert)

    async def inferred(
        self, origin: Origin, form: MessageFormat | None = None
    ) -> InferredSchema | None:
        """None if the columns were inferred with another `format`."""
        query = sa.select(streams).filter_by(id=origin.stream_id, origin=origin.origin)
        async with self._database.read() as connection:
            row = (await connection.execute(query)).first()
        if row is None or row.inferred_columns is None or row.format_digest != _digest(form):
            return None
        return InferredSchema(
            _STREAM_COLUMNS.validate_python(row.inferred_columns),
            untyped=frozenset(map(tuple, row.untyped_fields or [])),
            declared=frozenset(map(tuple, row.declared_fields or [])),
        )

    async def counted_until(self, origin: Origin) -> TopicPosition | None:
        """No saved rollup has a later message or second. None if that is not known."""
        position = sa.select(streams.c.counted_until)
        last_minute = sa.select(sa.func.max(_parts.minute)).filter_by(**origin._asdict())
        is_used = (_parts.events > 0) | (_parts.watched_seconds > 0)
        async with self._database.read() as connection:
            minute = await connection.scalar(last_minute.where(is_used))
            stored = await connection.scalar(
                position.filter_by(id=origin.stream_id, origin=origin.origin)
            )
        if minute is None:
            return NOTHING_READ
        # A replica of an earlier release saves minutes without it.
        counted = _POSITION.validate_python(stored)
        return counted if counted and minute <= counted.at // 60 else None

    async def last_used_since(self, since: float) -> dict[str, float]:
        is_recent = streams.c.looked_at > datetime.fromtimestamp(since, UTC)
        query = sa.select(streams.c.id, streams.c.looked_at).where(is_recent)
        query = query.order_by(streams.c.looked_at)  # so that a stream's latest is the one kept
        async with self._database.read() as connection:
            return {each: at.timestamp() for each, at in await connection.execute(query)}

    async def save_stream(
        self,
        lease: Lease,
        origin: Origin,
        inferred: InferredSchema | None,
        last_used_at: float,
        form: MessageFormat | None = None,
    ) -> None:
        columns = inferred and _STREAM_COLUMNS.dump_python(inferred.columns, mode="json")
        update = streams.update().values(
            inferred_columns=columns,
            untyped_fields=inferred and sorted(inferred.untyped),
            declared_fields=inferred and sorted(inferred.declared),
            format_digest=_digest(form),
            looked_at=datetime.fromtimestamp(last_used_at, UTC),
        )
        async with self._write(lease) as connection:
            await connection.execute(update.filter_by(id=origin.stream_id, origin=origin.origin))

    async def save_partials(
        self,
        lease: Lease,
        origin: Origin,
        partials: Sequence[Partial],
        counted_until: TopicPosition | None,
        *,
        is_final: bool,
    ) -> None:
        """Replaces earlier saves of the same minute, so saving twice counts nothing twice."""
        same = origin._asdict() | {"minute": partials[0].minute, "id": partials[0].id}
        rows = [origin._asdict() | _row_of(partial) for partial in partials]
        position = streams.update().values(
            counted_until=_POSITION.dump_python(counted_until, mode="json")
        )
        async with self._write(lease) as connection:
            await connection.execute(rollup_parts.delete().filter_by(**same))
            await connection.execute(rollup_parts.insert(), rows)
            await connection.execute(position.filter_by(id=origin.stream_id, origin=origin.origin))
            if is_final and any(partial.summary.sketches for partial in partials):
                await self._drop_oldest_sketches(connection, lease.name)

    async def partials(self, origin: Origin, rollup: str, steps: Steps) -> list[Partial]:
        """Without their sketches."""
        wanted = [_parts[name] for name in (*_PARTIAL_FIELDS, "states", "has_tail")]
        query = sa.select(*wanted).filter_by(**origin._asdict(), rollup=rollup)
        query = query.where(_parts.minute >= steps.first, _parts.minute < steps.end)
        async with self._database.read() as connection:
            rows = await connection.execute(query.order_by(_parts.minute))
            return [_partial_of(row) for row in rows]

    async def with_sketches(
        self, origin: Origin, plan: Plan, partials: Sequence[Partial], ids: Collection[str]
    ) -> list[Partial]:
        """Loads the sketches of the partials that are in `ids`."""
        query = sa.select(_parts.id, _parts.sketches).filter_by(
            **origin._asdict(), rollup=plan.name, grouping=plan.grouping
        )
        async with self._database.read() as connection:
            found = await connection.execute(
                query.where(_parts.id.in_(ids), _parts.sketch_bytes > 0)
            )
            sketches = {row.id: row.sketches for row in found}
        return [
            replace(partial, summary=replace(partial.summary, sketches=sketches.get(partial.id)))
            for partial in partials
        ]

    async def stream_ids(self) -> set[str]:
        async with self._database.read() as connection:
            return set(await connection.scalars(sa.select(streams.c.id)))

    async def delete_stream(self, stream_id: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(leases.delete().where(leases.c.name == stream_id))
            await connection.execute(streams.delete().where(streams.c.id == stream_id))
            await connection.execute(rollup_parts.delete().where(_parts.stream_id == stream_id))

    async def expire(self, now: float) -> None:
        oldest = int(now // 60) - KEPT_MINUTES
        is_expired = streams.c.left_at < datetime.fromtimestamp(oldest * 60, UTC)
        async with self._database.write() as connection:
            await connection.execute(streams.delete().where(is_expired))
            await connection.execute(rollup_parts.delete().where(_parts.minute < oldest))

    @asynccontextmanager
    async def _write(self, lease: Lease) -> AsyncIterator[AsyncConnection]:
        async with self._database.write() as connection:
            await self._leases.check(connection, lease)
            yield connection

    async def _drop_oldest_sketches(self, connection: AsyncConnection, stream_id: str) -> None:
        has_sketches = (_parts.stream_id == stream_id) & (_parts.sketch_bytes > 0)
        since_then = sa.func.sum(_parts.sketch_bytes).over(order_by=_parts.minute.desc())
        sizes = sa.select(_parts.minute, since_then.label("nbytes")).where(has_sketches).subquery()
        newest_over = sa.select(sa.func.max(sizes.c.minute)).where(
            sizes.c.nbytes > sa.literal(self._max_sketch_bytes, sa.BigInteger)
        )
        if (minute := await connection.scalar(newest_over)) is not None:
            drop = rollup_parts.update().where(has_sketches, _parts.minute <= minute)
            await connection.execute(drop.values(sketches=None, sketch_bytes=0))


def _digest(form: MessageFormat | None) -> str | None:
    if form is None:
        return None
    return hashlib.sha256(repr((form.type, form.message, form.schema_text)).encode()).hexdigest()


def _row_of(partial: Partial) -> dict[str, Any]:
    values = {name: getattr(partial, name) for name in _PARTIAL_FIELDS}
    return values | vars(partial.summary) | {"sketch_bytes": len(partial.summary.sketches or b"")}


def _partial_of(row: sa.Row[Any]) -> Partial:
    values = {name: getattr(row, name) for name in _PARTIAL_FIELDS}
    return Partial(**values, summary=Summary(row.states, has_tail=row.has_tail))
