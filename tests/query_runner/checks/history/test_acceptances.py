import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.query_runner.checks.history.books import changes, labels, stored, verdict
from tests.query_runner.fleets import connect
from tests.support.api import refused, succeeded
from tests.support.waiting import eventually


def test_an_accepted_difference_is_no_mismatch_until_its_values_change(books):
    books.set("a", 1, 11)
    first = books.run()
    reply = books.accept("a", 1, note="A refund, booked in March")
    assert reply.status_code == 201
    assert books.accepted() == [reply.json()]
    assert (
        reply.json().items()
        >= {
            "key": {"_source": "a", "id": 1},
            "note": "A refund, booked in March",
            "until": None,
            "accepted_by": "admin",
            "run_id": first["id"],
        }.items()
    )

    accepted = books.run()
    assert (verdict(accepted), labels(accepted)) == ("match", {"a1": "accepted"})
    assert (accepted["comparison"]["different"], accepted["warnings"]) == (1, [])
    for store in "ab":
        books.take_down(store)
        assert verdict(books.run()) == "inconclusive"
        books.bring_back(store)
    assert changes(books.run()) == {"accepted": 1}

    books.set("a", 1, 12)
    changed = books.run()
    assert (verdict(changed), changes(changed), books.accepted()) == ("mismatch", {"new": 1}, [])
    books.set("a", 1, 11)
    assert changes(books.run()) == {"new": 1}


def test_a_duplicate_is_new_when_one_of_its_rows_changes(books):
    books.set("a", 1, 10, 11)
    books.set("b", 2, 5, 5)
    books.run()
    succeeded(books.accept("a", 1))
    books.set("a", 1, 11, 10)
    assert labels(books.run()) == {"a1": "accepted", "b2": "persisting"}

    books.set("a", 2, 7)  # its store and its id are each those of a duplicate
    assert labels(books.run()) == {"a2": "new", "a1": "accepted", "b2": "persisting"}
    books.set("a", 1, 10, 999)
    books.set("b", 2, 6, 6)
    assert labels(books.run()) == {"a1": "new", "b2": "new", "a2": "persisting"}
    assert books.accepted() == []


def test_an_acceptance_ends_when_resolved_withdrawn_or_out_of_time(books):
    for id in (1, 2, 3):
        books.set("a", id, 11)
    books.run()
    succeeded(books.accept("a", 1))
    withdrawn = f"/v1/checks/{books.name}/accepted/{succeeded(books.accept('a', 2))['id']}"
    next_week = datetime.now(UTC) + timedelta(days=7)
    succeeded(books.accept("a", 3, until=next_week.isoformat()))
    assert changes(books.run()) == {"accepted": 3}

    assert books.admin.delete(withdrawn).status_code == 204
    refused(books.admin.delete(withdrawn), 404)

    def accept_briefly():
        soon = datetime.now(UTC) + timedelta(seconds=0.3)
        return books.accept("a", 3, until=soon.isoformat()).is_success

    eventually(accept_briefly)
    eventually(lambda: len(books.accepted()) == 1)
    books.set("a", 1, 10)
    assert (changes(books.run()), books.accepted()) == ({"persisting": 2, "resolved": 1}, [])


def test_only_a_difference_as_the_user_saw_it_can_be_accepted(books):
    def code(reply, status=409):
        return refused(reply, status)["code"]

    assert code(books.accept("a", 1)) == "no_run"
    books.run()
    assert code(books.accept("a", 1)) == "not_a_difference"
    books.set("a", 1, 11)
    books.set("b", 1, 11)
    seen = books.run()["id"]
    books.set("a", 1, 99)
    books.take_down("b")
    books.run()

    assert code(books.accept("a", 1, run_id=seen)) == "difference_changed"
    assert code(books.accept("a", 2)) == code(books.accept("b", 1)) == "not_a_difference"
    assert code(books.accept("a", 1, run_id="\0")) == "no_run"
    assert code(books.accept("a", "one"), 422) == "invalid_key"
    assert "_source, id" in refused(books.accept("a", 1, key={"id": 1}), 422)["detail"]
    for until in ("2020-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00", "2099-01-01T00:00:00"):
        assert refused(books.accept("a", 1, until=until), 422)["errors"][0]["field"] == "until"
    assert books.accepted() == []
    succeeded(books.accept("b", 1, run_id=seen))


