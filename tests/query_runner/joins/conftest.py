from types import SimpleNamespace

import pytest

from tests.query_runner.fleets import sqlite_fleet
from tests.support.headrace import unique_name

TABLE = "create table sales (sku text, qty integer, sold_at timestamp); insert into sales values "
REVENUE = """select s._source, sum(s.qty * p.price) as revenue
    from sales s join prices p using (sku) group by 1"""


@pytest.fixture(scope="package")
def shop(headrace):
    """`sales` on the shops `a` and `b`, `patchy` with `c` down too, and a CSV's `prices`."""
    analysts, managers = unique_name(), unique_name()
    analyst, manager = headrace.user([analysts]), headrace.user([managers])
    groups = {analysts: "query", managers: "view"}
    setups = {
        "a": TABLE + "('x', 1, '2026-03-01 10:00'), ('y', 2, '2026-03-02 10:00')",
        "b": TABLE + "('x', 4, '2026-03-01 23:30')",
        "c": None,
    }
    fleet = sqlite_fleet(headrace, setups, groups=groups)
    patchy = fleet | {"query": "select sku, qty from sales"}
    sales = patchy | {"collection": {"hosts": fleet["collection"]["hosts"][:2]}}
    price_list = unique_name()
    (headrace.files_dir / f"{price_list}.csv").write_text("sku,price\nx,10\ny,3\nz,7\n")
    connection = {"type": "csv", "path": f"{price_list}.csv", "groups": groups}
    headrace.admin.save(f"connections/{price_list}", connection)
    prices = {"connection": price_list, "query": "select * from data"}

    def join(query=REVENUE, *, sales=sales, prices=prices, **fields):
        return {"inputs": {"sales": sales, "prices": prices}, "query": query, **fields}

    return SimpleNamespace(
        sales=sales,
        patchy=patchy,
        prices=prices,
        join=join,
        analyst=analyst,
        manager=manager,
    )
