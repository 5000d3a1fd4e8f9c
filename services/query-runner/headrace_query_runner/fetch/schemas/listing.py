"""A session for listing a database's tables, with the timeout for that."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from headrace_query_runner.drivers.base import Driver, HostError, Session
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import BaseConnection


@asynccontextmanager
async def listing_session(
    driver: Driver[Any], connection: BaseConnection, caller: Caller, timeout_seconds: float
) -> AsyncIterator[Session]:
    try:
        async with driver.connect(connection, caller) as session, asyncio.timeout(timeout_seconds):
            yield session
    except TimeoutError:
        raise HostError(
            "query_timeout",
            f"The database did not list its tables in {timeout_seconds:g} seconds. Try again, or "
            "raise HEADRACE_SCHEMA_TIMEOUT_SECONDS.",
        ) from None
