from types import SimpleNamespace

import pytest

from tests.query_runner.fleets import sqlite_fleet
from tests.query_runner.retries import Shops, kept, retry
from tests.query_runner.test_run_permissions import can_see
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name

LARGE = {"description": "x" * 5000, "expect_a_typo": "x" * 20_000}


@pytest.fixture(scope="module")
def team(headrace):
    """Both analysts may query `open`, and only view `viewed`. Each has one host, `a`."""
    group = unique_name()
    author, colleague = headrace.user([group]), headrace.user([group])
    open_, viewed = (
        sqlite_fleet(headrace, {"a": ""}, groups={group: access}) for access in ("query", "view")
    )
    return SimpleNamespace(author=author, colleague=colleague, open=open_, viewed=viewed)


def numbers(where, qty=1):
    return {"connection": where["connection"], "query": f"select 1 as id, {qty} as qty"}


def check_of(left, right, **fields):
    compare = {"keys": ["id"], "values": [{"column": "qty"}]}
    return {"sources": {"left": left, "right": right}, "compare": compare, **fields}


def post(api, check, **options):
    return api.post("/v1/runs", json={"check": check, **options})


def test_an_unsaved_check_and_its_sources_belong_to_its_author(headrace, team, name):
    headrace.admin.save(f"library/sources/{name}", numbers(team.open, 2))
    check = check_of(numbers(team.open), {"copy_of": f"library/{name}"}, name="named")

    run = succeeded(post(team.author, check, max_age_seconds=600))

    assert (run["check"], run["comparison"]["verdict"]) == (None, "mismatch")
    assert run["rows"][0][:5] == [1, "different", "differs in qty", 1, 2]
    for id in (run["id"], *run["source_runs"].values()):
        readers = (headrace.admin, team.author, team.colleague)
        assert [can_see(api, {"id": id}) for api in readers] == [True, True, False]
    assert succeeded(post(team.author, check, max_age_seconds=600))["id"] == run["id"]
    assert succeeded(post(team.colleague, check, max_age_seconds=600))["id"] != run["id"]


def test_it_needs_query_on_every_connection_however_that_is_reached(headrace, team, name):
    viewed = numbers(team.viewed)
    headrace.admin.save(f"library/sources/{name}", viewed)
    join = {"inputs": {"saved": f"library/{name}"}, "query": "select * from saved"}
    listed = numbers(team.open) | {"collection": {"source": viewed}}

    for side in (viewed, {"copy_of": f"library/{name}"}, join, listed):
        refused(post(team.author, check_of(numbers(team.open), side)), 403)
    refused(post(headrace.user(), check_of(viewed, viewed)), 404)


def test_a_large_one_is_refused_for_its_access_before_it_is_validated(headrace, team):
    own, copy = numbers(team.open), {"copy_of": "library/any"}

    refused(post(team.author, check_of(own, numbers(team.viewed), **LARGE)), 403)
    refused(post(headrace.user(), check_of(copy, copy, **LARGE)), 403)
    assert (
        "expect_a_typo" in refused(post(team.author, check_of(own, copy, **LARGE)), 422)["detail"]
    )
    many = {"sources": {f"s{number}": own for number in range(21)}, **LARGE}
    assert "at most 20 sources" in refused(post(team.author, many), 422)["detail"]


@pytest.mark.parametrize(
    ("field", "value"), [("schedule", {"cron": "@daily"}), ("keep_differences_days", 7)]
)
def test_what_needs_a_saved_check_is_refused(team, field, value):
    side = numbers(team.open)

    problem = refused(post(team.author, check_of(side, side, **{field: value})), 422)

    assert f"check.{field}: Only a saved check can have this" in problem["detail"]


def test_its_retry_asks_only_the_hosts_that_were_down(headrace):
    shops = Shops(headrace)
    compare = {"keys": ["_source"]}
    check = {"sources": {"left": shops.source, "right": shops.source}, "compare": compare}
    run = succeeded(post(headrace.admin, check))
    assert run["comparison"]["verdict"] == "inconclusive"

    shops.renew("b")
    again = retry(headrace.admin, run)

    assert (again["comparison"]["verdict"], again["comparison"]["matched"]) == ("match", 4)
    assert kept(again) == [*"acd", *"acd"]
