"""Field types for a server's URL and its token."""

import re
from typing import Annotated

import httpx
from pydantic import AfterValidator, SecretStr

from headrace_shared.models.base import ShortText

_TOKEN = re.compile(r"[ -~]{1,8192}")


def _is_a_server(url: str) -> str:
    url = url.strip()
    try:
        parts = httpx.URL(url)
        has_address = parts.host and 0 < (parts.port or 80) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        has_address = False
    if not has_address or parts.scheme not in ("http", "https") or " " in url:
        raise ValueError("Give an http:// or https:// URL, such as https://live.example")
    if parts.userinfo or "?" in url or "#" in url:
        raise ValueError("Give the URL with no user, password or query. A login has its own fields")
    return url


def is_plain_http(url: str | None) -> bool:
    return url is not None and url.lower().startswith("http://")


def host_of(url: str) -> str:
    """Empty if it cannot be read, as an `endpoint` is checked only for its characters."""
    try:
        return httpx.URL(url).host
    except (httpx.InvalidURL, UnicodeError):
        return ""


def _fits_a_header(token: SecretStr | None) -> SecretStr | None:
    text = token.get_secret_value().strip() if token else ""
    if text and not _TOKEN.fullmatch(text):
        raise ValueError("A token is one line of up to 8,192 printable ASCII characters")
    return SecretStr(text) if text else None


BaseUrl = Annotated[ShortText, AfterValidator(_is_a_server)]
HeaderSecret = Annotated[SecretStr | None, AfterValidator(_fits_a_header)]
