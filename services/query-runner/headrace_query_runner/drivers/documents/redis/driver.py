"""The Redis driver. Each bound value is sent as a separate argument."""

import asyncio
import importlib
import re
from collections.abc import Iterator

from headrace_query_runner.drivers.base import DriverMetadata, Query, Values
from headrace_query_runner.drivers.documents.queries import Filler, parsed, text_of
from headrace_query_runner.drivers.documents.redis.query import COMMANDS, RedisQuery
from headrace_query_runner.drivers.network.driver import HostDriver, PooledSession
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.stores import RedisConnection
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.read_only_guard import refusal

_GLOB_SIGN = re.compile(r"[*?\[\]\\]")


class RedisDriver(HostDriver[RedisConnection]):
    metadata = DriverMetadata(
        "Redis",
        "not_relational",
        "server",
        limits=(
            "It needs Redis 6 or later, and asks one server: fan out to a cluster's primaries.",
            "Redis cannot stop a command that has begun.",
        ),
    )
    query_model = RedisQuery

    def prepare(self, connection: RedisConnection, query: Query, values: Values) -> Statement:
        given, filler = parsed(RedisQuery, query), Filler(values)
        if given.command is None:
            pattern = filler.text(str(given.keys), "keys", lambda x: _GLOB_SIGN.sub(r"\\\g<0>", x))
            return filler.statement(given, keys=pattern)
        name, *templates = map(str, given.command)
        if name.upper() not in COMMANDS:
            names = ", ".join(sorted(COMMANDS))
            raise refusal(f"A query only reads. Use `keys`, or start the command with: {names}.")
        arguments = [argument for each in templates for argument in _arguments(each, filler)]
        return filler.statement(given, command=[name.upper(), *arguments])

    async def dial(self, connection: RedisConnection) -> PooledSession:
        await asyncio.to_thread(importlib.import_module, "redis.asyncio")
        from headrace_query_runner.drivers.documents.redis.session import RedisSession

        session = RedisSession(connection, self.resources.settings.max_reply_mb)
        await session.open()
        return session


def _arguments(template: str, filler: Filler) -> Iterator[str]:
    """A list that stands alone gives an argument for each of its values."""
    if not PLACEHOLDER.fullmatch(template):
        yield filler.text(template, "command")
        return
    value = filler.whole(template, "command")
    for item in value if isinstance(value, tuple) else [value]:
        if item is None:
            raise Invalid.at("query.command", f"Redis has no null. Give {template} a value.")
        yield text_of(item)
