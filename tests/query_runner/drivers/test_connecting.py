"""What needs a process with an environment or a resolver of the test's own."""

import socket

import pytest

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.connections.sql import MysqlConnection, PostgresConnection
from tests.support.headrace import SERVICE_KEY
from tests.support.ports import free_port

MODELS = [(PostgresConnection, "postgres"), (MysqlConnection, "mysql")]


async def probe(connection):
    async with Drivers(QueryRunnerSettings(service_key=SERVICE_KEY), None, None) as drivers:
        await drivers.of(connection).probe(connection, SYSTEM)


@pytest.mark.parametrize(("model", "kind"), MODELS)
async def test_a_name_that_does_not_resolve(monkeypatch, model, kind):
    def mock_resolver(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", mock_resolver)
    with pytest.raises(Unreachable, match="Headrace server") as failure:
        await probe(model(type=kind, host="absent.invalid"))
    assert failure.value.code == "name_not_resolved"


async def test_nothing_is_taken_from_the_environment(monkeypatch, tmp_path, postgres):
    database = postgres.create_database()
    passwords = tmp_path / ".pgpass"
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:*:{postgres.password}\n")
    for variable, value in {
        "HOME": tmp_path,
        "PGPASSWORD": postgres.password,
        "PGPORT": free_port(),
        "PGSSLMODE": "verify-full",
        "PGSSLCERT": tmp_path / "absent.crt",
        "PGTARGETSESSIONATTRS": "standby",
    }.items():
        monkeypatch.setenv(variable, str(value))
    await probe(PostgresConnection(**database.connection()))
    with pytest.raises(HostError) as failure:
        await probe(PostgresConnection(**database.connection(password=None)))
    assert failure.value.code == "authentication_failed"
