import shlex
from datetime import UTC, datetime, timedelta

import pytest

from tests.query_runner.checks.history.books import Books
from tests.query_runner.checks.receiver import Receiver
from tests.query_runner.fleets import sqlite_fleet
from tests.support.command import in_process


@pytest.fixture(scope="module")
def connection(headrace):
    return sqlite_fleet(headrace, {"a": ""})["connection"]


@pytest.fixture
def command(headrace):
    return lambda *arguments: in_process(headrace.admin, *arguments)


def test_a_difference_is_accepted_listed_and_withdrawn(headrace, connection, command, name):
    def side(qty):
        query = f"select 3 as id, 'a b' as shop, {qty} as qty union all select 4, null, {qty}"
        return {"connection": connection, "query": query}

    def check():
        result = command("check", name)
        return result.returncode, result.stderr.splitlines()[-2]

    compare = {"keys": ["id", "shop"], "values": "all"}
    sources = {"tills": side(1), "ledger": side(2)}
    headrace.admin.save(f"checks/{name}", {"sources": sources, "compare": compare})
    assert check() == (4, "Differences: 2 new, 0 persisting, 0 resolved, 0 accepted")

    first = command("accept", name, "id=3", "shop=a b", "--note", "Known", "--until", "2d")
    assert check() == (4, "Differences: 0 new, 1 persisting, 0 resolved, 1 accepted")
    null_key = '{"id": 4, "shop": null}'
    command("accept", name, null_key, "--until", "2099-03-01T12:00+02:00")
    assert check() == (0, "Differences: 0 new, 0 persisting, 0 resolved, 2 accepted")

    newer, older = (line.split("\t") for line in command("accepted", name).stdout.splitlines())
    assert (shlex.split(newer[1]), newer[4]) == ([null_key], "2099-03-01T10:00:00Z")
    assert (older[0], shlex.split(older[1])) == (first.stdout.strip(), ["id=3", "shop=a b"])
    assert (older[2], older[5]) == ("admin", "Known")
    assert round((datetime.fromisoformat(older[4]) - datetime.now(UTC)) / timedelta(days=1)) == 2

    assert command("withdraw", name, older[0]).returncode == 0
    assert check()[0] == 4
    assert command("withdraw", name, older[0]).returncode == 1
    assert command("accept", name, "id=5", "shop=a b").returncode == 1
    assert command("accept", name, "id=3", "shop=a b", "--until", "friday").returncode == 2


def test_an_alert_counts_rows_that_pass_and_fail(headrace, connection, command, name):
    source = {"connection": connection, "query": "select 'a' as shop, 9 as orders"}
    check = {"sources": {"today": source}, "expect": "orders >= 50", "min_rows": 2}
    headrace.admin.save(f"checks/{name}", check)

    result = command("check", name)

    assert result.returncode == 4
    assert result.stdout.splitlines() == ["shop,orders,change", "a,9,new"]
    assert result.stderr.splitlines()[-3:] == [
        "Tested orders in each row",
        "Failures: 2 new, 0 persisting, 0 resolved, 0 accepted",
        "mismatch: 0 passed, 1 failed, 0 unknown, too few rows",
    ]


def test_a_test_call_says_whether_it_was_delivered(headrace, connection, command, name):
    check = {"sources": {"one": {"connection": connection, "query": "select 1"}}, "expect": "true"}
    with Receiver() as receiver:
        schedule = {"cron": "@yearly", "webhook": receiver.url}
        headrace.admin.save(f"checks/{name}", check | {"schedule": schedule})

        delivered = command("test-webhook", name)
        receiver.status = 500
        failed = command("test-webhook", name)

    assert (delivered.returncode, failed.returncode, len(receiver.calls)) == (0, 1, 2)
    assert "500" in failed.stderr


def test_counts_that_are_not_certain_are_left_out(headrace, command):
    books = Books(headrace)
    books.set("a", 1, 11)
    books.run()
    books.forget_every_key(headrace)
    result = command("check", books.name)
    assert result.returncode == 4
    assert result.stderr.splitlines()[-2] == "Differences: 0 new, 1 persisting, 0 accepted"
