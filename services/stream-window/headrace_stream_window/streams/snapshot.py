"""An immutable copy of a stream's state, so that readers never wait for a flush."""

from dataclasses import dataclass

import pyarrow as pa

from headrace_shared.core.notices import Notice, warnings_of
from headrace_shared.models.results import Failure, Window
from headrace_shared.models.streams.columns import StreamColumn
from headrace_stream_window.models import StreamStatus
from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.schema.inference import InferredSchema
from headrace_stream_window.streams.decoding_status import DecodingStatus
from headrace_stream_window.window.buffer import WindowBuffer
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Counts, Span

RATE_SECONDS = 5


@dataclass(frozen=True)
class Snapshot:
    columns: list[StreamColumn] | None
    inferred: InferredSchema | None
    is_frozen: bool
    empty_rows: pa.RecordBatch
    plans: dict[str, Plan]
    buffer: WindowBuffer
    minutes: tuple[Minute, ...]
    counts: Counts
    read_at: float | None
    """None until the topic's end has been found."""
    covered_until: int | None
    """The last second in which every partition was read."""
    max_lag_seconds: float
    failure: Failure | None
    decoding: DecodingStatus
    ignored_fields: list[str]
    notices: list[Notice]
    """The warnings in the stream's status."""
    fills: bool
    fill_goal: int
    """The window has room for the seconds after this one."""
    fill_refusal: str | None
    """Why the window can no longer be filled, as a clause."""
    filled_events: int

    @property
    def is_waiting(self) -> bool:
        """No message has arrived yet, other than tombstones."""
        return not (self.counts.events or self.counts.skipped or self.counts.malformed)

    @property
    def waiting_text(self) -> str:
        start = "has found nothing recent in" if self.fills else "starts at the end of"
        return f"The stream {start} its topic, and is waiting for its first event."

    def failure_at(self, now: float) -> Failure | None:
        """Also detects a stall, because a read from a silent broker only fails at its timeout."""
        if self.failure or self.read_at is None or now - self.read_at <= self.max_lag_seconds + 1:
            return self.failure
        return Failure(
            code="stream_stalled",
            detail=f"The topic was last read {now - self.read_at:.0f} seconds ago. "
            "A broker is not answering, or Headrace is short of CPU.",
        )

    def end_at(self, now: float) -> float:
        """Where a period ends: at the latest flush, unless that is overdue."""
        return now if self.read_at is None or self.failure_at(now) else self.read_at

    def period(self, last_seconds: int | None, now: float) -> Period:
        return self.buffer.period(last_seconds, int(self.end_at(now)), self.covered_until)

    def window(self, period: Period) -> Window:
        return period.describe("waiting for the first event" if self.is_waiting else None)

    def status(self, now: float) -> StreamStatus:
        recent = Span(self.buffer.latest(RATE_SECONDS, now))
        failure = self.failure_at(now) or self.decoding.outage_at(now)
        return StreamStatus(
            state="error" if failure else "starting" if self.read_at is None else "consuming",
            error=failure,
            warnings=warnings_of(self.notices),
            window=self.window(self.period(None, now)),
            events_per_second=round(recent.counts.events / max(recent.covered_seconds, 1), 1),
            ignored_fields=self.ignored_fields,
            **self.counts._asdict(),
        )
