"""Bodies within the size limit that would cost far more than their size, and real large ones."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace_shared.core.settings import MB
from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused, succeeded
from tests.support.headrace import Headrace, unique_name
from tests.support.memory import memory_limit

pytestmark = pytest.mark.slow

ROUTES = {
    "POST /v1/runs": "query-runner",
    "POST /v1/probes": "query-runner",
    "POST /v1/definitions": "catalog",
    "PUT /v1/library/sources/large": "catalog",
    "POST /v1/pipelines/absent/preview": "ingest-writer",
    "POST /v1/pipelines/absent/dead-letters/replay": "ingest-writer",
}


@pytest.fixture(scope="module")
def headrace():
    with Headrace() as own:
        yield own


def in_nested_lists(item):
    """15 MB, with no list over the limit on length."""
    inner = b"[%b]" % b",".join([item] * 50_000)
    return b'{"source": [%b]}' % b",".join([inner] * (15 * MB // len(inner)))


def at_once(count, api, route, body):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: api.request(*route.split(), content=body), range(count)))


def test_twenty_bodies_of_empty_objects_are_refused_while_another_user_is_served(headrace):
    source = {"connection": sqlite_fleet(headrace, {"a": ""})["connection"], "query": "select 1"}
    headrace.admin.run(source)
    user, body = headrace.user(), in_nested_lists(b"{}")

    with memory_limit(headrace.pid("query-runner"), extra_mb=150), ThreadPoolExecutor() as pool:
        posting = pool.submit(at_once, 20, user, "POST /v1/runs", body)
        while not posting.done():
            assert headrace.admin.run(source)["rows"] == [[1]]

    for reply in posting.result():
        assert "HEADRACE_MAX_JSON_VALUES" in refused(reply, 413)["detail"]


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_refuses_them(headrace, route):
    with memory_limit(headrace.pid(ROUTES[route]), extra_mb=100):
        refused(headrace.user().request(*route.split(), content=in_nested_lists(b"{}")), 413)


@pytest.mark.parametrize("item", [b"[]", b'"ab"', b"1.5", b'"\\\\"', b'{"a":0,"b":0,"c":0}'])
def test_so_is_any_other_small_value(headrace, item):
    with memory_limit(headrace.pid("query-runner"), extra_mb=100):
        refused(headrace.user().post("/v1/runs", content=in_nested_lists(item)), 413)


def test_bodies_within_every_limit_wait_for_memory_and_give_it_back(headrace):
    widest_text = json.dumps({"source": "é" * MB + "a" * 13 * MB + "😀"}, ensure_ascii=False)
    with memory_limit(headrace.pid("query-runner"), extra_mb=256):
        replies = at_once(12, headrace.user(), "POST /v1/runs", widest_text.encode())
    assert {reply.status_code for reply in replies} == {422}


@pytest.mark.parametrize(
    ("fields", "first_field"),
    [
        ({"collection": {"hosts": [{"a": 0, "b": 0, "c": 0}] * 99_000}}, "collection.hosts[0].a"),
        ({"parameters": {f"p{n}": {"a": 0, "b": 0} for n in range(99_000)}}, "parameters.p0.a"),
        ({"collection": dict.fromkeys(map(str, range(99_000)))}, "collection"),
    ],
    ids=["list", "map", "unknown fields"],
)
@pytest.mark.parametrize("service", ["query-runner", "catalog"])
def test_a_flood_of_mistakes_is_refused_by_its_first(headrace, service, fields, first_field):
    source = {"connection": "shop", "query": "select 1", **fields}
    with memory_limit(headrace.pid(service), extra_mb=100):
        if service == "catalog":
            reply = headrace.admin.put("/v1/library/sources/large", json=source)
        else:
            reply = headrace.admin.post("/v1/runs", json={"source": source})
    errors = refused(reply, 422)["errors"]
    assert errors[0]["field"].removeprefix("source.") == first_field
    assert len(errors) <= 3


@pytest.mark.parametrize(("access", "status"), [(None, 404), ("view", 403), ("query", 422)])
@pytest.mark.parametrize("route", ["runs", "probes"])
def test_the_right_to_a_connection_is_checked_before_members_are(headrace, route, access, status):
    user, name = headrace.user(["staff"]), unique_name()
    groups = {"staff": access} if access else {}
    headrace.admin.save(f"connections/{name}", {"type": "sqlite", "path": "a.db", "groups": groups})
    members_and_a_mistake = [*({"host": f"h{n}"} for n in range(5000)), {}]
    body = {"connection": name, "collection": {"hosts": members_and_a_mistake}}
    if route == "runs":
        body = {"source": {**body, "query": "select 1"}}

    refused(user.post(f"/v1/{route}", json=body), status)


@pytest.mark.parametrize("connection", [{}, {"connection": "../grants"}, {"connection": [1]}])
def test_so_is_the_lack_of_a_connection(headrace, connection):
    source = {**connection, "query": "select 1", "collection": {"hosts": [{}] * 9000}}

    (error,) = refused(headrace.user().post("/v1/runs", json={"source": source}), 422)["errors"]

    assert error["field"] == "source.connection"


@pytest.mark.parametrize("kind", ["library/sources", "checks"])
def test_and_so_before_a_save(headrace, kind):
    source = {"connection": "absent", "query": "select 1", "collection": {"hosts": [{}] * 9000}}
    body = {"sources": {"a": source, "b": source}} if kind == "checks" else source

    refused(headrace.user().put(f"/v1/{kind}/large", json=body), 404)


@pytest.mark.parametrize("route", ["runs", "probes"])
def test_too_many_members_are_counted_before_any_is_read(headrace, route):
    user, name = headrace.user(["staff"]), unique_name()
    connection = {"type": "sqlite", "path": "a.db", "groups": {"staff": "query"}}
    headrace.admin.save(f"connections/{name}", connection)
    body = {"connection": name, "collection": {"hosts": [{}] * 99_000}}
    if route == "runs":
        body = {"source": {**body, "query": "select 1"}}

    assert "HEADRACE_MAX_HOSTS" in refused(user.post(f"/v1/{route}", json=body), 422)["detail"]


def test_a_huge_key_is_not_repeated_in_each_mistake_under_it(headrace):
    parameters = {"k" * 10 * MB: dict.fromkeys(map(str, range(50)))}
    source = {"connection": "shop", "query": "select 1", "parameters": parameters}
    with memory_limit(headrace.pid("query-runner"), extra_mb=100):
        reply = headrace.admin.post("/v1/runs", json={"source": source})
    assert refused(reply, 422)["errors"][0]["field"] == "source.parameters"
    assert len(reply.content) < 1000


def test_thousands_of_sources_and_members_still_pass(headrace):
    connection = sqlite_fleet(headrace, {"a": ""})["connection"]
    members = [{"host": f"h{n}", "port": 1, "database": "d", "label": n} for n in range(5000)]
    commas = "," * 300  # in all more than the limit on values, but they are text
    source = {"connection": connection, "query": "select 1", "description": commas}
    definitions = {
        "library/collections": {unique_name(): {"hosts": members}},
        "library/sources": {f"s{n}": source for n in range(2000)},
    }
    applied = succeeded(headrace.admin.post("/v1/definitions", json={"definitions": definitions}))
    assert [change["action"] for change in applied["changes"]] == ["create"] * 2001
