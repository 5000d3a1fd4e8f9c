"""On a local server that runs graphql-core."""

import pytest
from graphql import build_schema, graphql_sync

from tests.query_runner.drivers.api_places import JSON_GAPS, JSON_TYPES, api_place
from tests.query_runner.drivers.asking import Asker
from tests.query_runner.drivers.document_runs import (
    MIDNIGHT,
    TOKYO,
    assert_no_rows_pass_every_step,
    in_zone,
    reasons,
)
from tests.query_runner.drivers.local_api import NEVER
from tests.query_runner.drivers.subjects import Subject
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403

SCHEMA = build_schema("""
    type Query { items(name: String, ids: [Int]): [Item], orders(after: String): Orders }
    type Mutation { clear: Boolean }
    type Item { id: Int, name: String, price: String, day: String }
    type Orders { edges: [Edge], pageInfo: PageInfo, totalCount: Int }
    type Edge { node: Order }
    type Order { n: Int, mutation: String, total: Int, returns: Orders }
    type PageInfo { hasNextPage: Boolean, endCursor: String }
""")
PAGED = """query($after: String) {
    orders(after: $after) { edges { node { n } } pageInfo { hasNextPage endCursor } }
}"""


def executed(asked, **resolvers):
    given = {"variable_values": asked.body.get("variables")}
    given["operation_name"] = asked.body.get("operationName")
    return graphql_sync(SCHEMA, asked.body["query"], resolvers, **given).formatted


def serve_items(asked, items):
    def matching(_, name=None, ids=None):
        named = [item for item in items if name in (None, item.get("name"))]
        return [item for item in named if ids is None or item["id"] in ids]

    is_slow = asked.body["query"] == "{ slow }"
    return NEVER if is_slow else executed(asked, items=matching, clear=lambda _: items.clear())


SUBJECTS = {
    "graphql": Subject(
        api_place({"type": "graphql"}, serve_items),
        slow="{ slow }",
        everything="{ items { id name price day } }",
        by_name={
            "document": "query($name: String) { items(name: $name) { id } }",
            "variables": {"name": "{{ name }}"},
        },
        by_ids={
            "document": "query($ids: [Int]) { items(ids: $ids) { id } }",
            "variables": {"ids": "{{ ids }}"},
        },
        wrong="{ nonsense }",
        writes=(
            "mutation { clear }",
            *(
                {"document": f"{harmless}mutation B {{ clear }}", "operation_name": "B"}
                for harmless in [
                    '# {\nquery A { items(name: "{") { id } },',
                    'query A { items(name: """ \\""" { """) { id } }',
                ]
            ),
        ),
        speaks_sql=False,
        is_quick=True,
        item_types=JSON_TYPES,
        gaps=JSON_GAPS,
    )
}


def orders(_, after="0"):
    def total(_):
        raise RuntimeError("the ledger is down")

    at = int(after)
    info = {"hasNextPage": at < 2, "endCursor": str(at + 1)}
    order = {"n": at, "mutation": "none", "total": total, "returns": orders}
    return {"edges": [{"node": order}], "pageInfo": info, "totalCount": 3}


@pytest.fixture
def shop(headrace, local_api):
    local_api.routes["/graphql"] = lambda asked: executed(asked, orders=orders)
    return Asker(headrace, {"type": "graphql", "url": f"{local_api.url}/graphql"})


def test_every_page_is_read_or_the_run_says_so(shop):
    whole = shop.answer({"document": PAGED, "cursor_variable": "after"})
    assert (whole["rows"], whole["complete"]) == ([[0], [1], [2]], True)
    first = shop.answer(PAGED)
    assert (first["rows"], first["incomplete_reasons"]) == ([[0]], ["truncated"])
    mistyped = {"document": PAGED, "cursor_variable": "afterwards"}
    assert shop.error(mistyped)["code"] == "paging_failed"


def test_fewer_rows_than_total_count_are_truncated(shop, local_api):
    assert reasons(shop.run("{ orders { totalCount edges { node { n } } } }")) == ["truncated"]
    assert reasons(shop.run("{ orders { totalCount } }")) == []
    counted = {"document": PAGED.replace("edges", "totalCount edges"), "cursor_variable": "after"}
    assert reasons(shop.run(counted)) == []
    assert reasons(shop.run(counted | {"variables": {"after": "1"}})) == []

    def capped(*given, **named):
        return orders(*given, **named) | {"totalCount": 5000}

    local_api.routes["/graphql"] = lambda asked: executed(asked, orders=capped)
    run = shop.run(counted)
    assert (run["rows"], reasons(run)) == ([[0], [1], [2]], ["truncated"])


@pytest.mark.parametrize("sign", ["totalCount", "pageInfo { hasNextPage }"])
def test_a_list_inside_the_rows_that_has_more_marks_its_column(shop, sign):
    document = PAGED.replace("{ n }", f"{{ n returns {{ {sign} edges {{ node {{ n }} }} }} }}")
    query = {"document": document, "cursor_variable": "after"}
    run = shop.run(query)
    assert (reasons(run), "'returns'" in run["warnings"][0]) == (["values_lost"], True)
    assert reasons(shop.run(query | {"columns": ["n"]})) == []
    total = shop.run(query, summarise="select sum(n) from data")
    assert (reasons(total), total["rows"]) == ([], [[3]])
    inner = query | {"rows_path": "orders.edges.node.returns.edges.node"}
    assert reasons(shop.run(inner)) == ["truncated"]


def test_a_timestamp_is_sent_with_the_offset_of_a_named_zone(shop, local_api):
    query = {"document": "query($v: String) { items(name: $v) { id } }"}
    in_zone(shop, TOKYO, query | {"variables": {"v": "{{ v }}"}}, parameters=MIDNIGHT)
    assert local_api.asked[-1].body["variables"] == {"v": "2026-01-31T00:00:00+09:00"}


def test_data_beside_errors_is_a_failure(shop):
    error = shop.error("{ orders { edges { node { n total } } } }")
    assert error == {"code": "query_failed", "detail": "The API said: the ledger is down"}


def test_a_field_may_be_called_mutation(shop):
    assert shop.rows("{ orders { edges { node { mutation } } } } # mutation") == [["none"]]


def test_a_value_is_never_part_of_the_document(shop):
    problem = shop.refusal('{ items(name: "{{ v }}") { id } }', parameters={"v": {"default": "x"}})
    assert "`variables`" in problem["detail"]


def test_no_rows_pass_every_step(shop):
    assert_no_rows_pass_every_step(shop, "{ items { id name } }")
