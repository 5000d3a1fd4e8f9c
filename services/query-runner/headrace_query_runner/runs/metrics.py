"""Prometheus metrics of runs and of the result memory."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from headrace_query_runner.results.memory import ResultMemory
from headrace_shared.models.runs import Outcome, RunRecord, RunStatus

RUNNING = Gauge("headrace_runs_under_way", "Runs that have not ended.")

_RUNS = Counter("headrace_runs", "Runs that have ended.", ["status"])
_SECONDS = Histogram(
    "headrace_run_duration_seconds",
    "How long runs took.",
    buckets=(0.01, 0.05, 0.25, 1, 5, 15, 60, 300),
)
_HOSTS = Counter("headrace_host_outcomes", "Hosts that runs have queried.", ["outcome"])
_MEMORY = Gauge(
    "headrace_result_memory_bytes",
    "The result memory: its cap, the bytes held, and those that are busy and cannot be evicted.",
    ["kind"],
)

# Each series starts at zero, so that `increase` sees the first run or host of its kind.
for _status in set(get_args(RunStatus)) - {"running"}:
    _RUNS.labels(_status)
for _outcome in get_args(Outcome):
    _HOSTS.labels(_outcome)


def count_ended(record: RunRecord) -> None:
    _RUNS.labels(record.status).inc()
    _SECONDS.observe((record.duration_ms or 0) / 1000)
    if not record.source_runs:  # the hosts of a check or a join are counted with its sources
        for host in record.hosts:
            _HOSTS.labels(host.outcome).inc()


def watch(memory: ResultMemory) -> None:
    _MEMORY.labels("cap").set(memory.cap_bytes)
    _MEMORY.labels("held").set_function(lambda: memory.held_bytes)
    _MEMORY.labels("busy").set_function(lambda: memory.pinned_bytes)
