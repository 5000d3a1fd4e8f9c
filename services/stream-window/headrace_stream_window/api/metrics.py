"""Prometheus metrics, read from the active streams when they are scraped."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_stream_window.streams.consumer import StreamConsumer
from headrace_stream_window.window.seconds import Span

_GAUGES: dict[str, tuple[str, Callable[[StreamConsumer, Span], float]]] = {
    "window_rows": ("Rows that a query sees.", lambda _, span: span.rows),
    "window_bytes": ("Arrow data held.", lambda _, span: sum(s.nbytes for s in span.segments)),
    "memory_limit_bytes": (
        "Its share of the memory for windows, as the other streams leave it now.",
        lambda consumer, _: consumer.share.window.fair_limit(),
    ),
    "sample_one_in": ("The window's largest N.", lambda _, span: span.one_in),
    "lag_messages": (
        "Left on the broker by the last read.",
        lambda consumer, _: consumer.lag_messages,
    ),
    "failing": ("1 in the state `error`.", lambda consumer, _: consumer.failure is not None),
}
_FATES = ("kept", "sampled_away", "malformed", "tombstones", "skipped")


class _StreamMetrics(Collector):
    def __init__(self, active: Callable[[], Iterable[StreamConsumer]]) -> None:
        self._active = active

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"headrace_stream_{name}", meaning, labels=["stream"])
            for name, (meaning, _) in _GAUGES.items()
        }
        messages = CounterMetricFamily(
            "headrace_stream_messages", "Since the stream woke.", labels=["stream", "fate"]
        )
        for consumer in self._active():
            stream, snapshot = consumer.definition.name, consumer.snapshot
            span = Span(snapshot.buffer.seconds)
            for name, (_, measure) in _GAUGES.items():
                gauges[name].add_metric([stream], measure(consumer, span))
            for fate in _FATES:
                messages.add_metric([stream, fate], getattr(snapshot.counts, fate))
        yield from (*gauges.values(), messages)


@contextmanager
def reporting(active: Callable[[], Iterable[StreamConsumer]]) -> Iterator[None]:
    collector = _StreamMetrics(active)
    REGISTRY.register(collector)
    try:
        yield
    finally:
        REGISTRY.unregister(collector)
