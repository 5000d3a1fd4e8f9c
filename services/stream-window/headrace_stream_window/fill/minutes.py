"""Rollup minutes for the time in which a stream slept, from its filled window. No I/O.

Each save of a rollup also stores how far the topic had been read, in the same transaction. Only
messages from those offsets on are added, and only later seconds count as watched. So nothing is
counted twice, whatever the timestamps say.
"""

import math
from collections import defaultdict
from dataclasses import replace

from headrace_stream_window.fill.timeline import Timeline
from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.topic.position import NOTHING_READ, TopicPosition
from headrace_stream_window.window.buffer import WindowBuffer
from headrace_stream_window.window.seconds import Second


def usable(counted: TopicPosition | None, woke: TopicPosition) -> TopicPosition | None:
    """Offsets prove nothing about another topic of the same name, or a log that was cut back."""
    if counted is None or counted == NOTHING_READ:
        return counted
    is_same_topic = woke.topic_id is not None and counted.topic_id == woke.topic_id
    is_behind = all(offset <= woke.offsets.get(p, -1) for p, offset in counted.offsets.items())
    return counted if is_same_topic and is_behind else None


def filled_minutes(
    buffer: WindowBuffer,
    plans: dict[str, Plan],
    timeline: Timeline,
    counted: TopicPosition,
    woke: TopicPosition,
) -> tuple[list[Minute], int]:
    """Closed minutes, and the second after which the rollups then have what the window has."""
    last = math.ceil(woke.at)
    first = min(int(counted.at) + 1, last)
    complete_after = last if buffer.complete_after is None else buffer.complete_after
    by_minute = defaultdict[int, list[Second]](list)
    for second in buffer.seconds:
        if second.filled_minute is not None:
            # Whatever its timestamp, a message that was not counted arrived after `counted`.
            by_minute[max(second.minute, first // 60)].append(replace(second, covered_seconds=0))
    # The first second stays unwatched if a message that belongs to it was too old to be kept.
    watched_after = int(counted.at) + (not timeline.has_all_uncounted_after(buffer.dropped_until))
    for at in range(max(watched_after, complete_after) + 1, last + 1):
        by_minute[at // 60].append(Second(at, 1))
    minutes = [Minute.of(number, plans, seconds) for number, seconds in sorted(by_minute.items())]
    return minutes, max(first, min(complete_after, last))
