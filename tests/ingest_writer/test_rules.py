"""The rules of delivery that need a clock, or many cases, and no server."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.delivery.batching import BatchLimits, BatchSizer
from headrace_ingest_writer.delivery.health import LONGEST_BACKOFF_SECONDS, Health
from headrace_ingest_writer.sinks.batch import OpenAttempt
from headrace_ingest_writer.sinks.tidepool.idempotency_window import why_key_may_be_forgotten
from headrace_ingest_writer.sinks.tidepool.responses import (
    ReplyBody,
    retry_after_seconds,
    write_outcome,
)
from headrace_ingest_writer.sinks.tidepool.sink import TidepoolSink
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.pipelines import TidepoolOutput

NOW = datetime(2026, 1, 31, 12, tzinfo=UTC)


async def test_retry_after_is_honoured_and_otherwise_it_backs_off_with_jitter(
    tidepool, monkeypatch
):
    tidepool.create_table("t", {"n": "int64"})
    tidepool.misbehave(Answer(429, 90), *[Answer(503)] * 12, on="descriptions")
    output = TidepoolOutput(type="tidepool", connection="out", table="t")
    client, pauses = TidepoolSink(output, TidepoolConnection(**tidepool.connection())), []
    own_task, sleep = asyncio.current_task(), asyncio.sleep

    async def note_instead_of_sleeping(seconds):
        if asyncio.current_task() is own_task and seconds:
            pauses.append(seconds)
        else:
            await sleep(seconds)

    monkeypatch.setattr(asyncio, "sleep", note_instead_of_sleeping)
    await Health("p", retry_seconds=30).retry(client.describe)
    await client.close()

    told, *chosen = pauses
    assert (told, len(set(chosen))) == (90, 12)
    assert max(chosen) <= LONGEST_BACKOFF_SECONDS


def test_retry_after_is_seconds_or_a_date():
    headers = ["7", "Sat, 31 Jan 2026 12:00:30 GMT", "99999999", "", "-1", "soon", "²"]
    assert [retry_after_seconds(each, NOW) for each in headers] == [7, 30, 3600, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("status", "body", "may_be_written"),
    [
        (401, b'{"error": "no"}', False),
        (429, b'{"error": "slower"}', False),
        (503, b'{"error": "the write queue is full"}', False),
        (503, b'{"error": "the server is shutting down"}', True),
        (503, b"<html>a proxy</html>", True),
        (504, b"", True),
        (200, b"<html>a login page</html>", True),
    ],
)
def test_which_answers_leave_the_outcome_unknown(status, body, may_be_written):
    outcome = write_outcome(status, ReplyBody.parse(body), "", 0, 300)
    assert outcome.may_be_written == may_be_written


def test_a_problems_row_and_column_may_be_null_or_left_out():
    body = b"""{"error": "x", "more": 2, "errors": [{"message": "a"},
        {"row": 0, "column": null, "message": "b"}, {"column": "c", "message": "d"},
        {"row": 1, "column": "c", "message": "e"}]}"""
    assert ReplyBody.parse(body).summary() == "a; row 0: b; column c: d; and 3 more"


def test_a_key_is_trusted_only_while_tidepool_must_know_it():
    def why_forgotten(hours=0, credential="same", keys_since=0):
        attempt = OpenAttempt(NOW - timedelta(hours=hours), credential, keys_since)
        return why_key_may_be_forgotten(attempt, "same", NOW, timeout_seconds=30)

    assert why_forgotten(hours=23, keys_since=90_000) is None
    assert "24 hours" in why_forgotten(hours=23.99)
    assert "URL or token" in why_forgotten(credential="other")
    assert "100,000 keys" in why_forgotten(keys_since=99_000)


def test_a_size_learned_from_a_413_wears_off():
    now = 0
    sizer = BatchSizer(BatchLimits(5000, 100), lambda: now)
    sizer.note_too_large(1001)
    assert sizer.limits() == BatchLimits(501, 100)
    now = 61
    assert sizer.limits() == BatchLimits(5000, 100)
