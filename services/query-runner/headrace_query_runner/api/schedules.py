"""The state of a check's schedule, and test calls. The catalog serves the check itself."""

from typing import Annotated

from fastapi import Path

from headrace_query_runner.api.dependencies import Catalog
from headrace_query_runner.schedules.scheduler import CheckFollower, Scheduler
from headrace_query_runner.schedules.store import ScheduleStore
from headrace_shared.core.errors import Conflict, Forbidden, NotFound
from headrace_shared.http.audit import Audit
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals, require_admin
from headrace_shared.models.base import Name
from headrace_shared.models.checks.schedule import CheckStatus
from headrace_shared.models.webhooks import WebhookTestResult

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


@router.post("/checks/{name}/webhook/test", responses=refusals(Forbidden, NotFound, Conflict))
async def test_check_webhook(
    name: Annotated[Name, Path()],
    caller: AnyCaller,
    catalog: Catalog,
    audit: Audit,
    follower: Annotated[CheckFollower, provided(CheckFollower)],
    scheduler: Annotated[Scheduler, provided(Scheduler)],
) -> WebhookTestResult:
    """Sends one test call to a check's webhook. Returns 200 even if that fails."""
    check = await catalog.check_identity(name, caller)
    require_admin(caller, "send a test call")
    await follower.catch_up(caller)
    if not scheduler.has_webhook(check.id):
        detail = f"The check '{name}' has no webhook. Save it with a `schedule.webhook` first."
        raise Conflict(detail, code="no_webhook")
    await audit.record("test-webhook", "checks", name)
    error = await scheduler.send_test_call(check.id)
    return WebhookTestResult(delivered=error is None, error=error)
