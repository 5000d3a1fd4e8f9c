"""Retries the steps of one of a pipeline's tasks, and derives its status from their errors."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from headrace_ingest_writer.errors import NeedsAction, PipelineError, as_pipeline_error
from headrace_ingest_writer.models import TaskStatus
from headrace_shared.core.errors import Unavailable
from headrace_shared.kafka.brokers import KafkaFailure

LONGEST_BACKOFF_SECONDS = 5

T = TypeVar("T")

log = structlog.get_logger()
_backoff = wait_random_exponential(multiplier=0.2, min=0.05, max=LONGEST_BACKOFF_SECONDS)


class Health:
    def __init__(self, pipeline_name: str, retry_seconds: float) -> None:
        self._pipeline_name = pipeline_name
        self._retry_seconds = retry_seconds
        self._has_started = False
        self._error: PipelineError | None = None
        self._failing_since = 0.0

    def status(self) -> TaskStatus:
        failure = self._error.failure if self._error else None
        if isinstance(self._error, NeedsAction):
            return TaskStatus(state="failed", error=failure)
        if not self._has_started:
            return TaskStatus(state="starting", error=failure)
        if self._error is None:
            return TaskStatus(state="running")
        is_recent = time.monotonic() - self._failing_since < self._retry_seconds
        return TaskStatus(state="retrying" if is_recent else "failed", error=failure)

    def set_started(self) -> None:
        self._has_started = True

    def set_running(self) -> None:
        self._has_started, self._error = True, None

    def set_error(self, error: PipelineError) -> None:
        if self._error is None:
            self._failing_since = time.monotonic()
        if self._error is None or self._error.failure.code != error.failure.code:
            # The detail is not logged, because it can quote a row.
            log.warning("pipeline_error", pipeline=self._pipeline_name, code=error.failure.code)
        self._error = error

    async def retry(self, step: Callable[[], Awaitable[T]]) -> T:
        """Retries the step until it succeeds, backing off with jitter."""
        earlier = self._error

        async def attempt() -> T:
            try:
                return await step()
            except (PipelineError, Unavailable, KafkaFailure) as raised:
                self.set_error(error := as_pipeline_error(raised))
                raise error from None

        retrying = AsyncRetrying(retry=retry_if_exception_type(PipelineError), wait=_pause_seconds)
        result: T = await retrying(attempt)
        if self._error is not earlier:  # clear only an error that this step raised
            self._error = None
        return result


def _pause_seconds(attempts: RetryCallState) -> float:
    error = attempts.outcome and attempts.outcome.exception()
    assert isinstance(error, PipelineError)
    return max(error.wait_seconds, _backoff(attempts))
