"""When to stop sending a batch again, and when to stop setting batches aside. No I/O."""

from datetime import datetime

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.outbox.batches import Batch
from headrace_ingest_writer.sinks.tidepool_responses import Answer, NotNow, Refused


class Deadlines:
    """For one sender, which has one batch under way at a time."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, str], datetime] = {}

    def applied_to(self, answer: Answer, batch: Batch, now: datetime) -> Answer:
        """Halves go on with their batch's time, until one of them gets a final answer."""
        if not isinstance(answer, NotNow):
            self._since.clear()
            return answer
        if answer.deadline is None:
            return answer
        refusal = answer.deadline.refusal
        if refusal.reason == "too_large" and len(batch.rows.messages) <= 1:
            return answer  # it can only be that other writers use up the allowance
        since = self._since.setdefault((batch.place, refusal.reason), now)
        if (now - since).total_seconds() < answer.deadline.seconds:
            return answer
        if refusal.reason == "key_in_flight":
            self._since.clear()
        return refusal


def held(refusal: Refused) -> NotNow:
    """For a 404 that every later batch would get too."""
    cure = (
        "It describes the table but takes no writes to it, as its public listener does. Give the "
        "connection the `url` of the listener for ingest."
    )
    return NotNow(
        NeedsAction("table_not_writable", f"{refusal.detail} {cure}"), may_have_landed=False
    )
