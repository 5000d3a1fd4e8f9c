"""The OpenAPI documents of the services behind the gateway, refreshed regularly."""

import asyncio
from contextlib import suppress

from headrace_gateway.proxy.openapi import merged
from headrace_gateway.proxy.route_table import OpenApi, RouteTable
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import MethodNotAllowed, NotFound, Problem
from headrace_shared.core.services import INNER_SERVICES, Service

REFRESH_SECONDS = 30  # a service may be upgraded on its own


class ServiceDirectory:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._documents: dict[Service, OpenApi] = {}
        self._routes = RouteTable({})

    async def service_for(self, method: str, path: str) -> Service:
        try:
            return self._routes.service_for(method, path)
        except (NotFound, MethodNotAllowed) as refusal:
            failures = await self._load_missing()
            with suppress(NotFound, MethodNotAllowed):
                return self._routes.service_for(method, path)
            # The route may well belong to a service that has never answered.
            raise next(iter(failures), refusal) from None

    async def openapi(self) -> OpenApi:
        """Fails if one is missing, as a client generated from the rest would look complete."""
        await self.load_all()
        return merged({service: self._documents[service] for service in INNER_SERVICES})

    async def load_all(self) -> None:
        for failure in await self._load_missing():
            raise failure

    async def refresh_forever(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            await asyncio.gather(*map(self._load, INNER_SERVICES))

    async def _load_missing(self) -> list[Problem]:
        unknown = [service for service in INNER_SERVICES if service not in self._documents]
        return [failure for failure in await asyncio.gather(*map(self._load, unknown)) if failure]

    async def _load(self, service: Service) -> Problem | None:
        try:
            reply = await self._peers.call(service, "GET", "/internal/openapi.json")
        except Problem as failure:
            return failure
        self._documents[service] = reply.json()
        self._routes = RouteTable(self._documents)
        return None
