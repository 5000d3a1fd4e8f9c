"""Reading request bodies within the size and memory limits, without rounding any number."""

import asyncio
import codecs
import functools
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from decimal import Decimal, InvalidOperation
from typing import Any, Literal, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.datastructures import MutableHeaders
from starlette.types import Message

from headrace_shared.core.errors import Invalid, TooLarge, TooSlow
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.settings import MB, Settings
from headrace_shared.core.wording import field_name
from headrace_shared.http.body_memory import BodyMemory
from headrace_shared.http.json_counts import count_messages, count_values
from headrace_shared.http.validation import has_many_values, validated
from headrace_shared.models.base import Model

UPLOAD_PREFIX = "/v1/files/"
SMALL_BODY_BYTES = 16 * 1024  # uses about as much memory as its connection, so never waits
MAX_KEY_LENGTH = 4096  # each validation error under a key repeats the key
GRACE_SECONDS = 30
SLOWEST_BYTES_PER_SECOND = 32 * 1024

# The worst cases. One emoji makes a string take four bytes for each character.
_MEMORY_PER_BYTE = 7
_MEMORY_PER_VALUE = 250
_COUNTERS = {"values": count_values, "messages": count_messages}
_Unparsed = dict[str, msgspec.Raw]

Precheck = Callable[[Request, bytes], Awaitable[None]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., object])


@asynccontextmanager
async def received_body(
    request: Request, counting: Literal["values", "messages"]
) -> AsyncIterator[bytes]:
    """Reserves, for the block, enough memory to parse each value or message of the body."""
    settings: Settings = request.app.state.settings
    declared_bytes = int(request.headers.get("content-length", 0))
    _require_size(declared_bytes, settings)
    chunks, start = request.stream(), b""
    async for chunk in chunks:
        if len(start := start + chunk) > SMALL_BODY_BYTES:
            break
    else:
        _count_within_limit(start, counting, settings)
        yield start
        return

    memory: BodyMemory = request.app.state.body_memory
    user = request.scope["caller"].user
    async with AsyncExitStack() as reserved:
        async with memory.arriving.reserve(user, declared_bytes or settings.max_body_mb * MB):
            body = await _read_rest(start, chunks, settings)
            count = await asyncio.to_thread(_count_within_limit, body, counting, settings)
            nbytes = len(body) * _MEMORY_PER_BYTE + count * _MEMORY_PER_VALUE
            await reserved.enter_async_context(memory.parsed.reserve(user, nbytes))
        yield body


def within_upload_limit(request: Request, limit_mb: int) -> Request:
    """Raises `TooLarge` now if the declared length is over, or later as the body is read."""
    too_large = TooLarge(
        f"The file is over {limit_mb:,} MB. Copy it into the files folder directly, or raise "
        "HEADRACE_MAX_UPLOAD_MB."
    )
    if int(request.headers.get("content-length", 0)) > limit_mb * MB:
        raise too_large
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > limit_mb * MB:
            raise too_large
        return message

    return Request(request.scope, receive)


def _require_size(nbytes: int, settings: Settings) -> None:
    if nbytes > settings.max_body_mb * MB:
        raise TooLarge(
            f"The body is over {settings.max_body_mb} MB. Send less, or raise HEADRACE_MAX_BODY_MB."
        )


async def _read_rest(start: bytes, chunks: AsyncIterator[bytes], settings: Settings) -> bytes:
    """A sender that stalls must not keep memory that others are waiting for."""
    body, grace_ends = bytearray(start), asyncio.get_running_loop().time() + GRACE_SECONDS
    try:
        async with asyncio.timeout_at(grace_ends) as deadline:
            async for chunk in chunks:
                body += chunk
                _require_size(len(body), settings)
                deadline.reschedule(grace_ends + len(body) / SLOWEST_BYTES_PER_SECOND)
    except TimeoutError:
        raise TooSlow(
            f"The body arrived at under {SLOWEST_BYTES_PER_SECOND // 1024} KB/s. Send it again."
        ) from None
    return bytes(body)


def _count_within_limit(body: bytes, counting: str, settings: Settings) -> int:
    limit = settings.max_json_values
    if (count := _COUNTERS[counting](body, limit)) > limit:
        raise TooLarge(
            f"The body has over {limit:,} JSON {counting}. Send fewer at a time, or raise "
            "HEADRACE_MAX_JSON_VALUES."
        )
    return count


