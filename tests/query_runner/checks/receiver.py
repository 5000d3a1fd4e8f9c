"""An HTTP server that takes webhook calls."""

import base64
import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATH = "/hooks/marker-path-that-is-a-password"
KEY = b"marker-key-for-signing-calls"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


class Receiver(ThreadingHTTPServer):
    """Answers with `status`. `calls` has the headers and the body of each, and `taken` of a 2xx."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{PATH}"
        self.status = 204
        self.calls = []
        self.taken = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def bodies(self):
        return [json.loads(body) for _, body in self.taken]

    def changes(self):
        return [(body["previous_verdict"], body["verdict"]) for body in self.bodies()]


def is_signed(headers, body):
    content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(KEY, content, hashlib.sha256).digest()
    return headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = (self.headers, self.rfile.read(int(self.headers["content-length"])))
        status = self.server.status
        self.server.calls.append(call)
        if status < 300:
            self.server.taken.append(call)
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
