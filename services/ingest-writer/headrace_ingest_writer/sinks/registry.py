"""The sink for each type of output."""

from headrace_ingest_writer.sinks.base import Sink
from headrace_ingest_writer.sinks.tidepool.sink import TidepoolSink
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.sql import PostgresConnection
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.pipelines import Output, PostgresOutput


def sink_for(output: Output, connection: BaseConnection) -> Sink:
    """The catalog makes sure that the connection has the output's type."""
    if isinstance(output, PostgresOutput):
        from headrace_ingest_writer.sinks.postgres.sink import PostgresSink  # loads asyncpg

        assert isinstance(connection, PostgresConnection)
        return PostgresSink(output, connection)
    assert isinstance(connection, TidepoolConnection)
    return TidepoolSink(output, connection)
