"""The stand-in keeps Tidepool's protocol, and misbehaves as told."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest

from headrace_cli.demo.tidepool_stand_in import (
    Answer,
    Column,
    DropReply,
    KeyInFlight,
    Redirect,
    Stall,
    TidepoolStandIn,
)
from tests.support.waiting import eventually

ONE = [{"n": 1}]


@pytest.fixture(autouse=True)
def numbers(tidepool):
    tidepool.create_table("numbers", {"n": Column("int64", nullable=False)})


def write(tidepool, rows, *, table="numbers", key=None, token=None, method="POST"):
    headers = {
        "Content-Type": "application/x-ndjson",
        "Idempotency-Key": key,
        "Authorization": token and f"Bearer {token}",
    }
    return httpx.request(
        method,
        f"{tidepool.url}/v1/tables/{table}/rows",
        content=rows if isinstance(rows, bytes) else "\n".join(map(json.dumps, rows)),
        headers={name: value for name, value in headers.items() if value},
        timeout=None,
    )


def describe(tidepool, table="numbers", token="none"):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.get(f"{tidepool.url}/v1/tables/{table}", headers=headers, timeout=None)


def places(reply):
    assert reply.status_code == 400
    return [(problem.get("row"), problem.get("column")) for problem in reply.json()["errors"]]


def test_a_table_is_described_as_it_changes(tidepool):
    tidepool.create_table("stock", {"sku": "string", "old": "bool"}, primary_key=["sku"])
    write(tidepool, [{"sku": "a", "old": True}], table="stock")
    tidepool.alter_table("stock", {"at": Column("timestamptz", False, "received")}, drop=["old"])
    description = describe(tidepool, "stock").json()
    assert (description["mode"], description["primary_key"]) == ("upsert", ["sku"])
    assert [
        (column["name"], column["type"], column["nullable"], column.get("filled"))
        for column in description["columns"]
    ] == [("sku", "string", False, None), ("at", "timestamptz", False, "received")]
    assert tidepool.rows("stock") == [{"sku": "a", "at": None}]
    tidepool.drop_table("stock")
    assert describe(tidepool, "stock").status_code == 404
    assert write(tidepool, ONE, table="stock").status_code == 404


def test_one_problem_refuses_the_batch_and_each_is_placed(tidepool):
    body = b'{"n": 1}\n\n{"n": 1.0}\r\n{"n": null}\n{"m": 2}\n[]\n{"n"'
    expected = [(1, "n"), (2, "n"), (3, "m"), (3, "n"), (4, None), (5, None)]
    assert places(write(tidepool, body)) == expected
    assert places(write(tidepool, b'{"n": "\xff"}')) == [(None, None)]
    refusal = write(tidepool, [{}] * 130).json()
    assert (len(refusal["errors"]), refusal["more"]) == (100, 30)
    assert tidepool.rows("numbers") == []


def test_a_json_array_keeps_its_digits(tidepool):
    tidepool.create_table("prices", {"price": "decimal(38,18)"})
    digits = "12345678901234567890.123456789012345678"
    httpx.post(f"{tidepool.url}/v1/tables/prices/rows", content=f'[{{"price": {digits} }}]')
    assert tidepool.rows("prices") == [{"price": Decimal(digits)}]


def test_a_filled_column_must_be_left_out(tidepool):
    tidepool.set_tokens(ingest="in")
    tidepool.alter_table("numbers", {"by": Column("string", False, "credential")})
    assert places(write(tidepool, [{"n": 1, "by": None}], token="in")) == [(0, "by")]
    write(tidepool, ONE, token="in")
    assert tidepool.rows("numbers") == [{"n": 1, "by": "ingest"}]


def test_upsert_leaves_out_unchanged_rows_and_put_replaces_all(tidepool):
    tidepool.create_table("stock", {"sku": "string", "qty": "int32"}, primary_key=["sku"])
    a, b, more_b = {"sku": "a", "qty": 1}, {"sku": "b", "qty": 1}, {"sku": "b", "qty": 2}
    assert write(tidepool, [a, b], table="stock").json()["written"] == 2
    assert write(tidepool, [a, more_b], table="stock").json()["written"] == 1
    assert tidepool.rows("stock") == [a, more_b]
    write(tidepool, [b], table="stock", method="PUT")
    assert tidepool.rows("stock") == [b]
    assert places(write(tidepool, ONE, method="PUT")) == [(None, None)]


def test_each_level_takes_its_own_token_or_the_admins(tidepool):
    tidepool.set_tokens(ingest="in", read="out", admin="all")
    tokens = ["in", "out", "all", "other"]
    assert [write(tidepool, ONE, token=each).status_code for each in tokens] == [200, 401, 200, 401]
    assert [describe(tidepool, token=each).status_code for each in tokens] == [401, 200, 200, 401]


def test_a_key_is_remembered_after_success_per_table_and_credential(tidepool):
    tidepool.set_tokens(ingest="in", admin="all")
    tidepool.create_table("others", {"n": "int64"})
    assert write(tidepool, [{}], key="k", token="in").status_code == 400
    first = write(tidepool, ONE, key="k", token="in").json()
    assert write(tidepool, [{"n": 2}], key="k", token="in").json() == first
    write(tidepool, [{"n": 3}], key="k", token="all")
    write(tidepool, [{"n": 4}], key="k", token="in", table="others")
    tidepool.forget_keys()
    write(tidepool, [{"n": 5}], key="k", token="in")
    assert tidepool.rows("numbers") == [{"n": 1}, {"n": 3}, {"n": 5}]
    assert tidepool.rows("others") == [{"n": 4}]


def test_a_resend_of_a_stored_batch_is_checked_before_its_key(tidepool):
    assert write(tidepool, ONE * 2, key="k").status_code == 200
    tidepool.set_limits(max_rows=1)
    assert write(tidepool, ONE * 2, key="k").status_code == 413
    tidepool.set_limits()
    tidepool.alter_table("numbers", {"n": "string"})
    assert write(tidepool, ONE * 2, key="k").status_code == 400
    assert tidepool.row_count("numbers") == 2


def test_a_key_lasts_a_day():
    times = [datetime(2030, 1, 1, tzinfo=UTC)]
    with TidepoolStandIn(clock=lambda: times[-1]) as tidepool:
        tidepool.create_table("numbers", {"n": "int64"})
        for hours in (0, 23, 24):
            times.append(times[0] + timedelta(hours=hours))
            write(tidepool, [{"n": hours}], key="k")
        assert tidepool.rows("numbers") == [{"n": 0}, {"n": 24}]


@pytest.mark.parametrize("limit", [{"max_rows": 2}, {"max_bytes": 17}])
def test_a_batch_over_a_limit_is_too_large(tidepool, limit):
    tidepool.set_limits(**limit)
    assert [write(tidepool, ONE * count).status_code for count in (2, 3)] == [200, 413]


def test_a_dropped_reply_was_stored_and_its_key_survives_a_restart(tidepool):
    tidepool.misbehave(DropReply())
    with pytest.raises(httpx.TransportError):
        write(tidepool, ONE, key="k")
    assert tidepool.rows("numbers") == ONE
    tidepool.stop()
    with pytest.raises(httpx.ConnectError):
        write(tidepool, ONE, key="k")
    tidepool.start()
    assert write(tidepool, ONE, key="k").json()["written"] == 1
    assert tidepool.rows("numbers") == ONE
    seen = [(each.key, each.body, each.status) for each in tidepool.writes]
    assert seen == [("k", b'{"n": 1}', None), ("k", b'{"n": 1}', 200)]


@pytest.fixture
def stalled_write(tidepool):
    tidepool.misbehave(Stall())
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(write, tidepool, ONE, key="k")
        eventually(lambda: tidepool.writes)
        describe(tidepool)  # answered only once the write has reached its stall
        yield reply
        tidepool.behave()


def test_a_stalled_write_holds_its_key(tidepool, stalled_write):
    second = write(tidepool, ONE, key="k")
    assert second.status_code == 409
    assert "still being processed" in second.json()["error"]
    tidepool.behave()
    assert stalled_write.result().status_code == 200
    assert tidepool.rows("numbers") == ONE


def test_a_table_removed_under_a_write_is_the_other_409(tidepool, stalled_write):
    tidepool.drop_table("numbers")
    tidepool.behave()
    assert stalled_write.result().status_code == 409
    assert "still being processed" not in stalled_write.result().text


def test_going_away_abandons_a_stalled_write(tidepool, stalled_write):
    tidepool.stop()
    assert isinstance(stalled_write.exception(), httpx.TransportError)
    tidepool.start()
    assert write(tidepool, [{"n": 2}], key="k").status_code == 200
    assert tidepool.rows("numbers") == [{"n": 2}]


def test_faults_come_in_order_and_write_nothing(tidepool):
    elsewhere = f"{tidepool.url}/elsewhere"
    tidepool.misbehave(Answer(429, retry_after_seconds=2), KeyInFlight(), Redirect(elsewhere))
    tidepool.misbehave(Answer(503), times=2)
    tidepool.misbehave(Answer(500), on="descriptions")
    replies = [write(tidepool, ONE) for _ in range(6)]
    assert [reply.status_code for reply in replies] == [429, 409, 307, 503, 503, 200]
    assert [reply.headers.get("Retry-After") for reply in replies] == ["2", *[None] * 5]
    assert "still being processed" in replies[1].text
    assert replies[2].headers["Location"] == elsewhere
    assert [describe(tidepool).status_code for _ in range(2)] == [500, 200]
    assert tidepool.rows("numbers") == ONE


def test_random_faults_follow_their_seed(tidepool):
    def statuses():
        tidepool.misbehave_at_random(Answer(503), KeyInFlight(), probability=0.5, seed=1)
        return [write(tidepool, ONE).status_code for _ in range(12)]

    first = statuses()
    assert set(first) == {200, 409, 503}
    assert statuses() == first


@pytest.mark.slow
def test_it_takes_200_000_rows(tidepool):
    rows = [{"n": n} for n in range(200_000)]
    assert write(tidepool, rows).json()["written"] == len(rows)
    assert tidepool.rows("numbers") == rows
