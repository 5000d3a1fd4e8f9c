"""One connection to MongoDB."""

import asyncio
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bson
from pymongo import AsyncMongoClient, errors

from headrace_query_runner.drivers.base import BACKSTOP_SECONDS, HostError, RowSink
from headrace_query_runner.drivers.documents.mongodb.query import MongoQuery, pipeline_of
from headrace_query_runner.drivers.documents.mongodb.values import decoded
from headrace_query_runner.drivers.documents.queries import query_of
from headrace_query_runner.drivers.documents.rows import DocumentRows, sampled_schema
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.stores import MongoConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.sql.binding.statements import Statement

DOCUMENTS_AT_A_TIME = 10_000
DOCUMENTS_SAMPLED = 100

_LOST_DATES = (
    "Column '{column}' has null for dates outside the years 1 to 9999. `$toLong` keeps them."
)
_CODES = {13: "permission_denied", 50: "query_timeout"}
_WRONG_PASSWORD = 18


class MongoSession:
    is_open = True  # the client reconnects by itself

    def __init__(self, connection: MongoConnection, client: AsyncMongoClient[Any]) -> None:
        self._connection = connection
        self._client = client
        self._database = client[connection.database]
        self._running: str | None = None

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query, self._running = query_of(statement, MongoQuery), f"headrace-{uuid.uuid4().hex}"
        rows, has_rows = DocumentRows(sink, query.columns, "_id"), False
        pipeline = pipeline_of(query, self._connection.named_time_zone)
        with self._host_errors():
            batches = await self._database[query.collection].aggregate_raw_batches(
                [*pipeline, {"$limit": sink.rows_wanted}],
                batchSize=DOCUMENTS_AT_A_TIME,
                maxTimeMS=round((timeout_seconds + BACKSTOP_SECONDS) * 1000),
                comment=self._running,
            )
            try:
                async for batch in batches:
                    documents, lost = await asyncio.to_thread(decoded, batch)
                    has_rows |= bool(documents)
                    rows.notify(*(Notice(Code.VALUES_LOST, _LOST_DATES, path) for path in lost))
                    await rows.add(documents, len(batch))
            finally:
                await batches.close()
            self._running = None
            # MongoDB reads a mistyped collection as an empty one.
            if not has_rows and query.collection not in await self._collections():
                raise HostError("query_failed", f"There is no collection '{query.collection}'.")
        await rows.finish()

    async def ping(self) -> None:
        with self._host_errors():
            await self._collections()  # a ping needs no login

    async def tables(self) -> list[TableSchema]:
        schemas = []
        with self._host_errors():
            for name in await self._collections():
                if not name.startswith("system."):
                    batches = self._database[name].find_raw_batches(limit=DOCUMENTS_SAMPLED)
                    sample = b"".join([batch async for batch in batches])
                    documents, _ = await asyncio.to_thread(decoded, sample)
                    schemas.append(sampled_schema(name, documents))
        return schemas

    async def reset(self) -> None:
        self._running = None

    async def close(self) -> None:
        try:
            if self._running:
                with suppress(errors.PyMongoError):
                    await self._kill(self._running)
        finally:
            await self._client.close()

    async def _kill(self, comment: str) -> None:
        """Any user may see and stop its own operations."""
        admin = self._client.admin
        own: list[dict[str, Any]] = [{"$currentOp": {}}, {"$match": {"command.comment": comment}}]
        async for operation in await admin.aggregate(own):
            await admin.command("killOp", op=operation["opid"])

    async def _collections(self) -> list[str]:
        return sorted(await self._database.list_collection_names(authorizedCollections=True))

    @contextmanager
    def _host_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.OperationFailure as error:
            if error.code == _WRONG_PASSWORD:
                raise failures.authentication_failed() from None
            reason = self._connection.redact((error.details or {}).get("errmsg", "it failed"))
            code = _CODES.get(error.code or 0, "query_failed")
            raise HostError(code, f"MongoDB said: {reason}") from None
        except errors.ConnectionFailure:
            raise failures.connection_lost() from None
        except (errors.PyMongoError, bson.errors.BSONError) as error:
            reason = self._connection.redact(str(error))
            raise HostError("query_failed", f"MongoDB's client said: {reason}") from None


async def open_session(connection: MongoConnection) -> MongoSession:
    """Raises `HostError` or `OSError`."""
    if connection.discovery != "srv":
        await _check_reachable(connection)
    try:
        client = await asyncio.to_thread(_client, connection)
        session = MongoSession(connection, client)
    except errors.InvalidName:
        raise failures.unknown_database() from None
    except errors.ConfigurationError as error:
        raise _misconfigured(connection, error) from None
    try:
        await client.admin.command("ping")
    except BaseException as error:
        await client.close()
        if isinstance(error, errors.OperationFailure):
            raise failures.authentication_failed() from None
        if isinstance(error, errors.ConfigurationError):
            raise _misconfigured(connection, error) from None
        if isinstance(error, errors.PyMongoError):
            raise failures.wrong_protocol("MongoDB") from None
        raise
    return session


async def _check_reachable(connection: MongoConnection) -> None:
    """The client would retry until the deadline, and not say why."""
    tls = tls_context(connection)
    _, writer = await asyncio.open_connection(connection.host, connection.port, ssl=tls)
    writer.close()


def _client(connection: MongoConnection) -> AsyncMongoClient[Any]:
    if not connection.ca_certificate:
        return AsyncMongoClient(**_options(connection))
    with tempfile.NamedTemporaryFile(buffering=0) as authority:  # it takes only a file
        authority.write(connection.ca_certificate.encode())
        return AsyncMongoClient(**_options(connection), tlsCAFile=authority.name)


def _options(connection: MongoConnection) -> dict[str, Any]:
    timeout_ms = connection.connect_timeout_seconds * 1000
    options: dict[str, Any] = {
        "appname": "headrace",
        "tls": connection.tls != "disable",
        "uuidRepresentation": "standard",
        "connectTimeoutMS": timeout_ms,
        "serverSelectionTimeoutMS": timeout_ms,
        "serverMonitoringMode": "poll",
    }
    if connection.discovery == "srv":
        options["host"] = f"mongodb+srv://{connection.host}"
    else:
        host = f"[{connection.host}]" if ":" in connection.host else connection.host
        is_direct = connection.discovery == "none"
        options |= {"host": host, "port": connection.port, "directConnection": is_direct}
    if connection.user:
        password = connection.secrets().get("password", "")
        options |= {"username": connection.user, "password": password}
        options["authSource"] = connection.auth_database
    if connection.tls == "require":
        options["tlsInsecure"] = True
    return options


def _misconfigured(connection: MongoConnection, error: Exception) -> HostError:
    reason = connection.redact(str(error))
    return HostError("connection_failed", f"MongoDB's client could not connect: {reason}")
