"""The bodies of webhook calls. They have counts and codes, and no data from any row."""

from datetime import datetime
from typing import Literal, Self

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import Model
from headrace_shared.models.checks.compare import Comparison, Verdict
from headrace_shared.models.runs import RunRecord


class RunEvent(Model):
    """A scheduled run changed the verdict, or else found new differences."""

    type: Literal["check.verdict_changed", "check.new_differences"]
    check: str
    verdict: Verdict
    previous_verdict: Verdict | None
    """The verdict that was last reported. Null in the first call."""
    new_differences: int | None = 0
    """How many differences this call is the first to report. Null if Headrace cannot tell."""
    run_id: str
    started_at: datetime
    comparison: Comparison
    incomplete_reasons: list[IncompleteReason]
    error_code: str | None
    """Set when the run failed."""

    @classmethod
    def of(
        cls, run: RunRecord, previous_verdict: Verdict | None, new_differences: int | None
    ) -> Self:
        assert run.check and run.comparison
        is_same = run.comparison.verdict == previous_verdict
        return cls(
            type="check.new_differences" if is_same else "check.verdict_changed",
            check=run.check,
            verdict=run.comparison.verdict,
            previous_verdict=previous_verdict,
            new_differences=new_differences,
            run_id=run.id,
            started_at=run.started_at,
            comparison=run.comparison,
            incomplete_reasons=run.incomplete_reasons,
            error_code=run.error.code if run.error else None,
        )


class WebhookTest(Model):
    """An admin asked for a test call."""

    type: Literal["check.test"] = "check.test"
    check: str


class WebhookTestResult(Model):
    delivered: bool
    """Whether the webhook answered with a 2xx."""
    error: str | None
    """Why it was not delivered."""
