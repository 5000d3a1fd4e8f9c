"""Kafka: SQL on a stream's window, which the stream window service holds and runs."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import Field, TypeAdapter
from pydantic_core import to_jsonable_python

from headrace_query_runner.drivers.base import (
    Driver,
    DriverMetadata,
    HostError,
    RowSink,
    Unreachable,
)
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Invalid, Problem, Unavailable
from headrace_shared.core.identity import Caller
from headrace_shared.http.validation import validated
from headrace_shared.models.base import Model, Name
from headrace_shared.models.connections.kafka import KafkaConnection, SchemaRegistry
from headrace_shared.models.internal.window_queries import (
    RESULT_INFO_KEY,
    BoundValue,
    WindowQuery,
    WindowResultInfo,
)
from headrace_shared.models.results import TableSchema
from headrace_shared.models.sources.source import Sql
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.placeholders import bind_sql
from headrace_shared.sql.binding.statements import Statement, Value

if TYPE_CHECKING:
    from headrace_shared.kafka.brokers import Brokers

ROWS_AT_A_TIME = 65_536

_TABLES = TypeAdapter(list[TableSchema])


class StreamQuery(Model):
    stream: Name
    """A stream on this connection."""
    sql: Sql
    """DuckDB's SQL, over the table `events` and each rollup under its name."""
    last_seconds: int | None = Field(None, ge=1, le=24 * 60 * 60)
    """The period to read. By default, the whole window and the whole day of rollups."""


_QUERY = TypeAdapter(StreamQuery)


class KafkaDriver(Driver[KafkaConnection]):
    metadata = DriverMetadata(
        name="Apache Kafka",
        group="not_relational",
        verified="server",
        limits=(
            "A query reads a stream: the last 5 to 30 minutes of a topic, and a day of rollups.",
            "A run is `unwatched` until the stream has been awake for all of the period it reads.",
            "Messages must be JSON objects, Avro or Protobuf. Others make a run `malformed`.",
        ),
    )
    query_model = StreamQuery

    def prepare(
        self,
        connection: KafkaConnection,
        query: str | Mapping[str, Any],
        values: Mapping[str, Value],
    ) -> Statement:
        if isinstance(query, str):
            raise Invalid.at("query", 'On Kafka, a query is {"stream": "NAME", "sql": "…"}.')
        try:
            parsed = validated(_QUERY, query)
        except Invalid as error:
            first = error.errors[0]
            raise Invalid.at(f"query.{first.field}", f"{first.message}.") from None
        bound = bind_sql(parsed.sql, values, DUCKDB, "query.sql")
        return Statement(parsed.model_dump(exclude_none=True) | {"sql": bound.query}, bound.values)

    @asynccontextmanager
    async def connect(
        self, connection: KafkaConnection, caller: Caller
    ) -> AsyncIterator["_Session"]:
        yield _Session(connection, caller, self.resources.peers)

    async def probe(self, connection: KafkaConnection, caller: Caller) -> None:
        """Tests the token endpoint, the brokers and the registry, each under its own deadline."""
        with _brokers(connection) as brokers:
            await brokers.fetch_token()
        await super().probe(connection, caller)
        if connection.schema_registry:
            await asyncio.to_thread(_ping_registry, connection.schema_registry)


class _Session:
    def __init__(self, connection: KafkaConnection, caller: Caller, peers: Peers) -> None:
        self._connection = connection
        self._caller = caller
        self._peers = peers

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        assert isinstance(statement.query, Mapping)
        query = WindowQuery(
            connection=str(self._connection.name),
            sql=statement.query["sql"],
            values=[
                BoundValue(
                    type=each.type, value=to_jsonable_python(each.value, inf_nan_mode="strings")
                )
                for each in statement.values
            ],
            last_seconds=statement.query.get("last_seconds"),
            time_zone=self._connection.named_time_zone or "UTC",
            timeout_seconds=timeout_seconds,
            max_rows=sink.rows_wanted,
            max_bytes=sink.bytes_wanted,
        )
        path = f"/internal/streams/{statement.query['stream']}/query"
        table = pa.ipc.open_stream(await self._call("POST", path, query)).read_all()
        info = WindowResultInfo.model_validate_json(table.schema.metadata[RESULT_INFO_KEY])
        sink.set_window(info.window)
        sink.set_time_zone(query.time_zone)
        sink.notify(*info.notices)
        for start in range(0, max(table.num_rows, 1), ROWS_AT_A_TIME):
            sink.add(table.slice(start, ROWS_AT_A_TIME).replace_schema_metadata())

    async def ping(self) -> None:
        with _brokers(self._connection) as brokers:
            await brokers.ping()

    async def tables(self) -> list[TableSchema]:
        """Streams with their columns, and then topics, which need a stream to be queried."""
        with _brokers(self._connection) as brokers:
            topics = {name: TableSchema(name=name, columns=[]) for name in await brokers.topics()}
        reply = await self._call("GET", f"/internal/connections/{self._connection.name}/streams")
        streams = {table.name: table for table in _TABLES.validate_json(reply)}
        return [*streams.values(), *(topics[name] for name in topics if name not in streams)]

    async def _call(self, method: str, path: str, body: object = None) -> bytes:
        try:
            reply = await self._peers.call(
                "stream-window", method, path, caller=self._caller, body=body
            )
        except Problem as problem:
            kind = Unreachable if isinstance(problem, Unavailable) else HostError
            raise kind(problem.code, problem.detail) from None
        return reply.content


def _ping_registry(registry: SchemaRegistry) -> None:
    from headrace_shared.kafka.formats.registry.client import RegistryClient

    with _as_host_errors(), closing(RegistryClient(registry)) as client:
        client.ping()


@contextmanager
def _brokers(connection: KafkaConnection) -> Iterator["Brokers"]:
    from headrace_shared.kafka.brokers import Brokers

    with _as_host_errors(), closing(Brokers(connection)) as brokers:
        yield brokers


@contextmanager
def _as_host_errors() -> Iterator[None]:
    from headrace_shared.kafka.brokers import UNREACHABLE_CODES, KafkaFailure

    try:
        yield
    except KafkaFailure as failure:
        kind = Unreachable if failure.code in UNREACHABLE_CODES else HostError
        raise kind(failure.code, failure.detail) from None
