import asyncio

from tests.support.waiting import eventually_async


async def ends_wherever_it_is_cancelled(start_job, steps=60):
    """Cancels an endless job once, after each number of steps of the event loop in turn."""
    for step in range(steps):
        job = asyncio.create_task(start_job())
        for _ in range(step):
            await asyncio.sleep(0)
        job.cancel()
        await eventually_async(job.done, timeout=10)
        assert job.cancelled()
