"""What the gateway knows of the services behind it: their OpenAPI documents, kept fresh."""

import asyncio
from contextlib import suppress

from headrace_gateway.proxy.openapi import merged
from headrace_gateway.proxy.route_table import OpenApi, RouteTable
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import MethodNotAllowed, NotFound, Problem
from headrace_shared.core.services import INNER_SERVICES, Service

REFRESH_SECONDS = 30  # a service may be upgraded on its own


class Directory:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._documents: dict[Service, OpenApi] = {}
        self._routes = RouteTable({})

    async def service_for(self, method: str, path: str) -> Service:
        try:
            return self._routes.service_for(method, path)
        except (NotFound, MethodNotAllowed) as refusal:
            failures = await self._learn_the_unknown()
            with suppress(NotFound, MethodNotAllowed):
                return self._routes.service_for(method, path)
            # The route may well belong to a service that has never answered.
            raise next(iter(failures), refusal) from None

    async def openapi(self) -> OpenApi:
        """Whole or not at all: a client generated from part of it would look complete."""
        await self.learn_all()
        return merged({service: self._documents[service] for service in INNER_SERVICES})

    async def learn_all(self) -> None:
        for failure in await self._learn_the_unknown():
            raise failure

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            await asyncio.gather(*map(self._learn, INNER_SERVICES))

    async def _learn_the_unknown(self) -> list[Problem]:
        unknown = [service for service in INNER_SERVICES if service not in self._documents]
        return [failure for failure in await asyncio.gather(*map(self._learn, unknown)) if failure]

    async def _learn(self, service: Service) -> Problem | None:
        try:
            reply = await self._peers.call(service, "GET", "/internal/openapi.json")
        except Problem as failure:
            return failure
        self._documents[service] = reply.json()
        self._routes = RouteTable(self._documents)
        return None
