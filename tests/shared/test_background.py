"""Background work ends even if a library swallows its cancellation."""

import asyncio
from contextlib import suppress

import pytest

from headrace_shared.core import background
from headrace_shared.core.background import running
from headrace_shared.core.errors import Unavailable


async def swallow_a_cancellation():
    with suppress(asyncio.CancelledError):
        await asyncio.Future()


async def fail_while_cleaning_up():
    try:
        await asyncio.Future()
    finally:
        raise Unavailable("The rollback failed.")


@pytest.mark.parametrize("mishap", [swallow_a_cancellation, fail_while_cleaning_up])
async def test_a_job_that_misses_its_cancellation_is_cancelled_again(mishap, monkeypatch):
    monkeypatch.setattr(background, "CANCEL_AGAIN_SECONDS", 0)
    attempts = []

    async def keep_trying():
        while True:
            attempts.append(mishap if len(attempts) < 2 else asyncio.Future)
            with background.logging_failure("failed"):
                await attempts[-1]()

    async with running(keep_trying()):
        await asyncio.sleep(0)

    assert attempts == [mishap, mishap, asyncio.Future]


async def test_a_job_gets_time_to_clean_up():
    cleaned_up = []

    async def job():
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.01)
            cleaned_up.append(True)

    async with running(job()):
        await asyncio.sleep(0)

    assert cleaned_up


async def test_cancelling_again_spares_the_clean_up_of_the_jobs_around_it(monkeypatch):
    monkeypatch.setattr(background, "CANCEL_AGAIN_SECONDS", 0.01)
    started, cleaned_up = asyncio.Event(), []

    async def inner():
        started.set()
        await swallow_a_cancellation()
        await asyncio.Future()

    async def outer():
        task = asyncio.create_task(inner())
        try:
            await asyncio.Future()
        finally:
            await background.stop(task)
            cleaned_up.append(True)

    async with running(outer()):
        await started.wait()

    assert cleaned_up
