"""The limit on an uploaded file, which both the gateway and the query runner hold to."""

from starlette.requests import Request
from starlette.types import Message

from headrace_shared.core.errors import TooLarge
from headrace_shared.core.settings import MB

UPLOAD_PREFIX = "/v1/files/"


def within_upload_limit(request: Request, limit_mb: int) -> Request:
    """Raises `TooLarge` now if the declared length is over, or later as the body is read."""
    refusal = TooLarge(
        f"The file is over {limit_mb:,} MB. Copy it into the files folder directly, or raise "
        "HEADRACE_MAX_UPLOAD_MB."
    )
    if int(request.headers.get("content-length", 0)) > limit_mb * MB:
        raise refusal
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > limit_mb * MB:
            raise refusal
        return message

    return Request(request.scope, receive)
