"""Opening a browser on this machine, and receiving the provider's response from it on loopback."""

import os
import queue
import sys
import threading
import webbrowser
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


def has_browser() -> bool:
    """Without a display, `webbrowser` would start a text browser in this very terminal."""
    if os.environ.get("SSH_CONNECTION"):
        return False
    hints = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, hints))


class Listener(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.responses = queue.SimpleQueue[str]()
        self.state: list[str] | None = None

    def response_to(self, url: str, timeout_seconds: float) -> str | None:
        """Opens the provider's page, and waits for the query string that the browser brings."""
        self.state = _state_in(url)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        # Some browsers' commands return only when their window closes.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        try:
            return self.responses.get(timeout=timeout_seconds)
        except queue.Empty:
            return None
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Listener

    def do_GET(self) -> None:
        if _state_in(self.path) != self.server.state:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        page = b"You can close this page, and go back to your terminal.\n"
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)
        self.server.responses.put(urlsplit(self.path).query)

    def log_message(self, *_: object) -> None:
        """It would print the code."""


def _state_in(url: str) -> list[str] | None:
    return parse_qs(urlsplit(url).query).get("state")
