"""When a schema is read from its database: at first sight, on request, and then periodically."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.failures import report_internal_error
from headrace_query_runner.fetch.schema_cache import KEPT_SECONDS, CachedSchema, SchemaCache
from headrace_query_runner.runs.identity import identity_of
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.background import running
from headrace_shared.core.errors import Incomplete, NotFound, Problem
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.connections.web import WebConnection
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.results import Failure, TableSchema

LOOKS_PER_PERIOD = 10
RENEWED_AT_ONCE = 4

# Changing any other field may lead to another database, where the old copy would be wrong.
_SAME_DATABASE = {"name", "description", "groups", "secrets_set", "allowed_hosts"}


@dataclass
class _Watch:
    key: str
    read_at: float = 0
    was_listed: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class SchemaRefresher:
    def __init__(
        self, settings: QueryRunnerSettings, catalog: CatalogClient, drivers: Drivers
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._drivers = drivers
        self._cache = SchemaCache(settings.redis_url)
        self._watches: dict[str, _Watch] = {}

    @asynccontextmanager
    async def renewing(self) -> AsyncIterator["SchemaRefresher"]:
        async with running(self._renew_for_ever()):
            yield self
        await self._cache.close()

    async def read(self, connection: ResolvedConnection, *, refresh: bool) -> CachedSchema:
        """Raises `Incomplete` only when the database fails and there is no old copy to give."""
        watch = self._watch(connection)
        watch.read_at = time.monotonic()
        if not refresh and (copy := await self._cache.get(watch.key)):
            return copy
        return await self._refresh(connection, watch, datetime.now(UTC) if refresh else None)

    def _watch(self, connection: ResolvedConnection) -> _Watch:
        given = connection.settings
        place = given.model_dump(mode="json", exclude=_SAME_DATABASE | given.secret_fields())
        headers = given.header_values() if isinstance(given, WebConnection) else {}
        key = f"{connection.id}:{identity_of(self._settings.service_key, place, headers)}"
        watch = self._watches.setdefault(connection.name, _Watch(key))
        if watch.key != key:
            watch = self._watches[connection.name] = _Watch(key, watch.read_at)
        return watch

    async def _refresh(
        self, connection: ResolvedConnection, watch: _Watch, not_before: datetime | None
    ) -> CachedSchema:
        async with watch.turn:
            old, now = await self._cache.get(watch.key), datetime.now(UTC)
            if old and (not_before is None or old.tried_at >= not_before):
                return old  # another caller has just done it
            listed = connection.unreadable or await self._list_tables(connection)
            if not isinstance(listed, Failure):
                copy = CachedSchema(tables=listed, refreshed_at=now, tried_at=now)
            elif old:
                copy = old.model_copy(update={"tried_at": now, "error": listed})
            else:
                raise Incomplete(listed.detail, code=listed.code)
            await self._cache.put(watch.key, copy)
            watch.was_listed = True
            return copy

    async def _list_tables(self, connection: ResolvedConnection) -> list[TableSchema] | Failure:
        driver, seconds = (
            self._drivers.of(connection.settings),
            self._settings.schema_timeout_seconds,
        )
        try:
            async with (
                driver.connect(connection.settings, SYSTEM) as session,
                asyncio.timeout(seconds),
            ):
                return await session.tables()
        except HostError as error:
            return Failure(code=error.code, detail=connection.settings.redact(error.detail))
        except TimeoutError:
            cause = f"The database did not list its tables in {seconds:g} seconds."
            cure = "Try again, or raise HEADRACE_SCHEMA_TIMEOUT_SECONDS."
            return Failure(code="query_timeout", detail=f"{cause} {cure}")
        except Exception as error:
            return report_internal_error(error)

    async def _renew_for_ever(self) -> None:
        turns = asyncio.Semaphore(RENEWED_AT_ONCE)

        async def in_turn(name: str) -> None:
            async with turns:
                try:
                    with suppress(Problem):  # the catalog or the database is away: next time
                        await self._renew_if_due(name)
                except Exception as error:
                    report_internal_error(error)

        while True:
            await asyncio.sleep(self._settings.schema_refresh_seconds / LOOKS_PER_PERIOD)
            await asyncio.gather(*map(in_turn, list(self._watches)))
            self._cache.keep_only({watch.key for watch in self._watches.values()})

    async def _renew_if_due(self, name: str) -> None:
        try:
            connection = await self._catalog.connection(name)
        except NotFound:
            connection = None
        if connection is None or time.monotonic() - self._watches[name].read_at > KEPT_SECONDS:
            del self._watches[name]
            return
        watch, period = self._watch(connection), self._settings.schema_refresh_seconds
        copy, now = await self._cache.get(watch.key), datetime.now(UTC)
        # One that the cache had no room for waits for a reader, or it would push out another.
        is_due = (now - copy.tried_at).total_seconds() >= period if copy else not watch.was_listed
        if is_due and await self._cache.claim(watch.key, period):
            await self._refresh(connection, watch, now)
