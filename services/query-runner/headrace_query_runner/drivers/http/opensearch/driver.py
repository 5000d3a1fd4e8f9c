"""The OpenSearch and Elasticsearch drivers. A query can only search."""

import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from headrace_query_runner.drivers.base import DriverMetadata, HostError, Query, RowSink, Values
from headrace_query_runner.drivers.documents.paths import value_at
from headrace_query_runner.drivers.documents.queries import (
    Columns,
    Filler,
    notices_of,
    parsed,
    query_of,
)
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.http.client import RequestContext
from headrace_query_runner.drivers.http.driver import WebDriver, WebSession
from headrace_query_runner.drivers.http.opensearch.accuracy import accuracy_notices, fields_read
from headrace_query_runner.drivers.http.opensearch.buckets import (
    bucket_rows,
    has_buckets,
    next_page,
)
from headrace_query_runner.drivers.http.opensearch.time_zones import with_time_zone
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.values.python_values import json_of
from headrace_query_runner.query.zone_names import is_utc
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.connections.web import OpenSearchConnection
from headrace_shared.models.results import Column, ColumnType, TableSchema
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.statements import Statement

HITS_AT_A_TIME = 2000
SCROLL_KEPT = "2m"

_WIDENS_AN_INDEX = re.compile(r"[*,:<]|^[-_.]|^$")
_BACKING_INDEX = re.compile(r"^\.ds-(.+?)(?:-\d{4}\.\d\d\.\d\d)?-\d{6}$")
_UNINDEXED = "headrace_unindexed"
_READ_AS_CODE = {"script", "query_string", "wrapper"} | {
    f"{step}_script" for step in ("init", "map", "combine", "reduce", "minimum_should_match")
}
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("long", "integer", "short", "byte", "unsigned_long"), "integer"),
    **dict.fromkeys(("double", "float", "half_float", "scaled_float"), "float"),
    **dict.fromkeys(("object", "nested", "flat_object", "flattened"), "json"),
    "boolean": "boolean",
}
_ENDED_EARLY = Notice(
    Code.MORE_PAGES,
    "The server ended the search early. Check the index's search pipeline for `terminate_after`.",
)
_NOT_STORED = Notice(
    Code.VALUES_LOST,
    "An index does not store `_source`, so its documents have only `_id`. Use `aggs` on it.",
)
_NOT_INDEXED = Notice(
    Code.VALUES_LOST,
    "The aggregations miss some values that the server did not index, because of `ignore_above` "
    "or `ignore_malformed`. Read the documents, and aggregate them with `summarise`.",
)


class SearchQuery(Model):
    index: ShortText
    """An index, an alias or a pattern: `logs-*`."""
    query: dict[str, Any] = {}
    """In the query DSL. By default, every document."""
    sort: list[str | dict[str, Any]] = []
    size: int | str | None = None
    """Only so many documents. By default, all that match."""
    aggs: dict[str, dict[str, Any]] = {}
    """With aggregations, the rows are their buckets and not the documents."""
    columns: Columns = None


