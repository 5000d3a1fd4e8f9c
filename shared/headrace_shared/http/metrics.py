"""The Prometheus metrics that every service has, and the reply to a scrape."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_shared.core.logs import errors_logged

_STARTED_AT = time.time()

_REQUEST_SECONDS = Histogram(
    "headrace_request_seconds",
    "Requests, and how long each took to its last byte.",
    ["operation", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
# Unlike the histogram's series, these start at zero, so that `increase` sees the first of a kind.
_REPLIES = Counter("headrace_replies", "Replies, by the class of their status.", ["status"])
_REPLIES_BY_CLASS = {digit: _REPLIES.labels(f"{digit}xx") for digit in (2, 3, 4, 5)}


class ScrapedComponent(ABC):
    """A component of a service whose metrics are read at each scrape."""

    @abstractmethod
    async def collect(self) -> Sequence[Metric]: ...


def count_request(operation: str, status: int | None, seconds: float) -> None:
    _REQUEST_SECONDS.labels(operation, status or "abandoned").observe(seconds)
    if status and status // 100 in _REPLIES_BY_CLASS:
        _REPLIES_BY_CLASS[status // 100].inc()


async def metrics(request: Request) -> Response:
    return metrics_with(request, [])


def metrics_with(request: Request, others: Sequence[Metric]) -> Response:
    """The process's registered metrics, and others that were read for this scrape."""
    # Not `service`, which Kubernetes' scrape jobs give to every target.
    started = GaugeMetricFamily(
        "headrace_start_time_seconds", "When this replica started.", labels=["component"]
    )
    started.add_metric([request.app.title], _STARTED_AT)
    errors = CounterMetricFamily(
        "headrace_unexpected_errors", "Faults in Headrace itself, each in the log.", errors_logged()
    )
    text = generate_latest() + generate_latest(_Collected([started, errors, *others]))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Collected(Collector):
    metrics: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.metrics
