"""A stream's state on a clock that the test moves, fed with no broker."""

import json
from typing import NamedTuple

import pyarrow as pa

from headrace_shared.core.notices import reasons_of
from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import PartitionFetch
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.stream import Stream
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_stream_window.query.notices import query_notices
from headrace_stream_window.rollups.merge import roll_up
from headrace_stream_window.rollups.steps import Steps, steps_for_period, trimmed_first_minute
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.memory import MemoryPools, MemoryShare
from headrace_stream_window.streams.state import StreamState
from headrace_stream_window.topic.reader import Fetched
from headrace_stream_window.window.seconds import Span

MIDNIGHT = 20_000 * 86_400


class Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: tuple = ()


class Simulation:
    """Its first flush, which finds the topic's end, is in the last second before midnight."""

    def __init__(self, settings=None, memory=None, **fields):
        self.now, self._offset = MIDNIGHT - 1, 0
        self._fields = {"connection": "bus", "topic": "clicks", **fields}
        self.settings = StreamWindowSettings(service_key="k" * 16, **(settings or {}))
        self.share = MemoryShare(memory or MemoryPools(self.settings.stream_memory_mb * MB))
        self._stored = []
        self.state = StreamState(Stream(**self._fields), None, self.share, self.settings)
        self.state.flush(Fetched(), self.now)

    def flush(self, values=(), keys=None, *, headers=(), after_seconds=1, **fetched):
        values = [v if isinstance(v, bytes | None) else json.dumps(v).encode() for v in values]
        keys = [key and str(key).encode() for key in keys] if keys else [None] * len(values)
        records = [
            Record(self._offset + number, 0, key, value, headers)
            for number, (key, value) in enumerate(zip(keys, values, strict=True))
        ]
        self._offset += len(records)
        self.now += after_seconds
        self.state.flush(Fetched([PartitionFetch(0, [records], len(records))], **fetched), self.now)
        return self

    def next_minute(self):
        """Flushes no events until the next flush is the first of a minute."""
        while self.now % 60 != 59:
            self.flush()
        return self

    def restart(self, after_seconds, *, is_saved=True):
        """Its minutes are kept, as if stored."""
        self._stored += self.snapshot.minutes if is_saved else []
        self.now += after_seconds
        self.state = StreamState(
            Stream(**self._fields), self.snapshot.inferred, self.share, self.settings
        )
        self.state.flush(Fetched(), self.now)
        return self

    def connect(self, **settings):
        """Until this is called, and after a restart, messages are read as JSON."""
        self.state.connect(KafkaConnection(type="kafka", bootstrap_servers="localhost", **settings))
        return self

    def edit(self, **fields):
        self._fields |= fields
        self.state.edit(Stream(**self._fields), self.now)

    @property
    def snapshot(self):
        return self.state.snapshot

    @property
    def span(self):
        return Span(self.snapshot.buffer.seconds)

    @property
    def status(self):
        return self.snapshot.status(self.now)

    def rows(self):
        """All that is stored, before any view of it at one N."""
        tables = [segment.read() for segment in self.span.segments]
        return pa.concat_tables(tables).to_pylist() if tables else []

    def weighted_keys(self):
        if not self.span.segments:
            return []
        rows, sampling = self.span.shown_rows(["_key"])
        weights = sampling.weights(self.span.level)
        return list(zip(rows["_key"].to_pylist(), weights.tolist(), strict=True))

    def rollup(self, name, step_minutes=1):
        return self._rolled(name, Steps.between(MIDNIGHT, None, step_minutes, self.now))

    def rollup_of_last(self, name, seconds):
        period = self.snapshot.period(seconds, self.now)
        steps = steps_for_period(period, self.now)
        return self._rolled(name, steps, trimmed_first_minute(period, steps, self.snapshot.plans))

    def notices(self, sql, last_seconds=None):
        """A query's notices. With no `last_seconds`, rollups are read since midnight."""
        period = self.snapshot.period(last_seconds, self.now)
        rollups = {
            name: self.rollup_of_last(name, last_seconds) if last_seconds else self.rollup(name)
            for name in self.snapshot.plans
        }
        return query_notices(
            ParsedSql(sql),
            last_seconds,
            self.snapshot,
            period,
            steps_for_period(period, self.now),
            rollups,
        )

    def reasons(self, sql, last_seconds=None):
        return reasons_of(self.notices(sql, last_seconds))

    def _rolled(self, name, steps, first=None):
        minutes = [*self._stored, *self.snapshot.minutes]
        if first:
            minutes = [first, *(each for each in minutes if each.number != first.number)]
        plan = self.snapshot.plans[name]
        return roll_up(plan, filter(None, (minute.partial(plan) for minute in minutes)), steps)
