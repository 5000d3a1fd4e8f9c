"""Pages that are bounded in bytes, and not only in items."""

from collections.abc import Iterable

from pydantic_core import to_json
from starlette.responses import Response

from headrace_shared.core.settings import MB

PAGE_BYTES = 4 * MB


def count_that_fit(sizes: Iterable[int], cap_bytes: int = PAGE_BYTES) -> int:
    """How many of the leading items. The first always does, or paging would stop at it."""
    count = total_bytes = 0
    for size in sizes:
        total_bytes += size
        if count and total_bytes > cap_bytes:
            break
        count += 1
    return count


def page_reply(items: Iterable[bytes], next_cursor: str | None) -> Response:
    """A `Page` of items that are JSON already, which takes a fraction of their objects' memory."""
    body = b'{"items":[%b],"next":%b}' % (b",".join(items), to_json(next_cursor))
    return Response(body, media_type="application/json")
