import asyncio
import subprocess
import sys

import psutil
import pyarrow as pa
import pytest

from headrace_shared.sandbox import OutOfMemory, QueryFailed, QueryTimeout, Sandbox, SharedStore

ENDLESS = "select sum(hash(i)) from range(1000000000000000) t(i)"


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            if "headrace_shared.sandbox.worker" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def until_busy(worker):
    before = worker.cpu_times().user
    await until(lambda: worker.cpu_times().user > before + 0.2)


async def answer(sandbox):
    return (await sandbox.query("select 42")).table[0][0].as_py()


async def test_workers_start_late_know_no_secret_and_end_with_the_sandbox(monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_KEY", "marker")
    others = set(workers())
    async with Sandbox() as sandbox:
        assert set(workers()) == others
        assert [await answer(sandbox), await answer(sandbox)] == [42, 42]
        (worker,) = set(workers()) - others
        assert "marker" not in worker.environ().values()
    assert ended(worker)


@pytest.mark.slow
async def test_a_heavy_query_stalls_no_other_and_dies_when_cancelled():
    others = set(workers())
    async with Sandbox(workers=2) as sandbox:
        await answer(sandbox)
        (worker,) = set(workers()) - others
        heavy = asyncio.create_task(sandbox.query(ENDLESS))
        await until_busy(worker)

        assert await answer(sandbox) == 42
        heavy.cancel()
        await until(lambda: ended(worker))


@pytest.mark.slow
async def test_the_sandbox_outlives_a_timeout_a_crash_and_a_greedy_query():
    others = set(workers())
    async with Sandbox(workers=1, memory_mb=100) as sandbox:
        with pytest.raises(QueryTimeout, match=r"0\.1 seconds"):
            await sandbox.query(ENDLESS, timeout_seconds=0.1)
        assert await answer(sandbox) == 42

        (worker,) = set(workers()) - others
        doomed = asyncio.create_task(sandbox.query(ENDLESS))
        await until_busy(worker)
        worker.kill()
        with pytest.raises(QueryFailed, match="ended unexpectedly"):
            await doomed

        # DuckDB's own limit does not see this allocation.
        with pytest.raises(OutOfMemory, match="100 MB"):
            await sandbox.query("select length(repeat('x', 2000000000 + i)) from range(1) t(i)")
        with pytest.raises(OutOfMemory):
            await sandbox.query("select distinct i from range(1000000000) t(i) order by i desc")
        assert await answer(sandbox) == 42


async def test_a_busy_worker_ends_when_its_service_is_killed():
    program = f"""
import asyncio
from headrace_shared.sandbox import Sandbox
async def main():
    sandbox = Sandbox()
    await sandbox.query("select 1")
    print(flush=True)
    await sandbox.query({ENDLESS!r})
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as service:
        try:
            service.stdout.readline()
            (worker,) = workers(service.pid)
            await until_busy(worker)
        finally:
            service.kill()
    await until(lambda: ended(worker))


def test_a_block_is_freed_with_its_last_segment():
    descriptors = psutil.Process().num_fds
    before = descriptors()
    store = SharedStore()
    segments = [store.append(pa.record_batch({"n": [n] * 100})) for n in range(1800)]
    assert descriptors() <= before + 2

    rows = segments[7].read()
    del segments
    assert rows["n"].to_pylist() == [7] * 100
    del rows
    assert descriptors() <= before
