"""What a run says, and logs, about a fault of Headrace's own."""

import traceback

import structlog

from headrace_shared.core.logs import request_id
from headrace_shared.models.results import Failure

log = structlog.get_logger()


class RunFailed(Exception):
    """Ends a run as failed. `detail` is for its user."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.failure = Failure(code=code, detail=detail)


def report_internal_error(error: BaseException) -> Failure:
    """Logs its kind and place. Its message may quote a secret or a row, so that is left out."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected_error", kind=type(error).__qualname__, place=place)
    return Failure(
        code="internal_error",
        detail=f"Headrace failed unexpectedly. Its log has the cause under {request_id.get()}.",
    )
