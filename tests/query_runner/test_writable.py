"""No query reaches a writable connection, however it is named."""

from types import SimpleNamespace

import pytest

from tests.ingest_writer.pipelines import Pipeline
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name

CODE = "takes_no_queries"
QUERY = "select n from orders"


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.create_database("create table orders (n int); insert into orders values (1)")


@pytest.fixture
def shop(headrace, database, name):
    """Two connections to one database. `make_writable` changes the one with the test's name."""
    admin, reader = headrace.admin, unique_name()
    for each in name, reader:
        admin.save(f"connections/{each}", database.connection())
    return SimpleNamespace(
        source={"connection": name, "query": QUERY},
        reader={"connection": reader, "query": QUERY},
        make_writable=lambda: admin.save(f"connections/{name}", database.connection(writable=True)),
    )


@pytest.fixture
def pipeline(headrace, tidepool, name):
    with Pipeline(headrace.admin, tidepool, name) as made:
        yield made


def test_a_source_that_names_it_is_refused(headrace, shop, name):
    admin = headrace.admin
    admin.save(f"library/sources/{name}", shop.source)
    assert admin.run(f"library/{name}")["rows"] == [[1]]
    shop.make_writable()
    sides = {"a": shop.reader, "b": shop.source}
    members = {"hosts": [{"connection": name}]}

    for request in [
        {"source": shop.source},
        {"source": f"library/{name}", "max_age_seconds": 3600},
        {"source": {"inputs": sides, "query": "select * from a, b"}},
        {"source": shop.reader | {"collection": members}},
        {"source": shop.reader | {"collection": members, "combine": True}},
        {"source": shop.reader | {"collection": {"source": shop.source}}},
        {"check": {"sources": sides, "compare": {"keys": ["n"]}}},
        {"check": {"sources": sides, "compare": {"keys": ["n"], "method": "checksums"}}},
    ]:
        problem = refused(admin.post("/v1/runs", json=request), 422)
        assert problem["code"] == CODE, problem
        assert f"'{name}' is writable" in problem["detail"]


def test_a_pipeline_that_polled_it_stops(pipeline, shop):
    pipeline.from_source(shop.source, "snapshot").save(paused=True)
    shop.make_writable()

    status = pipeline.save(paused=False).reaches(code="run_refused", rows_written=0)

    assert "is writable" in status["error"]["detail"]


def test_a_member_that_a_row_or_a_location_names_fails(headrace, shop, name):
    admin, field = headrace.admin, name.replace("-", "_")
    shop.make_writable()
    listing = shop.reader | {"query": f"select '{name}' as connection"}
    admin.save(f"locations/{name}", {"properties": {field: name}})

    for collection in {"source": listing}, {"locations": {"connection_property": field}}:
        for options in {}, {"queries": {"postgres": QUERY}}, {"combine": True}:
            run = admin.run(shop.reader | {"collection": collection} | options)
            [host] = [each for each in run["hosts"] if each["host"] == name]
            assert (host["error"]["code"], run["complete"]) == (CODE, False)
    admin.delete(f"/v1/locations/{name}")


def test_a_retry_is_refused(headrace, shop, name):
    hosts = [{"label": "here", "host": "127.0.0.1"}, {"label": "gone", "database": "gone"}]
    run = headrace.admin.run(shop.source | {"collection": {"hosts": hosts}})
    shop.make_writable()

    problem = refused(headrace.admin.post(f"/v1/runs/{run['id']}/retry"), 422)

    assert problem["code"] == CODE


def test_it_can_be_probed_and_lists_its_tables_but_has_no_drift(headrace, shop, name):
    admin = headrace.admin
    admin.save(f"library/collections/{name}", {"hosts": [{"connection": name}]})
    shop.make_writable()

    assert succeeded(admin.post("/v1/probes", json={"connection": name}))["ok"]
    assert [each["name"] for each in admin.read(f"schemas/{name}")["tables"]] == ["orders"]
    own = admin.get(f"/v1/schemas/{name}/drift", params={"collection": name})
    assert refused(own, 422)["code"] == CODE
    drift = admin.read(f"schemas/{shop.reader['connection']}/drift", collection=name)
    assert [each["error"]["code"] for each in drift["unanswered"]] == [CODE]
