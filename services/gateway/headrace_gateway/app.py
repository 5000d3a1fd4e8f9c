"""Builds the gateway's app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route

from headrace_gateway.api import console, metrics, open_routes, sign_in
from headrace_gateway.auth.authentication import Authenticator
from headrace_gateway.auth.oidc.flow import SignInFlow
from headrace_gateway.auth.rate_limit import RateLimit, SignInLimit
from headrace_gateway.proxy.directory import ServiceDirectory
from headrace_gateway.proxy.forwarding import Forwarder
from headrace_gateway.settings import GatewaySettings
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.http.app import create_app

CORS_EXPOSED_HEADERS = [
    "Content-Disposition",
    "ETag",
    "Headrace-Complete",
    "Headrace-Export-Warning",
    "Headrace-Incomplete-Reasons",
    "Headrace-Rows-Omitted",
    "Headrace-Run-Id",
    "Headrace-Run-Started-At",
    "Location",
    "Retry-After",
    "X-Request-Id",
]


def build() -> FastAPI:
    settings = GatewaySettings()
    peers = Peers("gateway", settings)
    authenticator = Authenticator(peers)
    directory = ServiceDirectory(peers)
    rate_limit = RateLimit(settings.requests_per_minute)
    sign_on: list[object] = [SignInLimit(settings.sign_ins_per_minute)]
    if settings.oidc_issuer:
        sign_on.append(SignInFlow(settings, peers))

    @asynccontextmanager
    async def open_components() -> AsyncIterator[list[object]]:
        jobs = [directory.refresh_forever()]
        if settings.redis_url:
            jobs.append(rate_limit.sync_counts(settings.redis_url.get_secret_value()))
        async with peers, running(*jobs):
            yield [peers, directory, authenticator, *sign_on]

    routers = [open_routes.router, sign_in.router, metrics.router, console.router]
    app = create_app("gateway", settings, routers, open_components)
    forwarder = Forwarder(peers, authenticator, rate_limit, directory, settings.max_upload_mb)
    app.router.routes.insert(0, Route("/v1/{rest:path}", forwarder))
    if origins := settings.allowed_origins():
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=CORS_EXPOSED_HEADERS,
        )
    return app
