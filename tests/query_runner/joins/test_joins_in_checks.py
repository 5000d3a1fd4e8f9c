"""An outage behind a join or `combine` is never reported as a difference."""

import pytest

from tests.query_runner.checks.test_check_runs import counts, reasons, run_check

BOOKED = "select * from (values ('a', 16), ('b', 41), ('c', 5)) t(_source, revenue)"


@pytest.fixture
def checked(headrace, shop, name):
    """Compares a source with a ledger that is wrong about the shop `b`, and has `c` too."""

    def run(source, ledger=BOOKED, keys=("_source",), **options):
        check = {
            "sources": {"tills": source, "ledger": shop.prices | {"query": ledger}},
            "compare": {"keys": keys, "values": [{"column": "revenue"}]},
        }
        headrace.admin.save(f"checks/{name}", check)
        return run_check(headrace.admin, name, **options)

    return run


def test_a_join_is_a_side_of_a_check(headrace, shop, checked, name):
    run = checked(shop.join())
    assert reasons(run) == [("c", "missing"), ("b", "different")]
    assert [host["source"] for host in run["hosts"]] == ["tills"] * 3 + ["ledger"]
    assert [each["id"] for each in headrace.admin.read("runs", check=name)["items"]] == [run["id"]]


def test_a_join_with_hosts_missing_or_left_out_leaves_every_difference_unknown(shop, checked):
    run = checked(shop.join(sales=shop.patchy))
    assert counts(run) == {"verdict": "inconclusive", "matched": 1, "unknown": 2}
    run = checked(shop.join(), only_hosts=["a"])
    assert counts(run) == {"verdict": "inconclusive", "matched": 1, "unknown": 2}


def test_an_input_that_is_down_is_an_outage_and_a_wrong_one_is_an_error(shop, checked):
    down = shop.patchy | {"collection": {"hosts": shop.patchy["collection"]["hosts"][2:]}}
    run = checked(shop.join(sales=down))
    assert (run["status"], counts(run)) == ("partial", {"verdict": "inconclusive", "unknown": 3})

    run = checked(shop.join(sales=shop.sales | {"query": "select * from nothing"}))
    assert run["error"]["detail"].startswith("sources.tills: inputs.sales: ")


def test_members_that_could_not_be_listed_leave_every_difference_unknown(headrace, shop, checked):
    def listed_by(hosts):
        folder = shop.sales["connection"]
        query = f"select 'a' as label, '{folder}/a.db' as host union select 'b', '{folder}/c.db'"
        members = shop.sales | {"query": query, "collection": {"hosts": hosts}}
        revenue = "select sum(qty) as revenue from sales"
        return shop.sales | {"query": revenue, "collection": {"source": members}}

    up, _, down = shop.patchy["collection"]["hosts"]
    expected = [("c", "missing"), ("a", "different"), ("b", "unknown")]
    assert reasons(checked(listed_by([up]))) == expected
    for hosts in [up, down], [down]:
        run = checked(listed_by(hosts))
        assert (run["status"], counts(run)) == (
            "partial",
            {"verdict": "inconclusive", "unknown": 3},
        )


def test_a_combined_total_with_a_host_down_is_unknown_unless_it_is_another_hosts(shop, checked):
    total = shop.patchy | {"combine": True, "query": "select sum(qty) as revenue from sales"}
    run = checked(total, "select 12 as revenue", keys=[])
    assert counts(run) == {"verdict": "inconclusive", "unknown": 1}

    by_shop = total | {"query": "select _source, sum(qty) * 10 as revenue from sales group by 1"}
    assert reasons(checked(by_shop)) == [("a", "different"), ("b", "different"), ("c", "unknown")]
