"""A REST query, and its values as parts of a URL, a header or a body."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal, Self
from urllib.parse import quote, unquote, urlencode

import httpx
from pydantic import Field, model_validator

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.documents.queries import Columns, Filler, text_of
from headrace_query_runner.drivers.http.base_url import path_within
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.http.rest.paging import LinkPaging, Paging
from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Model, ScalarOrList, ShortText
from headrace_shared.models.connections.web import HeaderName, RestConnection
from headrace_shared.models.sources.parameters import PLACEHOLDER

_PRINTABLE = re.compile(r"[ -~]*")


class RestQuery(Model):
    path: str = Field("", max_length=8192)
    """From the connection's base URL on: `orders/{{ id }}`."""
    method: Literal["GET", "POST"] = "GET"
    """POST only where the connection's `post_paths` allow it."""
    params: dict[ShortText, ScalarOrList] = {}
    """The query string. A list repeats its key, and a null leaves it out."""
    headers: dict[HeaderName, str] = Field({}, max_length=100)
    body: dict[str, Any] | list[Any] | None = None
    """For a POST, as JSON."""
    rows_path: str = Field("", max_length=1024)
    """Where the rows are in the reply: `data.orders`. By default, the reply is the rows."""
    columns: Columns = None
    paging: Paging = LinkPaging(type="link")
    total_path: ShortText | Literal[False] | None = None
    """Where the reply counts all the rows: `meta.found`. Fewer make the run truncated. By default,
    a well-known place. False for a reply whose total counts something else."""

    @model_validator(mode="after")
    def _has_a_body_only_to_post(self) -> Self:
        if self.body is not None and self.method != "POST":
            raise ValueError("A `body` needs the `method` POST")
        if getattr(self.paging, "in_body", False) and not isinstance(self.body, dict):
            raise ValueError("`paging.in_body` needs a `body` that is an object")
        return self


def filled_path(query: RestQuery, filler: Filler) -> str:
    """With the query string, and encoded."""
    path, _, search = query.path.partition("?")
    if "://" in path or "#" in query.path:
        raise Invalid.at("query.path", "Give only what follows the base URL, and no '#'.")
    segments = [_segment(each, filler) for each in path.split("/")]
    searches = [
        filler.text(search, "path", _encoded),
        urlencode(list(_pairs(query, filler)), quote_via=quote),
    ]
    search = "&".join(filter(None, searches))
    return "/".join(segments) + (search and f"?{search}")


def filled_headers(query: RestQuery, filler: Filler) -> dict[str, str]:
    headers = {}
    for name, template in query.headers.items():
        field = f"headers.{name}"
        if name.lower() in ("authorization", "cookie"):
            advice = "A query is not secret. An admin can give it as the connection's `token`."
            raise Invalid.at(f"query.{field}", advice)
        headers[name] = filler.text(template, field).strip(" ")
        if not _PRINTABLE.fullmatch(headers[name]):
            raise Invalid.at(f"query.{field}", "A header is one line of printable ASCII.")
    return headers


def check_only_reads(connection: RestConnection, request: Request) -> None:
    path = unquote(path_within(httpx.URL(connection.url), request.url) or "")
    if "_method" in request.url.params:
        raise HostError("not_read_only", "`_method` would change the request's method. Remove it.")
    if request.method == "POST" and not any(_matches(path, each) for each in connection.post_paths):
        raise HostError(
            "not_read_only",
            "A query only reads, and a POST may write. If it only reads at this path, an admin can "
            "add the path to the connection's `post_paths`.",
        )


def _matches(path: str, pattern: str) -> bool:
    segments, globs = path.strip("/").split("/"), pattern.strip("/").split("/")
    return len(segments) == len(globs) and all(map(fnmatchcase, segments, globs))


def _segment(template: str, filler: Filler) -> str:
    segment = filler.text(template, "path", _encoded)
    if segment in ("", ".", "..") and PLACEHOLDER.search(template):
        advice = "would name another path. Give it a value that is not empty, '.' or '..'"
        raise Invalid.at("query.path", f"{template} {advice}.")
    return segment


def _pairs(query: RestQuery, filler: Filler) -> Iterator[tuple[str, str]]:
    for key, value in filler.document(query.params, "params", joins=True).items():
        if value == ():
            advice = "An empty list would drop this filter. Give it a value, or null to mean that."
            raise Invalid.at(f"query.params.{key}", advice)
        for item in value if isinstance(value, list) else [value]:
            items = item if isinstance(item, tuple) else [item]
            yield from ((key, text_of(each)) for each in items if each is not None)


def _encoded(text: str) -> str:
    return quote(text, safe="")
