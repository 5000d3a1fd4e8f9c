"""Each pipeline's status as Prometheus metrics. Every replica gives the same figures."""

import contextlib
from collections.abc import Iterator
from typing import get_args

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_ingest_writer.models import Attention, PipelineStatus
from headrace_ingest_writer.pipelines.status import Statuses
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_shared.core.background import repeat
from headrace_shared.core.errors import Problem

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


class PipelineMetrics(Collector):
    def __init__(self, workers: Workers, statuses: Statuses) -> None:
        self._workers = workers
        self._statuses = statuses
        self._latest: dict[str, PipelineStatus] = {}

    async def keep_refreshing(self) -> None:
        REGISTRY.register(self)
        try:
            await repeat(self._refresh, REFRESH_SECONDS, "pipeline_metrics_failed")
        finally:
            REGISTRY.unregister(self)

    def collect(self) -> Iterator[Metric]:
        for field, (kind, meaning) in _METRICS.items():
            family = kind(f"headrace_pipeline_{field}", meaning, labels=["pipeline"])
            for name, status in self._latest.items():
                if (value := getattr(status, field)) is not None:
                    family.add_metric([name], value)
            yield family
        states = GaugeMetricFamily(
            "headrace_pipeline_state", "1 for a pipeline's state.", labels=["pipeline", "state"]
        )
        for name, status in self._latest.items():
            states.add_metric([name, status.state], 1)
        yield states
        attention = GaugeMetricFamily(
            "headrace_pipeline_needs_attention",
            "1 while a pipeline has dead letters, or its last run was incomplete.",
            labels=["pipeline", "reason"],
        )
        for name, status in self._latest.items():
            for reason in get_args(Attention):
                attention.add_metric([name, reason], reason in status.needs_attention)
        yield attention

    async def _refresh(self) -> None:
        latest = {}
        for worker in self._workers:
            with contextlib.suppress(Problem):
                latest[worker.definition.name] = await self._statuses.of(worker)
        self._latest = latest
