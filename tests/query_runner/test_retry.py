import pytest

from tests.query_runner.fleets import ASYNC, Gate, ended, events, server_fleet, start
from tests.query_runner.retries import NEW, OLD, Shops, kept, quantities, retry, sales
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name


def test_only_silent_hosts_are_asked_however_many_retries_it_takes(headrace):
    api, shops = headrace.admin, Shops(headrace, down="bc")
    first = api.run(shops.source)

    shops.renew("abd")
    second = retry(api, first)
    refused(api.post(f"/v1/runs/{second['id']}/retry", json={"require_complete": True}), 424)
    shops.renew("c")
    third = retry(api, second)

    assert (second["status"], second["retry_of"]) == ("partial", first["id"])
    assert third["rows"] == [["a", OLD], ["b", NEW], ["c", NEW], ["d", OLD]]
    assert (third["complete"], third["warnings"], third["retry_of"]) == (True, [], second["id"])
    fetched_by = [host.get("kept_from") for host in third["hosts"]]
    assert fetched_by == [first["id"], second["id"], None, first["id"]]
    assert api.read(f"runs/{first['id']}/rows")["rows"] == first["rows"]

    nothing_to_ask = retry(api, third, limit=1)
    assert (nothing_to_ask["rows"], nothing_to_ask["rows_omitted"]) == ([["a", OLD]], 3)
    assert (kept(nothing_to_ask), nothing_to_ask["complete"]) == (list("abcd"), True)


def test_the_steps_see_old_and_new_rows_together(headrace):
    shops = Shops(headrace)
    summarise = "select count(*), sum(qty)::int from data"
    first = headrace.admin.run(shops.source | {"summarise": summarise})

    shops.renew()

    assert first["rows"] == [[3, 3 * OLD]]
    assert retry(headrace.admin, first)["rows"] == [[4, 3 * OLD + NEW]]


def test_a_retry_in_the_background_reports_every_host(headrace):
    api, shops = headrace.admin, Shops(headrace)
    first = api.run(shops.source)
    shops.renew()

    reply = api.post(f"/v1/runs/{first['id']}/retry", headers=ASYNC)

    assert reply.status_code == 202
    with api.stream("GET", f"{reply.headers['location']}/events") as stream:
        *steps, (_, done) = events(stream)
    assert [each["host"] for name, each in steps if name == "host"] == list("acdb")
    assert (done["complete"], done["retry_of"]) == (True, first["id"])


def test_kept_rows_count_toward_max_rows(headrace):
    shops = Shops(headrace)
    first = headrace.admin.run(shops.source | {"max_rows": 4})
    shops.renew(count=2)

    again = retry(headrace.admin, first)

    assert (again["row_count"], again["incomplete_reasons"]) == (4, ["truncated"])


def test_a_retry_is_not_shared_as_a_fresh_run(headrace):
    api, shops = headrace.admin, Shops(headrace)
    first = api.run(shops.source)
    shops.renew()

    again = retry(api, first)

    assert api.run(shops.source, max_age_seconds=600)["id"] != again["id"]


@pytest.mark.parametrize("change", ["query", "variable", "address", "steps"])
def test_rows_are_kept_only_while_the_same_question_goes_to_the_same_place(headrace, name, change):
    api, shops, variable = headrace.admin, Shops(headrace), name.replace("-", "_")
    api.save(f"library/variables/{variable}", {"type": "integer", "value": 0})
    source = shops.source | {
        "query": f"select qty from sales where qty > {{{{ vars.{variable} }}}}"
    }
    api.save(f"library/sources/{name}", source)
    first = api.run(f"library/{name}")
    shops.renew()

    if change == "query":
        source["query"] += " and qty < 9"
    elif change == "variable":
        api.save(f"library/variables/{variable}", {"type": "integer", "value": -1})
    elif change == "address":
        a, _, c, _ = source["collection"]["hosts"]
        a["host"], c["host"] = c["host"], a["host"]
    else:
        source["summarise"] = "from data where _source <> 'c'"
    api.save(f"library/sources/{name}", source)

    expected = {"address": [NEW, NEW, NEW, OLD], "steps": [OLD, NEW, OLD]}
    assert quantities(retry(api, first)) == expected.get(change, [NEW] * 4)


@pytest.mark.parametrize("change", ["steps", "allowed_hosts"])
def test_a_source_on_which_no_host_failed_is_asked_again_after_any_change(headrace, name, change):
    api, shops = headrace.admin, Shops(headrace, down="")
    api.save(f"library/sources/{name}", shops.source)
    first = api.run(f"library/{name}")
    shops.renew()

    if change == "steps":
        steps = {"summarise": "from data where _source = 'a'"}
        api.save(f"library/sources/{name}", shops.source | steps)
    else:
        path = f"{shops.name}/a.db"
        body = {"type": "sqlite", "path": path, "allowed_hosts": [path]}
        api.save(f"connections/{shops.name}", body)

    assert retry(api, first)["rows"] == [["a", NEW]]


