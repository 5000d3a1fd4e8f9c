"""Each pipeline's status as Prometheus metrics. Every replica gives the same figures."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_ingest_writer.models import Attention, PipelineStatus
from headrace_ingest_writer.pipelines.status import Statuses
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_shared.core.background import repeat
from headrace_shared.core.errors import Problem
from headrace_shared.core.settings import MB

REFRESH_SECONDS = 5

_METRICS = {
    "rows_written": (CounterMetricFamily, "Rows written to the table."),
    "batches_written": (CounterMetricFamily, "Batches written to the table."),
    "rows_dead_lettered": (CounterMetricFamily, "Rows that became dead letters."),
    "rows_skipped": (CounterMetricFamily, "Messages skipped by skip_row or skip_tombstones."),
    "rows_filtered": (CounterMetricFamily, "Messages left out by the pipeline's filters."),
    "rows_ambiguous": (CounterMetricFamily, "Change events whose default may stand for null."),
    "gaps_skipped": (CounterMetricFamily, "Gaps in the input that were skipped."),
    "rows_passed_over": (CounterMetricFamily, "Messages passed over by a seek or in a known gap."),
    "lag": (GaugeMetricFamily, "Messages that are unread or in the outbox."),
    "outbox_rows": (GaugeMetricFamily, "Rows in the outbox."),
    "dead_letter_rows": (GaugeMetricFamily, "Rows in the dead letters now."),
}
_LIMITS = {
    "outbox_used_ratio": (GaugeMetricFamily, "The outbox, as a part of its cap."),
    "dead_letters_used_ratio": (GaugeMetricFamily, "The dead letters, as a part of their cap."),
    "batch_max_messages": (GaugeMetricFamily, "The messages that may wait for one batch."),
}


@dataclass(frozen=True)
class _Limits:
    outbox_used_ratio: float
    dead_letters_used_ratio: float
    batch_max_messages: int


class PipelineMetrics(Collector):
    def __init__(self, workers: Workers, statuses: Statuses) -> None:
        self._workers = workers
        self._statuses = statuses
        self._latest: dict[str, PipelineStatus] = {}
        self._limits: dict[str, _Limits] = {}

    async def keep_refreshing(self) -> None:
        REGISTRY.register(self)
        try:
            await repeat(self._refresh, REFRESH_SECONDS, "pipeline_metrics_failed")
        finally:
            REGISTRY.unregister(self)

    def collect(self) -> Iterator[Metric]:
        yield from _figures(_METRICS, self._latest)
        yield from _figures(_LIMITS, self._limits)
        yield from _states(self._latest)

    async def _refresh(self) -> None:
        latest, limits = {}, {}
        for worker in self._workers:
            with contextlib.suppress(Problem):
                limits[worker.definition.name] = await _limits_of(worker)
                latest[worker.definition.name] = await self._statuses.of(worker)
        self._latest, self._limits = latest, limits


def _figures(
    kinds: Mapping[str, tuple[type[CounterMetricFamily | GaugeMetricFamily], str]],
    by_pipeline: Mapping[str, object],
) -> Iterator[Metric]:
    for field, (kind, meaning) in kinds.items():
        family = kind(f"headrace_pipeline_{field}", meaning, labels=["pipeline"])
        for name, figures in by_pipeline.items():
            if (value := getattr(figures, field)) is not None:
                family.add_metric([name], value)
        yield family


def _states(statuses: Mapping[str, PipelineStatus]) -> list[Metric]:
    def gauge(name: str, label: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"headrace_pipeline_{name}", meaning, labels=["pipeline", label])

    states = gauge("state", "state", "1 for a pipeline's state.")
    errors = gauge("error", "code", "1 for the error that keeps a pipeline from running.")
    attention = gauge("needs_attention", "reason", "1 while a pipeline needs attention for this.")
    for name, status in statuses.items():
        states.add_metric([name, status.state], 1)
        if status.error and status.state not in ("running", "paused"):
            errors.add_metric([name, status.error.code], 1)
        for reason in get_args(Attention):
            attention.add_metric([name, reason], reason in status.needs_attention)
    return [states, errors, attention]


async def _limits_of(worker: Worker) -> _Limits:
    async with worker.state_store.read() as transaction:
        totals, settings = transaction.totals, worker.settings
    return _Limits(
        outbox_used_ratio=totals.waiting_bytes / (settings.max_outbox_mb * MB),
        dead_letters_used_ratio=max(
            totals.dead_rows / settings.max_dead_letter_rows,
            totals.dead_bytes / (settings.max_dead_letter_mb * MB),
        ),
        batch_max_messages=worker.pipeline.buffer.max_messages,
    )
