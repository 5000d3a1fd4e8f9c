"""The state of a check's schedule. The catalog serves the check itself."""

from typing import Annotated

from fastapi import Path

from headrace_query_runner.api.dependencies import Catalog
from headrace_query_runner.schedules.scheduler import CheckFollower
from headrace_query_runner.schedules.store import ScheduleStore
from headrace_shared.core.errors import NotFound
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Name
from headrace_shared.models.checks.schedule import CheckStatus

router = public_router("checks")


@router.get("/checks/{name}/status", responses=refusals(NotFound))
async def get_check_status(
    name: Annotated[Name, Path()],
    caller: AnyCaller,
    catalog: Catalog,
    follower: Annotated[CheckFollower, provided(CheckFollower)],
    store: Annotated[ScheduleStore, provided(ScheduleStore)],
) -> CheckStatus:
    """Returns a check's next run time, its last scheduled verdict and its webhook's state."""
    check = await catalog.check(name, caller)
    await follower.catch_up(caller)
    return await store.status(check.id) if check.id and check.check.schedule else CheckStatus()
