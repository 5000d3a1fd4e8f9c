"""A run that a schedule starts. Nobody is there to read a refusal, so it becomes a failed run."""

import asyncio
from functools import partial

import pyarrow as pa

from headrace_query_runner.checks.check_run import NOTHING_COMPARED
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.lifecycle import INTERRUPTED, Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.starter import Starter
from headrace_shared.core.errors import Invalid, NotFound
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.checks import Check
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.runs import RunRecord, RunRequest, SentRequest


async def run_on_schedule(starter: Starter, runs: Runs, check: Definition[Check]) -> RunRecord:
    """Raises `Unavailable` if it cannot start just now."""
    schedule = check.document.schedule
    assert schedule is not None
    request = RunRequest(check=check.name, values=schedule.values, time_zone=schedule.time_zone)
    try:
        job = await starter.plan(request, SYSTEM)
    except (Invalid, NotFound) as refusal:
        job = RunPlan(
            work=partial(_fail, refusal),
            identity=f"refused {check.id}",
            connection_ids=frozenset(each.id for each in check.connections.values()),
            request=SentRequest(values=request.values, time_zone=request.time_zone or "UTC"),
            check=check.name,
        )
    run = runs.start(job, SYSTEM)
    try:
        await run.ended.wait()
    except asyncio.CancelledError:
        runs.stop(run, INTERRUPTED)  # it stays due, and is run again after the restart
        raise
    if check.document.compare and not run.record.comparison:
        return run.record.model_copy(update={"comparison": NOTHING_COMPARED})
    return run.record


async def _fail(refusal: Invalid | NotFound, _run: LiveRun) -> pa.Table:
    raise RunFailed(refusal.code, refusal.detail)
