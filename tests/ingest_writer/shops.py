"""A small fleet for a pipeline to read."""

import sqlite3
from contextlib import closing

from tests.query_runner.fleets import sqlite_fleet
from tests.support.waiting import eventually

CURSOR = {"column": "n", "parameter": "after"}
AFTER = {"after": {"type": "integer", "default": 0}}
NEW_SALES = "select n, note from sales where n > {{ after }} order by n"


def after_another_run(pipeline):
    """The status once a run has both begun and been delivered since the call."""
    seen = set()

    def check():
        status = pipeline.status()
        seen.add(status["last_run"]["id"])
        return len(seen) > 3 and status

    return eventually(check)


class Shops:
    """A fleet of two SQLite files, each with the table `sales`."""

    def __init__(self, headrace):
        setup = "create table sales (n integer, note text)"
        self.fleet = sqlite_fleet(headrace, {"oslo": setup, "rome": setup})
        self._folder = headrace.files_dir / self.fleet["connection"]

    def execute(self, shop, sql):
        with closing(sqlite3.connect(self._folder / f"{shop}.db", timeout=60)) as file:
            file.executescript(sql)

    def sell(self, shop, *numbers):
        self.execute(
            shop, f"insert into sales values {', '.join(f'({n}, {shop!r})' for n in numbers)}"
        )

    def close(self, shop):
        self.execute(shop, "alter table sales rename to away")

    def reopen(self, shop):
        self.execute(shop, "alter table away rename to sales")

    def source(self, query="select n, note from sales", **more):
        return self.fleet | {"query": query, **more}
