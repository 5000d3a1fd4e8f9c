"""Differences that someone has accepted."""

from datetime import datetime

from pydantic import AwareDatetime, Field

from headrace_shared.models.base import Model, Scalar, ShortText
from headrace_shared.models.checks.compare import MAX_COMPARED_COLUMNS


class AcceptRequest(Model):
    key: dict[ShortText, Scalar] = Field(max_length=MAX_COMPARED_COLUMNS)
    """The value of each key column, as in the run's rows."""
    note: str = Field("", max_length=10_000)
    until: AwareDatetime | None = None
    """When the acceptance ends. By default, only when the difference's values change."""
    run_id: str | None = None
    """The run that showed the difference. By default, the check's latest."""


class Acceptance(Model):
    id: str
    key: dict[str, Scalar]
    note: str
    until: datetime | None
    accepted_by: str
    accepted_at: datetime
    run_id: str
    """The run in which it was accepted."""
