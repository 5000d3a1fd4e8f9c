"""Reads schemas from their databases: on first use, on request, and then periodically."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.failures import host_failure, report_internal_error
from headrace_query_runner.fetch.schemas.cache import KEPT_SECONDS, CachedSchema, SchemaCache
from headrace_query_runner.fetch.schemas.listing import listing_session
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.background import repeat, running
from headrace_shared.core.errors import Incomplete, NotFound, Problem
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.connections.web import WebConnection
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.results import Failure, TableSchema

POLLS_PER_PERIOD = 10
REFRESHES_AT_ONCE = 4

# Changing any other field may lead to another database, where the cached schema would be wrong.
_SAME_DATABASE = {"name", "description", "groups", "secrets_set", "allowed_hosts"}


@dataclass
class _Tracked:
    key: str
    read_at: float = 0
    was_listed: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class SchemaRefresher:
    def __init__(
        self, settings: QueryRunnerSettings, catalog: CatalogClient, drivers: Drivers
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._drivers = drivers
        self._cache = SchemaCache(settings.redis_url)
        self._tracked: dict[str, _Tracked] = {}

    @asynccontextmanager
    async def refreshing(self) -> AsyncIterator[None]:
        poll_seconds = self._settings.schema_refresh_seconds / POLLS_PER_PERIOD
        async with running(repeat(self._refresh_all_due, poll_seconds, "schema_refresh_failed")):
            yield
        await self._cache.close()

    async def read(self, connection: ResolvedConnection, *, refresh: bool) -> CachedSchema:
        """Raises `Incomplete` only when the database fails and there is no cached schema."""
        tracked = self._track(connection)
        tracked.read_at = time.monotonic()
        if not refresh and (schema := await self._cache.get(tracked.key)):
            return schema
        return await self._refresh(connection, tracked, datetime.now(UTC) if refresh else None)

    def _track(self, connection: ResolvedConnection) -> _Tracked:
        settings = connection.settings
        address = settings.model_dump(
            mode="json", exclude=_SAME_DATABASE | settings.secret_fields()
        )
        headers = settings.header_values() if isinstance(settings, WebConnection) else {}
        key = f"{connection.id}:{self._settings.keyed_hash(address, headers)}"
        tracked = self._tracked.setdefault(connection.name, _Tracked(key))
        if tracked.key != key:
            tracked = self._tracked[connection.name] = _Tracked(key, tracked.read_at)
        return tracked

    async def _refresh(
        self, connection: ResolvedConnection, tracked: _Tracked, not_before: datetime | None
    ) -> CachedSchema:
        async with tracked.lock:
            old, now = await self._cache.get(tracked.key), datetime.now(UTC)
            if old and (not_before is None or old.tried_at >= not_before):
                return old  # another caller has just done it
            listed = connection.unusable or await self._list_tables(connection)
            if not isinstance(listed, Failure):
                schema = CachedSchema(tables=listed, refreshed_at=now, tried_at=now)
            elif old:
                schema = old.model_copy(update={"tried_at": now, "error": listed})
            else:
                raise Incomplete(listed.detail, code=listed.code)
            await self._cache.put(tracked.key, schema)
            tracked.was_listed = True
            return schema

    async def _list_tables(self, connection: ResolvedConnection) -> list[TableSchema] | Failure:
        driver = self._drivers.of(connection.settings)
        seconds = self._settings.schema_timeout_seconds
        try:
            async with listing_session(driver, connection.settings, SYSTEM, seconds) as session:
                return await session.tables()
        except Exception as error:
            return host_failure(error, connection.settings)[1]

    async def _refresh_all_due(self) -> None:
        slots = asyncio.Semaphore(REFRESHES_AT_ONCE)

        async def refresh_one(name: str) -> None:
            async with slots:
                try:
                    with suppress(Problem):  # the catalog or the database is down: try next time
                        await self._refresh_if_due(name)
                except Exception as error:
                    report_internal_error(error)

        await asyncio.gather(*map(refresh_one, list(self._tracked)))
        self._cache.keep_only({tracked.key for tracked in self._tracked.values()})

    async def _refresh_if_due(self, name: str) -> None:
        try:
            connection = await self._catalog.connection(name)
        except NotFound:
            connection = None
        if connection is None or time.monotonic() - self._tracked[name].read_at > KEPT_SECONDS:
            del self._tracked[name]
            return
        tracked, period = self._track(connection), self._settings.schema_refresh_seconds
        schema, now = await self._cache.get(tracked.key), datetime.now(UTC)
        # A schema that was evicted waits for a reader, or refreshing it would evict another.
        is_due = (
            (now - schema.tried_at).total_seconds() >= period if schema else not tracked.was_listed
        )
        if is_due and await self._cache.claim(tracked.key, period):
            await self._refresh(connection, tracked, now)
