"""Only admins see a connection's address and login, whichever request meets its error."""

import pytest

from tests.query_runner.fleets import connect
from tests.support.headrace import unique_name

REQUESTS = {
    "run": lambda api, name: api.post(
        "/v1/runs", json={"source": {"connection": name, "query": "select 1"}}
    ),
    "probe": lambda api, name: api.post("/v1/probes", json={"connection": name}),
    "schema": lambda api, name: api.get(f"/v1/schemas/{name}"),
    "refresh": lambda api, name: api.post(f"/v1/schemas/{name}/refresh"),
    "drift": lambda api, name: api.get(f"/v1/schemas/{name}/drift?collection={name}"),
}


@pytest.fixture(scope="module")
def closed_database(headrace, postgres):
    group = unique_name()
    headrace.admin.save(f"groups/{group}", {})
    database = postgres.create_database("")
    postgres.execute(f"alter database {database.name} allow_connections false")
    name = connect(headrace, database, groups={group: "query"})
    hosts = [{"label": "shop", "connection": name}]
    headrace.admin.save(f"library/collections/{name}", {"hosts": hosts})
    return name, database.name, headrace.user([group])


@pytest.mark.parametrize("kind", REQUESTS)
def test_an_error_names_the_database_only_to_admins(headrace, closed_database, kind):
    connection, database, analyst = closed_database

    for_admin = REQUESTS[kind](headrace.admin, connection).text
    for_analyst = REQUESTS[kind](analyst, connection).text

    assert database in for_admin
    assert database not in for_analyst and "[database]" in for_analyst
