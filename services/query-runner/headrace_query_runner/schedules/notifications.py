"""Decides whether a scheduled run calls the webhook. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from headrace_shared.models.base import Model
from headrace_shared.models.checks.compare import Verdict

# An incomplete run cannot show that a difference is gone, so their number needs a limit.
MAX_HIDDEN_RUNS = 1000

Differences = Mapping[datetime, int]
"""How many differences each scheduled run, by its start time, was the first to show."""


@dataclass(frozen=True)
class Outcome:
    """What a scheduled run found."""

    verdict: Verdict
    differences: Differences
    is_complete: bool
    """If not, there may be other differences that it could not see."""
    digest: int = 0
    """Two runs with the same differences have the same one."""
    knows_new: bool = True
    """If not, the history has forgotten some differences, and counts them as first shown now."""


class NotificationState(Model):
    """What the webhook has been told, and how long each change has waited. It is stored."""

    reported_verdict: Verdict | None = None
    reported_differences: dict[datetime, int] = {}
    reported_digest: int | None = None
    """That of the last run which left no difference unreported."""
    conclusive_verdict: Verdict | None = None
    conclusive_runs: int = 0
    """How many runs in a row gave `conclusive_verdict`, leaving out inconclusive ones."""
    inconclusive_runs: int = 0
    runs_with_unreported: int = 0
    """How many runs in a row showed a difference that no call has reported."""


@dataclass(frozen=True)
class Notification:
    previous_verdict: Verdict | None
    new_differences: int | None


def after_run(
    state: NotificationState, outcome: Outcome, after_runs: int
) -> tuple[NotificationState, Notification | None]:
    """A run makes one call at most. If the verdict changes, that call has the new differences."""
    if outcome.verdict == "inconclusive":
        return _after_inconclusive_run(state, after_runs)
    reported = _still_open(state.reported_differences, outcome)
    unreported = sum(
        max(count - reported.get(first, 0), 0) for first, count in outcome.differences.items()
    )
    if not outcome.knows_new and outcome.digest == state.reported_digest:
        unreported = 0
    runs_with_unreported = state.runs_with_unreported + bool(unreported)
    if outcome.is_complete and not unreported:
        runs_with_unreported = 0
    runs = state.conclusive_runs + 1 if outcome.verdict == state.conclusive_verdict else 1
    if outcome.verdict == state.reported_verdict:
        is_due = unreported > 0 and runs_with_unreported >= after_runs
    else:
        is_due = runs >= after_runs
    if is_all_reported := is_due or not unreported:
        for first, count in outcome.differences.items():
            reported[first] = max(count, reported.get(first, 0))
    after = NotificationState(
        reported_verdict=outcome.verdict if is_due else state.reported_verdict,
        reported_differences=reported,
        reported_digest=outcome.digest if is_all_reported else state.reported_digest,
        conclusive_verdict=outcome.verdict,
        conclusive_runs=runs,
        runs_with_unreported=0 if is_due else runs_with_unreported,
    )
    new = unreported if outcome.knows_new or not unreported else None
    return after, Notification(state.reported_verdict, new) if is_due else None


def _after_inconclusive_run(
    state: NotificationState, after_runs: int
) -> tuple[NotificationState, Notification | None]:
    """It ends no other streak, or a mismatch on a flaky host would never be reported."""
    runs = state.inconclusive_runs + 1
    if runs < after_runs or state.reported_verdict == "inconclusive":
        return state.model_copy(update={"inconclusive_runs": runs}), None
    after = NotificationState(
        reported_verdict="inconclusive",
        reported_differences=state.reported_differences,
        reported_digest=state.reported_digest,
        inconclusive_runs=runs,
    )
    return after, Notification(state.reported_verdict, 0)


def _still_open(reported: Differences, outcome: Outcome) -> dict[datetime, int]:
    shown = outcome.differences
    if outcome.is_complete:
        return {first: min(reported[first], shown[first]) for first in reported.keys() & shown}
    hidden = sorted(reported.keys() - shown)[-MAX_HIDDEN_RUNS:]
    return {first: reported[first] for first in (*hidden, *(reported.keys() & shown))}
