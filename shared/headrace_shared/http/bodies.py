"""Reading a request's body: within limits, and with every digit of its numbers."""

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

from headrace_shared.core.errors import Invalid, TooLarge, TooSlow
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.settings import MB, Settings
from headrace_shared.http.body_memory import BodyMemory
from headrace_shared.http.json_counts import count_messages, count_values
from headrace_shared.http.validation import has_many_values, validated
from headrace_shared.models.base import Model

SMALL_BODY_BYTES = 16 * 1024  # costs about what its connection does, so it never waits
MAX_KEY_LENGTH = 4096  # each mistake under a key repeats it
GRACE_SECONDS = 30
SLOWEST_BYTES_PER_SECOND = 32 * 1024

# The worst cases. One emoji makes a string take four bytes for each character.
_MEMORY_PER_BYTE = 7
_MEMORY_PER_VALUE = 250
_COUNTERS = {"values": count_values, "messages": count_messages}
_Unparsed = dict[str, msgspec.Raw]

Screen = Callable[[Request, bytes], Awaitable[None]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., object])


@asynccontextmanager
async def received_body(
    request: Request, holding: Literal["values", "messages"]
) -> AsyncIterator[bytes]:
    """Until the block ends, memory is reserved to build each value, or each message, in it."""
    settings: Settings = request.app.state.settings
    declared_bytes = int(request.headers.get("content-length", 0))
    _require_size(declared_bytes, settings)
    chunks, start = request.stream(), b""
    async for chunk in chunks:
        if len(start := start + chunk) > SMALL_BODY_BYTES:
            break
    else:
        _counted(start, holding, settings)
        yield start
        return

    memory: BodyMemory = request.app.state.body_memory
    user = request.scope["caller"].user
    async with AsyncExitStack() as reserved:
        async with memory.arriving.reserve(user, declared_bytes or settings.max_body_mb * MB):
            body = await _read_rest(start, chunks, settings)
            count = await asyncio.to_thread(_counted, body, holding, settings)
            nbytes = len(body) * _MEMORY_PER_BYTE + count * _MEMORY_PER_VALUE
            await reserved.enter_async_context(memory.parsed.reserve(user, nbytes))
        yield body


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
            f"The body came at under {SLOWEST_BYTES_PER_SECOND // 1024} KB a second. Send it again."
        ) from None
    return bytes(body)


def _counted(body: bytes, holding: str, settings: Settings) -> int:
    limit = settings.max_json_values
    if (count := _COUNTERS[holding](body, limit)) > limit:
        raise TooLarge(
            f"The body has over {limit:,} JSON {holding}. Send fewer at a time, or raise "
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
    """One field's JSON, with nothing built. None unless `body` is an object that has it."""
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
    """Here and not in the models, so that lowering a limit cannot shut what is already stored."""
    if len(path) >= settings.max_json_depth:
        raise _too_deep(settings)
    if len(node) > settings.max_list_length:
        raise Invalid.at(
            _field(path),
            f"This has {len(node):,} items, and the most is {settings.max_list_length:,}. "
            "Send fewer, or raise HEADRACE_MAX_LIST_LENGTH.",
        )
    if isinstance(node, dict) and max(map(len, node), default=0) > MAX_KEY_LENGTH:
        raise Invalid.at(_field(path), f"A key may have {MAX_KEY_LENGTH:,} characters at most.")
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if child and isinstance(child, dict | list):
            _require_within_limits(child, (*path, key), settings)


def _field(path: tuple[str | int, ...]) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return field.removeprefix(".") or "body"


def _too_deep(settings: Settings) -> Invalid:
    return Invalid.at(
        "body",
        f"JSON may nest {settings.max_json_depth} levels deep. "
        "Flatten it, or raise HEADRACE_MAX_JSON_DEPTH.",
    )


def screened_by(screen: Screen) -> Callable[[Endpoint], Endpoint]:
    """`screen` sees a large body before it is parsed, and may refuse it."""

    def mark(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["screen"] = screen
        return endpoint

    return mark


class JsonRoute(APIRoute):
    """Takes a body as JSON whatever its Content-Type says, as `curl -d` calls it a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        annotation = self.body_field.field_info.rebuild_annotation()
        adapter = functools.cache(lambda: TypeAdapter[Any](annotation))
        screen: Screen | None = getattr(self.endpoint, "screen", None)

        def read(body: bytes, settings: Settings) -> Any:
            parsed = parse_json(body, settings) if body else None
            if not has_many_values(parsed):
                return parsed
            # FastAPI would collect every mistake. It takes a finished model as it is.
            checked = validated(adapter(), parsed)
            return checked if isinstance(checked, Model) else parsed

        async def handle_parsed(request: Request) -> Response:
            settings = request.app.state.settings
            async with received_body(request, "values") as body:
                if len(body) <= SMALL_BODY_BYTES:
                    parsed = read(body, settings)
                else:
                    if screen:
                        await screen(request, body)
                    parsed = await _in_turn(request, lambda: read(body, settings))
                return await handle(_ParsedRequest(request, body, parsed))

        return handle_parsed


async def _in_turn(request: Request, parse: Callable[[], Any]) -> Any:
    """Each thread that parses slows the event loop, and more of them finish no sooner."""
    with on_behalf_of(request.scope["caller"].user):
        async with request.app.state.parsing_turns.take():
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
