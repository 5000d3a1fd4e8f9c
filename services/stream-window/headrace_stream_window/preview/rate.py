"""Estimates a topic's rate from its offsets and timestamps, and the window that would result."""

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import PartitionFetch
from headrace_shared.kafka.latest import LatestMessages
from headrace_shared.kafka.topic_log import TopicLog
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.preview.models import ExpectedWindow
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.memory import WINDOWS_FRACTION
from headrace_stream_window.streams.state import ROWS_FRACTION
from headrace_stream_window.window.ranks import level_for
from headrace_stream_window.window.sizing import SHORTEST_SECONDS, Budget

PERIOD_SECONDS = SHORTEST_SECONDS


async def recent_rate(log: TopicLog, latest: LatestMessages, now: float) -> float | None:
    """Messages a second. None if a partition cannot be read, as the rest would look like all."""
    since_ms = int((now - PERIOD_SECONDS) * 1000)
    firsts = await log.offsets_at(since_ms)
    recent = {each: range(at, log.offsets[each].stop) for each, at in firsts.items() if at >= 0}
    if not recent and any(message.timestamp_ms >= since_ms for message in latest.messages):
        recent = log.offsets  # the embedded broker finds no offset by time
    seconds: float = PERIOD_SECONDS
    if any(recent.values()):
        seconds = await _period_of(log, recent, now)
    if log.failures:
        return None
    return sum(map(len, recent.values())) * latest.committed_fraction / seconds


async def _period_of(log: TopicLog, recent: dict[int, range], now: float) -> float:
    """If the topic holds nothing older, the period starts at its first message."""
    if any(held and held != recent.get(each) for each, held in log.offsets.items()):
        return PERIOD_SECONDS
    busiest = max(recent, key=lambda each: len(recent[each]))
    first = (await log.fetch({busiest: recent[busiest].start})).get(busiest)
    if isinstance(first, PartitionFetch) and first.oldest_timestamp_ms > 0:
        return max(now - first.oldest_timestamp_ms / 1000, 1)
    return PERIOD_SECONDS


def expected_window(
    rate: float, row_bytes: float, settings: StreamWindowSettings
) -> ExpectedWindow:
    """For a stream that has the replica's memory to itself."""
    memory_mb = settings.stream_memory_mb * WINDOWS_FRACTION * ROWS_FRACTION
    budget = Budget(
        Stream.model_fields["row_budget"].default,
        int(min(settings.stream_window_mb, memory_mb) * MB),
        Stream.model_fields["max_events_per_second"].default,
    )
    one_in = 2 ** level_for(rate / budget.ceiling(row_bytes))
    seconds = budget.window_seconds(rate / one_in, row_bytes)
    return ExpectedWindow(
        seconds=seconds, rows=round(seconds * rate / one_in), sample_one_in=one_in
    )
