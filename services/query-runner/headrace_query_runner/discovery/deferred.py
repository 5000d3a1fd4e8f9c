"""A run that starts before its members are known, so that a slow member query can be followed."""

import asyncio
from dataclasses import replace
from uuid import uuid4

import pyarrow as pa

from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_shared.core.errors import Problem


def deferred(without_members: RunPlan, planning: asyncio.Task[RunPlan]) -> RunPlan:
    """It is never shared, and a refusal that comes now can only fail it."""

    async def execute(run: LiveRun) -> pa.Table:
        try:
            plan = await planning
        except Problem as refusal:
            raise RunFailed(refusal.code, refusal.detail) from None
        run.connection_ids = plan.connection_ids
        run.update_record(request=plan.request)
        return await plan.execute(run)

    return replace(without_members, execute=execute, identity=uuid4().hex)
