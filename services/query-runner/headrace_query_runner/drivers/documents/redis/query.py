"""A Redis query, the commands that it may send, and how each RESP3 reply becomes rows."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pydantic import Field, StrictFloat, StrictInt, StrictStr, model_validator

from headrace_query_runner.drivers.documents.queries import Columns
from headrace_query_runner.drivers.documents.rows import with_key
from headrace_shared.models.base import Model, ShortText


class RedisQuery(Model):
    """Exactly one of `command` and `keys`."""

    command: list[StrictStr | StrictInt | StrictFloat] | None = Field(None, min_length=1)
    """The command and its arguments: `["HGETALL", "user:{{ id }}"]`."""
    keys: ShortText | None = None
    """A pattern: `user:*`. Each key is a row, with a hash's fields as columns."""
    columns: Columns = None

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if (self.command is None) == (self.keys is None):
            raise ValueError("Give exactly one of `command` and `keys`")
        return self


class ReplyRows(NamedTuple):
    columns: list[str] | None
    """None where the reply names them."""
    rows: list[dict[str, Any]]


def readable(reply: Any) -> Any:
    """Decodes bytes to text wherever they are valid UTF-8."""
    if isinstance(reply, bytes):
        with suppress(UnicodeDecodeError):
            return reply.decode()
    if isinstance(reply, list | set):
        return [readable(item) for item in reply]
    if isinstance(reply, dict):
        return {readable(key): readable(value) for key, value in reply.items()}
    return reply


def fields_of(pairs: Iterable[tuple[bytes | str, Any]]) -> dict[str, Any]:
    """Decodes the keys, because a column's name must be text."""
    return {_name(key): value for key, value in pairs}


def _name(key: bytes | str) -> str:
    return key if isinstance(key, str) else key.decode(errors="backslashreplace")


def _values(arguments: Sequence[str], reply: Any) -> ReplyRows:
    items = reply if isinstance(reply, list) else [] if reply is None else [reply]
    return ReplyRows(["value"], [{"value": item} for item in items])


def _rows(columns: list[str], rows: Any) -> ReplyRows:
    return ReplyRows(columns, [dict(zip(columns, row, strict=True)) for row in rows])


def _members(arguments: Sequence[str], reply: Any) -> ReplyRows:
    if "WITHSCORES" in map(str.upper, arguments[3:]):
        return _rows(["member", "score"], reply)
    return _rows(["member"], zip(reply))


def _entries(arguments: Sequence[str], reply: Any) -> ReplyRows:
    rows = [
        with_key("_id", entry_id, fields_of(zip(fields[::2], fields[1::2], strict=True)))
        for entry_id, fields in reply
    ]
    return ReplyRows(None, rows)


def _info(arguments: Sequence[str], reply: Any) -> ReplyRows:
    lines = (line.split(":", 1) for line in reply.splitlines() if ":" in line)
    return _rows(["field", "value"], lines)


COMMANDS: dict[str, Callable[[Sequence[str], Any], ReplyRows]] = {
    **dict.fromkeys(("GET", "STRLEN", "GETRANGE", "GETBIT", "BITCOUNT", "PFCOUNT"), _values),
    **dict.fromkeys(("EXISTS", "TYPE", "TTL", "PTTL", "DBSIZE", "LRANGE", "LINDEX"), _values),
    **dict.fromkeys(("LLEN", "HGET", "HKEYS", "HVALS", "HLEN", "HEXISTS", "XLEN"), _values),
    **dict.fromkeys(("SCARD", "SISMEMBER", "ZCARD", "ZCOUNT", "ZSCORE", "ZRANK"), _values),
    **dict.fromkeys(("SMEMBERS", "SINTER", "SUNION", "SDIFF"), lambda _, x: _members((), x)),
    **dict.fromkeys(("ZRANGE", "ZREVRANGE", "ZRANGEBYSCORE", "ZREVRANGEBYSCORE"), _members),
    **dict.fromkeys(("XRANGE", "XREVRANGE"), _entries),
    "MGET": lambda keys, reply: _rows(["key", "value"], zip(keys, reply, strict=True)),
    "HMGET": lambda given, reply: _rows(["field", "value"], zip(given[1:], reply, strict=True)),
    "HGETALL": lambda _, reply: _rows(["field", "value"], reply.items()),
    "INFO": _info,
}

READS_BY_TYPE = {
    "string": ("GET",),
    "hash": ("HGETALL",),
    "list": ("LRANGE", "0", "-1"),
    "set": ("SMEMBERS",),
    "zset": ("ZRANGE", "0", "-1", "WITHSCORES"),
    "stream": ("XRANGE", "-", "+"),
}
"""The command that reads a whole key of each type. The key goes after the command's name."""
