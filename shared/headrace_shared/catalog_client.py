"""How the other services ask the catalog for definitions, and follow its changes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import structlog
from pydantic import TypeAdapter
from pydantic_core import to_json

from headrace_shared.errors import Unavailable
from headrace_shared.identity import SYSTEM, Caller
from headrace_shared.models.checks import Check
from headrace_shared.models.collections import Collection
from headrace_shared.models.connections import Connection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.resolved import (
    Definition,
    Grant,
    ResolvedCheck,
    ResolvedConnection,
    ResolvedSource,
    ResolvedTargets,
)
from headrace_shared.models.sources import Source
from headrace_shared.models.streams import Stream
from headrace_shared.peers import Peers

POLL_SECONDS = 1  # most of what an idle Headrace does. A change must be followed within 2 s
ANSWERS_REMEMBERED = 1024

T = TypeVar("T")

_GRANTS = TypeAdapter(dict[str, Grant])
_CONNECTION = TypeAdapter(ResolvedConnection)
_SOURCE = TypeAdapter(ResolvedSource)
_TARGETS = TypeAdapter(ResolvedTargets)
_CHECK = TypeAdapter(ResolvedCheck)
_STREAMS = TypeAdapter(list[Definition[Stream]])
_PIPELINES = TypeAdapter(list[Definition[Pipeline]])
_CHECKS = TypeAdapter(list[Definition[Check]])

log = structlog.get_logger()


class CatalogClient:
    """The catalog decides what a caller may do, and its 403, 404 or 422 is raised here as it is.

    An answer is reused for as long as callers come with the same revision.
    """

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._revision: int | None = None
        self._answers: dict[object, Any] = {}

    async def grants(self, caller: Caller) -> dict[str, Grant]:
        """Every connection that the caller can see, by name."""
        return await self._ask(_GRANTS, "/internal/grants", caller)

    async def connection(self, name: str, caller: Caller = SYSTEM) -> ResolvedConnection:
        """Needs `query` on it."""
        return await self._ask(_CONNECTION, f"/internal/connections/{name}", caller)

    async def source(self, source: str | Source, caller: Caller) -> ResolvedSource:
        """All that a run needs. A saved source takes `view`, and a source body `query`."""
        return await self._ask(_SOURCE, "/internal/resolve-source", caller, {"source": source})

    async def check(self, name: str, caller: Caller) -> ResolvedCheck:
        return await self._ask(_CHECK, f"/internal/checks/{name}", caller)

    async def targets(
        self, connection: str | Connection, collection: Collection | None, caller: Caller
    ) -> ResolvedTargets:
        """For a probe. An unsaved body with a `name` borrows the secrets that it leaves out."""
        given = connection if isinstance(connection, str) else connection.revealed()
        body = {"connection": given, "collection": collection}
        return await self._ask(_TARGETS, "/internal/resolve-targets", caller, body)

    async def streams(self) -> list[Definition[Stream]]:
        return await self._ask(_STREAMS, "/internal/definitions/streams", SYSTEM)

    async def pipelines(self) -> list[Definition[Pipeline]]:
        return await self._ask(_PIPELINES, "/internal/definitions/pipelines", SYSTEM)

    async def checks(self) -> list[Definition[Check]]:
        return await self._ask(_CHECKS, "/internal/definitions/checks", SYSTEM)

    async def revision(self) -> int:
        return int((await self._peers.call("catalog", "GET", "/internal/revision")).content)

    async def _ask(
        self, answer: TypeAdapter[T], path: str, caller: Caller, body: object = None
    ) -> T:
        answers = self._answers_at(caller.revision)
        question = (caller.user, path, to_json(body))
        if question not in answers:
            method = "GET" if body is None else "POST"
            reply = await self._peers.call("catalog", method, path, caller=caller, body=body)
            answers[question] = answer.validate_json(reply.content)
        known: T = answers[question]
        return known

    def _answers_at(self, revision: int | None) -> dict[object, Any]:
        if revision is None:
            return {}
        if revision != self._revision or len(self._answers) >= ANSWERS_REMEMBERED:
            self._revision, self._answers = revision, {}
        return self._answers


class Follower(Generic[T]):
    """Hands `apply` what `fetch` gives, at the start and after each change in the catalog.

    Calls to `apply` never overlap. Most bring nothing new, and requests wait for it: keep it quick.
    """

    def __init__(
        self,
        catalog: CatalogClient,
        fetch: Callable[[], Awaitable[T]],
        apply: Callable[[T], Awaitable[None]],
    ) -> None:
        self._catalog = catalog
        self._fetch = fetch
        self._apply = apply
        self._revision: int | None = None
        self._turn = asyncio.Lock()

    async def follow(self) -> None:
        while True:
            try:
                await self._sync()
            except Unavailable:
                pass  # work goes on by the last definitions until the catalog is back
            except Exception:
                log.exception("following_the_catalog_failed")
            await asyncio.sleep(POLL_SECONDS)

    async def catch_up(self, caller: Caller) -> None:
        """Await this first in a route, so that callers see what they have just saved."""
        if self._revision is None or caller.revision is None or self._revision < caller.revision:
            await self._sync()

    async def _sync(self) -> None:
        async with self._turn:
            revision = await self._catalog.revision()
            if revision != self._revision:
                await self._apply(await self._fetch())
                self._revision = revision
