"""Exceptions, and the failures that a user is shown for them."""

import traceback

import structlog

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_shared.core.logs import request_id
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import Outcome

log = structlog.get_logger()


class RunFailed(Exception):
    """Ends a run as failed. `detail` is shown to the user."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


def host_failure(error: Exception, connection: BaseConnection) -> tuple[Outcome, Failure]:
    """How to report a host whose driver raised, without the connection's secrets."""
    if not isinstance(error, HostError):
        return "failed", report_internal_error(error)
    failure = Failure(code=error.code, detail=connection.redact(error.detail))
    return "unreachable" if isinstance(error, Unreachable) else "failed", failure


def report_internal_error(error: BaseException) -> Failure:
    """Logs a bug's type and traceback, but not its message, which may quote a secret or a row."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected_error", kind=type(error).__qualname__, place=frames)
    return Failure(
        code="internal_error",
        detail=f"Headrace failed unexpectedly. Its log has the cause under {request_id.get()}.",
    )
