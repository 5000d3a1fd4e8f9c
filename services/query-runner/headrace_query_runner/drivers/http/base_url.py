"""A connection's credentials go with every request, so none may leave its base URL."""

import re
from urllib.parse import unquote

import httpx

_DECODINGS = 3  # each proxy on the way may decode a path once more
_PARENT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:$|[/\\;\x00-\x20])")


def under(base: httpx.URL, path: str) -> httpx.URL:
    """Appends `path`, which is already encoded and may have a query, to the base URL."""
    if not path or path.startswith("?"):
        return httpx.URL(f"{base}{path}")
    return httpx.URL(f"{str(base).rstrip('/')}/{path.lstrip('/')}")


def path_within(base: httpx.URL, url: httpx.URL) -> str | None:
    """The encoded path after the base URL, without the query. None if `url` is outside it."""
    if url.userinfo or (url.scheme, url.host, url.port) != (base.scheme, base.host, base.port):
        return None
    prefix, path = _raw_path(base).rstrip("/") + "/", _raw_path(url)
    if not f"{path}/".startswith(prefix):
        return None
    rest = decoded = path[len(prefix) :]
    for _ in range(_DECODINGS):
        decoded = unquote(decoded)
    return None if _PARENT_SEGMENT.search(decoded) else rest


def _raw_path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]
