"""`definition_version` in a run's record, and `require_version` in its request."""

import pytest

from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def group(headrace):
    return headrace.admin.save(f"groups/{unique_name()}", {})["name"]


@pytest.fixture(scope="module")
def connection(headrace, group):
    return sqlite_fleet(headrace, {"oslo": ""}, groups={group: "view"})["connection"]


@pytest.fixture(scope="module")
def viewer(headrace, group):
    return headrace.user([group])


def save(admin, path, body):
    """Gives its version."""
    reply = admin.put(f"/v1/{path}", json=body)
    succeeded(reply)
    return reply.headers["ETag"].strip('"')


def definitions(connection, name):
    """By kind: where it is saved, its body, and the request that runs it."""
    one = {"connection": connection, "query": "select 1 as n"}
    join = {"inputs": {"a": one}, "query": "select n from a"}
    check = {"sources": {"a": one, "b": join}, "compare": {"keys": ["n"]}}
    return {
        "source": (f"library/sources/{name}", one, {"source": f"library/{name}"}),
        "join": (f"library/sources/{name}", join, {"source": f"library/{name}"}),
        "check": (f"checks/{name}", check, {"check": name}),
        "a check's source": (f"checks/{name}", check, {"source": f"checks/{name}/a"}),
        "a check's join": (f"checks/{name}", check, {"source": f"checks/{name}/b"}),
    }


@pytest.mark.parametrize("kind", definitions("", ""))
def test_a_run_records_its_version_and_can_require_it(headrace, viewer, connection, name, kind):
    admin, (path, body, request) = headrace.admin, definitions(connection, name)[kind]

    def post(**options):
        return viewer.post("/v1/runs", json=request | {"max_age_seconds": 600} | options)

    first = save(admin, path, body)
    run = succeeded(post(require_version=viewer.get(f"/v1/{path}").headers["ETag"]))
    assert run["definition_version"] == first
    assert save(admin, path, body) == first
    assert succeeded(post(require_version=first))["id"] == run["id"]

    edited = save(admin, path, body | {"description": "edited"})
    assert refused(post(require_version=first), 409)["code"] == "definition_changed"
    assert succeeded(post())["definition_version"] == edited != first
    assert viewer.read(f"runs/{run['id']}")["definition_version"] == first
    assert succeeded(viewer.post(f"/v1/runs/{run['id']}/retry"))["definition_version"] == edited

    succeeded(admin.delete(f"/v1/{path}"))
    refused(post(require_version=edited), 404)
    again = save(admin, path, body)
    refused(post(require_version=first), 409)
    assert succeeded(post())["definition_version"] == again


def test_the_runs_within_a_check_have_its_version(headrace, connection, name):
    admin, (path, body, request) = headrace.admin, definitions(connection, name)["check"]
    version = save(admin, path, body)
    run = succeeded(admin.post("/v1/runs", json=request))
    within = [admin.read(f"runs/{each}") for each in run["source_runs"].values()]
    assert [each["definition_version"] for each in within] == [version, version]


def test_a_version_does_not_cover_what_the_source_follows(headrace, connection, name):
    admin, followed = headrace.admin, f"library/sources/{name}-input"
    save(admin, followed, {"connection": connection, "query": "select 1 as n"})
    join = {"inputs": {"a": f"library/{name}-input"}, "query": "select n from a"}
    options = {"require_version": save(admin, f"library/sources/{name}", join)}
    assert admin.run(f"library/{name}", **options)["rows"] == [[1]]

    save(admin, followed, {"connection": connection, "query": "select 2 as n"})
    run = admin.run(f"library/{name}", max_age_seconds=600, **options)
    assert run["rows"] == [[2]]
    assert admin.read(f"runs/{run['source_runs']['a']}")["definition_version"] is None


def test_what_is_not_saved_has_no_version(headrace, connection):
    admin, source = headrace.admin, {"connection": connection, "query": "select 1 as n"}
    for request in ({"source": source}, {"check": {"sources": {"a": source}}}):
        assert succeeded(admin.post("/v1/runs", json=request))["definition_version"] is None
        problem = refused(admin.post("/v1/runs", json=request | {"require_version": "a-1"}), 422)
        assert "Only a saved source or check has a version" in problem["detail"]


def test_a_wrong_version_tells_an_outsider_nothing(headrace, connection, name):
    path, body, request = definitions(connection, name)["source"]
    save(headrace.admin, path, body)
    refused(headrace.user().post("/v1/runs", json=request | {"require_version": "a-1"}), 404)


def test_scheduled_runs_have_the_version_even_if_they_cannot_start(headrace, connection, name):
    admin, versions = headrace.admin, {}
    for outcome, query in (("succeeded", "select 1"), ("failed", "select {{ vars.absent }}")):
        sources = {"a": {"connection": connection, "query": query}}
        body = {"sources": sources, "schedule": {"cron": "* * * * * *"}}
        versions[outcome] = save(admin, f"checks/{name}-{outcome}", body)
    try:
        for outcome, version in versions.items():
            search = {"check": f"{name}-{outcome}", "status": outcome}
            runs = eventually(lambda search=search: admin.read("runs", **search)["items"])
            assert {run["definition_version"] for run in runs} == {version}
    finally:
        for outcome in versions:
            admin.delete(f"/v1/checks/{name}-{outcome}")
