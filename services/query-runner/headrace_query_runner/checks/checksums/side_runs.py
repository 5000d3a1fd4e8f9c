"""Gives each side a run of its own, which lasts as long as the comparison and has its hosts."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from headrace_query_runner.checks.checksums.side import Side
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs import source_runs
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_shared.core.background import stop
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.results import Column
from headrace_shared.rows import arrow_type

_NOT_FETCHED = Notice(
    Code.ROWS_NOT_FETCHED,
    "The check compared this source by checksums, so this run has none of its rows. Run the source "
    "itself to see them.",
)


async def run_sides(
    runs: Runs,
    sides: Mapping[str, Side],
    plans: Mapping[str, RunPlan],
    caller: Caller,
    parent: LiveRun,
    compare: Callable[[], Awaitable[None]],
) -> None:
    """Calls `compare` once each side has its run, and raises what it raises."""
    all_started = asyncio.Barrier(len(sides) + 1)

    async def compare_once_started() -> None:
        await all_started.wait()
        await compare()

    async def execute(name: str, run: LiveRun) -> pa.Table:
        sides[name].report_to(run)
        try:
            await all_started.wait()
            await asyncio.wait([work])
        finally:
            work.cancel()  # if this side's run was cancelled
        run.update_record(hosts=[host.outcome for host in sides[name].hosts])
        if error := run.record.error:
            raise RunFailed(error.code, error.detail)
        run.add_notices(_NOT_FETCHED)
        return _no_rows(run.record.fetched_columns)

    own_plans = {name: replace(plans[name], execute=partial(execute, name)) for name in sides}
    work = asyncio.create_task(compare_once_started())
    try:
        async with source_runs.run_all(runs, own_plans, caller, parent) as ended:
            own = {n: [x for x in run.notices if x != _NOT_FETCHED] for n, run in ended.items()}
            source_runs.set_notices(parent, own)
            source_runs.require_rows_or_outage(ended)
            await work
    finally:
        await stop(work)


def _no_rows(columns: list[Column]) -> pa.Table:
    return pa.schema({column.name: arrow_type(column.type) for column in columns}).empty_table()
