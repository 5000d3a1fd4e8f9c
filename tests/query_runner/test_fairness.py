"""One user's runaway queries fill every place that they can, and another's still gets through."""

from contextlib import contextmanager

import pytest

from headrace_query_runner.drivers.sql.sqlite.driver import FILES_OPEN_AT_ONCE
from tests.query_runner.fleets import sqlite_fleet, start
from tests.support.api import succeeded
from tests.support.waiting import eventually

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"


@contextmanager
def runaways(headrace, source, count):
    hog = headrace.user(admin=True)
    ids = [start(hog, source | {"timeout_seconds": 600}) for _ in range(count)]
    try:
        yield
        assert {hog.read(f"runs/{run_id}")["status"] for run_id in ids} == {"running"}
    finally:
        for run_id in ids:
            succeeded(hog.post(f"/v1/runs/{run_id}/cancel"))


def test_on_sqlite(headrace):
    fleet = sqlite_fleet(headrace, {f"s{n}": "" for n in range(FILES_OPEN_AT_ONCE + 2)})
    runner = headrace.child("query-runner")

    def files_open():
        return sum(fleet["connection"] in file.path for file in runner.open_files())

    with runaways(headrace, fleet | {"query": ENDLESS}, 1):
        eventually(lambda: files_open() == FILES_OPEN_AT_ONCE)
        small = headrace.admin.run({"connection": fleet["connection"], "query": "select 42"})
        assert small["rows"] == [[42]]


@pytest.mark.slow
def test_on_a_file_and_in_a_step(headrace, name):
    (headrace.files_dir / f"{name}.csv").write_text("n\n1\n2\n")
    headrace.admin.save(f"connections/{name}", {"type": "csv", "path": f"{name}.csv"})
    small = {"connection": name, "query": "from data", "summarise": "select max(n) from data"}

    with runaways(headrace, {"connection": name, "query": ENDLESS}, 4):
        assert headrace.admin.run(small)["rows"] == [[2]]
