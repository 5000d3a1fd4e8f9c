"""Background work that outlives its own failures."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import structlog

from headrace_shared.errors import Unavailable

log = structlog.get_logger()


@contextmanager
def logging_failure(event: str) -> Iterator[None]:
    """For work that is tried again. An outage is expected to pass, and is not logged here."""
    try:
        yield
    except Unavailable:
        pass
    except Exception:
        log.exception(event)


async def repeat(
    job: Callable[[], Awaitable[object]], every_seconds: float, failure_event: str
) -> NoReturn:
    """Runs the job at once, and again that long after each end."""
    while True:
        with logging_failure(failure_event):
            await job()
        await asyncio.sleep(every_seconds)
