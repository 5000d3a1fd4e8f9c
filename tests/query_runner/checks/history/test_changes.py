from datetime import UTC, datetime, timedelta

from tests.query_runner.checks.history.books import changes, labels, stored, verdict
from tests.support.api import refused, succeeded
from tests.support.waiting import eventually


def test_a_difference_is_new_then_persists_until_it_changes_or_is_resolved(books):
    books.set("a", 1, 11)
    books.set("a", 2)
    books.set("b", 1, 10, 10)
    first = books.run()
    assert first["columns"][-1] == {"name": "change", "type": "text"}
    assert (changes(first), set(labels(first).values())) == ({"new": 3}, {"new"})
    assert changes(books.run()) == {"persisting": 3}

    books.set("a", 1, 12)
    books.set("a", 2, 10)
    books.set("b", 9, 1)
    third = books.run()
    assert labels(third) == {"a1": "new", "b9": "new", "b1": "persisting"}
    assert changes(third) == {"new": 2, "persisting": 1, "resolved": 1}

    books.set("a", 2)
    books.set("b", 1, 10, 10, 10)
    assert labels(books.run()) == {"a2": "new", "b1": "new", "a1": "persisting", "b9": "persisting"}


def test_an_outage_resolves_only_the_differences_of_hosts_that_answered(books):
    books.set("a", 1, 11)
    books.set("b", 1, 11)
    books.set("b", 9, 1)  # in no other source, so it is in no row at all while `b` is down
    books.run()

    books.take_down("b")
    books.set("a", 1, 10)
    down = books.run()
    assert (labels(down), changes(down)) == (dict.fromkeys(["b1", "b2", "b3"]), {"resolved": 1})

    books.bring_back("b")
    assert changes(books.run(only_hosts=["a"])) == {}
    assert changes(books.run()) == {"persisting": 2}


def test_the_outage_of_a_third_source_does_not_make_a_difference_new(books):
    tills = books.check["sources"]["tills"]
    other_till = {**tills, "query": "select id, 10 as qty from till"}
    copy = {
        **books.check["sources"]["ledger"],
        "query": "select store as _source, id, 7 as qty from ledger",
    }
    books.save(sources=books.check["sources"] | {"tills": other_till, "copy": copy})
    assert changes(books.run()) == {"new": 6}
    succeeded(books.accept("b", 1))

    books.take_down("b")
    assert changes(books.run()) == {"persisting": 5, "accepted": 1}
    books.execute("books", "update ledger set qty = 8 where store = 'b' and id = 2")
    assert changes(books.run()) == {"new": 1, "persisting": 4, "accepted": 1}
    books.bring_back("b")
    assert changes(books.run()) == {"persisting": 5, "accepted": 1}


def test_a_failed_run_leaves_the_history_as_it_was(books):
    books.set("a", 1, 11)
    books.run()
    books.execute("books", "alter table ledger rename to away")
    failed = books.run()
    assert (failed["status"], failed["comparison"]["resolved"]) == ("failed", None)
    books.execute("books", "alter table away rename to ledger")
    assert changes(books.run()) == {"persisting": 1}


def test_a_retry_with_old_rows_does_not_undo_a_later_run(books):
    books.set("a", 1, 11)
    books.take_down("b")
    partial = books.run()
    books.bring_back("b")
    books.set("a", 1, 10)
    books.set("a", 2, 12)
    assert changes(books.run()) == {"new": 1, "resolved": 1}

    retried = succeeded(books.admin.post(f"/v1/runs/{partial['id']}/retry"))
    assert list(labels(retried)) == ["a1"]
    assert changes(books.run()) == {"persisting": 1}


def test_runs_are_tracked_by_their_resolved_values_and_a_dates_zone(books):
    ledger = books.check["sources"]["ledger"]
    ledger["query"] += " where {{ day }} is not null"
    ledger["parameters"] = {"day": {"type": "date", "default": "yesterday"}}
    books.save()
    books.set("a", 1, 11)
    first = books.run()
    day = books.admin.read(f"runs/{first['source_runs']['ledger']}")["request"]["values"]["day"]

    assert changes(books.run(values={"day": "2020-01-01"})) == {"new": 1}
    assert changes(books.run(values={"day": day}, time_zone="UTC")) == {"persisting": 1}
    assert changes(books.run(values={"day": day}, time_zone="Asia/Tokyo")) == {"new": 1}

    succeeded(books.accept("a", 1, run_id=first["id"]))
    assert verdict(books.run(values={"day": day})) == "match"
    assert verdict(books.run(values={"day": "2020-01-01"})) == "mismatch"