def test_accepting_needs_query_and_is_audited(headrace, books):
    editor, viewer = headrace.user([books.editors]), headrace.user([books.viewers])
    stranger, path = headrace.user(), f"/v1/checks/{books.name}/accepted"
    books.set("a", 1, 11)
    books.run(viewer)
    refused(books.accept("a", 1, viewer), 403)
    refused(books.accept("a", 1, stranger), 404)
    acceptance = succeeded(books.accept("a", 1, editor))

    assert books.accepted(viewer) == [acceptance]
    assert changes(books.run(viewer)) == {"accepted": 1}
    refused(stranger.get(path), 404)
    refused(viewer.delete(f"{path}/{acceptance['id']}"), 403)
    succeeded(editor.delete(f"{path}/{acceptance['id']}"))
    entries = books.admin.read("audit", kind="acceptances", name=books.name)["items"]
    assert [(each["user"], each["action"], each["fields"]) for each in entries] == [
        (editor.name, action, [acceptance["id"]]) for action in ("delete", "create")
    ]


def test_a_check_has_a_limited_number_of_acceptances(headrace, books):
    books.execute("a", "update till set qty = 0")
    books.run()
    copies = """with recursive n (i) as (select 1 union all select i + 1 from n where i < 9998)
        insert into query_runner_acceptances
        select id || i, track_id, i, entries, until, connection_ids, acceptance
        from query_runner_acceptances, n where id = ?"""
    stored(headrace, copies, succeeded(books.accept("a", 1))["id"])
    succeeded(books.accept("a", 2))
    assert refused(books.accept("a", 3), 409)["code"] == "too_many_acceptances"
    succeeded(books.accept("a", 2, note="It replaces the other"))
    succeeded(books.admin.delete(f"/v1/checks/{books.name}"))


def test_a_key_that_may_have_been_forgotten_cannot_be_accepted(headrace, books):
    books.run()
    books.forget_every_key(headrace)
    assert refused(books.accept("a", 1), 409)["code"] == "not_remembered"


def test_acceptances_are_paged_and_a_key_has_one(books):
    books.execute("a", "update till set qty = 0")
    books.run()
    for id in (1, 2, 3, 1):
        succeeded(books.accept("a", id))
    first = books.admin.read(f"checks/{books.name}/accepted", limit=2)
    second = books.admin.read(f"checks/{books.name}/accepted", limit=2, cursor=first["next"])
    assert [each["key"]["id"] for each in first["items"] + second["items"]] == [1, 3, 2]
    assert second["next"] is None


KEYS = {
    "int8": ["9007199254740993", "-1"],
    "numeric(30, 8)": ["12345678901234567890.00000001", "2.5", "0", "100"],
    "float8": ["0.1", "3", "1e300", "1e-7", "NaN", "-Infinity"],
    "bool": ["true", "false"],
    "text": ["", " Zoë ", "null", "1.50"],
    "bytea": ["", r"\x00ff"],
    "date": ["2026-02-28", "infinity"],
    "time": ["00:00", "23:59:59.000001"],
    "timestamp": ["2026-02-28", "2026-02-28 01:02:03.4", "-infinity"],
    "timestamptz": ["2026-02-28 01:02:03.000004+05"],
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_of_any_type_is_accepted_as_the_rows_show_it(headrace, on_postgres, name, kind):
    values = ", ".join(["(null)", *(f"('{key}')" for key in KEYS[kind])])
    query = f"select k::{kind} as k, n from (values {values}) t (k), unnest(array[{{}}]) n"
    admin, count = headrace.admin, len(KEYS[kind]) + 1

    def run(repeated, method):
        queries = {"once": query.format(1), "twice": query.format(repeated)}
        sources = {label: {"connection": on_postgres, "query": q} for label, q in queries.items()}
        compare = {"keys": ["k"], "values": [{"column": "n"}], "method": method}
        admin.save(f"checks/{name}", {"sources": sources, "compare": compare})
        return succeeded(admin.post("/v1/runs", json={"check": name}))

    for key, *_ in run("1, 2", "rows")["rows"]:
        body = {"key": {"k": key}}
        assert succeeded(admin.post(f"/v1/checks/{name}/accepted", json=body))["key"] == body["key"]
    accepted = run("2, 1", "checksums")
    assert (verdict(accepted), changes(accepted)) == ("match", {"accepted": count})
    assert changes(run("1, 3", "checksums")) == {"new": count}


def test_a_json_key_is_accepted_however_its_text_is_spaced(headrace, on_postgres, name):
    query = """select '{"b": [1.50], "a": "é"}'::jsonb as tags, array[1, 2] as ids, 0 as n"""
    check = {"sources": {"s": {"connection": on_postgres, "query": query}}, "expect": "n > 0"}
    admin = headrace.admin
    admin.save(f"checks/{name}", check)
    [[tags, ids, *_]] = succeeded(admin.post("/v1/runs", json={"check": name}))["rows"]
    key = {"tags": json.dumps(tags, separators=(",", ":")), "ids": json.dumps(ids)}
    succeeded(admin.post(f"/v1/checks/{name}/accepted", json={"key": key}))
    assert verdict(succeeded(admin.post("/v1/runs", json={"check": name}))) == "match"


@pytest.fixture(scope="module")
def on_postgres(headrace, postgres):
    return connect(headrace, postgres.create_database())
