"""The public API, as the commands use it. It reads `HEADRACE_URL` and `HEADRACE_TOKEN`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from headrace_cli.terminal import Exit, fail
from headrace_shared.core.services import DEFAULT_PORTS

DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORTS['gateway']}"
CONNECT_SECONDS = 10


class ApiError(Exception):
    """An error reply. `problem` has at least `status` and `detail`."""

    def __init__(self, reply: httpx.Response) -> None:
        reply.read()
        if reply.headers.get("content-type") == "application/problem+json":
            self.problem: dict[str, Any] = reply.json()
        else:
            detail = f"The server answered {reply.status_code}. Is HEADRACE_URL that of Headrace?"
            self.problem = {"status": reply.status_code, "detail": detail}
        super().__init__(self.problem["detail"])


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def get(self, path: str, **query: Any) -> Any:
        return _json(self.http.get(path, params=query))

    def post(self, path: str, body: object = None, headers: dict[str, str] | None = None) -> Any:
        return _json(self.http.post(path, json=body, headers=headers))

    def post_text(self, path: str, body: bytes) -> Any:
        """For a body that is JSON already."""
        headers = {"Content-Type": "application/json"}
        return _json(self.http.post(path, content=body, headers=headers))

    def post_for_text(self, path: str, body: object) -> bytes:
        """The reply's JSON, unparsed."""
        return _json_reply(self.http.post(path, json=body)).content

    def get_with_etag(self, path: str) -> tuple[Any, str]:
        reply = self.http.get(path)
        return _json(reply), reply.headers["ETag"]

    def put(self, path: str, body: object, etag: str) -> Any:
        """Refused if someone has changed the document since it had that ETag."""
        return _json(self.http.put(path, json=body, headers={"If-Match": etag}))

    def delete(self, path: str) -> None:
        _successful(self.http.delete(path))

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        page = self.get(path, **query)
        yield from page["items"]
        while page["next"]:
            page = self.get(path, **query, cursor=page["next"])
            yield from page["items"]

    def events(self, path: str) -> Iterator[tuple[str, Any]]:
        with self.http.stream("GET", path) as reply:
            name = ""
            for line in _lines(_successful(reply)):
                field, _, value = line.partition(": ")
                if field == "event":
                    name = value
                elif field == "data":
                    yield name, json.loads(value)


@contextmanager
def connected(url: str | None = None, token: str | None = None) -> Iterator[Client]:
    """An API error or a broken connection in the block ends the command with a message."""
    is_own_server = url is not None  # which no proxy in the environment could reach
    url = url or os.environ.get("HEADRACE_URL") or DEFAULT_URL
    token = (token or os.environ.get("HEADRACE_TOKEN", "")).strip()
    if not (token and token.isascii() and token.isprintable()):
        fail("Set HEADRACE_TOKEN to your token.", Exit.USAGE)
    headers, timeout = (
        {"Authorization": f"Bearer {token}"},
        httpx.Timeout(None, connect=CONNECT_SECONDS),
    )
    try:
        with httpx.Client(
            base_url=url, headers=headers, timeout=timeout, trust_env=not is_own_server
        ) as http:
            yield Client(http)
    except ApiError as error:
        fail(str(error))
    except (
        httpx.ConnectError,
        httpx.ConnectTimeout,
        httpx.UnsupportedProtocol,
        httpx.InvalidURL,
    ) as error:
        fail(f"Cannot reach Headrace at {url} ({error}). Start it, or set HEADRACE_URL.")
    except httpx.TransportError:
        fail("The connection to Headrace broke off, so any output above is not whole.")


def _successful(reply: httpx.Response) -> httpx.Response:
    if not reply.is_success:
        raise ApiError(reply)
    return reply


def _json(reply: httpx.Response) -> Any:
    return _json_reply(reply).json()


def _json_reply(reply: httpx.Response) -> httpx.Response:
    if not _successful(reply).headers.get("content-type", "").startswith("application/json"):
        raise ApiError(reply)
    return reply


def _lines(reply: httpx.Response) -> Iterator[str]:
    """httpx's own would also break a line at U+2028, which JSON may hold as it is."""
    rest = ""
    for text in reply.iter_text():
        *lines, rest = (rest + text).split("\n")
        yield from lines
