"""When to stop retrying a batch, and what becomes of what a sink refuses. No I/O."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.messages import origin_of
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.sinks.base import Outcome, Refused, Retry, Written
from headrace_ingest_writer.sinks.batch import Batch, OpenAttempt, Rows


class RetryLimits:
    """Turns a `Retry` that has reached its time limit into a refusal. For one batch at a time."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, str], datetime] = {}

    def apply(self, outcome: Outcome, batch: Batch, now: datetime) -> Outcome:
        """The halves of a split batch share its timer, until one is written or refused."""
        if not isinstance(outcome, Retry):
            self._since.clear()
            return outcome
        if (refusal := outcome.refusal) is None:
            return outcome
        if refusal.reason == "too_large" and len(batch.rows.messages) <= 1:
            return outcome  # one row always fits, so other writers are using up the rate limit
        since = self._since.setdefault((batch.sequence, refusal.reason), now)
        if (now - since).total_seconds() < outcome.limit_seconds:
            return outcome
        if refusal.reason == "key_in_flight":
            self._since.clear()
        return refusal


def table_not_writable(refusal: Refused) -> Retry:
    """Stops the pipeline at a 404 that would turn every later batch into a dead letter too."""
    advice = (
        "It describes the table but refuses writes to it, which is how its public listener "
        "behaves. Set the connection's `url` to the listener for ingest."
    )
    error = NeedsAction("table_not_writable", f"{refusal.detail} {advice}")
    return Retry(error, may_be_written=False)


def rows_to_resend(refused: Refused, batch: Batch, earlier: OpenAttempt | None) -> Sequence[Rows]:
    """The rows to send under new keys. Empty where that could write them twice."""
    if batch.replaces_table:
        return [batch.rows] if refused.reason == "key_in_flight" else []
    can_be_split = refused.reason == "too_large" and not earlier and len(batch.rows.messages) > 1
    return batch.rows.halves() if can_be_split else []


def can_be_mapped_again(refused: Refused, batch: Batch, earlier: OpenAttempt | None) -> bool:
    """A `replace` is left to the next run."""
    is_unwritten = refused.checked_key or not earlier
    return refused.reason == "outdated" and is_unwritten and not batch.replaces_table


def dead_letter_cause(refused: Refused, batch: Batch, earlier: OpenAttempt | None) -> Cause:
    if batch.replaces_table:
        return Cause("replace_refused", refused.detail, refused.problems)
    if earlier and not refused.checked_key:
        detail = _in_doubt_detail(earlier, f"When it was sent again, {refused.detail}")
        return Cause("in_doubt", detail, refused.problems)
    return Cause("refused", refused.detail, refused.problems)


def letters_for_rows(written: Written, batch: Batch) -> list[Letter]:
    """Each row is a letter alone. Its problem names no row, so a replay does not hold it back."""
    letters = []
    for problem in written.refused_rows:
        assert problem.row is not None
        message, alone = batch.rows.messages[problem.row], replace(problem, row=None)
        detail = f"The table '{batch.table_name}' refused the row: {str(alone).rstrip('.')}."
        cause = Cause("refused", detail, [alone], origin_of(message), batch.key)
        letters.append(Letter(cause, [message]))
    return letters


def for_another_sink(batch: Batch, earlier: OpenAttempt | None) -> Cause:
    """For a batch that was encoded before the output's type was changed."""
    reason = f"it was made for a {batch.sink_type} output, which the pipeline no longer has"
    if earlier and not batch.replaces_table:
        return not_resent(earlier, reason)
    return dead_letter_cause(Refused(f"This batch was not sent: {reason}.", []), batch, None)


def not_resent(earlier: OpenAttempt, reason: str) -> Cause:
    return Cause("in_doubt", _in_doubt_detail(earlier, f"It was not sent again: {reason}."))


def _in_doubt_detail(attempt: OpenAttempt, why_not_resent: str) -> str:
    return (
        f"This batch was sent at {attempt.sent_at:%Y-%m-%dT%H:%M:%SZ} and may have been written. "
        f"{why_not_resent} Look for its rows in the table, then replay or delete it."
    )