class SearchSession(WebSession[OpenSearchConnection]):
    _scroll_id: str | None = None
    _context = RequestContext()

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        """The server stops a search whose connection closes."""
        query = query_of(statement, SearchQuery)
        self._context = RequestContext(time.monotonic() + timeout_seconds)
        rows = DocumentRows(sink, query.columns, "doc_count" if query.aggs else "_id")
        sink.notify(*notices_of(statement))
        await (self._buckets if query.aggs else self._hits)(query, rows, sink)
        await rows.finish()

    async def ping(self) -> None:
        try:
            info, _ = await self._request("GET", "")
        except HostError as error:
            if error.code not in ("permission_denied", "query_failed"):
                raise
            # The root needs a right on the cluster, which a user who only searches lacks.
            info, _ = await self._request("GET", "headrace-probe-*/_search", size="0")
        if not info.keys() & {"version", "hits"}:
            raise failures.wrong_protocol("OpenSearch")

    async def tables(self) -> list[TableSchema]:
        indices, _ = await self._request("GET", "_mapping")
        # A data stream has the columns of its newest index.
        tables = {_BACKING_INDEX.sub(r"\1", name): indices[name] for name in sorted(indices)}
        return [
            TableSchema(name=name, columns=[Column(name="_id", type="text"), *_columns(index)])
            for name, index in sorted(tables.items())
            if not name.startswith(".")
        ]

    async def reset(self) -> None:
        scroll_id, self._scroll_id, self._context = self._scroll_id, None, RequestContext()
        if scroll_id:
            body = json_of({"scroll_id": [scroll_id]})
            await self.client.send(Request("DELETE", self.client.url("_search/scroll"), body=body))

    async def close(self) -> None:
        try:
            await self.reset()
        finally:
            await super().close()

    async def _hits(self, query: SearchQuery, rows: DocumentRows, sink: RowSink) -> None:
        left = min(sink.rows_wanted, sys.maxsize if query.size is None else int(query.size))
        size = min(left, HITS_AT_A_TIME)
        scroll = {"scroll": SCROLL_KEPT} if left > size else {}
        body = {"size": size, "sort": query.sort or ["_doc"]}
        if query.size is not None and not query.sort:
            del body["sort"]  # the best matches
        answer, nbytes = await self._search(query, body, **scroll)
        if answer.get("terminated_early"):
            sink.notify(_ENDED_EARLY)
        while hits := answer["hits"]["hits"][:left]:
            if query.columns != ["_id"] and any("_source" not in hit for hit in hits):
                sink.notify(_NOT_STORED)
            await rows.add([{"_id": x["_id"], **x.get("_source", {})} for x in hits], nbytes)
            if not (left := left - len(hits)) or not scroll:
                return
            more = {"scroll_id": self._scroll_id, **scroll}
            answer, nbytes = await self._request("POST", "_search/scroll", more)

    async def _buckets(self, query: SearchQuery, rows: DocumentRows, sink: RowSink) -> None:
        aggs: dict[str, Any] | None = query.aggs
        fields = sorted(set(fields_read(aggs)))
        unindexed = {_UNINDEXED: {"filter": {"terms": {"_ignored": fields}}}} if fields else {}
        while aggs:
            answer, nbytes = await self._search(query, {"size": 0, "aggs": aggs | unindexed})
            answers, unindexed = answer.get("aggregations") or {}, {}
            if answers.pop(_UNINDEXED, {}).get("doc_count"):
                sink.notify(_NOT_INDEXED)
            if (
                aggs is query.aggs
                and answer.get("terminated_early")
                and await self._ended_early(query)
            ):
                sink.notify(_ENDED_EARLY)
            # A later page with no buckets would still give a row for the aggregation around them.
            if answers and (aggs is query.aggs or has_buckets(aggs, answers)):
                rows.notify(*accuracy_notices(aggs, answers))
                await rows.add(list(bucket_rows(aggs, answers)), nbytes)
            aggs = next_page(aggs, answers)

    async def _ended_early(self, query: SearchQuery) -> bool:
        """A search for no hits also says `terminated_early` when it merely stops counting them.

        So this asks for one hit, and for a count that visits every match.
        """
        count: dict[str, Any] = {"all": {"filter": {"match_all": {}}}}
        answer, _ = await self._search(query, {"size": 1, "_source": False, "aggs": count})
        return bool(answer.get("terminated_early"))

    async def _search(self, query: SearchQuery, body: dict[str, Any], **options: str) -> Any:
        body["query"] = query.query or {"match_all": {}}
        path = f"{quote(query.index, safe='*,')}/_search"
        strict = {"allow_partial_search_results": "false", "allow_no_indices": "false"}
        return await self._request("POST", path, body, **strict, **options)

    async def _request(self, method: str, path: str, body: object = None, **options: str) -> Any:
        """The answer, and its size in bytes."""
        content = None if body is None else json_of(body)
        request = Request(method, self.client.url(path, **options), body=content)
        reply = await self.client.send(request, self._context)
        if reply.status in (400, 404, 500) and reply.body.startswith(b'{"error":{'):
            reason = _reason((await reply.json())["error"])
            raise HostError("query_failed", f"The server said: {self.redactor.text(reason)}")
        if not reply.head.is_success:
            raise self.failure(reply)
        if not isinstance(answer := await reply.json(), dict):
            raise failures.wrong_protocol("OpenSearch")
        if body is not None:
            self._scroll_id = answer.get("_scroll_id", self._scroll_id)
            _check_complete(answer)
        return answer, len(reply.body)


