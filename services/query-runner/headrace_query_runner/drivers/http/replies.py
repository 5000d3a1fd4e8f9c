"""HTTP requests and replies, and JSON decoding that keeps every digit."""

import asyncio
import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import httpx
import msgspec

from headrace_query_runner.drivers.base import HostError

DECODED_ON_THE_LOOP_BYTES = 100_000
_DIGITS_THAT_A_FLOAT_KEEPS = 15


@dataclass(frozen=True)
class Request:
    method: str
    url: httpx.URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass(frozen=True)
class Reply:
    request: Request
    """The last one, after any redirects."""
    head: httpx.Response
    body: bytes

    @property
    def status(self) -> int:
        return self.head.status_code

    def text(self, max_bytes: int | None = None) -> str:
        return self.body[:max_bytes].decode(self.head.encoding or "utf-8", errors="replace")

    async def json(self) -> Any:
        if len(self.body) < DECODED_ON_THE_LOOP_BYTES:
            return self.decoded()
        return await asyncio.to_thread(self.decoded)

    def decoded(self) -> Any:
        """Null for an empty body. A number that a float would round is a `Decimal`."""
        try:
            text = self.body.removeprefix(codecs.BOM_UTF8).decode(self.head.encoding or "utf-8")
            return _JSON.decode(text or "null")
        except (msgspec.DecodeError, UnicodeError, RecursionError, ArithmeticError):
            kind = self.head.headers.get("content-type", "no stated type")
            cause = f"The reply ({kind[:100]}) is not JSON. Check the URL and the path."
            raise HostError("unexpected_reply", cause) from None


def _number(text: str) -> float | Decimal:
    number = float(text)
    if len(text) <= _DIGITS_THAT_A_FLOAT_KEEPS and "e" not in text and "E" not in text:
        return number
    exact = Decimal(text)
    return number if Decimal(repr(number)) == exact else exact


_JSON = msgspec.json.Decoder(float_hook=_number)
