"""Shops whose files change after they have answered, so a row shows when it was fetched."""

import sqlite3
from contextlib import closing

from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import succeeded

OLD, NEW = 1, 2


def sales(qty, count=1):
    rows = f"insert into sales values ({qty});" * count
    return f"drop table if exists sales; create table sales (qty integer); {rows}"


class Shops:
    """The shops `a` to `d`. Those in `down` have no file yet."""

    def __init__(self, headrace, down="b", **connection):
        setups = {label: None if label in down else sales(OLD) for label in "abcd"}
        fleet = sqlite_fleet(headrace, setups, **connection)
        self.source = fleet | {"query": "select qty from sales"}
        self.name = fleet["connection"]
        self._folder = headrace.files_dir / self.name

    def renew(self, labels="abcd", count=1):
        for label in labels:
            with closing(sqlite3.connect(self._folder / f"{label}.db")) as file:
                file.executescript(sales(NEW, count))


def retry(api, run, **body):
    return succeeded(api.post(f"/v1/runs/{run['id']}/retry", json=body or None))


def kept(run):
    return [host["host"] for host in run["hosts"] if "kept_from" in host]


def quantities(run):
    return [qty for _, qty in run["rows"]]
