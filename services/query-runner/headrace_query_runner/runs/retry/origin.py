"""What is stored with a run's record so that any replica can run it again."""

from datetime import datetime

from headrace_shared.core.settings import MB
from headrace_shared.models.base import Model
from headrace_shared.models.runs import InternalRunRequest, RunRequest

MAX_ORIGIN_BYTES = 2 * MB
_WHAT_TO_RUN = {"source", "check", "values", "time_zone", "only_hosts"}


class RunOrigin(Model):
    """The request names connections and variables, and so holds none of their values."""

    request: RunRequest
    now: datetime
    """The moment that relative dates count from."""


def stored_origin(request: RunRequest, now: datetime) -> str | None:
    """None if it is too large, or is a pipeline's, whose cursors are values from rows."""
    if isinstance(request, InternalRunRequest):
        return None
    origin = RunOrigin(request=request, now=now)
    text = origin.model_dump_json(include={"request": _WHAT_TO_RUN, "now": True})
    return text if len(text.encode()) <= MAX_ORIGIN_BYTES else None
