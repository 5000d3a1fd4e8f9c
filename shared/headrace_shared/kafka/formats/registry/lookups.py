"""Bounds how long a decoder waits for the registry, and how often it asks one that fails."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.registry.client import unavailable

WAIT_SECONDS = 3.0  # for each batch; a stream skips ahead when it is five seconds behind
BACK_OFF_SECONDS = 2.0

T = TypeVar("T")
Clock = Callable[[], float]


class Lookups:
    """Runs one at a time, in a thread. One that takes too long goes on, for a later batch."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._wait_left = WAIT_SECONDS
        self._late: tuple[Hashable, Future[Any]] | None = None
        self._failure: KafkaFailure | None = None
        self._retry_at = 0.0

    def start_batch(self) -> None:
        self._wait_left = WAIT_SECONDS

    def run(self, name: Hashable, lookup: Callable[[], T]) -> T:
        """Raises what `lookup` raises, or `KafkaFailure` if it cannot have a result now."""
        if self._failure and self._clock() < self._retry_at:
            raise self._failure.with_traceback(None)
        if self._late:
            late_name, future = self._late
            if not future.done():
                raise unavailable("did not answer in time.")
            self._late = None
            if late_name == name:
                return self._result(future)
        future, started = Future(), self._clock()
        Thread(target=_settle, args=(future, lookup), name="schema-registry", daemon=True).start()
        is_done = wait([future], max(self._wait_left, 0)).done
        self._wait_left -= self._clock() - started
        if not is_done:
            self._late = name, future
            raise unavailable("did not answer in time.")
        return self._result(future)

    def _result(self, future: Future[T]) -> T:
        try:
            return future.result()
        except KafkaFailure as failure:
            self._failure, self._retry_at = failure, self._clock() + BACK_OFF_SECONDS
            raise


def _settle(future: Future[T], lookup: Callable[[], T]) -> None:
    try:
        future.set_result(lookup())
    except Exception as error:
        future.set_exception(error)
