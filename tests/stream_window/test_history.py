"""An edit that is taken back costs only the time in between."""

import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from headrace_shared.core.notices import reasons_of
from headrace_shared.core.settings import Settings
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import MessageFormat
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import Leases
from headrace_stream_window.query.rollup_reader import RollupReader
from headrace_stream_window.rollups.steps import Steps
from headrace_stream_window.schema.inference import InferredSchema
from headrace_stream_window.storage import tables
from headrace_stream_window.storage.store import Origin, Storage
from headrace_stream_window.storage.tables import MIGRATIONS
from tests.stream_window.simulation import MIDNIGHT, Simulation
from tests.stream_window.streams import records

COUNT = {"op": "count"}
BY_G = {"group_by": ["g"], "measures": {"n": COUNT, "sum": {"op": "sum", "column": "v"}}}
EDITS = {
    "removed": {},
    "renamed": {"other": BY_G},
    "regrouped": {"r": BY_G | {"group_by": ["v"]}},
    "measure removed": {"r": BY_G | {"measures": {"n": COUNT}}},
}


@pytest.mark.slow
@pytest.mark.parametrize("field", ["topic", "connection"])
def test_history_returns_with_its_topic_and_never_mixes(new_stream, kafka, field):
    stream = new_stream(rollups={"r": {"measures": {"n": COUNT}}}).watched()
    stream.feed([{"n": 1}] * 3)
    own = {field: stream.body[field]}

    if field == "topic":
        stream.edit(topic=kafka.create_topic())
    else:
        stream.api.save(f"connections/{stream.name}-other", kafka.connection())
        stream.edit(connection=f"{stream.name}-other")
    assert (stream.watched(2).total(), stream.schema()["columns"]) == (0, [])
    kafka.produce(stream.body["topic"], [{"other": "a"}] * 20)
    stream.once(received=20)
    assert stream.total() == 20

    stream.edit(**own)
    assert stream.schema()["columns"] == [{"name": "n", "type": "integer"}]
    stream.wake().feed([{"n": 2}])
    assert (stream.total(), sum(row["n"] for row in records(stream.rollup("r")))) == (4, 4)
    run = stream.run("select sum(events) from totals", 120)
    assert (int(run["rows"][0][0]), run["incomplete_reasons"]) == (4, ["unwatched"])


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def own_state(request, tmp_path):
    is_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").create_database().url if is_postgres else None
    return Settings(service_key="k" * 16, data_dir=tmp_path, database_url=url)


@pytest.fixture
async def stored(own_state):
    """The storage, and the lease of the stream `s`."""
    async with open_database("stream-window", own_state, MIGRATIONS) as database:
        leases = Leases(database, tables.leases, "http://here")
        yield Storage(database, leases, 100_000), await leases.acquire("s")


async def read_when_saved(stored, stream, origin):
    storage, lease = stored
    for minute in stream.snapshot.minutes[:-1]:
        await storage.save_partials(lease, origin, minute.partials(), None, is_final=True)
        minute.is_stored = True
    stream.flush()
    steps, snapshot = Steps.between(MIDNIGHT, None, 1, stream.now), stream.snapshot
    return await RollupReader(storage).read(origin, snapshot, snapshot.plans["r"], steps, "reader")


@pytest.mark.parametrize("edit", EDITS)
async def test_a_rollup_that_is_put_back_has_even_the_minute_of_the_edit(stored, edit):
    stream = Simulation(rollups={"r": BY_G}).flush([{"g": "a", "v": 1}]).next_minute()
    stream.flush([{"g": "a", "v": 2}]).edit(rollups=EDITS[edit])
    stream.next_minute().flush([{"g": "a", "v": 3}]).next_minute().flush([{"g": "a", "v": 4}])
    stream.edit(rollups={"r": BY_G})

    result = await read_when_saved(stored, stream, Origin("s", "bus/clicks"))

    if edit == "measure removed":
        assert result.table["sum"].to_pylist() == [1, 2, None, 4]
        assert reasons_of(result.notices) == ["values_lost"]
    else:
        assert result.table["sum"].to_pylist() == [1, 2, 4]
        assert [step.seconds for step in result.coverage] == [60, 60, 0, 2]
        assert reasons_of(result.notices) == ["unwatched"]


