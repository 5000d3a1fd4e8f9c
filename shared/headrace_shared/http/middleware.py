"""Middleware for every request: request id, log line, metrics and signature check."""

import re
import secrets
import time

import structlog
from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headrace_shared.core.errors import (
    PROBLEM_MEDIA_TYPE,
    MethodNotAllowed,
    Problem,
    Unauthenticated,
)
from headrace_shared.core.identity import CALLER_HEADER, Signer
from headrace_shared.core.logs import REQUEST_ID_HEADER, request_id

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})
POLLED_PATHS = {f"/internal/changes/{kind}" for kind in ("streams", "pipelines", "checks")}
UNLOGGED_PATHS = OPEN_PATHS | POLLED_PATHS
_PLAIN_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

REQUEST_SECONDS = Histogram(
    "headrace_request_seconds",
    "Requests, and how long each took to its last byte.",
    ["operation", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)

log = structlog.get_logger()


def problem_response(problem: Problem) -> Response:
    headers = {}
    if problem.status in (429, 503):
        headers["Retry-After"] = str(problem.retry_after_seconds or 1)
    if isinstance(problem, Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(problem, MethodNotAllowed):
        headers["Allow"] = str(problem.extra["allow"])
    body = problem.details().model_dump_json()
    return Response(body, problem.status, headers, PROBLEM_MEDIA_TYPE)


class RequestLog:
    """Gives the request an id, logs it, and turns any uncaught exception into an error reply."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get(REQUEST_ID_HEADER, "")
        this_id = given if _PLAIN_REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(this_id)
        started, status = time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[REQUEST_ID_HEADER] = this_id
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            if status is not None:
                raise  # closes the connection, so that a partial reply cannot look complete
            await problem_response(_as_problem(error))(scope, receive, send_with_id)
        finally:
            if scope["path"] not in UNLOGGED_PATHS:
                _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int | None, seconds: float) -> None:
    operation = scope.get("operation") or getattr(scope.get("route"), "name", "none")
    REQUEST_SECONDS.labels(operation, status or "abandoned").observe(seconds)
    log.info(
        "request",
        method=scope["method"],
        path=scope["path"],
        status=status,
        user=scope["caller"].user if "caller" in scope else None,
        duration_ms=round(seconds * 1000, 1),
    )


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    log.exception("unexpected_error")
    return Problem(f"Headrace failed unexpectedly. Its log has the cause under {request_id.get()}.")


class SignedCallsOnly:
    def __init__(self, app: ASGIApp, signer: Signer) -> None:
        self._app = app
        self._signer = signer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            scope["caller"] = self._signer.verify(
                Headers(scope=scope).get(CALLER_HEADER, ""),
                internal=not scope["path"].startswith("/v1/"),
            )
        await self._app(scope, receive, send)
