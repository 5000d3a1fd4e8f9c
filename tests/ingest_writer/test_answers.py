"""What a pipeline does about each answer that Tidepool can give."""

import sqlite3
from contextlib import closing

import pytest

from headrace_cli.demo.tidepool_stand_in import (
    Answer,
    Column,
    DropReply,
    KeyInFlight,
    Stall,
    TidepoolStandIn,
)
from tests.ingest_writer.pipelines import COLUMNS, NOTE, TABLE, N, bodies_by_key, numbered
from tests.support.ports import free_port
from tests.support.waiting import eventually


def test_it_stays_starting_while_tidepool_is_away(pipeline, tidepool):
    tidepool.stop()
    pipeline.save({"retry_seconds": 0}).post(numbered(2))
    pipeline.reaches(state="starting", code="tidepool_unreachable", outbox_rows=2)

    tidepool.start()

    pipeline.reaches(state="running", error=None, rows_written=2)


def test_a_missing_table_is_not_created_and_is_waited_for(pipeline, tidepool):
    pipeline.save({"table": "later"}).post(numbered(2))
    pipeline.reaches(state="failed", code="table_not_found")
    assert tidepool.writes == []

    tidepool.create_table("later", COLUMNS)

    pipeline.reaches(state="running", rows_written=2)


def test_every_misfit_is_reported_at_once(pipeline, tidepool):
    tidepool.alter_table(TABLE, {"shop": Column("string", nullable=False)})
    columns = [N | {"nullable": True}, NOTE | {"type": "float"}, {"name": "nope", "type": "text"}]
    pipeline.save({"columns": columns}).post(numbered(1))

    detail = pipeline.reaches(state="failed", code="mapping_misfit")["error"]["detail"]

    assert "no column 'nope' (its columns are n, note, shop)" in detail
    assert "'note' is string, which float cannot write" in detail
    assert "'shop' is not nullable, and is not mapped" in detail
    assert "'n' is not nullable, and its mapping can be null" in detail
    assert tidepool.writes == []


@pytest.mark.parametrize(
    "fault",
    [*map(Answer, (503, 500, 502, 429, 408)), KeyInFlight(), DropReply(), Stall(1.5)],
    ids=lambda fault: f"{type(fault).__name__}{getattr(fault, 'status', '')}",
)
def test_a_transient_fault_is_retried_with_the_same_key_and_bytes(pipeline, tidepool, fault):
    tidepool.misbehave(fault)
    pipeline.save({"timeout_seconds": 1}).post(numbered(3))

    pipeline.reaches(state="running", error=None, rows_written=3, batches_written=1, lag=0)

    assert pipeline.numbers() == [0, 1, 2]
    assert len(tidepool.writes) > 1
    assert [len(bodies) for bodies in bodies_by_key(tidepool).values()] == [1]


def test_an_outage_past_retry_seconds_shows_as_failed_and_loses_nothing(pipeline, tidepool):
    pipeline.save({"retry_seconds": 0.2}).reaches(state="running")
    tidepool.stop()
    pipeline.post(numbered(3))
    pipeline.reaches(state="failed", code="tidepool_unreachable", outbox_rows=3)
    pipeline.post(numbered(3, 6))

    tidepool.start()

    pipeline.reaches(state="running", error=None, rows_written=6, rows_dead_lettered=0)
    assert pipeline.numbers() == list(range(6))


@pytest.mark.parametrize("status", [400, 404, 409, 422])
def test_a_refusal_is_final_and_the_next_batch_goes_on(pipeline, tidepool, status):
    tidepool.misbehave(Answer(status, error="not this one"))
    pipeline.save().post(numbered(3))

    error = pipeline.reaches(code="refused", rows_dead_lettered=3)["error"]
    pipeline.post(numbered(3, 5))

    heading = f"Tidepool at {tidepool.url} answered {status} for the table '{TABLE}'"
    assert error["detail"] == f"{heading}: not this one."
    pipeline.reaches(state="running", error=None, rows_written=2)
    assert [request.method for request in tidepool.requests] == ["GET", "POST", "GET", "POST"]
    (letter,) = pipeline.dead_letters()
    assert (letter["batch_key"], letter["in_doubt"]) == (tidepool.writes[0].key, False)


