"""A pipeline's status, and the ways to move one or resume it after a stop."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated

from fastapi import Query

from headrace_ingest_writer.api.dependencies import Administered, Visible
from headrace_ingest_writer.models import (
    GapSkipped,
    PipelineStatus,
    PipelineSummary,
    ResolveRestoreRequest,
    RestoreResolved,
    SeekRequest,
    SeekResult,
)
from headrace_ingest_writer.pipelines import holds
from headrace_ingest_writer.pipelines.status import Statuses, shown_to
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_ingest_writer.state.store import PipelineDeleted
from headrace_shared.core.errors import Conflict, Forbidden, NotFound, Unavailable
from headrace_shared.http.audit import Audit
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.base import Name, Page

router = public_router("pipelines")


@router.get("/pipeline-statuses")
async def list_pipeline_statuses(
    caller: AnyCaller,
    workers: Annotated[Workers, provided(Workers)],
    statuses: Annotated[Statuses, provided(Statuses)],
    cursor: Name | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> Page[PipelineSummary]:
    """Lists the state of each pipeline that you may see."""
    later = [w for w in await workers.visible_to(caller) if w.definition.name > (cursor or "")]
    items = []
    for worker in later[:limit]:
        with suppress(PipelineDeleted):
            items.append(await statuses.summary_of(worker, caller))
    return Page(items=items, next=later[limit - 1].definition.name if later[limit:] else None)


@router.get("/pipelines/{name}/status", responses=refusals(NotFound))
async def get_pipeline_status(
    worker: Visible, caller: AnyCaller, statuses: Annotated[Statuses, provided(Statuses)]
) -> PipelineStatus:
    status = await statuses.of(worker)
    return status.model_copy(update={"error": status.error and shown_to(caller, status.error)})


@router.post("/pipelines/{name}/skip-gap", responses=refusals(Forbidden, NotFound, Conflict))
async def skip_pipeline_gap(worker: Administered, audit: Audit) -> GapSkipped:
    """Skips the messages that Kafka has lost or that cannot be read, and resumes reading."""
    if worker.reader is None:
        raise Conflict("Only a pipeline that reads Kafka can have a gap.", code="no_gap")
    await holds.refuse_if_held(worker)
    record = partial(audit.record, "skip-gap", "pipelines", worker.definition.name)
    with _translating_kafka_errors():
        return GapSkipped(skipped=await worker.reader.positions.skip_gap(record))


@router.post("/pipelines/{name}/resolve-restore", responses=refusals(Forbidden, NotFound, Conflict))
async def resolve_pipeline_restore(
    worker: Administered, request: ResolveRestoreRequest, audit: Audit
) -> RestoreResolved:
    """Chooses where to resume a pipeline that stopped because a database backup was restored."""
    name, position = worker.definition.name, request.position
    record = partial(audit.record, "resolve-restore", "pipelines", name, [position])
    with _translating_kafka_errors():
        in_doubt = await holds.resolve_restore(worker, position, record)
    return RestoreResolved(rows_in_doubt=in_doubt)


@router.post("/pipelines/{name}/seek", responses=refusals(Forbidden, NotFound, Conflict))
async def seek_pipeline(worker: Administered, request: SeekRequest, audit: Audit) -> SeekResult:
    """Moves a paused Kafka pipeline to a time, or to the start or the end of its topic."""
    if worker.reader is None:
        raise Conflict("Only a pipeline that reads Kafka can seek.", code="not_kafka")
    await holds.refuse_if_held(worker)
    if not (worker.pipeline.paused or request.dry_run):
        raise Conflict(
            'Pause the pipeline first, by saving it with `"paused": true`.', code="not_paused"
        )
    target, positions = request.to, worker.reader.positions
    details = [target if isinstance(target, str) else target.isoformat()]
    record = partial(audit.record, "seek", "pipelines", worker.definition.name, details)
    with _translating_kafka_errors():
        if request.dry_run:
            return await positions.plan_seek(target)
        return await positions.seek(target, record)


@contextmanager
def _translating_kafka_errors() -> Iterator[None]:
    try:
        yield
    except KafkaFailure as failure:
        kind = Unavailable if failure.code == "unreachable" else Conflict
        raise kind(failure.detail, code=failure.code) from None
