"""What holds a pipeline up, how that shows in its status, and when it tries again.

No setback ends a pipeline or loses a message: the input waits, and the step is tried again.
"""

import time
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from headrace_shared.core.errors import Unavailable
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.base import Model
from headrace_shared.models.results import Failure

LONGEST_BACKOFF_SECONDS = 5

T = TypeVar("T")
State = Literal["starting", "running", "retrying", "paused", "failed"]

log = structlog.get_logger()
_backoff = wait_random_exponential(multiplier=0.2, min=0.05, max=LONGEST_BACKOFF_SECONDS)


class PipelineError(Exception):
    """`code` is stable. `detail` names the cause and the cure, and holds no secret."""

    def __init__(self, code: str, detail: str, *, wait_seconds: float = 0) -> None:
        super().__init__(detail)
        self.failure = Failure(code=code, detail=detail)
        self.wait_seconds = wait_seconds


class TransientError(PipelineError):
    """It is expected to pass by itself."""


class NeedsAction(PipelineError):
    """Somebody has to change something."""


class TaskStatus(Model):
    state: State
    error: Failure | None = None


class Health:
    """The condition of one of a pipeline's jobs."""

    def __init__(
        self, pipeline_name: str, retry_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._pipeline_name = pipeline_name
        self._retry_seconds = retry_seconds
        self._clock = clock
        self._has_started = False
        self._setback: PipelineError | None = None
        self._set_back_at = 0.0

    def condition(self) -> TaskStatus:
        error = self._setback.failure if self._setback else None
        if isinstance(self._setback, NeedsAction):
            return TaskStatus(state="failed", error=error)
        if not self._has_started:
            return TaskStatus(state="starting", error=error)
        if self._setback is None:
            return TaskStatus(state="running")
        has_time = self._clock() - self._set_back_at < self._retry_seconds
        return TaskStatus(state="retrying" if has_time else "failed", error=error)

    def set_started(self) -> None:
        self._has_started = True

    def set_running(self) -> None:
        self._has_started, self._setback = True, None

    def set_error(self, setback: PipelineError) -> None:
        if self._setback is None:
            self._set_back_at = self._clock()
        if self._setback is None or self._setback.failure.code != setback.failure.code:
            # Without the detail, which can quote a row.
            log.warning(
                "pipeline_set_back", pipeline=self._pipeline_name, code=setback.failure.code
            )
        self._setback = setback

    async def retry(self, step: Callable[[], Awaitable[T]]) -> T:
        """Tries the step until it meets no setback, backing off with jitter."""
        earlier = self._setback

        async def attempt() -> T:
            try:
                return await step()
            except (PipelineError, Unavailable, KafkaFailure) as error:
                setback = as_pipeline_error(error)
                self.set_error(setback)
                raise setback from None

        retrying = AsyncRetrying(retry=retry_if_exception_type(PipelineError), wait=_pause_seconds)
        result: T = await retrying(attempt)
        if self._setback is not earlier:  # it was this step's, and is over
            self._setback = None
        return result


def as_pipeline_error(error: PipelineError | Unavailable | KafkaFailure) -> PipelineError:
    if isinstance(error, PipelineError):
        return error
    passes = isinstance(error, Unavailable) or error.code in ("unreachable", "kafka_failed")
    return (TransientError if passes else NeedsAction)(error.code, error.detail)


def _pause_seconds(attempts: RetryCallState) -> float:
    setback = attempts.outcome and attempts.outcome.exception()
    assert isinstance(setback, PipelineError)
    return max(setback.wait_seconds, _backoff(attempts))
