from types import SimpleNamespace

import pytest

from tests.query_runner.fleets import Gate, connect, ended, events, sqlite_fleet, start
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.ports import free_port


@pytest.fixture(scope="module")
def team(headrace):
    analysts, managers = unique_name(), unique_name()
    return SimpleNamespace(
        analyst=headrace.user([analysts]),
        colleague=headrace.user([managers, analysts]),
        manager=headrace.user([managers]),
        outsider=headrace.user(),
        groups={analysts: "query", managers: "view"},
    )


@pytest.fixture
def source(headrace, team, name):
    """Saved as `library/{name}` too."""
    body = sqlite_fleet(headrace, {"a": ""}, groups=team.groups) | {"query": "select 1"}
    headrace.admin.save(f"library/sources/{name}", body)
    return body


def can_see(api, run):
    path = f"/v1/runs/{run['id']}"
    statuses = {api.get(path + part).status_code for part in ("", "/rows", "/events")}
    is_listed = run["id"] in [each["id"] for each in api.read("runs")["items"]]
    assert statuses == {200 if is_listed else 404}
    return is_listed


def test_a_saved_sources_run_is_seen_by_all_who_see_its_connection(headrace, team, source, name):
    run = team.manager.run(f"library/{name}")

    readers = [headrace.admin, team.analyst, team.manager, team.outsider]
    assert [can_see(api, run) for api in readers] == [True, True, True, False]
    assert team.analyst.run(f"library/{name}", max_age_seconds=600)["id"] == run["id"]
    shared = {"source": f"library/{name}", "max_age_seconds": 600}
    refused(team.outsider.post("/v1/runs", json=shared), 404)


def test_an_unsaved_run_belongs_to_its_author_and_is_not_shared(headrace, team, source):
    run = team.analyst.run(source, max_age_seconds=600)

    readers = [headrace.admin, team.analyst, team.colleague, team.manager]
    assert [can_see(api, run) for api in readers] == [True, True, False, False]
    assert team.colleague.run(source, max_age_seconds=600)["id"] != run["id"]


def test_view_cannot_run_a_new_query(team, source):
    refused(team.manager.post("/v1/runs", json={"source": source}), 403)
    refused(team.outsider.post("/v1/runs", json={"source": source}), 404)


def test_a_run_is_lost_with_the_group(headrace, team, source, name):
    leaver = headrace.user(team.groups)
    runs = [leaver.run(f"library/{name}"), leaver.run(source)]

    headrace.admin.save(f"users/{leaver.name}", {"groups": []})

    assert not any(can_see(leaver, run) for run in runs)


def test_a_new_connection_of_the_same_name_opens_no_old_runs(headrace, team, source, name):
    run, path = team.manager.run(f"library/{name}"), f"connections/{source['connection']}"
    connection = headrace.admin.read(path)

    for each in (f"library/sources/{name}", path):
        succeeded(headrace.admin.delete(f"/v1/{each}"))
    headrace.admin.save(path, connection)

    assert not can_see(team.manager, run)
    assert can_see(headrace.admin, run)


def test_only_its_author_or_an_admin_cancels_a_run(headrace, postgres, team, name):
    with Gate(headrace, postgres, groups=team.groups) as gate:
        headrace.admin.save(f"library/sources/{name}", gate.source)
        for canceller in (team.manager, headrace.admin):
            cancel = f"/v1/runs/{start(team.manager, f'library/{name}')}/cancel"

            refused(team.analyst.post(cancel), 403)
            refused(team.outsider.post(cancel), 404)
            assert succeeded(canceller.post(cancel))["status"] == "cancelled"


@pytest.mark.slow
@pytest.mark.parametrize("server", ["postgres", "mariadb"])
@pytest.mark.parametrize("is_down", [True, False], ids=["down", "refusing"])
def test_a_failed_connection_gives_away_neither_password_nor_fields(
    headrace, team, server, is_down, request
):
    marker, login = f"marker-{unique_name()}", unique_name()
    fault = {"port": free_port()} if is_down else {}
    database = request.getfixturevalue(server).create_database()
    connection = connect(
        headrace, database, user=login, password=marker, groups=team.groups, **fault
    )
    source = {"connection": connection, "query": "select 1"}

    run_id = start(team.analyst, source)
    seen = [
        ended(team.analyst, run_id),
        team.analyst.run(source),
        team.analyst.read("runs", limit=2),
        team.analyst.post("/v1/runs", json={"source": source, "require_complete": True}).text,
        list(events(team.analyst.get(f"/v1/runs/{run_id}/events"))),
    ]
    for_admins = headrace.admin.read(f"runs/{run_id}")

    assert seen[0]["request"]["connection"] == {
        "name": connection,
        "type": database.server.connection_type,
    }
    assert not [each for each in (login, database.name, "127.0.0.1") if each in str(seen)]
    assert for_admins["status"] == "failed"
    assert for_admins["request"]["query"] == "select 1"
    assert for_admins["request"]["connection"].items() >= {"user": login, "password": "***"}.items()
    assert marker not in f"{seen} {for_admins} {headrace.logs()}"
    assert marker.encode() not in stored_bytes(headrace)


@pytest.mark.parametrize(
    "treatment",
    [
        {"query": "select note::int from notes"},
        {"normalise": [{"op": "cast", "column": "note", "type": "integer"}]},
        {"normalise": [{"op": "cast", "column": "note", "type": "integer", "on_error": "null"}]},
        {"summarise": "select note::int from data"},
        {},
    ],
)
def test_a_rows_value_reaches_the_caller_and_never_the_disk(headrace, postgres, treatment):
    value = unique_name()
    database = postgres.create_database(
        f"create table notes as select 'it''s \" {value} \" ''' as note"
    )
    source = {"connection": connect(headrace, database), "query": "select * from notes"}

    run = headrace.admin.run(source | treatment)

    assert value in str(run)
    assert run["id"].encode() in stored_bytes(headrace)
    assert value.encode() not in stored_bytes(headrace) + headrace.logs().encode()


def stored_bytes(headrace):
    return b"".join(file.read_bytes() for file in headrace.data_dir.glob("*.db*"))
