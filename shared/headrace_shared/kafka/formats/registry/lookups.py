"""Bounds how long a decoder waits for the registry, and how often it asks one that fails."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.registry.client import unavailable

WAIT_SECONDS = 3.0  # for each batch; a stream skips ahead when it is five seconds behind
BACK_OFF_SECONDS = 2.0
_MAX_LATE_RESULTS = 16

T = TypeVar("T")
Clock = Callable[[], float]


class BackOff:
    """Repeats a failure for a while, so that its cause is not tried for each message."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._code = self._detail = ""  # an exception would keep its batch in memory
        self._until = 0.0

    def start(self, failure: KafkaFailure) -> None:
        self._code, self._detail = failure.code, failure.detail
        self._until = self._clock() + BACK_OFF_SECONDS

    def check(self) -> None:
        if self._clock() < self._until:
            raise KafkaFailure(self._code, self._detail)


class Lookups:
    """Runs one at a time, in a thread. One that takes too long goes on, for a later batch."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._wait_left = WAIT_SECONDS
        self._back_off = BackOff(clock)
        self._running: tuple[Hashable, Future[Any]] | None = None
        self._finished_late: dict[Hashable, Future[Any]] = {}

    def start_batch(self) -> None:
        self._wait_left = WAIT_SECONDS

    def run(self, name: Hashable, lookup: Callable[[], T]) -> T:
        """Raises what `lookup` raises, or `KafkaFailure` if it cannot have a result now."""
        self._collect_late(name)
        late = self._finished_late.pop(name, None)
        future: Future[T] = late or self._start(name, lookup)
        try:
            return future.result()
        except KafkaFailure as failure:
            self._back_off.start(failure)
            raise

    def _collect_late(self, wanted: Hashable) -> None:
        if self._running and self._running[1].done():
            (name, future), self._running = self._running, None
            if name == wanted or not future.exception():  # a failure would go stale
                if len(self._finished_late) == _MAX_LATE_RESULTS:
                    self._finished_late.clear()
                self._finished_late[name] = future

    def _start(self, name: Hashable, lookup: Callable[[], T]) -> Future[T]:
        self._back_off.check()
        if not self._running:
            future, started = Future[T](), self._clock()
            Thread(target=_settle, args=(future, lookup), name="registry", daemon=True).start()
            is_done = wait([future], max(self._wait_left, 0)).done
            self._wait_left -= self._clock() - started
            if is_done:
                return future
            self._running = name, future
        raise unavailable("did not answer in time.")


def _settle(future: Future[T], lookup: Callable[[], T]) -> None:
    try:
        future.set_result(lookup())
    except Exception as error:
        future.set_exception(error)
