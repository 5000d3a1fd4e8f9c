"""Each pipeline's status as Prometheus metrics. Every replica gives the same figures."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import get_args

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from headrace_ingest_writer.models import Attention, PipelineStatus
from headrace_ingest_writer.pipelines.status import Statuses
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_shared.core.errors import Problem

REFRESH_SECONDS = 5

_FIGURES = {
    "rows_written": (CounterMetricFamily, "Rows that Tidepool has taken."),
    "batches_written": (CounterMetricFamily, "Batches that Tidepool has taken."),
    "rows_dead_lettered": (CounterMetricFamily, "Rows that were set aside."),
    "rows_skipped": (CounterMetricFamily, "Messages that were passed over on purpose."),
    "gaps_skipped": (CounterMetricFamily, "Gaps in the input that were skipped."),
    "rows_passed_over": (CounterMetricFamily, "Messages in those gaps, where they are known."),
    "lag": (GaugeMetricFamily, "Messages that are unread or in the outbox."),
    "outbox_rows": (GaugeMetricFamily, "Rows in the outbox."),
    "dead_letter_rows": (GaugeMetricFamily, "Rows that the dead letters hold now."),
}


class PipelineMetrics(Collector):
    def __init__(self, workers: Workers, statuses: Statuses) -> None:
        self._workers = workers
        self._statuses = statuses
        self._latest: dict[str, PipelineStatus] = {}

    async def refresh(self) -> None:
        REGISTRY.register(self)
        try:
            while True:
                found = [(each.definition.name, await self._read(each)) for each in self._workers]
                self._latest = {name: status for name, status in found if status}
                await asyncio.sleep(REFRESH_SECONDS)
        finally:
            REGISTRY.unregister(self)

    def collect(self) -> Iterator[Metric]:
        for figure, (kind, meaning) in _FIGURES.items():
            family = kind(f"headrace_pipeline_{figure}", meaning, labels=["pipeline"])
            for name, status in self._latest.items():
                if (value := getattr(status, figure)) is not None:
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

    async def _read(self, worker: Worker) -> PipelineStatus | None:
        with contextlib.suppress(Problem):
            return await self._statuses.of(worker)
        return None