async def test_a_quiet_minute_with_two_groupings_is_counted_once(stored):
    stream = Simulation(rollups={"r": BY_G}).flush([{"g": "a", "v": 1}]).next_minute().flush()
    stream.edit(rollups=EDITS["regrouped"])
    stream.next_minute().flush()
    result = await read_when_saved(stored, stream, Origin("s", "bus/clicks"))
    assert result.coverage[1].seconds == 60


async def test_a_former_topics_columns_go_by_age_and_the_present_ones_stay(stored):
    (storage, lease), inferred = stored, InferredSchema([StreamColumn(name="n", type="integer")])
    former, present = origins = Origin("s", "bus/a"), Origin("s", "bus/b")
    for origin in (present, former, present):
        await storage.set_origin(lease, origin, MIDNIGHT)
        await storage.save_stream(lease, origin, inferred, MIDNIGHT)

    await storage.expire(MIDNIGHT + 23 * 3600)
    assert [await storage.inferred(each) for each in origins] == [inferred, inferred]
    await storage.expire(MIDNIGHT + 25 * 3600)
    assert [await storage.inferred(each) for each in origins] == [None, inferred]
    await storage.delete_stream("s")
    assert await storage.inferred(present) is None


async def test_declared_types_are_stored_for_the_format_that_gave_them(stored):
    (storage, lease), origin = stored, Origin("s", "bus/a")
    inferred = InferredSchema([StreamColumn(name="d", type="date")], declared=frozenset({("d",)}))
    first, edited = (MessageFormat(type="avro", schema=text) for text in ('"int"', '"long"'))
    await storage.set_origin(lease, origin, MIDNIGHT)
    await storage.save_stream(lease, origin, inferred, MIDNIGHT, first)

    found = [await storage.inferred(origin, each) for each in (first, edited, None)]
    assert found == [inferred, None, None]


async def test_stored_minutes_migrate_to_the_topic_that_they_were_read_from(own_state, tmp_path):
    earlier = tmp_path / "migrations"
    earlier.mkdir()
    for revision in Path(MIGRATIONS).glob("000[12]_*.py"):
        (earlier / revision.name).symlink_to(revision)
    stream = Simulation(rollups={"r": BY_G}).flush([{"g": "a", "v": 1}])
    plan, columns = stream.snapshot.plans["r"], [{"name": "n", "type": "integer"}]
    partial = stream.snapshot.minutes[-1].partial(plan)
    async with (
        open_database("stream-window", own_state, earlier) as database,
        database.write() as connection,
    ):
        before = sa.MetaData()
        await connection.run_sync(before.reflect)
        row = {"id": "s", "origin": "bus/a", "inferred_columns": columns}
        await connection.execute(before.tables["stream_window_streams"].insert(), row)
        row = vars(partial) | vars(partial.summary) | {"stream_id": "s", "sketch_bytes": 0}
        del row["summary"]
        await connection.execute(before.tables["stream_window_rollup_parts"].insert(), row)

    async with open_database("stream-window", own_state, MIGRATIONS) as database:
        leases = Leases(database, tables.leases, "http://here")
        storage, lease = Storage(database, leases, 100_000), await leases.acquire("s")
        own, other, day = Origin("s", "bus/a"), Origin("s", "bus/b"), Steps(0, 10**9, 1, 0)
        await storage.set_origin(lease, other, time.time())
        assert [await storage.partials(each, "r", day) for each in (own, other)] == [[partial], []]
        assert await storage.inferred(own) == InferredSchema([StreamColumn(**columns[0])])
