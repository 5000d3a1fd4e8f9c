"""A mock schema registry, which a test can take down. It serves only Avro schemas, by id."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.formats.decoding import avro


class MockRegistry:
    def __init__(self):
        self.url = None
        self.is_down = False
        self.schemas = []

    @property
    def settings(self):
        """A Kafka connection's."""
        return {"schema_registry": {"url": self.url}}

    def framed(self, schema, value):
        if schema not in self.schemas:
            self.schemas.append(schema)
        return b"\0" + (self.schemas.index(schema) + 1).to_bytes(4) + avro(schema, value)

    def reply(self, path):
        number = path.partition("?")[0].removeprefix("/schemas/ids/")
        if self.is_down:
            return 503, {"error_code": 50301, "message": "Not ready"}
        if number.isdigit() and 0 < int(number) <= len(self.schemas):
            return 200, {"schema": json.dumps(self.schemas[int(number) - 1])}
        return 404, {"error_code": 40403, "message": "Schema not found"}


@contextmanager
def running_mock_registry():
    registry = MockRegistry()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = registry.reply(self.path)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        registry.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield registry
        finally:
            server.shutdown()
