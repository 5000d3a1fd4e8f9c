"""A mock of an OpenTelemetry collector. It decodes real OTLP, and keeps the bytes that it got."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.support.ports import free_port


@dataclass
class Span:
    trace_id: str
    id: str
    parent_id: str
    name: str
    started: int
    ended: int
    has_failed: bool
    attributes: dict
    resource: dict

    @property
    def service(self):
        return self.resource["headrace.service"]


class MockCollector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.bodies, self.headers = [], [], []
        self.answering = threading.Event()
        self.answering.set()

    def trace(self, trace_id):
        """Its spans so far, in the order in which they started."""
        own = [span for span in self.spans if span.trace_id == trace_id]
        return sorted(own, key=lambda span: span.started)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        assert (self.path, self.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
        self.server.bodies.append(body)
        self.server.headers.append(self.headers)
        self.server.spans += list(_spans(ExportTraceServiceRequest.FromString(body)))
        self.server.answering.wait()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _spans(request):
    for group in request.resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield Span(
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status.code == Status.STATUS_CODE_ERROR,
                _values(span.attributes),
                _values(group.resource.attributes),
            )


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}
