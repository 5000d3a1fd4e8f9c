"""Pages that are limited in bytes as well as in items."""

from collections.abc import Iterable

from pydantic_core import to_json
from starlette.responses import Response

from headrace_shared.core.settings import MB

PAGE_BYTES = 4 * MB


def count_that_fit(sizes: Iterable[int], cap_bytes: int = PAGE_BYTES) -> int:
    """How many leading items fit. The first always counts, or paging would get stuck on it."""
    count = total_bytes = 0
    for size in sizes:
        total_bytes += size
        if count and total_bytes > cap_bytes:
            break
        count += 1
    return count


def page_reply(items: Iterable[bytes], next_cursor: str | None) -> Response:
    """A `Page` of items already encoded as JSON, which uses far less memory than objects."""
    body = b'{"items":[%b],"next":%b}' % (b",".join(items), to_json(next_cursor))
    return Response(body, media_type="application/json")
