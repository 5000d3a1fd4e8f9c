import pytest

from tests.query_runner.drivers.api_places import url_faults
from tests.query_runner.drivers.asking import Asker, types
from tests.query_runner.drivers.document_runs import (
    DAY,
    MIDNIGHT,
    TOKYO,
    assert_no_rows_pass_every_step,
    in_zone,
    reasons,
)
from tests.query_runner.drivers.subjects import ITEM_DOCUMENTS, ITEM_TYPES, Place, Subject
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.support.servers.opensearch import OpenSearch
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MANY = 4500
ALL = {"index": "items", "sort": ["id"], "columns": list(ITEM_TYPES)}
FIELDS = {"id": "long", "name": "keyword", "price": "double", "day": "date"}
BUSY = "double x = 0; for (int i = 0; i < 900000; i++) { x += i } return x < doc['n'].value"


def with_sales(server):
    sales = [{"n": n, "shop": n % 20, "odd": n % 2} for n in range(MANY)]
    server.load("sales", sales, settings={"number_of_shards": 2})
    return server


@pytest.fixture(scope="module")
def opensearch():
    with OpenSearch() as server:
        yield with_sales(server)


def open_place(fixtures):
    server = fixtures("opensearch")
    items = [x | {"price": x["price"] and float(x["price"])} for x in ITEM_DOCUMENTS]
    server.load(
        "items", items, mappings={"properties": {k: {"type": v} for k, v in FIELDS.items()}}
    )

    def running():
        tasks = server.ask("GET", "/_tasks?actions=*/search&group_by=none").json()["tasks"]
        return sum(not task["cancelled"] for task in tasks)

    return Place(
        connection=server.connection(),
        add_item=lambda id: server.add("items", [{"id": id}], first_id=id),
        faults=url_faults(),
        slow_queries=running,
    )


@pytest.fixture
def own_place(request):
    """An index has no database around it, so the shared one is made anew afterwards."""
    yield open_place(request.getfixturevalue)
    open_place(request.getfixturevalue)


SUBJECTS = {
    "opensearch": Subject(
        open_place,
        slow={"index": "sales", "query": {"script": {"script": BUSY}}},
        everything=ALL,
        by_name=ALL | {"query": {"term": {"name": "{{ name }}"}}, "columns": ["id"]},
        by_ids=ALL | {"query": {"terms": {"id": "{{ ids }}"}}},
        wrong={"index": "nonsense"},
        writes=({"index": "items/_delete_by_query?"}, {"index": "items/_doc"}, {"index": "_bulk"}),
        speaks_sql=False,
        item_types=ITEM_TYPES | {"price": "float", "day": "text"},
        own_columns={"_id": "text"},
        gaps={"test_no_rows_still_have_their_columns": "Types are those of the documents' values"},
    )
}


@pytest.fixture
def search(headrace, opensearch):
    return Asker(headrace, opensearch.connection())


def test_it_scrolls_through_every_hit_and_leaves_no_scroll_open(search, opensearch):
    def open_scrolls():
        (node,) = opensearch.ask("GET", "/_nodes/stats/indices/search").json()["nodes"].values()
        return node["indices"]["search"]["scroll_current"]

    query = {"index": "sales", "sort": ["n"], "columns": ["n"]}
    for kind, more, count in ("opensearch", {}, MANY), ("elasticsearch", {"size": 2001}, 2001):
        search.save(type=kind)
        run = search.answer(query | more)
        assert search.api.read(f"runs/{run['id']}/rows")["rows"] == [[n] for n in range(count)]
        assert run["complete"]
    assert search.run(query, max_rows=2500)["incomplete_reasons"] == ["truncated"]
    eventually(lambda: open_scrolls() == 0)


