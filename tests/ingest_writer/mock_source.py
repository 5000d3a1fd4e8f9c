"""A real poller and outbox on a set clock, between mocks of the query runner and of Tidepool."""

import json
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.inputs.source.poller import SourcePoller
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.sinks.base import Written
from headrace_ingest_writer.sinks.tidepool.columns import table_of
from headrace_ingest_writer.sinks.tidepool.sink import TidepoolSink
from headrace_ingest_writer.state.store import StateStore, store_pipelines
from headrace_ingest_writer.state.tables import MIGRATIONS, sent_rows
from headrace_shared.clients.tidepool import Table, TableColumn
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.runs import RECORD_METADATA_KEY, RunRecord
from headrace_shared.state.database import open_database

START = datetime(2026, 3, 1, 12, tzinfo=UTC)


class MockRunner:
    """Each host is a list of rows with the cursor `n`, and answers as its attributes say."""

    def __init__(self, clock):
        self.clock = clock
        self.hosts = {"db": []}
        self.away = set()
        self.inclusive = False
        self.max_rows = 10**9
        self.start = None
        self.cut = lambda rows: rows
        """The query's order and limit."""
        self.steps = lambda rows: rows
        self.before_run = lambda: None
        self.window = None
        self.runs = 0

    async def call(self, service, method, path, *, body):
        self.runs += 1
        self.before_run()
        rows, outcomes, room = [], [], self.max_rows
        for host in body.get("only_hosts") or self.hosts:
            after = body["values_by_host"].get(host, {}).get("after", self.start)
            found = [] if host in self.away else self.cut(self._after(self.hosts[host], after))
            taken = found[:room]
            room -= len(taken)
            rows += [row | {"_source": host} for row in taken]
            outcomes.append(
                {"host": host, "outcome": "unreachable" if host in self.away else "answered"}
                | {"row_count": len(taken), "truncated": len(taken) < len(found)}
                | {"duration_ms": 0, "error": None}
            )
        table = pa.Table.from_pylist(self.steps(rows))
        table = table.replace_schema_metadata({RECORD_METADATA_KEY: self._record(outcomes)})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write_table(table)
        return SimpleNamespace(content=sink.getvalue())

    def _after(self, rows, after):
        if after is None or not rows:
            return list(rows)
        after = msgspec.convert(after, type(rows[0]["n"]), strict=False)
        return [row for row in rows if row["n"] > after or (self.inclusive and row["n"] == after)]

    def _record(self, hosts):
        missing = [host for host in hosts if host["outcome"] != "answered"]
        reasons = ["hosts_missing"] * bool(missing)
        reasons += ["truncated"] * any(host["truncated"] for host in hosts)
        return RunRecord(
            id=str(self.runs),
            author="system",
            status="failed" if missing == hosts else "partial" if missing else "succeeded",
            complete=not reasons,
            incomplete_reasons=reasons,
            started_at=self.clock(),
            hosts=hosts,
            window=self.window,
            request={"values": {"after": self.start}},
        ).model_dump_json()


class MockDestination(TidepoolSink):
    credential = "token"

    def __init__(self, output, mode):
        super().__init__(output, TidepoolConnection(type="tidepool", url="http://127.0.0.1"))
        columns = [TableColumn("id", "int64", True), TableColumn("note", "string", True)]
        self._mapper = Mapper(output, table_of(Table("orders", mode, columns, ["id"])))
        self.sink = self
        self.rows = []

    async def mapper(self, max_age_seconds=0):
        return self._mapper

    async def write(self, batch):
        self.rows += map(json.loads, batch.rows.body.splitlines())
        return Written()


class _PollEnded(Exception):
    pass


class MockSource:
    def __init__(self, database, settings):
        self.now = START
        self.runner = MockRunner(lambda: self.now)
        self.database = database
        self.state_store = StateStore(database, "p")
        self._settings = settings
        self._destination = None

    def configure(self, query="select * from hidden({{ after }})", *, table="append", **changes):
        """The first call decides the kind of table."""
        source = {"connection": "db", "query": query, "parameters": {"after": {"default": None}}}
        if len(self.runner.hosts) > 1:
            source["collection"] = {"hosts": list(self.runner.hosts)}
        cursor = {"column": "n", "parameter": "after"} | changes.pop("cursor", {})
        schedule = changes.pop("schedule", {"every_seconds": 0.1})
        given = {"type": "source", "mode": "incremental", "cursor": cursor, **schedule}
        pipeline = Pipeline(
            input=given | {"source": source | changes},
            output={"type": "tidepool", "connection": "out", "table": "orders"},
        )
        self._destination = self._destination or MockDestination(pipeline.output, table)
        parts = (pipeline, self.state_store, self._destination, self._settings, lambda: self.now)
        sender = BatchSender("p", *parts, decoder=InputDecoder(pipeline, {}))
        sender.health.set_running = _end_poll
        dialect = "postgres" if isinstance(query, str) else "kafka"
        self._poller = SourcePoller(sender, pipeline.input, dialect, self.runner)

    async def poll(self, after_seconds=1):
        """Starts from what is stored, as after a restart."""
        self.now += timedelta(seconds=after_seconds)
        with suppress(_PollEnded):
            await self._poller.run()

    @property
    def written(self):
        return self._destination.rows

    @property
    def ids(self):
        return sorted(row["id"] for row in self.written)

    @property
    def last_run(self):
        return self.state_store.last_seen.last_run

    async def values_remembered(self):
        async with self.state_store.read() as transaction:
            count = sa.select(sa.func.count()).select_from(sent_rows)
            return await transaction.connection.scalar(count)


def _end_poll():
    raise _PollEnded


@asynccontextmanager
async def mock_source(folder, database_url=None):
    settings = IngestWriterSettings(
        data_dir=folder, database_url=database_url, service_key="k" * 32
    )
    async with open_database("ingest-writer", settings, MIGRATIONS) as database:
        await store_pipelines(database, added=["p"], deleted=[])
        yield MockSource(database, settings)
