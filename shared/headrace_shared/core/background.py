"""Background tasks that survive their own errors and stop reliably."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NoReturn, TypeVar

import structlog

from headrace_shared.core.errors import Unavailable
from headrace_shared.core.telemetry import outside_the_trace

CANCEL_AGAIN_SECONDS = 15  # longer than any job takes to clean up

T = TypeVar("T")

log = structlog.get_logger()
_stopping_others: set[asyncio.Task[Any] | None] = set()


def cancel_until_done(task: asyncio.Task[Any]) -> None:
    """For a task that never ends by itself, since a single cancellation can get lost.

    `asyncio.wait_for` swallows one in Python 3.11, and an error during clean-up replaces one.
    """
    if task.cancel():
        _cancel_later(task)


def _cancel_later(task: asyncio.Task[Any]) -> None:
    def cancel_again() -> None:
        if task in _stopping_others:  # it is waiting for tasks that are being cancelled too
            _cancel_later(task)
        else:
            cancel_until_done(task)

    timer = task.get_loop().call_later(CANCEL_AGAIN_SECONDS, cancel_again)
    task.add_done_callback(lambda _: timer.cancel())


async def stop(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        cancel_until_done(task)
    _stopping_others.add(own := asyncio.current_task())
    try:
        await asyncio.gather(*tasks, return_exceptions=True)
    finally:
        _stopping_others.discard(own)


async def all_of(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs them at once. The first error is raised as it is, once the others have been stopped."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


@asynccontextmanager
async def running(*jobs: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs background jobs during the block, then cancels and awaits them."""
    tasks = [asyncio.create_task(job, context=outside_the_trace()) for job in jobs]
    try:
        yield
    finally:
        await stop(*tasks)


@contextmanager
def logging_failure(event: str) -> Iterator[None]:
    """Logs and swallows an error of work that will be retried. Outages are not logged here."""
    try:
        yield
    except Unavailable:
        pass
    except Exception:
        log.exception(event)


async def repeat(
    job: Callable[[], Awaitable[object]], every_seconds: float, failure_event: str
) -> NoReturn:
    """Runs the job now, and again `every_seconds` after each time it ends."""
    while True:
        with logging_failure(failure_event):
            await job()
        await asyncio.sleep(every_seconds)