def test_allowed_hosts_are_checked_again_and_fixing_them_keeps_the_rows(headrace):
    api, shops = headrace.admin, Shops(headrace, down="")

    def allow(labels):
        paths = [f"{shops.name}/{label}.db" for label in labels]
        body = {"type": "sqlite", "path": paths[0], "allowed_hosts": paths}
        api.save(f"connections/{shops.name}", body)

    allow("abc")
    first = api.run(shops.source)
    shops.renew()
    allow("abd")

    again = retry(api, first)

    assert again["rows"] == [["a", OLD], ["b", OLD], ["d", NEW]]
    assert again["hosts"][2]["error"]["code"] == "host_not_allowed"


@pytest.mark.slow
def test_fixing_one_members_login_keeps_the_others_rows(headrace, postgres):
    api, wrong = headrace.admin, {"b": {"user": "nobody", "password": "not-the-password"}}
    fleet = server_fleet(headrace, postgres, {"a": sales(OLD), "b": sales(OLD)}, logins=wrong)
    first = api.run(fleet | {"query": "select qty from sales"})
    path = f"connections/{fleet['connection']}"
    api.save(path, api.read(path) | {"logins": {"b": None}, "connect_timeout_seconds": 30})

    again = retry(api, first)

    assert (first["complete"], again["complete"], kept(again)) == (False, True, ["a"])


def test_members_that_the_first_run_could_not_list_are_added(headrace):
    registries, shops = Shops(headrace, down="b"), Shops(headrace, down="")
    listing = f"select _source as label, '{shops.name}/' || _source || '.db' as host from data"
    collection = {"source": registries.source | {"summarise": f"{listing} order by 1"}}
    first = headrace.admin.run(shops.source | {"collection": collection})
    registries.renew()
    shops.renew()

    again = retry(headrace.admin, first)

    assert (first["complete"], again["complete"], again["warnings"]) == (False, True, [])
    assert quantities(again) == [OLD, NEW, OLD, OLD]


def test_rights_are_those_of_the_caller_now(headrace, name):
    group = unique_name()
    user, shops = headrace.user([group]), Shops(headrace, groups={group: "query"})
    headrace.admin.save(f"library/sources/{name}", shops.source)
    unsaved, saved = user.run(shops.source), headrace.admin.run(f"library/{name}")
    path = f"connections/{shops.name}"
    headrace.admin.save(path, headrace.admin.read(path) | {"groups": {group: "view"}})

    refused(user.post(f"/v1/runs/{unsaved['id']}/retry"), 403)
    refused(headrace.user().post(f"/v1/runs/{saved['id']}/retry"), 404)
    again = retry(user, saved)
    assert (again["author"], again["retry_of"]) == (user.name, saved["id"])
    assert kept(again) == list("acd")
    assert shops.name not in again["hosts"][1]["error"]["detail"]


def test_a_check_asks_only_its_silent_hosts(headrace, name):
    api, patchy, whole = headrace.admin, Shops(headrace), Shops(headrace, down="")
    sources = {"patchy": patchy.source, "whole": whole.source}
    api.save(f"checks/{name}", {"sources": sources, "compare": {"keys": ["_source"]}})
    first = succeeded(api.post("/v1/runs", json={"check": name}))
    patchy.renew()
    whole.renew()

    again = retry(api, first)

    asked = [(host["source"], host["host"]) for host in again["hosts"] if "kept_from" not in host]
    assert asked == [("patchy", "b")]
    assert (first["comparison"]["unknown"], again["comparison"]["unknown"]) == (1, 0)
    assert (again["comparison"]["matched"], again["complete"]) == (4, True)
    one_side = retry(api, {"id": first["source_runs"]["patchy"]})
    assert quantities(one_side) == [OLD, NEW, OLD, OLD]


def test_a_join_that_failed_asks_only_the_input_that_was_down(headrace):
    api, down, whole = headrace.admin, Shops(headrace, down="abcd"), Shops(headrace, down="")
    inner = {"inputs": {"whole": whole.source}, "query": "from whole"}
    query = "select x.qty, y.qty as other from x join y using (_source)"
    first = api.run({"inputs": {"x": down.source, "y": inner}, "query": query})
    down.renew()
    whole.renew()

    again = retry(api, first)

    assert (first["status"], again["complete"]) == ("failed", True)
    assert again["rows"] == [[NEW, OLD]] * 4


@pytest.mark.slow
def test_a_run_can_be_retried_once_it_has_ended(headrace, postgres):
    api = headrace.admin
    with Gate(headrace, postgres) as gate:
        run_id = start(api, gate.source)
        assert refused(api.post(f"/v1/runs/{run_id}/retry"), 409)["code"] == "still_running"
        succeeded(api.post(f"/v1/runs/{run_id}/cancel"))

    assert retry(api, ended(api, run_id))["rows"] == [[1]]
