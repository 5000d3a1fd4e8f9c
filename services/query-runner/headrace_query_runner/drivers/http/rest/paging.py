"""The ways to page a REST API: each gives the request that follows a page."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.documents.paths import ABSENT, value_at
from headrace_query_runner.drivers.documents.queries import text_of
from headrace_query_runner.drivers.http.client import linked
from headrace_query_runner.drivers.http.replies import Reply, Request
from headrace_query_runner.drivers.values.python_values import json_of
from headrace_shared.models.base import Model, ShortText


@dataclass(frozen=True)
class Page:
    first_request: Request
    first_body: Any
    reply: Reply
    document: Any
    row_count: int
    rows_so_far: int
    pages_so_far: int

    def next_in_header(self) -> str | None:
        links = self.reply.head.links.values()
        return next((x["url"] for x in links if "next" in x.get("rel", "").lower().split()), None)


class NoPaging(Model):
    """One request, whatever its reply says."""

    type: Literal["none"]

    def next_request(self, page: Page) -> Request | None:
        return None


class LinkPaging(Model):
    """Each reply names the URL of the next."""

    type: Literal["link"]
    next_path: ShortText | None = None
    """Where the reply has it: `links.next`. By default, in the `Link` header."""

    def next_request(self, page: Page) -> Request | None:
        link = _marker(page, self.next_path) if self.next_path else page.next_in_header()
        request = page.reply.request
        return replace(request, url=linked(request.url, str(link))) if link else None


class _ByParameter(Model):
    parameter: ShortText
    """What the API calls it."""
    in_body: bool = False
    """Send it as a key of the JSON body, and not in the query string."""

    def request_with(self, request: Request, body: Any, value: object) -> Request:
        if self.in_body:
            return replace(request, body=json_of(body | {self.parameter: value}))
        return replace(request, url=request.url.copy_set_param(self.parameter, text_of(value)))


class CursorPaging(_ByParameter):
    """Each reply holds a value to send with the next request."""

    type: Literal["cursor"]
    next_path: ShortText
    """Where the reply has it: `meta.next_cursor`, or `data.-1.id` for the last row's id."""
    has_more_path: ShortText | None = None
    """Where the reply says whether there is more, if the last page has a cursor too."""

    def next_request(self, page: Page) -> Request | None:
        has_more = value_at(page.document, self.has_more_path) if self.has_more_path else None
        if has_more is ABSENT and page.pages_so_far == 1:
            raise HostError("paging_failed", "The reply has nothing at `has_more_path`. Check it.")
        if has_more is False:
            return None
        cursor = _marker(page, self.next_path)
        if cursor is not None:
            return self.request_with(page.first_request, page.first_body, cursor)
        if has_more is True:
            cause = "The reply says that there is more, but has no cursor. Check `next_path`."
            raise HostError("paging_failed", cause)
        return None


class CountedPaging(_ByParameter):
    """By rows so far, or by page number. It ends at an empty page: an API may cap a page's size."""

    type: Literal["offset", "page"]
    start: int | None = Field(None, ge=0)
    """The first request's value. By default 0 for an offset, and 1 for a page."""

    @property
    def first(self) -> int:
        return int(self.type == "page") if self.start is None else self.start

    def next_request(self, page: Page) -> Request | None:
        if not page.row_count:
            return None
        passed = page.pages_so_far if self.type == "page" else page.rows_so_far
        return self.request_with(page.first_request, page.first_body, self.first + passed)


Paging = Annotated[
    LinkPaging | CursorPaging | CountedPaging | NoPaging, Field(discriminator="type")
]


def _marker(page: Page, path: str) -> object:
    """None on the last page."""
    value = value_at(page.document, path)
    if isinstance(value, dict | list) or value is True:
        raise HostError("paging_failed", "`next_path` must lead to text or a number. Check it.")
    return None if value is ABSENT or value is False or value == "" else value
