"""The catalog's database goes missing, is replaced by an older copy, and comes back."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.query_runner.checks.receiver import Receiver
from tests.query_runner.fleets import sqlite_fleet
from tests.stream_window.streams import Stream
from tests.support.api import refused, succeeded
from tests.support.headrace import Headrace, unique_name
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

STATE = {
    "ingest-writer": ("ingest_writer_pipelines", "ingest_writer_waiting_messages"),
    "query-runner": ("query_runner_schedules", "query_runner_webhook_calls"),
    "stream-window": ("stream_window_streams",),
}


@pytest.fixture(scope="module")
def suite():
    with Headrace() as own:
        yield own


def counts(suite):
    found = {}
    for service, tables in STATE.items():
        with closing(sqlite3.connect(suite.data_dir / f"{service}.db")) as file:
            for table in tables:
                (found[table],) = file.execute(f"select count(*) from {table}").fetchone()
    return found


def copy_of_catalog(suite, folder):
    copy = folder / unique_name()
    with (
        closing(sqlite3.connect(suite.data_dir / "catalog.db")) as live,
        closing(sqlite3.connect(copy)) as backup,
    ):
        live.backup(backup)
    return copy


def put_in_place(suite, copy):
    for file in suite.data_dir.glob("catalog.db*"):
        file.unlink()
    if copy:
        shutil.copy(copy, suite.data_dir / "catalog.db")


def swap(suite, copy):
    """While the other services run on."""
    suite.child("catalog").suspend()
    put_in_place(suite, copy)
    suite.kill("catalog")


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def test_state_outlasts_any_catalog_and_goes_on_a_record_of_deletion(
    suite, kafka, tidepool, tmp_path, name
):
    admin, older = suite.admin, copy_of_catalog(suite, tmp_path)
    posted = Pipeline(admin, tidepool, name).save(paused=True)
    posted.post(numbered(3))
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10, 15))
    consumed = f"pipelines/{name}-topic"
    given = posted.from_topic(kafka, topic, start="earliest").body
    admin.save(consumed, given | {"paused": False})
    eventually(lambda: admin.read(f"{consumed}/status")["rows_written"] == 5)
    stream = Stream(admin, kafka).wake()
    source = {"connection": sqlite_fleet(suite, {"a": ""})["connection"], "query": "select 1 as n"}
    with Receiver() as receiver:
        receiver.status = 503
        schedule = {"cron": "* * * * * *", "webhook": receiver.url}
        check = {"sources": {"a": source, "b": source}, "compare": {"keys": ["n"]}}
        admin.save(f"checks/{name}", check | {"schedule": schedule})
        eventually(lambda: admin.read(f"checks/{name}/status")["webhook_calls_pending"])
        admin.save(f"checks/{name}", check | {"schedule": schedule | {"cron": "0 6 29 2 *"}})
        before, own = counts(suite), copy_of_catalog(suite, tmp_path)

        def followers_have_caught_up():
            refused(admin.get(f"/v1/{posted.path}/status"), 404)
            refused(admin.get(f"/v1/streams/{stream.name}/status"), 404)
            admin.save("connections/other", {"type": "postgres", "host": "127.0.0.1"})
            admin.save("checks/other", {"sources": {"a": source | {"connection": "other"}}})
            return admin.read("checks/other/status")

        suite.stop()
        put_in_place(suite, None)
        suite.start()
        assert followers_have_caught_up() and counts(suite) == before
        swap(suite, older)
        assert eventually(followers_have_caught_up) and counts(suite) == before

        receiver.status = 204
        swap(suite, own)
        eventually(lambda: receiver.changes() == [(None, "match")])
    admin.save(posted.path, admin.read(posted.path) | {"paused": False})
    kafka.produce(topic, numbered(15, 16))
    eventually(lambda: {2, 15} <= set(posted.numbers()))
    assert sorted(posted.numbers()) == [0, 1, 2, *range(10, 16)]

    with frozen(*map(suite.child, STATE)):
        for path in (posted.path, consumed, f"checks/{name}", f"streams/{stream.name}"):
            succeeded(admin.delete(f"/v1/{path}?force=true"))
    eventually(lambda: not any(counts(suite).values()))
    eventually(suite.is_ready)


def test_rows_taken_under_an_older_catalog_outlast_an_unforced_deletion_in_the_newer(
    suite, tidepool, tmp_path, name
):
    pipeline = Pipeline(suite.admin, tidepool, name).save(paused=True)
    older = copy_of_catalog(suite, tmp_path)
    succeeded(pipeline.delete())
    newer = copy_of_catalog(suite, tmp_path)
    swap(suite, older)
    eventually(lambda: pipeline.post(numbered(2)))
    swap(suite, newer)
    eventually(lambda: refused(pipeline.api.get(f"/v1/{pipeline.path}/status"), 404))
    swap(suite, older)
    pipeline.reaches(outbox_rows=2)
    succeeded(pipeline.delete(force=True))


def test_an_answer_of_one_catalog_is_not_reused_for_another_at_the_same_number(suite, tmp_path):
    admin, name = suite.admin, unique_name()
    connection = sqlite_fleet(suite, {"a": ""})["connection"]
    start = copy_of_catalog(suite, tmp_path)

    def answer_after_saving(query):
        admin.save(f"library/sources/{name}", {"connection": connection, "query": query})
        return admin.run(f"library/{name}")["rows"]

    assert answer_after_saving("select 1") == [[1]]
    swap(suite, start)
    assert answer_after_saving("select 2") == [[2]]
