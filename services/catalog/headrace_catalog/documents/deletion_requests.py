"""Finding out that pipelines hold no rows before deleting them, without calling the writer.

The catalog stores a request, which the ingest writer finds in its feed of changes. The writer
closes the pipelines to new rows, and answers with what they hold. It keeps empty ones closed until
the request has gone. The deletion removes the request in its own transaction, so no row can arrive
between the answer and the deletion, even if a service crashes or freezes.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from headrace_catalog.store.documents import Store
from headrace_catalog.store.kinds import PIPELINES
from headrace_catalog.store.tables import deletion_requests, documents
from headrace_shared.core.errors import Conflict, Unavailable
from headrace_shared.core.wording import counted
from headrace_shared.models.internal.changes import DRAIN_SECONDS, DeletionRequest, HeldRows
from headrace_shared.state.database import Database

ANSWER_WITHIN_SECONDS = DRAIN_SECONDS + 7
POLL_SECONDS = 0.05
LIFETIME = timedelta(seconds=30)  # of a request whose catalog has crashed
MAX_PIPELINES_SHOWN = 5

_request = deletion_requests.c


@dataclass(frozen=True)
class Clearance:
    request_id: str
    pipeline_ids: frozenset[str]

    async def use(self, store: Store, pipeline_ids: Collection[str]) -> bool:
        """Whether this transaction may delete these pipelines."""
        if not pipeline_ids:
            return True
        taken = await store.connection.execute(_delete(self.request_id))
        return taken.rowcount == 1 and self.pipeline_ids.issuperset(pipeline_ids)


@asynccontextmanager
async def cleared_for_deletion(
    database: Database, names_by_id: Mapping[str, str], dry_run: bool
) -> AsyncIterator[Clearance]:
    """Raises `Conflict` if any holds rows, and `Unavailable` if the writer does not say."""
    clearance = Clearance(secrets.token_hex(8), frozenset(names_by_id))
    if not names_by_id:
        yield clearance
        return
    async with _asking(database, clearance.request_id, names_by_id, dry_run) as held:
        if held:
            raise _not_empty(held, dry_run)
        yield clearance


async def rows_held(database: Database, names_by_id: Mapping[str, str]) -> dict[str, HeldRows]:
    """By name, for those that hold any. It stops no pipeline. Raises `Unavailable`."""
    async with _asking(database, secrets.token_hex(8), names_by_id, dry_run=True) as held:
        return held


@asynccontextmanager
async def _asking(
    database: Database, request_id: str, names_by_id: Mapping[str, str], dry_run: bool
) -> AsyncIterator[dict[str, HeldRows]]:
    request = deletion_requests.insert().values(
        id=request_id,
        pipeline_ids=list(names_by_id),
        dry_run=dry_run,
        expires_at=datetime.now(UTC) + LIFETIME,
    )
    async with database.write() as connection:
        await connection.execute(_delete_expired())
        await connection.execute(request)
    try:
        held = await _wait_for_answer(database, request_id)
        yield {names_by_id[id]: rows for id, rows in held.items()}
    finally:
        with suppress(Unavailable):  # it then expires
            async with database.write() as connection:
                await connection.execute(_delete(request_id))


async def unanswered(store: Store) -> list[DeletionRequest]:
    query = sa.select(_request.id, _request.pipeline_ids, _request.dry_run).where(
        _request.answer.is_(None), _request.expires_at > datetime.now(UTC)
    )
    return [DeletionRequest(**row) for row in (await store.connection.execute(query)).mappings()]


async def answer(database: Database, request_id: str, held: Mapping[str, HeldRows]) -> None:
    """Only the first answer counts."""
    update = deletion_requests.update().where(_request.id == request_id, _request.answer.is_(None))
    async with database.write() as connection:
        await connection.execute(
            update.values(answer={id: rows.model_dump() for id, rows in held.items()})
        )


async def spared_by(database: Database, request_id: str) -> list[str]:
    """The ids of the pipelines that this request has not deleted, and never will."""
    async with database.write() as connection:
        await connection.execute(_delete_expired())
    has_ended = ~sa.exists().where(_request.id == request_id)
    query = sa.select(documents.c.id).where(documents.c.kind == PIPELINES.path, has_ended)
    async with database.read() as connection:
        return list(await connection.scalars(query))


async def _wait_for_answer(database: Database, request_id: str) -> dict[str, HeldRows]:
    deadline = time.monotonic() + ANSWER_WITHIN_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        async with database.read() as connection:
            held = await connection.scalar(
                sa.select(_request.answer).where(_request.id == request_id)
            )
        if held is not None:
            return {id: HeldRows(**rows) for id, rows in held.items()}
    raise Unavailable(
        "The ingest-writer service did not say whether the pipeline holds undelivered rows, so "
        "nothing was deleted. Try again shortly, or use `force` to delete whatever it holds.",
        code="service_unavailable",
        service="ingest-writer",
    )


def _not_empty(held: Mapping[str, HeldRows], dry_run: bool) -> Conflict:
    names = sorted(held)
    sentences = [
        f"The pipeline '{name}' holds {in_words(held[name])}."
        for name in names[:MAX_PIPELINES_SHOWN]
    ]
    if more := len(names[MAX_PIPELINES_SHOWN:]):
        sentences.append(f"There are rows in {more:,} more.")
    if outbox_rows := sum(rows.outbox_rows for rows in held.values()):
        sentences.append("Its status tells why rows wait.")
        if dry_run:
            sentences.append(f"A real run first gives them {DRAIN_SECONDS} seconds to go out.")
    if dead_letter_rows := sum(rows.dead_letter_rows for rows in held.values()):
        sentences.append("Replay or delete the dead letters first.")
    return Conflict(
        " ".join([*sentences, "With `force`, the rows are deleted too."]),
        code="pipeline_not_empty",
        outbox_rows=outbox_rows,
        dead_letter_rows=dead_letter_rows,
        pipelines={name: held[name].model_dump() for name in names},
    )


def in_words(held: HeldRows) -> str:
    undelivered = counted(held.outbox_rows, "undelivered row")
    return f"{undelivered} and {counted(held.dead_letter_rows, 'row')} in dead letters"


def _delete(request_id: str) -> sa.Delete:
    return deletion_requests.delete().where(_request.id == request_id)


def _delete_expired() -> sa.Delete:
    return deletion_requests.delete().where(_request.expires_at <= datetime.now(UTC))
