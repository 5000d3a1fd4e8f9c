"""Prometheus metrics, read from the awake streams at each scrape."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_stream_window.streams.manager import StreamManager
from headrace_stream_window.window.seconds import Span

_GAUGES = {
    "window_rows": "Rows in the window, as a query sees them.",
    "window_bytes": "The size of the window's Arrow data.",
    "memory_limit_bytes": "The stream's current share of the memory for windows.",
    "sample_one_in": "The window's heaviest sampling: 1 message in this many is kept.",
    "lag_messages": "Messages still on the broker after the last read.",
    "failing": "1 if the stream's state is `error`.",
}
_FATES = ("kept", "sampled_away", "malformed", "tombstones", "skipped")


@dataclass(frozen=True)
class _StreamMetrics(Collector):
    manager: StreamManager

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"headrace_stream_{name}", meaning, labels=["stream"])
            for name, meaning in _GAUGES.items()
        }
        messages = CounterMetricFamily(
            "headrace_stream_messages", "Messages since the stream woke.", labels=["stream", "fate"]
        )
        for consumer in self.manager.consumers():
            name, snapshot = consumer.definition.name, consumer.snapshot
            span = Span(snapshot.buffer.seconds)
            gauges["window_rows"].add_metric([name], span.rows)
            gauges["window_bytes"].add_metric([name], sum(each.nbytes for each in span.segments))
            gauges["memory_limit_bytes"].add_metric([name], consumer.share.window.fair_limit())
            gauges["sample_one_in"].add_metric([name], span.one_in)
            gauges["lag_messages"].add_metric([name], consumer.lag_messages)
            gauges["failing"].add_metric([name], snapshot.failure_at(time.time()) is not None)
            for fate in _FATES:
                messages.add_metric([name, fate], getattr(snapshot.counts, fate))
        pinned = GaugeMetricFamily(
            "headrace_stream_pinned", "1 for a stream that must stay awake.", labels=["stream"]
        )
        for name in self.manager.pinned_names():
            pinned.add_metric([name], 1)
        yield from (*gauges.values(), messages, pinned)


@asynccontextmanager
async def reporting(manager: StreamManager) -> AsyncIterator[None]:
    REGISTRY.register(collector := _StreamMetrics(manager))
    try:
        yield
    finally:
        REGISTRY.unregister(collector)