def test_buckets_are_rows(search):
    shops = {"terms": {"field": "shop", "size": 20}, "aggs": {"top": {"max": {"field": "n"}}}}
    aggs = {"odd": {"terms": {"field": "odd"}, "aggs": {"shop": shops}}}
    run = search.answer({"index": "sales", "aggs": aggs})
    assert [column["name"] for column in run["columns"]] == ["odd", "shop", "top", "doc_count"]
    assert sorted(run["rows"]) == sorted([n % 2, n, MANY - 20 + n, MANY // 20] for n in range(20))
    assert run["complete"]


def test_buckets_left_out_are_told_of(search):
    def ask(**aggs):
        return search.answer({"index": "sales", "aggs": aggs})

    assert ask(shop={"terms": {"field": "shop"}})["incomplete_reasons"] == ["truncated"]
    paged = ask(all={"composite": {"size": 7, "sources": [{"shop": {"terms": {"field": "shop"}}}]}})
    assert (paged["rows"], paged["complete"]) == ([[n, MANY // 20] for n in range(20)], True)


def test_only_what_may_be_inexact_is_an_estimate(search):
    n, distinct = {"field": "n"}, {"cardinality": {"field": "n"}}
    odd = {"terms": {"field": "odd"}}
    doubled = {"bucket_script": {"buckets_path": {"x": "d"}, "script": "params.x * 2"}}
    for aggs, columns, expected in [
        ({"d": distinct}, None, ["sampled"]),
        ({"p": {"percentiles": n}}, ["p.values"], ["sampled"]),
        ({"d": distinct, "s": {"sum": n}}, ["s"], []),
        ({"d": {"cardinality": {"field": "absent"}}}, None, []),
        ({"a": odd, "b": odd | {"aggs": {"d": distinct}}}, None, ["sampled"]),
        ({"a": odd, "b": odd | {"aggs": {"d": distinct}}}, ["a", "doc_count"], []),
        ({"a": odd | {"aggs": {"d": distinct, "twice": doubled}}}, ["twice"], ["sampled"]),
        ({"a": {"sampler": {}, "aggs": {"s": {"sum": n}}}}, ["s"], ["sampled"]),
        ({"a": {"sampler": {"shard_size": MANY + 1}, "aggs": {"s": {"sum": n}}}}, None, []),
        ({"a": {"rare_terms": n}}, None, ["sampled"]),
        ({"a": {"terms": n | {"size": 2, "shard_size": 2}}}, None, ["truncated", "sampled"]),
        ({"a": {"terms": {"field": "odd", "size": 2, "shard_size": 2}}}, None, []),
    ]:
        run = search.run({"index": "sales", "aggs": aggs, "columns": columns})
        assert (reasons(run), len(run["warnings"])) == (expected, len(expected)), aggs


def test_a_full_grid_may_have_more_cells_and_booleans_add_up(search, opensearch):
    places = [{"at": [n * 40, 0], "open": n > 0} for n in range(3)]
    opensearch.load("places", places, mappings={"properties": {"at": {"type": "geo_point"}}})
    for size, expected in (2, ["truncated"]), (4, []):
        grid = {"cell": {"geohash_grid": {"field": "at", "size": size}}}
        assert reasons(search.run({"index": "places", "aggs": grid})) == expected
    assert search.rows({"index": "places", "aggs": {"n": {"sum": {"field": "open"}}}}) == [[2]]


def test_a_search_that_the_server_ends_early_is_truncated(search, opensearch):
    script = {"script": {"source": "ctx._source['terminate_after'] = 5;"}}
    opensearch.ask("PUT", "/_search/pipeline/five", json={"request_processors": [script]})
    total, top = {"aggs": {"n": {"sum": {"field": "n"}}}}, {"sort": [{"n": "desc"}], "size": 1}
    for pipeline, expected in ("_none", []), ("five", ["truncated"]):
        settings = {"index.search.default_pipeline": pipeline}
        opensearch.load("capped", [{"n": n} for n in range(50)], settings=settings)
        for query in {}, total, top:
            assert reasons(search.run({"index": "capped", **query})) == expected, query


def test_documents_that_were_not_stored_are_lost(search, opensearch):
    opensearch.load("unstored", [{"n": 1}], mappings={"_source": {"enabled": False}})
    assert reasons(search.run({"index": "unstored"})) == ["values_lost"]
    assert reasons(search.run({"index": "unstored", "columns": ["_id"]})) == []


def test_a_figure_that_a_float_rounds_is_lost(search, opensearch):
    opensearch.load("ids", [{"id": 2**53 + 1, "n": 1}, {"id": -(2**63), "n": 2}])
    for kind in "max", "sum", "stats":
        for field, expected in ("id", ["values_lost"]), ("n", []):
            run = search.run({"index": "ids", "aggs": {"a": {kind: {"field": field}}}})
            assert (reasons(run), types(run)) == (
                expected,
                ["json" if kind == "stats" else "float"],
            )


def test_a_closed_index_is_named(search, opensearch):
    opensearch.load("shut", [{"n": 1}])
    opensearch.ask("POST", "/shut/_close")
    assert "closed [shut]" in search.error({"index": "shut"})["detail"]


def test_the_schema_lists_a_data_stream_by_its_own_name(search, opensearch):
    template = {"index_patterns": ["logs-*"], "data_stream": {}}
    opensearch.ask("PUT", "/_index_template/logs", json=template)
    opensearch.ask("POST", "/logs-web/_doc", json={"@timestamp": "2026-01-31", "status": 200})
    tables = {each["name"]: each for each in search.api.read(f"schemas/{search.name}")["tables"]}
    assert {"name": "status", "type": "integer"} in tables["logs-web"]["columns"]


def test_a_partial_answer_from_a_mock_server_fails(headrace, local_api):
    search = Asker(headrace, {"type": "opensearch", "url": local_api.url})
    for sign in [
        {"timed_out": True},
        {"_shards": {"total": 2, "successful": 1, "failed": 1}},
        {"_shards": {"total": 2, "successful": 1, "skipped": 0, "failed": 0}},
        {"_clusters": {"total": 2, "successful": 1, "skipped": 1}},
        {"_clusters": {"total": 2, "successful": 1, "skipped": 0, "partial": 1}},
    ]:
        local_api.routes["/sales/_search"] = {"hits": {"hits": []}} | sign
        assert search.error({"index": "sales"})["code"] == "query_failed", sign


def test_dates_follow_a_named_time_zone(search, opensearch):
    stamps = "2026-01-30T10:00:00Z", "2026-01-30T15:00:00Z", "2026-01-31T01:00:00Z"
    opensearch.load("events", [{"at": at, "n": n} for n, at in enumerate(stamps)])
    tokyo_midnight_ms = 1_769_785_200_000

    def found(zone, query, parameters=None):
        query = {"index": "events", "query": query, "sort": ["n"], "columns": ["n"]}
        run = in_zone(search, zone, query, parameters=parameters or {})
        return reasons(run) or [n for (n,) in run["rows"]]

    def since(start, **more):
        return {"bool": {"filter": [{"range": {"at": {"gte": start, **more}}}]}}

    for query, parameters, in_utc, in_tokyo in [
        (since("{{ v }}"), MIDNIGHT, [2], [1, 2]),
        (since("{{ v }}"), DAY, [2], [1, 2]),
        (since("2026-01-31T05:00||/d"), None, [2], [1, 2]),
        (since("{{ v }}", time_zone="UTC"), MIDNIGHT, [2], [2]),
        (since(tokyo_midnight_ms), None, [1, 2], [1, 2]),
        (since(str(tokyo_midnight_ms), lt="2026-02-01"), None, [1, 2], ["ambiguous"]),
        ({"range": {"n": {"gte": 1}}}, None, [1, 2], [1, 2]),
        ({"query_string": {"query": "at:2026-01-31"}}, None, [2], [1, 2]),
        ({"term": {"at": "{{ v }}"}}, MIDNIGHT, [], [1]),
        ({"term": {"at": "{{ v }}"}}, DAY, [2], ["ambiguous"]),
    ]:
        assert (found(None, query, parameters), found(TOKYO, query, parameters)) == (
            in_utc,
            in_tokyo,
        ), query
    days = {"date_histogram": {"field": "at", "calendar_interval": "day", "format": "yyyy-MM-dd"}}
    for day in days, {"composite": {"size": 1, "sources": [{"day": days}]}}:
        run = in_zone(search, TOKYO, {"index": "events", "aggs": {"day": day}})
        assert run["rows"] == [["2026-01-30", 1], ["2026-01-31", 2]]
    ranges = {"date_range": {"field": "at", "ranges": [{"key": "new", "from": "2026-01-31"}]}}
    assert in_zone(search, TOKYO, {"index": "events", "aggs": {"a": ranges}})["rows"] == [
        ["new", 2]
    ]


def one_bucket_a_page(aggs):
    """What a server with the shops 0, 1 and 2 would answer."""
    answers = {}
    for name, definition in aggs.items():
        if "filter" in definition and "aggs" not in definition:
            answers[name] = {"doc_count": 0}
        elif "filter" in definition:
            answers[name] = {"doc_count": 3, **one_bucket_a_page(definition["aggs"])}
        elif "terms" in definition:
            answers[name] = {"buckets": [{"key": "all", "doc_count": 3}]}
        elif (shop := definition["composite"].get("after", {"shop": -1})["shop"] + 1) < 3:
            key = {"shop": shop}
            answers[name] = {"after_key": key, "buckets": [{"key": key, "doc_count": 1}]}
        else:
            answers[name] = {"buckets": []}
    return answers


def test_only_the_composite_that_makes_the_rows_is_paged(headrace, local_api):
    local_api.routes["/sales/_search"] = lambda asked: {
        "hits": {},
        "aggregations": one_bucket_a_page(asked.body["aggs"]),
    }
    search = Asker(headrace, {"type": "opensearch", "url": local_api.url})
    shops = {"shops": {"composite": {"size": 1, "sources": [{"shop": {"terms": {"field": "s"}}}]}}}

    inside = search.answer({"index": "sales", "aggs": {"some": {"filter": {}, "aggs": shops}}})
    beside = search.answer({"index": "sales", "aggs": {"kind": {"terms": {"field": "k"}}} | shops})

    assert (inside["rows"], inside["complete"]) == ([[0, 1], [1, 1], [2, 1]], True)
    assert (len(beside["rows"]), beside["incomplete_reasons"]) == (1, ["values_lost"])


def test_a_value_is_never_code_or_another_index(search):
    star = {"v": {"default": "*"}}
    for query in [
        {"index": "sal{{ v }}"},
        {"index": "sales", "query": {"query_string": {"query": "{{ v }}"}}},
        {"index": "sales", "query": {"bool": {"filter": [{"script": {"script": "{{ v }}"}}]}}},
        {"index": "sales", "aggs": {"a": {"sum": {"script": {"source": "{{ v }}"}}}}},
    ]:
        assert search.refusal(query, parameters=star)["errors"]
    script = {"source": "doc['n'].value == params.n", "params": {"n": "{{ n }}"}}
    query = {"index": "sales", "query": {"script": {"script": script}}}
    parameters = {"n": {"type": "integer", "default": 21}}
    assert search.rows(query, parameters=parameters) == [["21", 21, 1, 1]]


def test_a_pattern_that_matches_nothing_and_a_shard_that_fails_are_failures(search, opensearch):
    assert search.error({"index": "absent-*"})["code"] == "query_failed"
    opensearch.load("sales-in-words", [{"n": "one"}])
    assert search.error({"index": "sales*", "sort": ["n"], "size": 5})["code"] == "query_failed"


def test_no_rows_pass_every_step(search):
    nothing = {"index": "sales", "query": {"term": {"n": -1}}}
    assert_no_rows_pass_every_step(search, nothing)
    assert_no_rows_pass_every_step(search, nothing | {"aggs": {"sku": {"terms": {"field": "n"}}}})
