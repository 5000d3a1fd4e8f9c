"""Turns tracing on from the `OTEL_*` variables, and gives each request its span.

FastAPI's own tracing records each request's path and query string, which hold users' values.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPMethod
from urllib.parse import urlsplit

import structlog
from starlette.datastructures import Headers
from starlette.types import Scope

from headrace_shared.core import telemetry
from headrace_shared.core.services import Service
from headrace_shared.core.telemetry import NO_SPAN, Span

log = structlog.get_logger()


@contextmanager
def tracing(service: Service) -> Iterator[None]:
    """A mistake is logged, and stops no service: a platform may set these for all its programs."""
    exporter = None
    try:
        if wants_traces(os.environ):
            from headrace_shared.core.otlp import Exporter

            exporter = Exporter(service)
            log.info("tracing_on")
    except ImportError:
        install = "Run `pip install 'headrace[otel]'` and restart Headrace."
        log.warning("tracing_off", cause=f"OpenTelemetry's SDK is not installed. {install}")
    except (ValueError, OSError) as error:
        log.warning("tracing_off", cause=str(error))
    telemetry.export_to(exporter)
    try:
        yield
    finally:
        telemetry.export_to(None)
        if exporter:
            exporter.close()


def wants_traces(environment: Mapping[str, str]) -> bool:
    """Raises `ValueError` if the variables ask for traces in a way that Headrace cannot send."""

    def first_set(*variables: str) -> tuple[str, str]:
        values = ((each, environment.get(each, "").strip().lower()) for each in variables)
        return next(((variable, value) for variable, value in values if value), ("", ""))

    def otlp(option: str) -> tuple[str, str]:
        return first_set(f"OTEL_EXPORTER_OTLP_TRACES_{option}", f"OTEL_EXPORTER_OTLP_{option}")

    _, disabled = first_set("OTEL_SDK_DISABLED")
    _, exporters = first_set("OTEL_TRACES_EXPORTER")
    endpoint_variable, endpoint = otlp("ENDPOINT")
    protocol_variable, protocol = otlp("PROTOCOL")
    if disabled == "true" or exporters == "none" or not (exporters or endpoint):
        return False
    if exporters and "otlp" not in map(str.strip, exporters.split(",")):
        raise ValueError(f"OTEL_TRACES_EXPORTER is '{exporters}'. Set it to `otlp` or `none`.")
    if protocol not in ("", "http/protobuf"):
        raise ValueError(
            f"{protocol_variable} is '{protocol}', and Headrace sends only `http/protobuf`. Set "
            "that, and use the collector's HTTP port, which is usually 4318."
        )
    if endpoint and not _is_http_url(endpoint):
        raise ValueError(f"{endpoint_variable} must be a URL, such as http://collector:4318.")
    return True


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.hostname)


def span_of_request(scope: Scope, request_id: str) -> Span:
    """Only the public API starts traces, so health checks and the services' polls make none."""
    if not telemetry.is_tracing():
        return NO_SPAN
    headers = Headers(scope=scope)
    path = scope["path"]
    if not (
        path.startswith("/v1/") or (path.startswith("/internal/") and "traceparent" in headers)
    ):
        return NO_SPAN
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
    attributes = {"http.request.method": method, "headrace.request_id": request_id}
    return telemetry.request_span(_verb(scope), attributes, headers)


def route_of(scope: Scope) -> str | None:
    """The route's template. The gateway learns it from the service that replied."""
    route: str | None = scope.get("relayed_route") or getattr(scope.get("route"), "path", None)
    return route


def describe_reply(span: Span, scope: Scope, status: int | None) -> None:
    route = route_of(scope)
    attributes = {"http.route": route, "http.response.status_code": status}
    span.set(attributes, name=route and f"{_verb(scope)} {route}")
    if status and status >= 500:
        span.fail(str(status))


def _verb(scope: Scope) -> str:
    method: str = scope["method"]
    return method if method in HTTPMethod.__members__ else "HTTP"
