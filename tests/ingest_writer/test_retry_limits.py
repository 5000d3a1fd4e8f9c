"""Responses from Tidepool that retrying cannot change."""

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer, StallAndLoseKey, TidepoolStandIn
from tests.ingest_writer.pipelines import COLUMNS, TABLE, bodies_by_key, numbered
from tests.support.ports import free_port
from tests.support.waiting import eventually


def statuses(tidepool):
    return [write.status for write in tidepool.writes]


def test_a_slow_write_is_not_hung_up_on_so_its_key_settles(pipeline, tidepool):
    tidepool.misbehave(StallAndLoseKey())
    pipeline.save({"timeout_seconds": 2}).post(numbered(3))
    eventually(lambda: 409 in statuses(tidepool))

    tidepool.behave()

    pipeline.reaches(state="running", rows_written=3, rows_dead_lettered=0, lag=0)
    assert pipeline.numbers() == [0, 1, 2]


@pytest.mark.slow
def test_a_key_that_stays_in_flight_is_in_doubt_and_the_next_batch_goes_on(
    headrace, pipeline, tidepool
):
    tidepool.misbehave(StallAndLoseKey())
    pipeline.save({"timeout_seconds": 0.5}).post(numbered(3))
    eventually(lambda: tidepool.writes)
    headrace.kill("ingest-writer")
    tidepool.behave()

    status = pipeline.reaches(code="in_doubt", rows_dead_lettered=3, lag=0)
    pipeline.post(numbered(3, 5))

    assert "still being processed" in status["error"]["detail"]
    pipeline.reaches(state="running", rows_written=2)
    assert pipeline.numbers() == list(range(5))


@pytest.mark.slow
def test_a_replace_whose_key_stays_in_flight_goes_under_a_new_key(pipeline, tidepool, shops):
    tidepool.drop_table(TABLE)
    tidepool.create_table(TABLE, {"n": "int64"}, primary_key=["n"])
    tidepool.misbehave(StallAndLoseKey())
    source = shops.source("select 7 as n")

    pipeline.from_source(source, "replace", every_seconds=3600).save({"timeout_seconds": 0.3})

    pipeline.reaches(state="running", rows_written=2, rows_dead_lettered=0, lag=0)
    assert (pipeline.numbers(), len(bodies_by_key(tidepool))) == ([7], 2)


@pytest.mark.slow
def test_a_listener_that_takes_no_writes_costs_one_batch_and_then_stops_the_topic(
    headrace, pipeline, kafka, tidepool
):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(100))
    tidepool.misbehave(Answer(404, error=f"no table `{TABLE}`"), times=1000)
    pipeline.from_topic(kafka, topic).save(buffer={"seconds": 0, "max_messages": 10})

    held = {"state": "failed", "code": "table_not_writable", "rows_dead_lettered": 10, "lag": 90}
    assert "public listener" in pipeline.reaches(**held)["error"]["detail"]
    headrace.kill("ingest-writer")
    pipeline.reaches(**held)

    with TidepoolStandIn(free_port()) as private:
        private.create_table(TABLE, COLUMNS)
        pipeline.connect(url=private.url)
        pipeline.reaches(state="running", rows_written=90)
        pipeline.replay(all=True)
        pipeline.reaches(rows_written=100, dead_letter_rows=0)
        assert sorted(row["n"] for row in private.rows(TABLE)) == list(range(100))


@pytest.mark.parametrize("columns", [["note"], ["note", "shop", "till"]], ids=len)
def test_a_batch_with_more_new_values_than_can_ever_pass_is_split(pipeline, tidepool, columns):
    tidepool.alter_table(TABLE, dict.fromkeys(columns, "string"))
    tidepool.limit_new_values(per_second=20)
    count = 45 // len(columns)

    pipeline.save().post([{"n": n} | dict.fromkeys(columns, f"v{n}") for n in range(count)])

    pipeline.reaches(state="running", rows_written=count, rows_dead_lettered=0)
    assert pipeline.numbers() == list(range(count))


def test_a_batch_that_only_has_to_wait_for_its_new_values_stays_whole(pipeline, tidepool):
    error = "`note` would get 3 new values; credential `ingest` may add 3/h"
    tidepool.misbehave(Answer(429, error=error), times=3)

    pipeline.save().post(numbered(3))

    pipeline.reaches(rows_written=3, batches_written=1)