def test_history_survives_reordering_and_wider_types_but_not_other_keys(books):
    books.set("a", 1, 11)
    books.set("a", 2, 12)
    books.run()
    succeeded(books.accept("a", 2))

    sources = dict(reversed(books.check["sources"].items()))
    sources["tills"]["normalise"] = [
        {"op": "cast", "column": column, "type": "decimal", "scale": 2} for column in ("id", "qty")
    ]
    values = [{"column": "qty", "tolerance": 0.5}]
    books.save(sources=sources, compare={"keys": ["id", "_source"], "values": values})
    assert changes(books.run()) == {"persisting": 1, "accepted": 1}

    books.save(compare={"keys": ["id"], "values": [{"column": "qty", "aggregate": "sum"}]})
    assert books.accepted() == []
    edited = books.run()
    assert (changes(edited), edited["warning_codes"]) == ({"new": 2}, ["history_restarted"])

    books.set("a", 1, 5, 6)  # the same sum
    assert (changes(again := books.run()), again["warnings"]) == ({"persisting": 2}, [])


def test_a_key_may_be_named_change(books):
    for source in books.check["sources"].values():
        source["normalise"] = [{"op": "rename", "column": "id", "to": "change"}]
    books.save(compare={"keys": ["_source", "change"]})
    books.set("a", 9, 1)
    names = [column["name"] for column in books.run()["columns"]]
    assert (names[1], names[-1]) == ("change_1", "change")
    succeeded(books.accept("a", 9, key={"_source": "a", "change_1": 9}))
    assert verdict(books.run()) == "match"


def test_an_unsaved_check_has_no_history(books):
    books.set("a", 1, 11)
    assert [changes(books.run(check=books.check)) for _ in range(2)] == [{"new": 1}] * 2


def test_a_new_check_with_a_deleted_ones_name_has_no_history(headrace, books):
    def listed(**query):
        return [run["id"] for run in books.admin.read("runs", **query)["items"]]

    books.save(keep_differences_days=7)
    books.set("a", 1, 11)
    old, tills = books.run(), f"checks/{books.name}/tills"
    succeeded(books.accept("a", 1))
    [(old_id,)] = stored(headrace, "select check_id from query_runner_runs where id = ?", old["id"])
    succeeded(books.admin.delete(f"/v1/checks/{books.name}"))
    books.save()

    assert listed(check=books.name) == listed(source=tills) == books.accepted() == []
    assert refused(books.accept("a", 1, run_id=old["id"]), 409)["code"] == "no_run"
    new, alone = books.run(), books.admin.run(tills)
    assert changes(new) == {"new": 1}
    left = """select 1 from query_runner_tracks where check_id = ?1
        union all select 1 from query_runner_kept_rows where check_id = ?1
        union all select 1 from query_runner_acceptances where acceptance like '%' || ?2 || '%'"""
    eventually(lambda: not stored(headrace, left, old_id, old["id"]))

    for _ in ("with the check's id", "without, as an earlier release stored them"):
        assert listed(check=books.name) == [new["id"]]
        assert listed(source=tills) == [alone["id"], new["source_runs"]["tills"]]
        forget = "update query_runner_runs set check_id = null where check_name = ?"
        stored(headrace, forget, books.name)


def test_removing_a_schedule_keeps_the_history_and_removing_the_option_purges_the_rows(
    headrace, books
):
    next_year = datetime.now(UTC) + timedelta(days=300)
    books.save(keep_differences_days=7, schedule={"cron": f"0 0 1 {next_year.month} *"})
    books.set("a", 1, 11)
    kept = "select 1 from query_runner_kept_rows where run_id = ?", books.run()["id"]
    assert stored(headrace, *kept)

    books.save(keep_differences_days=None, schedule=None)
    eventually(lambda: not stored(headrace, *kept))
    assert changes(books.run()) == {"persisting": 1}


def test_no_key_or_value_reaches_the_disk(headrace, books):
    books.set("a", 918273645, 546372819)
    assert labels(books.run()) == {"a918273645": "new"}
    files = b"".join(file.read_bytes() for file in headrace.data_dir.glob("query-runner.db*"))
    for number in (918273645, 546372819):
        assert str(number).encode() not in files
        assert number.to_bytes(8, "little") not in files


def test_failing_rows_that_share_a_key_are_tracked_one_by_one(books):
    tills = {"tills": books.check["sources"]["tills"]}
    books.save(sources=tills, compare=None, expect="qty >= 10")
    books.set("a", 1, 1, 1, 2)
    assert changes(books.run()) == {"new": 3}
    books.set("a", 1, 1, 1, 1, 2)
    assert changes(books.run()) == {"new": 1, "persisting": 3}
    books.set("a", 1, 1, 3)
    assert changes(books.run()) == {"new": 1, "persisting": 1, "resolved": 2}

    succeeded(books.accept("a", 1))
    assert verdict(books.run()) == "match"
    books.set("a", 1, 1, 3, 3)
    assert changes(books.run()) == {"new": 1, "accepted": 2}
    books.set("a", 1, 3)
    assert changes(books.run()) == {"accepted": 1, "resolved": 2}
    books.set("a", 1, 1, 3)  # its acceptance ended when it was resolved
    assert changes(books.run()) == {"new": 1, "accepted": 1}
