"""A saved check on SQLite files whose rows a test changes between runs."""

import sqlite3
from contextlib import closing

from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import succeeded
from tests.support.headrace import unique_name

_TABLES = """create table till (id integer, qty integer);
    create table ledger (store text, id integer, qty integer)"""


class Books:
    """Tills `a` and `b`, and a ledger. Each starts with ids 1 to 3, whose `qty` is 10."""

    def __init__(self, headrace, **fields):
        self.name, self.admin = unique_name(), headrace.admin
        self.editors, self.viewers = f"{self.name}-editors", f"{self.name}-viewers"
        for group in (self.editors, self.viewers):
            self.admin.save(f"groups/{group}", {})
        groups = {self.editors: "query", self.viewers: "view"}
        fleet = sqlite_fleet(headrace, dict.fromkeys(["books", "a", "b"], _TABLES), groups=groups)
        del fleet["collection"]["hosts"][0]
        self._folder = headrace.files_dir / fleet["connection"]
        for store in "ab":
            self.execute(store, "insert into till values (1, 10), (2, 10), (3, 10)")
            rows = ", ".join(f"('{store}', {id}, 10)" for id in (1, 2, 3))
            self.execute("books", f"insert into ledger values {rows}")
        ledger = "select store as _source, id, qty from ledger"
        self.check = {
            "sources": {
                "tills": {**fleet, "query": "select id, qty from till"},
                "ledger": {"connection": fleet["connection"], "query": ledger},
            },
            "compare": {"keys": ["_source", "id"], "values": [{"column": "qty"}]},
        }
        self.save(**fields)

    def save(self, **fields):
        self.check |= fields
        self.admin.save(f"checks/{self.name}", self.check)

    def execute(self, file, sql):
        with closing(sqlite3.connect(self._folder / f"{file}.db")) as database:
            database.executescript(sql)

    def set(self, store, id, *quantities):
        """Gives the till a row for each quantity, in place of those that it has for the id."""
        inserts = "".join(f"insert into till values ({id}, {qty});" for qty in quantities)
        self.execute(store, f"delete from till where id = {id}; {inserts}")

    def take_down(self, store):
        (self._folder / f"{store}.db").rename(self._folder / f"{store}.away")

    def bring_back(self, store):
        (self._folder / f"{store}.away").rename(self._folder / f"{store}.db")

    def run(self, api=None, **options):
        return succeeded((api or self.admin).post("/v1/runs", json={"check": self.name, **options}))

    def forget_every_key(self, headrace):
        """As if the last run had more differences than are remembered, and none was kept."""
        track = """select track_id from query_runner_track_runs
            join query_runner_runs on id = run_id where check_name = ?"""
        stored(
            headrace, f"update query_runner_tracks set cutoff = 0 where id in ({track})", self.name
        )

    def accept(self, store, id, api=None, **fields):
        body = {"key": {"_source": store, "id": id}, **fields}
        return (api or self.admin).post(f"/v1/checks/{self.name}/accepted", json=body)

    def accepted(self, api=None, **query):
        return (api or self.admin).read(f"checks/{self.name}/accepted", **query)["items"]


def stored(headrace, sql, *values):
    """Runs it on the query runner's own database."""
    path = headrace.data_dir / "query-runner.db"
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        return database.execute(sql, values).fetchall()


def changes(run):
    """The counts that are not zero."""
    counts = {
        name: run["comparison"][name] for name in ("new", "persisting", "resolved", "accepted")
    }
    return {name: count for name, count in counts.items() if count != 0}


def labels(run):
    return {f"{row[0]}{row[1]}": row[-1] for row in run["rows"]}


def verdict(run):
    return run["comparison"]["verdict"]
