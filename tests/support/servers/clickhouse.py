"""ClickHouse's own engine, as its makers embed it in chDB, behind an adapter for HTTP."""

import json
import sys
import uuid
from pathlib import Path

from tests.support.servers.database import SqlServer
from tests.support.servers.http_server import HttpServer
from tests.support.servers.programs import python_package

VERSION = "26.9.0"
TIME_ZONE = "Europe/Oslo"
ADAPTER = Path(__file__).with_name("chdb_over_http.py")


class ClickHouse(SqlServer, HttpServer):
    connection_type = "clickhouse"

    def __init__(self):
        super().__init__()
        self._package = python_package("chdb-core", VERSION)
        self._profiles = {f"{self.user}:{self.password}": {}}

    def prepare(self):
        self.write_file("users.json", json.dumps(self._profiles))

    def command(self):
        # Without -P, this folder's modules would hide the packages that they are named for.
        return [sys.executable, "-P", ADAPTER, self.port]

    def environment(self):
        return super().environment() | {"PYTHONPATH": str(self._package), "TZ": TIME_ZONE}

    def add_user(self, **profile):
        """The name of a new user with these settings, and the usual password."""
        name = f"user_{uuid.uuid4().hex[:12]}"
        self._profiles[f"{name}:{self.password}"] = profile
        self.prepare()
        return name

    def execute(self, sql, *, database="default"):
        """A query gives its rows, as tuples of text."""
        options = {"database": database}
        reply = self.ask("POST", "/", params=options, content=sql, auth=(self.user, self.password))
        return [tuple(line.split("\t")) for line in reply.text.splitlines()]
