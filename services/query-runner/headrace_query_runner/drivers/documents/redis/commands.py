"""The commands that a query may send, and how each one's RESP3 reply makes rows."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from headrace_query_runner.drivers.documents.rows import with_key


class Shape(NamedTuple):
    columns: list[str] | None
    """None where the reply names them."""
    rows: list[dict[str, Any]]


def readable(reply: Any) -> Any:
    """Text wherever the bytes are UTF-8."""
    if isinstance(reply, bytes):
        with suppress(UnicodeDecodeError):
            return reply.decode()
    if isinstance(reply, list | set):
        return [readable(item) for item in reply]
    if isinstance(reply, dict):
        return {readable(key): readable(value) for key, value in reply.items()}
    return reply


def fields_of(pairs: Iterable[tuple[bytes | str, Any]]) -> dict[str, Any]:
    """As columns, whose names are text in any case."""
    return {_name(key): value for key, value in pairs}


def _name(key: bytes | str) -> str:
    return key if isinstance(key, str) else key.decode(errors="backslashreplace")


def _values(arguments: Sequence[str], reply: Any) -> Shape:
    items = reply if isinstance(reply, list) else [] if reply is None else [reply]
    return Shape(["value"], [{"value": item} for item in items])


def _rows(columns: list[str], rows: Any) -> Shape:
    return Shape(columns, [dict(zip(columns, row, strict=True)) for row in rows])


def _members(arguments: Sequence[str], reply: Any) -> Shape:
    if "WITHSCORES" in map(str.upper, arguments[3:]):
        return _rows(["member", "score"], reply)
    return _rows(["member"], zip(reply))


def _entries(arguments: Sequence[str], reply: Any) -> Shape:
    rows = [
        with_key("_id", entry_id, fields_of(zip(fields[::2], fields[1::2], strict=True)))
        for entry_id, fields in reply
    ]
    return Shape(None, rows)


def _info(arguments: Sequence[str], reply: Any) -> Shape:
    lines = (line.split(":", 1) for line in reply.splitlines() if ":" in line)
    return _rows(["field", "value"], lines)


COMMANDS: dict[str, Callable[[Sequence[str], Any], Shape]] = {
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
"""How to read the whole of a key, which goes after the command's name."""
