"""Middleware for every request: request id, log line, metrics, span and signature check."""

import re
import secrets
import time

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headrace_shared.clients.peers import ROUTE_HEADER
from headrace_shared.core.errors import (
    PROBLEM_MEDIA_TYPE,
    MethodNotAllowed,
    Problem,
    Unauthenticated,
)
from headrace_shared.core.identity import CALLER_HEADER, Signer
from headrace_shared.core.logs import REQUEST_ID_HEADER, request_id
from headrace_shared.core.telemetry import Span, current_span
from headrace_shared.http.metrics import count_request
from headrace_shared.http.tracing import describe_reply, route_of, span_of_request

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})
POLLED_PATHS = {f"/internal/changes/{kind}" for kind in ("streams", "pipelines", "checks")}
UNLOGGED_PATHS = OPEN_PATHS | POLLED_PATHS
_PLAIN_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

log = structlog.get_logger()


def problem_response(problem: Problem) -> Response:
    current_span().set({"headrace.problem": problem.code})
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
        with span_of_request(scope, this_id) as span:
            return await self._serve(scope, receive, send, this_id, span)

    async def _serve(
        self, scope: Scope, receive: Receive, send: Send, this_id: str, span: Span
    ) -> None:
        started, status = time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers[REQUEST_ID_HEADER] = this_id
                if span and scope.get("is_from_peer") and (route := route_of(scope)):
                    headers[ROUTE_HEADER] = route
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
            if span:
                describe_reply(span, scope, status)
            if scope["path"] not in UNLOGGED_PATHS:
                _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int | None, seconds: float) -> None:
    operation = scope.get("operation") or getattr(scope.get("route"), "name", "none")
    if not scope["path"].startswith("/metrics/"):  # scrapes would hide a quiet gateway's errors
        count_request(operation, status, seconds)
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
            scope["is_from_peer"] = True
        await self._app(scope, receive, send)
