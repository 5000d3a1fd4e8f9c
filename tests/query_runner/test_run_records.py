"""The store of records, on both of the databases that Headrace keeps its state in."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import RunPlan
from headrace_query_runner.runs.records.store import (
    SIZED_AT_A_TIME,
    RecordStore,
    RunFilter,
    StoredRun,
    new_run_id,
)
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.state import tables
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.identity import Caller
from headrace_shared.models.runs import RunRecord, SentRequest
from headrace_shared.state.database import open_database

NOW = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path, postgres):
    url = postgres.create_database().url if request.param == "postgres" else None
    settings = QueryRunnerSettings(service_key="k" * 16, data_dir=tmp_path, database_url=url)
    async with open_database("query-runner", settings, tables.MIGRATIONS) as opened:
        yield opened


def stored(days_old, status="succeeded", connection="a", **fields):
    started_at = NOW - timedelta(days=days_old)
    fields = {"author": "ada", "status": status, "complete": False, **fields}
    record = RunRecord(id=new_run_id(started_at), started_at=started_at, **fields)
    return StoredRun(record, {connection}, "identity", "http://replica")


def store_with(database, *runs):
    records = RecordStore(database)
    for run in runs:
        records.put(run)
    return records


def mock_outage():
    raise Unavailable("away")


async def newest(records, **search):
    return [run async for run in records.newest(RunFilter(**search), None)]


async def test_retention_takes_only_old_runs_that_have_ended(database):
    young, old, long_running = stored(29), stored(31), stored(32, "running")
    records = store_with(database, young, old, long_running)
    await records.flush()

    await records.delete_started_before(NOW - timedelta(days=30))

    assert await newest(records) == [young, long_running]


async def test_a_readers_search_leaves_out_what_they_cannot_see(database):
    own, saved = stored(1), stored(2, author="bo", source="library/x")
    records = store_with(database, own, saved, stored(3, author="bo"), stored(4, connection="b"))

    assert await newest(records, reader="ada", connection_ids={"a"}) == [own, saved]
    assert await newest(records, reader="ada", connection_ids=set()) == []


async def test_a_search_gives_each_record_once_whatever_their_sizes(database):
    large = {0: 3_000_000, 5: 1_500_000, 6: 1_500_000, SIZED_AT_A_TIME: 3_000_000}
    ages = range(2 * SIZED_AT_A_TIME)
    runs = [stored(age, request={"query": "x" * large.get(age, 1)}) for age in ages]

    assert await newest(store_with(database, *runs)) == runs


async def test_new_runs_are_refused_while_too_many_records_wait(database, monkeypatch):
    async def no_rows(_run):
        return pa.table({})

    records = RecordStore(database)
    runs = Runs(QueryRunnerSettings(service_key="k" * 16, result_memory_mb=1), records)
    plan = RunPlan(no_rows, "identity", frozenset("a"), SentRequest(query="x" * 10_000))
    started = []
    with monkeypatch.context() as during, pytest.raises(Unavailable, match="own database"):
        during.setattr(database, "write", mock_outage)
        for _ in range(100):
            started.append(runs.start(plan, Caller("ada")))
            await started[-1].ended.wait()

    assert len(await newest(records)) == len(started) > 1
    await runs.start(plan, Caller("ada")).ended.wait()
    assert records.unstored_bytes == 0


async def test_a_record_waits_out_an_outage(database, monkeypatch):
    run = stored(0, warnings=["a NUL \0 in a message"])
    records = store_with(database, run)
    with monkeypatch.context() as during, pytest.raises(Unavailable):
        during.setattr(database, "write", mock_outage)
        await records.flush()

    assert await records.get(run.record.id) == run
