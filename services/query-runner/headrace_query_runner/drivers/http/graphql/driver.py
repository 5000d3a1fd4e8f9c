"""The GraphQL driver. It reads every page, sends values as variables, and refuses mutations."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from headrace_query_runner.drivers.base import DriverMetadata, HostError, Query, RowSink, Values
from headrace_query_runner.drivers.documents.paths import listing_at, rows_at
from headrace_query_runner.drivers.documents.queries import Columns, Filler, parsed, query_of
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.documents.totals import TotalsCheck
from headrace_query_runner.drivers.http.client import QUOTED_CHARACTERS, RequestContext
from headrace_query_runner.drivers.http.driver import ApiSession, WebDriver
from headrace_query_runner.drivers.http.graphql.paging import (
    default_rows_path,
    has_unread_rows,
    may_have_more,
    next_cursor,
    paged_connection,
    unfinished_paths,
)
from headrace_query_runner.drivers.http.replies import Reply, Request
from headrace_query_runner.drivers.values.python_values import json_of
from headrace_query_runner.drivers.values.time_zones import with_offsets
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.base import Identifier, Model
from headrace_shared.models.connections.web import GraphqlConnection
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.models.sources.source import MAX_SQL_LENGTH
from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.read_only_guard import refusal

_TOKEN = re.compile(
    r'"""(?:\\"""|(?!""").)*+(?:""")?|"(?:[^"\\\r\n]++|\\.)*+"?|#[^\r\n]*+|[{}()]|\w++', re.DOTALL
)
_HAS_MORE = "A list in the reply has more items. Set `cursor_variable`, or raise `first`."
_INNER_HAS_MORE = "A list in column '{column}' has more items. Raise its `first`."


class GraphqlQuery(Model):
    document: str = Field(min_length=1, max_length=MAX_SQL_LENGTH)
    """The query, in GraphQL."""
    variables: dict[str, Any] = {}
    """Parameters go here: `{"day": "{{ day }}"}`."""
    operation_name: Identifier | None = None
    """Which query to run, where the document has several."""
    rows_path: str | None = Field(None, max_length=1024)
    """Where the rows are under `data`: `orders.edges.node`. By default, the first list or the
    first object with several fields."""
    columns: Columns = None
    cursor_variable: Identifier | None = None
    """Reads every page: this variable gets `pageInfo.endCursor` while `hasNextPage` is true."""


class GraphqlSession(ApiSession[GraphqlConnection]):
    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query = query_of(statement, GraphqlQuery)
        context = self.context(sink, timeout_seconds)
        rows = DocumentRows(sink, query.columns, "value")
        variables, cursors = dict(query.variables), set()
        totals, has_more = TotalsCheck(), False
        while True:
            body = {"query": query.document, "variables": variables}
            named = {"operationName": query.operation_name} if query.operation_name else {}
            reply = await self._post(body | named, context)
            data = await self._data(reply)
            path = default_rows_path(data) if query.rows_path is None else query.rows_path
            in_reply = f"data.{path}".removesuffix(".")
            found = await self.rows_without_credential(reply, in_reply, {"data": data}, rows)
            paged = paged_connection(data, path) if query.cursor_variable else None
            if may_have_more(reply.body, paged):
                has_more |= has_unread_rows(data, path, paged)
                inner = await asyncio.to_thread(list, unfinished_paths(rows_at(data, path), paged))
                rows.notify(*(Notice(Code.VALUE_CUT, _INNER_HAS_MORE, each) for each in inner))
            await rows.add(found, len(reply.body))
            totals.add(listing_at(data, path), len(found))
            if (cursor := next_cursor(paged)) is None:
                break
            if cursor in cursors:
                advice = "Pass `cursor_variable` to the field's `after`."
                raise HostError("paging_failed", f"The API gave the same page again. {advice}")
            cursors.add(cursor)
            variables[str(query.cursor_variable)] = cursor
        starts_later = query.variables.get(query.cursor_variable or "") is not None
        if has_more:
            sink.notify(Notice(Code.MORE_PAGES, _HAS_MORE))
        elif not starts_later and (shortfall := totals.shortfall()):
            advice = "Narrow the query. If that number counts something else, give it an alias."
            sink.notify(Notice(Code.MORE_PAGES, f"{shortfall} {advice}"))
        await rows.finish()

    async def ping(self) -> None:
        await self._data(
            await self._post({"query": "{ __typename }"}, RequestContext(retried_statuses=()))
        )

    async def _post(self, body: Mapping[str, Any], context: RequestContext) -> Reply:
        request = Request("POST", self.client.base_url, body=json_of(body))
        reply = await self.client.send(request, context)
        if not reply.head.is_success:
            raise self.failure(reply)
        return reply

    async def _data(self, reply: Reply) -> Any:
        """Any error fails the query: the data then has nulls that look like real values."""
        document = await reply.json()
        if not isinstance(document, dict) or not document.keys() & {"data", "errors"}:
            raise HostError("unexpected_reply", "The reply is not GraphQL's. Check the URL.")
        if document.get("errors"):
            errors = rows_at(document, "errors")
            reason = " ".join(
                str(x.get("message", x) if isinstance(x, dict) else x) for x in errors
            )
            reason = self.redactor.text(reason)[:QUOTED_CHARACTERS]
            raise HostError("query_failed", f"The API said: {reason}")
        return document.get("data")


class GraphqlDriver(WebDriver[GraphqlConnection]):
    metadata = DriverMetadata(
        "GraphQL API",
        "services",
        "server",
        limits=("It pages by `pageInfo` only, and only the list that holds the rows.",),
    )
    query_model = GraphqlQuery
    session_class = GraphqlSession

    def prepare(self, connection: GraphqlConnection, query: Query, values: Values) -> Statement:
        given = parsed(GraphqlQuery, {"document": query} if isinstance(query, str) else query)
        if found := PLACEHOLDER.search(given.document):
            advice = f'Declare a GraphQL variable, and set it to "{found[0]}" in `variables`.'
            raise Invalid.at("query.document", f"A parameter is not allowed here. {advice}")
        _check_only_queries(given.document)
        filler = Filler(with_offsets(values, connection.named_time_zone))
        variables = filler.document(given.variables, "variables", joins=True)
        return filler.statement(given, variables=variables)


def _check_only_queries(document: str) -> None:
    depth = 0
    for token in _TOKEN.findall(document):
        depth += (token in "{(") - (token in "})")
        if depth <= 0 and token in ("mutation", "subscription"):
            raise refusal(f"A query only reads. Remove the {token}.")
