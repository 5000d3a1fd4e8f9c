"""Rights on the connections that a source reaches through members, the library and locations."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.catalog.test_nesting import join_of, query_on
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name


@pytest.fixture
def fleet(suite, connect, name):
    """Every user may query `shops`. They have no grant, `view` or `query` on `other`."""

    def database(groups):
        path = f"{unique_name()}.db"
        with closing(sqlite3.connect(suite.files_dir / path)) as file:
            file.execute("create table t (n)")
        return connect(groups, type="sqlite", path=path)

    everyone, viewers, analysts = (f"{name}-{role}" for role in ("all", "viewers", "analysts"))
    return SimpleNamespace(
        shops=database({everyone: "query"}),
        other=database({viewers: "view", analysts: "query"}),
        outsider=suite.user([everyone]),
        viewer=suite.user([everyone, viewers]),
        analyst=suite.user([everyone, analysts]),
    )


def listing(fleet):
    return query_on(fleet.shops) | {"query": f"select 'a' as label, '{fleet.other}' as connection"}


def errors_of(run):
    return [host["error"] and host["error"]["code"] for host in run["hosts"]]


def test_every_way_to_a_connection_needs_the_rights_to_it(admin, fleet, name):
    members = {"hosts": [{"connection": fleet.other}]}
    located = {"locations": {"connection_property": name}, "where": {"fleet": name}}
    admin.save(f"locations/{name}", {"properties": {name: fleet.other, "fleet": name}})
    admin.save(f"library/collections/{name}", members)
    admin.save(f"library/sources/{name}", query_on(fleet.shops, collection={"library": name}))
    admin.save(f"library/sources/{name}-located", query_on(fleet.shops, collection=located))
    member_query = query_on(fleet.other) | {"query": f"select '{fleet.shops}' as connection"}
    sources = [
        query_on(fleet.shops, collection=members),
        query_on(fleet.shops, collection={"library": name}),
        query_on(fleet.shops, collection=located),
        query_on(fleet.shops, collection={"source": member_query}),
        join_of(query_on(fleet.shops), join_of(query_on(fleet.other))),
        join_of(f"library/{name}"),
        join_of(f"library/{name}-located"),
    ]
    for number, source in enumerate(sources):
        saved = f"{name}-{number}"
        path = f"/v1/library/sources/{saved}"
        for user, status in ((fleet.outsider, 404), (fleet.viewer, 403)):
            refused(user.post("/v1/runs", json={"source": source}), status)
            refused(user.put(path, json=source), status)
        succeeded(fleet.analyst.put(path, json=source))
        assert fleet.viewer.run(f"library/{saved}")["complete"], source
        refused(fleet.viewer.delete(path), 403)
        refused(fleet.outsider.post("/v1/runs", json={"source": f"library/{saved}"}), 404)

    assert len(fleet.viewer.read("library/sources")["items"]) == len(sources) + 2
    assert fleet.outsider.read("library/sources")["items"] == []
    succeeded(fleet.viewer.get(f"/v1/library/collections/{name}"))
    refused(fleet.outsider.get(f"/v1/library/collections/{name}"), 404)

    admin.save(f"library/collections/{name}", {"hosts": [{"connection": fleet.shops}]})
    admin.save(f"locations/{name}", {"properties": {name: fleet.other, "fleet": "another"}})
    seen = [each["name"] for each in fleet.outsider.read("library/sources")["items"]]
    assert seen == [name, *(f"{name}-{end}" for end in (1, 2, 5, 6, "located"))]


def test_a_location_that_names_no_connection_fails_alone(admin, fleet, name):
    for label, connection in (("a", fleet.shops), ("b", "absent")):
        admin.save(f"locations/{name}-{label}", {"properties": {name: connection, "fleet": name}})
    located = {"locations": {"connection_property": name, "where": {"fleet": name}}}
    run = fleet.outsider.run(query_on(fleet.shops, collection=located))
    assert (run["complete"], errors_of(run)) == (False, [None, "unknown_connection"])


def test_rows_name_only_connections_that_the_caller_has_rights_to(admin, fleet, name):
    source = query_on(fleet.shops, collection={"source": listing(fleet)})
    assert errors_of(fleet.outsider.run(source)) == ["unknown_connection"]
    assert errors_of(fleet.viewer.run(source)) == ["connection_not_allowed"]
    assert errors_of(fleet.analyst.run(source)) == [None]

    fleet.analyst.save(f"library/sources/{name}", source)
    assert errors_of(fleet.viewer.run(f"library/{name}")) == [None]
    assert errors_of(fleet.outsider.run(f"library/{name}")) == ["unknown_connection"]


def test_saving_a_member_query_does_not_turn_view_into_query(admin, fleet, name):
    inline = query_on(fleet.shops, collection={"source": listing(fleet)})
    fleet.viewer.save(f"library/sources/{name}", inline)
    fleet.viewer.save(f"library/sources/{name}-list", listing(fleet))
    following = query_on(fleet.shops, collection={"source": f"library/{name}-list"})
    admin.save(f"library/sources/{name}-admins", following)
    for saved in (name, f"{name}-admins"):
        for user in (fleet.viewer, admin):
            assert errors_of(user.run(f"library/{saved}")) == ["connection_not_allowed"]

    fleet.analyst.save(f"library/sources/{name}", inline | {"description": "Reviewed"})
    assert errors_of(fleet.viewer.run(f"library/{name}")) == [None]
    author = f"users/{fleet.analyst.name}"
    admin.save(author, admin.read(author) | {"disabled": True})
    assert errors_of(fleet.viewer.run(f"library/{name}")) == ["connection_not_allowed"]
    succeeded(admin.delete(f"/v1/{author}"))
    assert errors_of(fleet.viewer.run(f"library/{name}")) == ["connection_not_allowed"]


def test_only_an_admin_changes_a_source_that_a_schedule_follows(admin, fleet, name):
    path, edited = f"/v1/library/sources/{name}", query_on(fleet.shops, description="Edited")
    succeeded(fleet.outsider.put(path, json=query_on(fleet.shops)))
    admin.save(f"library/sources/{name}-join", join_of(f"library/{name}", query_on(fleet.other)))
    check = {"sources": {"a": join_of(f"library/{name}-join")}}
    admin.save(f"checks/{name}", check | {"schedule": {"cron": "0 6 29 2 *"}})
    assert (
        "a scheduled check uses it" in refused(fleet.outsider.put(path, json=edited), 403)["detail"]
    )

    admin.save(f"checks/{name}", check)
    succeeded(fleet.outsider.put(path, json=edited))
    detail = refused(fleet.outsider.delete(path), 409)["detail"]
    assert "in use by a source that you cannot see" in detail