def parse_json(body: bytes, settings: Settings) -> Any:
    """A number that a float cannot hold exactly arrives as its own digits, in a string."""
    try:
        parsed = _decoder.decode(body.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Invalid.at("body", f"Not valid JSON ({error}).", code="invalid_json") from None
    except RecursionError:
        raise _too_deep(settings) from None
    if isinstance(parsed, dict | list):
        _require_within_limits(parsed, (), settings)
    return parsed


def json_at(body: bytes, key: str) -> bytes | None:
    """One field's JSON, unparsed. None unless `body` is an object that has the field."""
    try:
        fields = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=_Unparsed)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return bytes(fields[key]) if key in fields else None


def _float_or_digits(text: str) -> float | str:
    number = float(text)
    if len(text) <= sys.float_info.dig and sys.float_info.min < abs(number) < sys.float_info.max:
        return number
    try:
        return number if Decimal(repr(number)) == Decimal(text) else text
    except InvalidOperation:
        return text


_decoder = msgspec.json.Decoder(float_hook=_float_or_digits)


def _require_within_limits(
    node: dict[str, Any] | list[Any], path: tuple[str | int, ...], settings: Settings
) -> None:
    """Checked here and not in the models, so that lowering a limit breaks no stored document."""
    if len(path) >= settings.max_json_depth:
        raise _too_deep(settings)
    if len(node) > settings.max_list_length:
        raise Invalid.at(
            _field(path),
            f"This has {len(node):,} items, and the limit is {settings.max_list_length:,}. "
            "Send fewer, or raise HEADRACE_MAX_LIST_LENGTH.",
        )
    if isinstance(node, dict) and max(map(len, node), default=0) > MAX_KEY_LENGTH:
        raise Invalid.at(_field(path), f"A key may have {MAX_KEY_LENGTH:,} characters at most.")
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if child and isinstance(child, dict | list):
            _require_within_limits(child, (*path, key), settings)


def _field(path: tuple[str | int, ...]) -> str:
    return field_name(path) or "body"


def _too_deep(settings: Settings) -> Invalid:
    return Invalid.at(
        "body",
        f"JSON may nest {settings.max_json_depth} levels deep. "
        "Flatten it, or raise HEADRACE_MAX_JSON_DEPTH.",
    )


def prechecked_by(precheck: Precheck) -> Callable[[Endpoint], Endpoint]:
    """`precheck` sees a large body before it is parsed, and may refuse it."""

    def mark(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["precheck"] = precheck
        return endpoint

    return mark


class JsonRoute(APIRoute):
    """Parses a body as JSON whatever its Content-Type, because `curl -d` sends a form's."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        annotation = self.body_field.field_info.rebuild_annotation()
        adapter = functools.cache(lambda: TypeAdapter[Any](annotation))
        precheck: Precheck | None = getattr(self.endpoint, "precheck", None)

        def read(body: bytes, settings: Settings) -> Any:
            parsed = parse_json(body, settings) if body else None
            if not has_many_values(parsed):
                return parsed
            # FastAPI would collect every error. It does not validate a model again.
            checked = validated(adapter(), parsed)
            return checked if isinstance(checked, Model) else parsed

        async def handle_parsed(request: Request) -> Response:
            settings = request.app.state.settings
            async with received_body(request, "values") as body:
                if len(body) <= SMALL_BODY_BYTES:
                    parsed = read(body, settings)
                else:
                    if precheck:
                        await precheck(request, body)
                    parsed = await _parse_in_thread(request, lambda: read(body, settings))
                return await handle(_ParsedRequest(request, body, parsed))

        return handle_parsed


async def _parse_in_thread(request: Request, parse: Callable[[], Any]) -> Any:
    """Limited to one at a time: more threads finish no sooner, and slow the event loop."""
    with on_behalf_of(request.scope["caller"].user):
        async with request.app.state.parsing_slots.take():
            return await asyncio.to_thread(parse)


class _ParsedRequest(Request):
    """Gives FastAPI a body that has been read and parsed already."""

    def __init__(self, request: Request, body: bytes, parsed: Any) -> None:
        super().__init__(request.scope, request.receive)
        MutableHeaders(scope=self.scope)["content-type"] = "application/json"
        self._raw, self._parsed = body, parsed

    async def stream(self) -> AsyncGenerator[bytes, None]:
        yield self._raw

    async def json(self) -> Any:
        return self._parsed