def test_a_table_that_changed_stops_the_input_until_the_mapping_fits(pipeline, tidepool):
    tidepool.misbehave(Answer(503), times=1000)
    pipeline.save({"columns": [N, NOTE]}).post(numbered(150))
    pipeline.reaches(state="retrying")
    tidepool.alter_table(TABLE, drop=["note"])
    tidepool.behave()

    status = pipeline.reaches(state="failed", code="mapping_misfit", rows_dead_lettered=150)
    pipeline.post(numbered(150, 152))

    assert "no column 'note'" in status["error"]["detail"]
    quoted = "; ".join(f"row {row}, column note: orders has no such column" for row in range(3))
    assert pipeline.dead_letters()[0]["error"]["detail"].endswith(f"{quoted}; and 147 more.")
    pipeline.reaches(state="failed", outbox_rows=2, rows_dead_lettered=150)
    pipeline.save({"columns": [N]}).reaches(state="running", rows_written=2)
    assert pipeline.replay(all=True) == {"replayed": 50, "left": 100}
    assert pipeline.replay(all=True, include_named_rows=True) == {"replayed": 100, "left": 0}
    pipeline.reaches(rows_written=152, dead_letter_rows=0)
    assert sorted(pipeline.numbers()) == list(range(152))


def test_a_413_splits_the_batch_in_order_under_new_keys(pipeline, tidepool):
    tidepool.set_limits(max_rows=3)
    pipeline.save().post(numbered(10))
    pipeline.reaches(rows_written=10, rows_dead_lettered=0)
    sent = len(tidepool.writes)

    pipeline.post(numbered(10, 20))

    pipeline.reaches(rows_written=20)
    assert pipeline.numbers() == list(range(20))
    assert len(bodies_by_key(tidepool)) == len(tidepool.writes)
    assert {write.status for write in tidepool.writes[sent:]} == {200}


def test_one_row_that_is_too_large_goes_alone_and_leaves_batches_their_size(pipeline, tidepool):
    tidepool.set_limits(max_bytes=1000)
    pipeline.save().post([*numbered(3), {"n": 99, "note": "a" * 1000}, *numbered(3, 7)])
    pipeline.reaches(rows_written=7, rows_dead_lettered=1)

    pipeline.post(numbered(7, 27))

    pipeline.reaches(rows_written=27)
    assert pipeline.numbers() == list(range(27))
    assert tidepool.writes[-1].body.count(b"\n") == 20


@pytest.fixture
def unconfirmed(pipeline, tidepool):
    """A paused pipeline, whose batch Tidepool has stored without saying so."""
    tidepool.misbehave(DropReply(), times=1000)
    pipeline.save().post(numbered(3))
    eventually(lambda: pipeline.numbers() == [0, 1, 2])
    pipeline.save(paused=True).reaches(state="paused", outbox_rows=3)
    return pipeline


def test_a_batch_that_may_be_written_is_in_doubt_once_the_token_changes(unconfirmed, tidepool):
    unconfirmed.connect(token="another")

    unconfirmed.save(paused=False).reaches(code="in_doubt", rows_dead_lettered=3, lag=0)

    assert "another" not in {write.token for write in tidepool.writes}
    (letter,) = unconfirmed.dead_letters()
    assert letter["in_doubt"]
    assert unconfirmed.replay(all=True) == {"replayed": 0, "left": 3}
    assert unconfirmed.replay(ids=[letter["id"]]) == {"replayed": 3, "left": 0}


def test_it_is_in_doubt_once_the_url_changes(unconfirmed):
    with TidepoolStandIn(free_port()) as other:
        other.create_table(TABLE, COLUMNS)
        unconfirmed.connect(url=other.url)

        unconfirmed.save(paused=False).reaches(code="in_doubt", rows_dead_lettered=3)

        assert other.writes == []


def test_it_is_in_doubt_after_24_hours(headrace, unconfirmed, tidepool):
    with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", timeout=60)) as own, own:
        own.execute(
            "update ingest_writer_batches set sent_at = datetime('now', '-1 day') where key = ?",
            [tidepool.writes[0].key],
        )

    status = unconfirmed.save(paused=False).reaches(code="in_doubt", rows_dead_lettered=3)

    assert "24 hours" in status["error"]["detail"]


@pytest.mark.parametrize("status", [400, 413])
def test_a_refusal_of_its_resend_leaves_it_in_doubt(pipeline, tidepool, status):
    tidepool.misbehave(DropReply(), Answer(status))

    pipeline.save().post(numbered(3))

    pipeline.reaches(code="in_doubt", rows_dead_lettered=3, lag=0)
    assert pipeline.numbers() == [0, 1, 2]


def test_a_batch_that_never_left_goes_to_the_corrected_url(pipeline, tidepool):
    pipeline.save().reaches(state="running")
    tidepool.stop()
    pipeline.post(numbered(3))
    pipeline.reaches(code="tidepool_unreachable", outbox_rows=3)

    with TidepoolStandIn(free_port()) as other:
        other.create_table(TABLE, COLUMNS)
        pipeline.connect(url=other.url)

        pipeline.reaches(rows_written=3, rows_dead_lettered=0)
        assert other.row_count(TABLE) == 3
