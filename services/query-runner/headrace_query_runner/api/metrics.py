"""`/metrics`, with the checks' verdicts read from the database at each scrape."""

from typing import Annotated

from fastapi import Response

from headrace_query_runner.schedules.metrics import CheckMetrics
from headrace_shared.http.app import metrics_with
from headrace_shared.http.routing import provided


async def get_metrics(checks: Annotated[CheckMetrics, provided(CheckMetrics)]) -> Response:
    return metrics_with(await checks.collect())