class OpenSearchDriver(WebDriver[OpenSearchConnection]):
    metadata = DriverMetadata(
        "OpenSearch",
        "not_relational",
        "server",
        limits=("Values arrive as the documents hold them, so dates are text or numbers.",),
    )
    query_model = SearchQuery
    session_class = SearchSession

    def prepare(self, connection: OpenSearchConnection, query: Query, values: Values) -> Statement:
        given, filler = parsed(SearchQuery, query), Filler(values)
        index = filler.text(given.index, "index", _within_one_index)
        if "/" in index or not index.strip("."):
            raise Invalid.at("query.index", "Give the name of an index, and no path.")
        _refuse_values_in_code([given.query, given.sort, given.aggs])
        parts = {x: filler.document(getattr(given, x), x) for x in ("query", "sort", "aggs")}
        notices: list[Notice] = []
        if (zone := connection.named_time_zone) and not is_utc(zone):
            parts, notices = with_time_zone(parts, zone)
        size = filler.count(given.size, "size")
        return filler.statement(given, notices, index=index, size=size, **parts)


class ElasticsearchDriver(OpenSearchDriver):
    metadata = replace(
        OpenSearchDriver.metadata,
        name="Elasticsearch",
        verified="engine",
        runs_on="opensearch",
        limits=(
            *OpenSearchDriver.metadata.limits,
            "It was tested on the core of Elasticsearch 8.19, which lacks scripts and some "
            "aggregations. Those, timeouts and cancelling were tested on OpenSearch.",
            "It takes the query DSL, not ES|QL, and needs the scroll API.",
        ),
    )


def _within_one_index(text: str) -> str:
    if _WIDENS_AN_INDEX.search(text):
        advice = "It cannot be empty, hold one of * , : < or start with one of - _ ."
        raise Invalid.at("query.index", f"A value here could name other indices. {advice}")
    return text


def _refuse_values_in_code(templates: list[Any]) -> None:
    while templates:
        node = templates.pop()
        if isinstance(node, list):
            templates += node
        elif isinstance(node, dict):
            templates += node.values()
            for key, item in node.items():
                if key in _READ_AS_CODE and _code_has_placeholder(item):
                    advice = "Pass it in a script's `params`, or to `match` or `term`."
                    raise Invalid.at("query", f"`{key}` would read a parameter as code. {advice}")


def _code_has_placeholder(item: object) -> bool:
    texts = [item.get("source"), item.get("query")] if isinstance(item, dict) else [item]
    return any(isinstance(text, str) and PLACEHOLDER.search(text) for text in texts)


def _reason(error: Mapping[str, Any]) -> str:
    paths = ("root_cause.0.reason", "caused_by.reason", "reason", "type")
    reason = next((x for path in paths if isinstance(x := value_at(error, path), str) and x), "")
    index = error.get("index")  # of a closed one, it says only "closed"
    return f"{reason} [{index}]" if index and index not in reason else reason


def _check_complete(answer: Mapping[str, Any]) -> None:
    if "hits" not in answer:
        raise failures.wrong_protocol("OpenSearch")
    shards, clusters = answer.get("_shards", {}), answer.get("_clusters", {})
    # A shard that is not there at all is counted neither as successful nor as failed.
    lacks_shards = shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0)
    lacks_clusters = any(map(clusters.get, ("skipped", "partial", "failed")))
    if answer.get("timed_out") or lacks_shards or lacks_clusters:
        raise HostError(
            "query_failed", "Some shards or clusters gave no answer. Check the cluster's health."
        )


def _columns(index: Mapping[str, Any]) -> Iterator[Column]:
    for name, field in index["mappings"].get("properties", {}).items():
        yield Column(name=name, type=_TYPES.get(field.get("type", "object"), "text"))
