"""One connection to Redis."""

from collections.abc import Sequence
from typing import Any

from redis import exceptions

from headrace_query_runner.drivers.base import HostError, RowSink, Shard
from headrace_query_runner.drivers.documents.queries import query_of
from headrace_query_runner.drivers.documents.redis.client import RedisClient
from headrace_query_runner.drivers.documents.redis.query import (
    COMMANDS,
    READS_BY_TYPE,
    RedisQuery,
    fields_of,
    readable,
)
from headrace_query_runner.drivers.documents.rows import DocumentRows, with_key
from headrace_query_runner.drivers.network import failures
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.stores import RedisConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.net.ssh.failures import TunnelError
from headrace_shared.sql.binding.statements import Statement

KEYS_AT_A_TIME = 500

_ESTIMATE = Notice(Code.ESTIMATED, "PFCOUNT gives an estimate. A set's SCARD is exact.", "value")

SHARD_UNKNOWN = Notice(
    Code.PART_SKIPPED,
    "The server is a node of a Redis cluster, and gave only its own keys. Fan out to a collection "
    "of the primaries, and grant the user +cluster|nodes so that the run can count them.",
)
_FIRST_SLOT_FIELD = 8


class RedisSession:
    def __init__(self, connection: RedisConnection, max_reply_mb: int) -> None:
        self._connection = connection
        self._client = RedisClient(connection, max_reply_mb)

    @property
    def is_open(self) -> bool:
        return self._client.is_connected and not self._client.reader.at_eof()

    async def open(self) -> None:
        try:
            await self._client.connect()  # type: ignore[no-untyped-call]
        except BaseException as error:
            await self.close()
            if isinstance(error, exceptions.RedisError):
                raise _refusal(error) from None
            raise

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query = query_of(statement, RedisQuery)
        if query.command is None or query.command[0] == "DBSIZE":
            await self._report_shard(sink)
        if query.command is None:
            rows = DocumentRows(sink, query.columns, "_key")
            await self._scan(str(query.keys), rows, sink)
        else:
            name, *arguments = map(str, query.command)
            (reply,) = await self._send([[name, *arguments]])
            columns, found = COMMANDS[name](arguments, reply)
            rows = DocumentRows(sink, query.columns or columns, "_id")
            if name == "PFCOUNT" and reply:
                rows.notify(_ESTIMATE)
            await rows.add(found, self._client.reader.received_bytes)
        await rows.finish()

    async def ping(self) -> None:
        await self._send([["HELLO", 3]])  # unlike PING, every user may send it

    async def tables(self) -> list[TableSchema]:
        return []

    async def reset(self) -> None:
        return None

    async def close(self) -> None:
        await self._client.disconnect(nowait=True)

    async def _report_shard(self, sink: RowSink) -> None:
        (hello,) = await self._send([["HELLO", 3]])
        if hello.get("mode") != "cluster":
            return
        try:
            (nodes,) = await self._send([["CLUSTER", "NODES"]])
        except HostError as error:
            if error.code != "permission_denied":
                raise
            sink.notify(SHARD_UNKNOWN)
        else:
            sink.set_shard(shard_of(nodes))

    async def _scan(self, pattern: str, rows: DocumentRows, sink: RowSink) -> None:
        cursor, seen = None, set()
        while cursor != "0":
            scan = ["SCAN", cursor or "0", "MATCH", pattern, "COUNT", KEYS_AT_A_TIME]
            ((cursor, found),) = await self._send([scan])
            keys = [key for key in dict.fromkeys(found) if key not in seen]  # SCAN may repeat one
            seen.update(keys)
            kinds = dict(zip(keys, await self._send([["TYPE", key] for key in keys]), strict=True))
            for kind in set(kinds.values()) - {"none", *READS_BY_TYPE}:
                cause = f"Keys of the type {kind} cannot be read, and were left out."
                sink.notify(Notice(Code.PART_SKIPPED, f"{cause} Narrow the pattern."))
            reads = {key: READS_BY_TYPE[x] for key, x in kinds.items() if x in READS_BY_TYPE}
            replies = await self._send([[x[0], key, *x[1:]] for key, x in reads.items()])
            documents = [
                with_key("_key", key, _document(reply))
                for key, reply in zip(reads, replies, strict=True)
                if reply not in (None, {})  # it has expired meanwhile
            ]
            await rows.add(documents, self._client.reader.received_bytes)

    async def _send(self, commands: Sequence[Sequence[Any]]) -> list[Any]:
        self._client.reader.received_bytes = 0
        try:
            await self._client.send_packed_command(self._client.pack_commands(commands))
            return [readable(await self._client.read_response()) for _ in commands]
        except exceptions.AuthenticationError:
            raise failures.authentication_failed() from None
        except exceptions.ResponseError as error:
            if isinstance(error, exceptions.NoPermissionError):
                cause = "This user may not run the command, or read the key."
                raise HostError("permission_denied", cause) from None
            if isinstance(error, exceptions.AskError):  # MOVED is one of these
                cause = "The key is on another node of the cluster. Ask the primary that holds it."
                raise HostError("query_failed", cause) from None
            reason = self._connection.redact(str(error))
            raise HostError("query_failed", f"Redis said: {reason}") from None
        except exceptions.RedisError:
            raise failures.connection_lost() from None


def _document(value: Any) -> dict[str, Any]:
    return fields_of(value.items()) if isinstance(value, dict) else {"value": value}


def _refusal(error: exceptions.RedisError) -> HostError:
    if isinstance(error.__cause__, TunnelError):
        return failures.tunnel_failure(error.__cause__)
    if isinstance(error, exceptions.AuthenticationError):
        return failures.authentication_failed()
    if isinstance(error, exceptions.MaxConnectionsError) or "max number of clients" in str(error):
        return failures.too_many_connections()
    if isinstance(error, exceptions.NoPermissionError):
        return HostError("permission_denied", "This user may not choose a database. Grant +select.")
    if "DB index" in str(error) or "not an integer" in str(error):
        return failures.unknown_database()
    if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
        return failures.network_failure(failures.socket_error_behind(error))
    return failures.wrong_protocol("Redis 6 or later")


def shard_of(nodes: str) -> Shard:
    """Parses the reply to `CLUSTER NODES`. A shard is identified by its primary's id."""
    lines = [line.split() for line in nodes.splitlines()]
    primaries = frozenset(fields[0] for fields in lines if len(fields) > _FIRST_SLOT_FIELD)
    own_id, _, flags, primary_id, *_ = next(x for x in lines if "myself" in x[2].split(","))
    return Shard(primary_id if "slave" in flags.split(",") else own_id, primaries)
