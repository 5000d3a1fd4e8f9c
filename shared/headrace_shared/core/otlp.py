"""Sends spans to a collector, with the OpenTelemetry SDK. It needs the extra `otel`."""

import logging
import os
import threading
from collections.abc import Mapping
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.re import parse_env_headers

FLUSH_SECONDS = 1
QUEUED_SPANS = 16_384  # a large fleet's hosts can end faster than their spans are sent

_Attributes = Mapping[str, str | int | bool | None]
_W3C = TraceContextTextMapPropagator()


class ExportedSpan:
    def __init__(
        self, tracer: trace.Tracer, parent: Context, name: str, attributes: _Attributes, kind: str
    ) -> None:
        self._tracer = tracer
        self._span = tracer.start_span(
            name, parent, trace.SpanKind[kind.upper()], _given(attributes)
        )
        self._context = trace.set_span_in_context(self._span, Context())
        self.trace_id = trace.format_trace_id(self._span.get_span_context().trace_id)

    def child(self, name: str, attributes: _Attributes, kind: str) -> "ExportedSpan":
        return ExportedSpan(self._tracer, self._context, name, attributes, kind)

    def headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        _W3C.inject(headers, self._context)
        return headers

    def set(self, attributes: _Attributes, name: str | None) -> None:
        self._span.set_attributes(_given(attributes))
        if name:
            self._span.update_name(name)

    def fail(self, code: str) -> None:
        self._span.set_attribute("error.type", code)
        self._span.set_status(trace.StatusCode.ERROR)

    def end(self) -> None:
        self._span.end()


class Exporter:
    """The SDK reads the `OTEL_*` variables. One that cannot be used raises `ValueError`."""

    def __init__(self, service: str) -> None:
        _check_headers()
        own = {
            "service.name": f"headrace-{service}",
            "service.version": version("headrace"),
            "headrace.service": service,
        }
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        # Never the global provider: BigQuery's client and others would send it their SQL.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        queued = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUED_SPANS
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), queued))
        self._tracer = self._provider.get_tracer("headrace", own["service.version"])

    def start(
        self, name: str, attributes: _Attributes, kind: str, headers: Mapping[str, str]
    ) -> ExportedSpan:
        return ExportedSpan(self._tracer, _W3C.extract(headers, Context()), name, attributes, kind)

    def close(self) -> None:
        """Sends the last spans. The SDK alone would wait 30 seconds for a silent collector."""
        closing = threading.Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(FLUSH_SECONDS)


def _given(attributes: _Attributes) -> dict[str, str | int | bool]:
    return {key: value for key, value in attributes.items() if value is not None}


def _check_headers() -> None:
    # The SDK would log a malformed header, and these usually hold the collector's key.
    logging.getLogger(parse_env_headers.__module__).disabled = True
    for variable in ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"):
        headers = filter(str.strip, os.environ.get(variable, "").split(","))
        if not all(parse_env_headers(header, liberal=True) for header in headers):
            raise ValueError(f"{variable} must have the form `name=value,name=value`.")
