"""Which commands Redis gets. Each value is an argument of its own."""

import asyncio
import importlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, StrictFloat, StrictInt, StrictStr, model_validator

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.documents.queries import Columns, Filler, parsed, text_of
from headrace_query_runner.drivers.documents.redis.commands import COMMANDS
from headrace_query_runner.drivers.network.pooled_driver import PooledSession
from headrace_query_runner.drivers.network.server import FleetDriver
from headrace_query_runner.query.read_only_guard import refusal
from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.connections.stores import RedisConnection
from headrace_shared.models.sources.parameters import PLACEHOLDER

_GLOB_SIGN = re.compile(r"[*?\[\]\\]")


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


class RedisDriver(FleetDriver[RedisConnection]):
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

    def prepare(
        self,
        connection: RedisConnection,
        query: str | Mapping[str, Any],
        values: Mapping[str, Value],
    ) -> Statement:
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
