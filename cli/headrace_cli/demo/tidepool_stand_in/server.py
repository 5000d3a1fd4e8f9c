"""The stand-in's HTTP server. It records each request, then answers it or injects a fault."""

import asyncio
import math
import socket
import threading
import time
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from headrace_cli.demo.tidepool_stand_in.batches import Refusal
from headrace_cli.demo.tidepool_stand_in.faults import (
    Answer,
    DropReply,
    FaultPlan,
    Redirect,
    Stall,
    StallAndLoseKey,
)
from headrace_cli.demo.tidepool_stand_in.store import Received, Store

STALL_POLL_SECONDS = 0.02


class Routes:
    def __init__(
        self, store: Store, record: Callable[[Received], None], disconnect: Callable[[object], None]
    ) -> None:
        self._store = store
        self._record = record
        self._disconnect = disconnect
        self.is_stopping = False
        self.behave()
        self.app = Starlette(
            routes=[
                Route("/v1/tables", self._handle, methods=["GET"]),
                Route("/v1/tables/{table}", self._handle, methods=["GET"]),
                Route("/v1/tables/{table}/rows", self._handle, methods=["POST", "PUT", "DELETE"]),
            ],
            exception_handlers={ClientDisconnect: lambda *_: Response(status_code=400)},
        )

    def behave(self) -> None:
        self.plans = {"writes": FaultPlan(), "descriptions": FaultPlan()}

    async def _handle(self, request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        received = Received(
            method=request.method,
            table=request.path_params.get("table", ""),
            token=token if scheme == "Bearer" else None,
            key=request.headers.get("idempotency-key"),
            content_type=request.headers.get("content-type", "application/json"),
            body=await request.body(),
        )
        plans = self.plans
        received.fault = plans["descriptions" if request.method == "GET" else "writes"].next()
        self._record(received)
        try:
            response = await self._answer(received, plans)
        except Refusal as refusal:
            headers = {"Retry-After": "1"} if refusal.status == 429 else None
            response = JSONResponse(refusal.body, refusal.status, headers)
        if isinstance(received.fault, StallAndLoseKey) and await request.is_disconnected():
            self._store.lose_key(received)
        if isinstance(received.fault, DropReply) or self.is_stopping:
            self._disconnect(request.scope["client"])
            await request.receive()  # returns once Uvicorn has seen the connection close
        else:
            received.status = response.status_code
        return response

    async def _answer(self, received: Received, plans: object) -> Response:
        match received.fault:
            case Answer(status, retry_after_seconds, error):
                response = JSONResponse({"error": error}, status)
                if retry_after_seconds is not None:
                    response.headers["Retry-After"] = str(retry_after_seconds)
                return response
            case Redirect(location, status):
                return RedirectResponse(location, status)
        if received.method == "GET":
            await self._stall(received, plans)
            with self._store.lock:
                return JSONResponse(self._store.describe(received))
        with self._store.lock:
            table = self._store.admit(received)
            rows = self._store.check(table, received)
        with self._store.key_in_flight(table, received):
            await self._stall(received, plans)
            with self._store.lock:
                return JSONResponse(self._store.commit(table, received, rows))

    async def _stall(self, received: Received, plans: object) -> None:
        if not isinstance(stall := received.fault, Stall):
            return
        deadline = math.inf if stall.seconds is None else time.monotonic() + stall.seconds
        while time.monotonic() < deadline and self.plans is plans:  # `behave` replaces the plans
            if self.is_stopping:
                raise Refusal(503, "the stand-in is shutting down")
            await asyncio.sleep(STALL_POLL_SECONDS)


class Listener:
    """Runs Uvicorn on loopback, in a thread that starts at once. Port 0 takes any free port."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._server.serve([self._socket])),
            name="tidepool-stand-in",
            daemon=True,
        )
        self._thread.start()

    def disconnect(self, client: object) -> None:
        """Close the connection from this address. Call it from the server's thread."""
        for connection in list(self._server.server_state.connections):
            if connection.transport.get_extra_info("peername") == client:
                connection.transport.abort()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
