"""A writable connection's login can change data, so no user's query is sent with it."""

from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.sql import PostgresConnection, takes_no_queries


def refuse_if_writable(connection: BaseConnection) -> None:
    if isinstance(connection, PostgresConnection) and connection.writable:
        raise Invalid.at("connection", takes_no_queries(connection.name), code="takes_no_queries")
