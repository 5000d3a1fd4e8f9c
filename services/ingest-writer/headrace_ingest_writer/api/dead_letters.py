"""Reading, replaying and deleting a pipeline's dead letters."""

import re
from dataclasses import asdict
from typing import Annotated

from fastapi import Path, Query

from headrace_ingest_writer.api.dependencies import Administered
from headrace_ingest_writer.api.failures import as_problems
from headrace_ingest_writer.api.letter_replies import letter_replies
from headrace_ingest_writer.models import ID_PATTERN, DeadLetter, Replayed, ReplayRequest
from headrace_ingest_writer.outbox import dead_letters
from headrace_ingest_writer.outbox.replay import replay
from headrace_ingest_writer.outbox.replay_outcome import outcome_of
from headrace_ingest_writer.pipelines.holds import refuse_if_held
from headrace_shared.core.errors import Conflict, Forbidden, NotFound
from headrace_shared.http.audit import Audit
from headrace_shared.http.routing import AnyCaller, public_router, refusals
from headrace_shared.models.base import Page

router = public_router("pipelines")

LETTERS = "/pipelines/{name}/dead-letters"
OUT_OF_ORDER = (
    "A replayed change event would overwrite any later change to its row in the upsert table. If "
    "these rows have not changed since, set `allow_out_of_order`. Otherwise have Debezium send "
    "them again with a snapshot, and delete the dead letters."
)
REFUSALS = refusals(Forbidden, NotFound)
AUDITED_AS = "dead-letters"
IDS_AUDITED = 100
LetterId = Annotated[str, Path(alias="id")]


@router.get(LETTERS, responses=REFUSALS)
async def list_dead_letters(
    worker: Administered,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page[DeadLetter]:
    """Lists dead letters, oldest first. A page has fewer than `limit` if they are large."""
    async with worker.state_store.read() as transaction:
        found, has_more = await dead_letters.page(transaction, after=int(cursor or 0), limit=limit)
    items = await letter_replies(found, worker.decoder)
    return Page(items=items, next=items[-1].id if has_more else None)


@router.delete(LETTERS, status_code=204, responses=REFUSALS)
async def delete_all_dead_letters(worker: Administered, audit: Audit) -> None:
    await audit.record("delete", AUDITED_AS, worker.definition.name, ["all"])
    async with worker.state_store.write() as transaction:
        await dead_letters.remove(transaction, None)


@router.post(f"{LETTERS}/replay", responses=refusals(Forbidden, NotFound, Conflict))
async def replay_dead_letters(
    worker: Administered, request: ReplayRequest, audit: Audit, caller: AnyCaller
) -> Replayed:
    """Moves the dead letters' messages back to the outbox, to be mapped and sent again."""
    await refuse_if_held(worker)
    numbers = None if request.ids is None else {int(each) for each in request.ids}
    if numbers:
        async with worker.state_store.read() as transaction:
            if absent := numbers - await dead_letters.existing(transaction, numbers):
                raise _not_found(str(min(absent)))
    if worker.pipeline.reads_changes and not request.allow_out_of_order:
        with as_problems(caller):
            mapper = await worker.destination.mapper(0)
        if mapper.mirrors:
            raise Conflict(OUT_OF_ORDER, code="replay_out_of_order")
    await audit.record("replay", AUDITED_AS, worker.definition.name, _audit_details(request))
    in_doubt = request.include_in_doubt or not request.all
    moved = await replay(
        worker.state_store,
        numbers,
        in_doubt=in_doubt,
        named_rows=request.include_named_rows,
        from_kafka=worker.pipeline.input.type == "kafka",
    )
    worker.messages_arrived.set()
    reply = Replayed(replayed=moved.row_count, left=moved.rows_staying)
    seconds = 0 if worker.pipeline.paused else request.wait_seconds
    if seconds and (outcome := await outcome_of(moved, worker.state_store, seconds)):
        return reply.model_copy(update=asdict(outcome))
    return reply


@router.get(f"{LETTERS}/{{id}}", responses=REFUSALS)
async def get_dead_letter(worker: Administered, letter_id: LetterId) -> DeadLetter:
    async with worker.state_store.read() as transaction:
        found, _ = await dead_letters.page(transaction, after=0, limit=1, among=_numbers(letter_id))
    if not found:
        raise _not_found(letter_id)
    return (await letter_replies(found, worker.decoder))[0]


@router.delete(f"{LETTERS}/{{id}}", status_code=204, responses=REFUSALS)
async def delete_dead_letter(worker: Administered, letter_id: LetterId, audit: Audit) -> None:
    async with worker.state_store.read() as transaction:
        if not await dead_letters.existing(transaction, _numbers(letter_id)):
            raise _not_found(letter_id)
    await audit.record("delete", AUDITED_AS, worker.definition.name, [letter_id])
    async with worker.state_store.write() as transaction:
        if not await dead_letters.remove(transaction, _numbers(letter_id)):
            raise _not_found(letter_id)


def _audit_details(request: ReplayRequest) -> list[str]:
    """The ids, and each option that is set."""
    ids = request.ids or []
    more = [f"and {len(ids) - IDS_AUDITED:,} more"] if len(ids) > IDS_AUDITED else []
    return [*ids[:IDS_AUDITED], *more, *(name for name, value in request if value is True)]


def _numbers(letter_id: str) -> list[int]:
    return [int(letter_id)] if re.fullmatch(ID_PATTERN, letter_id) else []


def _not_found(letter_id: str) -> NotFound:
    return NotFound(f"There is no dead letter '{letter_id}'. It may have been replayed or deleted.")
