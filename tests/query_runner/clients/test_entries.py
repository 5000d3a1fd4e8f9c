"""The entries through the API, each with its installed client and no server behind it."""

import socket

import pytest

from headrace_cli.definitions import kayak
from tests.query_runner.clients.asking import DRIVERS
from tests.query_runner.clients.entries import WITH_HOSTS, entry
from tests.query_runner.drivers.asking import Asker, error_codes, probe
from tests.support.api import refused
from tests.support.ports import free_port

pytestmark = pytest.mark.slow


def test_each_entry_is_listed_as_no_more_than_was_tested(headrace):
    listed = {item["type"]: item for item in headrace.user().read("drivers")["items"]}
    for kind in DRIVERS:
        verified = "engine" if kind == "clickhouse" else "adapter"
        assert (listed[kind]["verified"], listed[kind]["available"]) == (verified, True)
        assert listed[kind]["fans_out"] == (kind in WITH_HOSTS)
    for kind in "hive", "h2", "hsqldb", "derby", "sybase", "cassandra":
        assert (listed[kind]["verified"], listed[kind]["available"]) == (None, False)
        assert listed[kind]["reason"]


@pytest.mark.parametrize("kind", WITH_HOSTS)
def test_the_client_dials_only_the_allowed_members(headrace, kind):
    db = Asker(headrace, entry(kind, free_port()) | {"allowed_hosts": ["127.0.0.2"]})
    run = db.run("select 1", collection={"hosts": ["127.0.0.2", "127.0.0.3"]})
    assert error_codes(run) == ["connection_refused", "host_not_allowed"]
    assert "marker" not in str(run) + headrace.logs()


@pytest.mark.parametrize(
    ("url", "port", "tls"),
    [("http://127.0.0.1:8123", 8123, "disable"), ("https://127.0.0.1", 443, "verify-full")],
)
def test_a_kayak_clickhouse_connection_is_saved(headrace, url, port, tls):
    login = {"database": "shop", "user": "reader", "password": "p", "allow_http": True}
    db = Asker(headrace, kayak.translated({"type": "clickhouse", "url": url, **login}))
    saved = db.api.read(f"connections/{db.name}")
    assert (saved["port"], saved["tls"], saved["secrets_set"]) == (port, tls, ["password"])


def test_a_tns_alias_is_refused_with_a_collection(headrace):
    db = Asker(headrace, {"type": "oracle", "tns_alias": "shop", "user": "u", "password": "p"})
    fleet = {"hosts": ["127.0.0.2"]}
    assert "Easy Connect" in db.refusal("select 1 from dual", collection=fleet)["detail"]
    reply = db.api.post("/v1/probes", json={"connection": db.name, "collection": fleet})
    assert "Easy Connect" in refused(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        ("athena", "secret_access_key"),
        ("bigquery", "service_account_key"),
        ("databricks", "token"),
        ("snowflake", "password"),
        ("oracle", "password"),
        ("db2", "password"),
    ],
)
def test_a_missing_secret_is_not_looked_for_on_the_machine(headrace, kind, secret):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        found = probe(headrace.admin, entry(kind, silent.getsockname()[1]) | {secret: None})
    assert found["message"] == f"The connection has no `{secret}`. An admin can enter it."


@pytest.mark.parametrize(
    ("kind", "database", "code"),
    [
        ("db2", "shop;HOSTNAME=127.0.0.3", "invalid_connection"),
        ("oracle", "shop)(HOST=127.0.0.3", "unknown_database"),
    ],
)
def test_a_members_database_cannot_name_another_host(headrace, kind, database, code):
    db = Asker(headrace, entry(kind, free_port()))
    member = {"host": "127.0.0.1", "database": database}
    assert db.error("select 1", collection={"hosts": [member]})["code"] == code
