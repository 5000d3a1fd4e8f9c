"""Asking a REST API for every page."""

import functools
from collections.abc import Mapping
from itertools import count
from typing import Any

import httpx

from headrace_query_runner.drivers.base import DriverMetadata, HostError, RowSink
from headrace_query_runner.drivers.documents.queries import Filler, filled_of, parsed
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.http.api_session import ApiSession
from headrace_query_runner.drivers.http.base_url import path_within, under
from headrace_query_runner.drivers.http.client import Errand
from headrace_query_runner.drivers.http.driver import WebDriver
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.http.rest.completeness import PageAudit
from headrace_query_runner.drivers.http.rest.paging import CountedPaging, Page
from headrace_query_runner.drivers.http.rest.query import (
    RestQuery,
    check_only_reads,
    filled_headers,
    filled_path,
)
from headrace_query_runner.drivers.values.python_values import json_of
from headrace_query_runner.drivers.values.time_zones import with_offsets
from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.web import RestConnection


class RestSession(ApiSession[RestConnection]):
    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query = filled_of(statement, RestQuery)
        check = functools.partial(check_only_reads, self.connection)
        errand = self.errand(sink, timeout_seconds, check)
        rows, audit = DocumentRows(sink, query.columns, "value"), PageAudit(query)
        first = request = _first_request(self.connection, query)
        asked, last_rows, rows_so_far = set(), None, 0
        for number in count(1):
            asked.add((request.url, request.body))
            reply = await self.client.send(request, errand)
            if not reply.head.is_success:
                raise self.failure(reply)
            document = await reply.json()
            if reply.status == httpx.codes.ACCEPTED and not document:
                raise HostError("not_ready", "The API answered 202, with no rows yet. Try again.")
            found = await self.rows_without_credential(reply, query.rows_path, document, rows)
            if isinstance(query.paging, CountedPaging) and found == last_rows:
                raise _going_in_circles()
            await rows.add(found, len(reply.body))
            last_rows, rows_so_far = found, rows_so_far + len(found)
            page = Page(first, query.body, reply, document, len(found), rows_so_far, number)
            audit.add(page)
            if (following := query.paging.next_request(page)) is None:
                break
            if (following.url, following.body) in asked:
                if not found:  # a feed that has nothing new yet
                    break
                raise _going_in_circles()
            request = following
        sink.notify(*audit.notices(page, is_caught_up=following is not None))
        await rows.finish()

    async def ping(self) -> None:
        path = self.connection.probe_path
        try:
            url = self.client.url(path or "")
        except httpx.InvalidURL:
            raise HostError("query_failed", "`probe_path` is not a path. Correct it.") from None
        reply = await self.client.send(Request("GET", url), Errand(retried_statuses=()))
        # Many APIs have nothing at their base URL.
        if not (reply.head.is_success or (not path and reply.status in (400, 404, 405))):
            raise self.failure(reply)


class RestDriver(WebDriver[RestConnection]):
    metadata = DriverMetadata(
        "REST API",
        "services",
        "server",
        limits=(
            "Replies must be JSON, in which dates are text.",
            "It logs in with a fixed token or password, and renews no OAuth token.",
        ),
    )
    query_model = RestQuery
    session_kind = RestSession

    def prepare(
        self,
        connection: RestConnection,
        query: str | Mapping[str, Any],
        values: Mapping[str, Value],
    ) -> Statement:
        given = parsed(RestQuery, query)
        filler = Filler(with_offsets(values, connection.named_time_zone))
        statement = filler.statement(
            given,
            path=filled_path(given, filler),
            params={},
            headers=filled_headers(given, filler),
            body=filler.document(given.body, "body", joins=True),
        )
        try:
            request = _first_request(connection, statement.filled)
            if path_within(httpx.URL(connection.url), request.url) is None:
                cause = "It leads outside the connection's base URL. Remove the '..'."
                raise HostError("outside_base_url", cause)
            check_only_reads(connection, request)
        except httpx.InvalidURL as error:
            raise Invalid.at("query.path", f"It does not make a URL: {error}") from None
        except HostError as error:
            raise Invalid.at("query.path", error.detail, code=error.code) from None
        return statement


def _first_request(connection: RestConnection, query: RestQuery) -> Request:
    body = None if query.body is None else json_of(query.body)
    url = under(httpx.URL(connection.url), query.path)
    request = Request(query.method, url, query.headers, body)
    if isinstance(query.paging, CountedPaging):
        return query.paging.request_with(request, query.body, query.paging.first)
    return request


def _going_in_circles() -> HostError:
    return HostError(
        "paging_failed", "The API gave the same page again. Check the names in `paging`."
    )
