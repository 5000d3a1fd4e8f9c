"""A connection to Tidepool: saving it, probing it, and its tokens."""

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer, Redirect, TidepoolStandIn
from tests.ingest_writer.pipelines import TABLE, numbered
from tests.query_runner.drivers.asking import error_codes, probe
from tests.support.api import refused
from tests.support.ports import free_port


@pytest.mark.parametrize("secret", ["token", "read_token"])
def test_a_token_crosses_plain_http_only_when_allowed(headrace, name, secret):
    body = {"type": "tidepool", "url": "http://live.test"}  # saving it dials nothing
    headrace.admin.save(f"connections/{name}", body)

    reply = headrace.admin.put(f"/v1/connections/{name}", json=body | {secret: "marker-7c1"})

    assert "allow_plaintext" in refused(reply, 422)["detail"]
    assert "marker-7c1" not in reply.text
    headrace.admin.save(f"connections/{name}", body | {secret: "marker-7c1", "allow_http": True})
    refused(headrace.admin.put(f"/v1/connections/{name}", json=body), 422)  # the token is kept


def test_it_is_listed_as_a_destination_and_takes_no_query(pipeline):
    (listed,) = (
        each for each in pipeline.api.read("drivers")["items"] if each["type"] == "tidepool"
    )
    source = {"connection": f"{pipeline.name}-out", "query": "select 1"}

    problem = refused(pipeline.api.post("/v1/runs", json={"source": source}), 422)

    assert (listed["available"], listed["takes_queries"], listed["fans_out"]) == (
        True,
        False,
        False,
    )
    assert problem["code"] == "takes_no_queries"


def test_its_schema_is_its_tables(pipeline, tidepool):
    tidepool.create_table("prices", {"amount": "decimal(9,2)", "at": "timestamptz", "ok": "bool"})

    tables = pipeline.api.read(f"schemas/{pipeline.name}-out")["tables"]

    assert {each["name"]: [column["type"] for column in each["columns"]] for each in tables} == {
        TABLE: ["integer", "text"],
        "prices": ["decimal", "timestamptz", "boolean"],
    }


def test_a_probe_names_what_is_wrong_and_writes_nothing(headrace, tidepool):
    def codes(**changes):
        return error_codes(probe(headrace.admin, tidepool.connection(**changes)))

    tidepool.set_tokens(ingest="writes", read="reads")
    assert codes() == [None]
    unread = probe(headrace.admin, tidepool.connection(read_token=None))
    assert error_codes(unread) == ["authentication_failed"]
    assert "read_token" in unread["message"]
    assert codes(url=f"{tidepool.url}/elsewhere") == ["wrong_protocol"]
    tidepool.misbehave(Answer(200), Answer(503), Redirect(tidepool.url), on="descriptions")
    assert codes() + codes() + codes() == ["wrong_protocol", "tidepool_unavailable", "redirected"]
    tidepool.stop()
    assert codes() == ["connection_refused"]
    assert tidepool.writes == []


def test_a_token_that_was_wrong_from_the_start_loses_nothing(headrace, pipeline, tidepool):
    tidepool.set_tokens(ingest="right-marker-41d")
    pipeline.connect(token="wrong-marker-41d")
    pipeline.save().post(numbered(3))
    pipeline.reaches(state="failed", code="token_refused", outbox_rows=3, rows_dead_lettered=0)

    pipeline.connect()

    pipeline.reaches(state="running", error=None, rows_written=3, rows_dead_lettered=0)
    assert pipeline.numbers() == [0, 1, 2]
    assert "marker-41d" not in headrace.logs()
    stored = headrace.data_dir.glob("*.db*")
    assert not any(b"marker-41d" in file.read_bytes() for file in stored)


def test_a_403_holds_the_batch_and_its_words_hold_no_token(pipeline, tidepool):
    pipeline.connect(token="marker-9e2")
    tidepool.misbehave(Answer(403, error="marker-9e2 may not write here"), times=1000)
    pipeline.save().post(numbered(2))

    status = pipeline.reaches(state="failed", code="token_refused", outbox_rows=2)
    tidepool.behave()

    assert "may not write here" in status["error"]["detail"]
    assert "marker-9e2" not in str(status)
    pipeline.reaches(rows_written=2, rows_dead_lettered=0)


def test_a_server_that_guards_reads_takes_the_read_token(pipeline, tidepool):
    tidepool.set_tokens(ingest="writes", read="reads")
    pipeline.connect(read_token=None)
    status = pipeline.save().reaches(state="failed", code="token_refused")
    assert "`read_token`" in status["error"]["detail"]

    pipeline.connect()
    pipeline.post(numbered(1))

    pipeline.reaches(rows_written=1)
    assert [write.token for write in tidepool.writes] == ["writes"]


def test_a_redirect_is_not_followed(pipeline, tidepool):
    with TidepoolStandIn(free_port()) as other:
        tidepool.misbehave(Redirect(f"{other.url}/v1/tables/{TABLE}/rows"), times=1000)
        pipeline.save().post(numbered(2))

        pipeline.reaches(state="failed", code="redirected", outbox_rows=2)

        assert other.requests == []
