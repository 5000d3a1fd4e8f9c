"""The bodies of webhook calls."""

from datetime import datetime
from typing import Literal, Self

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import (
    Model,
)
from headrace_shared.models.checks.compare import Comparison, Verdict
from headrace_shared.models.runs import RunRecord


class VerdictChange(Model):
    """The body of a webhook call. It has counts and codes, and no data from any row."""

    type: Literal["check.verdict_changed"] = "check.verdict_changed"
    check: str
    verdict: Verdict
    previous_verdict: Verdict | None
    """Null at the first scheduled run."""
    run_id: str
    started_at: datetime
    comparison: Comparison
    incomplete_reasons: list[IncompleteReason]
    error_code: str | None
    """Set when the run failed."""

    @classmethod
    def of(cls, run: RunRecord, previous_verdict: Verdict | None) -> Self:
        assert run.check and run.comparison
        return cls(
            check=run.check,
            verdict=run.comparison.verdict,
            previous_verdict=previous_verdict,
            run_id=run.id,
            started_at=run.started_at,
            comparison=run.comparison,
            incomplete_reasons=run.incomplete_reasons,
            error_code=run.error.code if run.error else None,
        )
