"""Where Headrace is, and the token to send it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import httpx

from headrace import saved_sessions
from headrace.errors import HeadraceError, NoToken, Unreachable, UsageError

DEFAULT_URL = "http://127.0.0.1:8080"
CONNECT_SECONDS = 10
MAX_TOKEN_FILE_CHARACTERS = 10_000


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str | None = field(repr=False)
    trust_env: bool = True

    @classmethod
    def of(cls, url: str | None, token: str | None, trust_env: bool = True) -> Self:
        """The environment supplies only what is None, so an empty token is not another user's."""
        url = cls.anonymous(url).url
        if token is None:
            token = _token_in_environment()
        if token is None:
            token = saved_sessions.load(url)
        if not (token := (token or "").strip()):
            raise NoToken(
                "There is no token. Set HEADRACE_TOKEN, give token=, or run `headrace login`."
            )
        if not (token.isascii() and token.isprintable()):
            raise UsageError("The token has a character that no token has. Copy it again.")
        return cls(url, token, trust_env)

    @classmethod
    def anonymous(cls, url: str | None = None) -> Self:
        if url is None:
            url = os.environ.get("HEADRACE_URL") or DEFAULT_URL
        return cls(_checked(url.strip()), None)

    def http_options(self) -> dict[str, Any]:
        """With no read timeout, since a run has its own."""
        return {
            "base_url": self.url,
            "headers": {"Authorization": f"Bearer {self.token}"} if self.token else {},
            "timeout": httpx.Timeout(None, connect=CONNECT_SECONDS),
            "trust_env": self.trust_env,
        }


def _token_in_environment() -> str | None:
    token, path = os.environ.get("HEADRACE_TOKEN"), os.environ.get("HEADRACE_TOKEN_FILE")
    if not path:
        return token
    if token:
        raise HeadraceError("HEADRACE_TOKEN and HEADRACE_TOKEN_FILE are both set. Set only one.")
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            token = file.read(MAX_TOKEN_FILE_CHARACTERS).strip()
    except OSError as error:
        raise HeadraceError(f"HEADRACE_TOKEN_FILE: Cannot read {path}: {error.strerror}.") from None
    if not (token and token.isascii() and token.isprintable()):
        raise HeadraceError(f"HEADRACE_TOKEN_FILE: {path} must hold only a token, as UTF-8 text.")
    return token


def _checked(url: str) -> str:
    """The message does not repeat the URL, which may be a misplaced secret."""
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    # The console's link has a token in its fragment.
    may_hold_a_secret = parts.userinfo or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.host or may_hold_a_secret:
        raise Unreachable(
            f"Cannot reach Headrace: its URL must be like {DEFAULT_URL}, with no login, '?' or "
            "'#'. Check HEADRACE_URL."
        )
    return url
