"""An HTTP server on loopback whose paths a test writes, and which keeps what it was asked."""

import json
import select
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from tests.support.ports import free_port


@dataclass
class Asked:
    method: str
    path: str
    params: dict[str, list[str]]
    headers: dict[str, str]
    body: object

    def param(self, name, default=None):
        return self.params.get(name, [default])[0]


@dataclass
class Answer:
    body: object = b""
    """Bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


NEVER = object()
"""An answer that does not come: the server waits until the client hangs up."""


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


class LocalApi(ThreadingHTTPServer):
    """`routes` maps a path to an `Answer`, a body, or a function from `Asked` to either."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.asked = []
        self.waiting = set()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path, _, search = self.path.partition("?")
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        params = parse_qs(search, keep_blank_values=True)
        parsers = {"application/x-www-form-urlencoded": parse_qs, "text/plain; charset=utf-8": str}
        body = parsers.get(headers.get("content-type"), json.loads)(content.decode() or "null")
        asked = Asked(self.command, path, params, headers, body)
        self.server.asked.append(asked)
        route = self.server.routes.get(path, Answer({"error": "no such path"}, 404))
        answer = route(asked) if callable(route) else route
        if answer is NEVER:
            self.server.waiting.add(self)
            select.select([self.connection], [], [])
            self.server.waiting.remove(self)
        else:
            self._send(answer if isinstance(answer, Answer) else Answer(answer))

    do_POST = do_GET

    def _send(self, answer):
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # the client has had enough
            self.wfile.write(body)

    def log_message(self, *_):
        pass
