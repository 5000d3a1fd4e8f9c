"""Saving writable connections, and the documents that name them."""

import pytest

from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.ports import free_port


@pytest.fixture
def suite(headrace_on_sqlite):
    return headrace_on_sqlite


def postgres(**fields):
    return {"type": "postgres", "host": "127.0.0.1", "port": free_port(), **fields}


def pipeline_into(connection):
    output = {"type": "postgres", "connection": connection, "table": "orders"}
    return {"input": {"type": "http"}, "output": output, "paused": True}


def apply(admin, connections, pipelines):
    definitions = {"connections": connections, "pipelines": pipelines}
    return admin.post("/v1/definitions", json={"definitions": definitions})


def test_a_postgres_output_needs_a_connection_that_stays_writable(admin, connect, name):
    first, second = connect(**postgres(writable=True)), connect(**postgres())
    problem = refused(admin.put(f"/v1/pipelines/{name}", json=pipeline_into(second)), 422)
    assert (problem["code"], problem["errors"][0]["field"]) == ("not_writable", "output.connection")
    assert '"writable": true' in problem["detail"]
    admin.save(f"pipelines/{name}", pipeline_into(first))

    for edited in postgres(), postgres(type="timescaledb"):
        problem = refused(admin.put(f"/v1/connections/{first}", json=edited), 409)
        assert (problem["code"], f"'{name}'" in problem["detail"]) == ("in_use", True)
    for pipelines, field in [
        ({}, f"definitions.connections.{first}"),
        ({name: pipeline_into(first)}, f"definitions.pipelines.{name}.output.connection"),
    ]:
        problem = refused(apply(admin, {first: postgres()}, pipelines), 422)
        assert [error["field"] for error in problem["errors"]] == [field]

    swapped = {first: postgres(), second: postgres(writable=True)}
    succeeded(apply(admin, swapped, {name: pipeline_into(second)}))
    succeeded(admin.delete(f"/v1/pipelines/{name}", params={"force": True}))


def test_nothing_new_may_query_it_but_what_did_can_be_edited(admin, connect, name):
    writable, other = connect(**postgres()), connect(**postgres())
    source = {"connection": writable, "query": "select 1 as n"}
    check = {"sources": {"a": source}, "expect": "true"}
    admin.save(f"library/sources/{name}", source)
    admin.save(f"checks/{name}", check)
    admin.save(f"connections/{writable}", postgres(writable=True))
    members = {"hosts": [{"connection": writable}]}
    polled = {"type": "source", "source": source, "mode": "snapshot"}

    for kind, body, field in [
        ("library/sources", source, "connection"),
        ("library/sources", {"inputs": {"a": source}, "query": "from a"}, "inputs.a.connection"),
        ("library/sources", source | {"connection": other, "collection": members}, "hosts[0]"),
        ("library/collections", members, "hosts[0].connection"),
        ("checks", check, "sources.a.connection"),
        ("pipelines", pipeline_into(writable) | {"input": polled}, "input.source.connection"),
    ]:
        problem = refused(admin.put(f"/v1/{kind}/{unique_name()}", json=body), 422)
        assert problem["code"] == "takes_no_queries"
        assert field in problem["errors"][0]["field"]
    admin.save(f"library/sources/{name}", source | {"description": "To be moved"})
    admin.save(f"checks/{name}", check | {"description": "To be moved"})


def test_query_on_it_is_not_the_right_to_write_queries(suite, admin, connect, name):
    writable = connect({name: "query"}, **postgres(writable=True))
    admin.save(f"library/variables/{name}", {"type": "integer", "value": 1})
    poster = suite.user([name])

    summary = {"name": writable, "type": "postgres", "writable": True}
    assert poster.read("connections")["items"] == [summary]
    assert poster.read("library/variables")["items"] == []


@pytest.mark.parametrize("kind", ["timescaledb", "mysql"])
def test_no_other_type_is_writable(admin, name, kind):
    reply = admin.put(f"/v1/connections/{name}", json=postgres(type=kind, writable=True))

    assert [error["field"] for error in refused(reply, 422)["errors"]] == ["writable"]
