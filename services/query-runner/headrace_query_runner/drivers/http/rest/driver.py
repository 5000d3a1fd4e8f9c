"""The REST driver, which reads every page."""

import functools
from dataclasses import replace
from itertools import count

import httpx

from headrace_query_runner.drivers.base import DriverMetadata, HostError, Query, RowSink, Values
from headrace_query_runner.drivers.documents.queries import Filler, parsed, query_of
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.http.base_url import path_within, under
from headrace_query_runner.drivers.http.client import RequestContext
from headrace_query_runner.drivers.http.driver import ApiSession, WebDriver
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.http.rest.completeness import CompletenessCheck
from headrace_query_runner.drivers.http.rest.paging import CountedPaging, Page
from headrace_query_runner.drivers.http.rest.query import (
    RestQuery,
    check_only_reads,
    filled_headers,
    filled_path,
)
from headrace_query_runner.drivers.values.python_values import json_of
from headrace_query_runner.drivers.values.time_zones import with_offsets
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.web import RestConnection
from headrace_shared.sql.binding.statements import Statement


class RestSession(ApiSession[RestConnection]):
    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query = query_of(statement, RestQuery)
        check = functools.partial(check_only_reads, self.connection)
        context = replace(self.context(sink, timeout_seconds), check=check)
        rows, completeness = DocumentRows(sink, query.columns, "value"), CompletenessCheck(query)
        first = request = _first_request(self.connection, query)
        asked, last_rows, rows_so_far = set(), None, 0
        for number in count(1):
            asked.add((request.url, request.body))
            reply = await self.client.send(request, context)
            if not reply.head.is_success:
                raise self.failure(reply)
            document = await reply.json()
            if reply.status == httpx.codes.ACCEPTED and not document:
                raise HostError("not_ready", "The API answered 202, with no rows yet. Try again.")
            found = await self.rows_without_credential(reply, query.rows_path, document, rows)
            if isinstance(query.paging, CountedPaging) and found == last_rows:
                raise _repeated_page()
            await rows.add(found, len(reply.body))
            last_rows, rows_so_far = found, rows_so_far + len(found)
            page = Page(first, query.body, reply, document, len(found), rows_so_far, number)
            completeness.add(page)
            if (following := query.paging.next_request(page)) is None:
                break
            if (following.url, following.body) in asked:
                if not found:  # a feed that has nothing new yet
                    break
                raise _repeated_page()
            request = following
        sink.notify(*completeness.notices(page, is_caught_up=following is not None))
        await rows.finish()

    async def ping(self) -> None:
        path = self.connection.probe_path
        try:
            url = self.client.url(path or "")
        except httpx.InvalidURL:
            raise HostError("query_failed", "`probe_path` is not a path. Correct it.") from None
        reply = await self.client.send(Request("GET", url), RequestContext(retried_statuses=()))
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
    session_class = RestSession

    def prepare(self, connection: RestConnection, query: Query, values: Values) -> Statement:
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


def _repeated_page() -> HostError:
    return HostError(
        "paging_failed", "The API gave the same page again. Check the names in `paging`."
    )
