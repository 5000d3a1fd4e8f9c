"""Test servers restart in place, speak TLS on request, and never outlive their owner."""

import os
import signal
import ssl
import subprocess
import sys
from pathlib import Path

import asyncpg
import pymysql
import pytest
from aiokafka import AIOKafkaProducer

from tests.support.certificates import CertificateAuthority
from tests.support.ports import is_listening
from tests.support.servers.kafka import Kafka
from tests.support.servers.mariadb import MariaDB
from tests.support.servers.postgres import Postgres
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
OWNER = """
from tests.support.servers.postgres import Postgres
with Postgres() as server:
    print(server.port, server.folder, flush=True)
    input()
"""


@pytest.fixture
def authority(tmp_path):
    return CertificateAuthority(tmp_path)


@pytest.fixture
def trust(authority):
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


async def test_postgres_with_client_certificates_survives_a_crash(authority, trust):
    client = authority.client(Postgres.user)
    trust.load_cert_chain(client.certificate, client.key)
    with Postgres(tls=authority.server(), hba=["hostssl all all 127.0.0.1/32 cert"]) as server:
        database = server.create_database("create table kept as select 7")
        server.kill()
        assert not is_listening(server.port)
        server.start()
        connection = await asyncpg.connect(database.url, ssl=trust)
        assert await connection.fetchval("select * from kept") == 7
        await connection.close()


def test_mariadb_with_tls_restarts(authority, trust):
    with MariaDB(tls=authority.server(), settings={"require-secure-transport": "on"}) as server:
        body = server.create_database("create table kept as select 7").connection()
        server.restart()
        del body["type"]
        with pymysql.connect(**body, ssl=trust) as connection, connection.cursor() as cursor:
            cursor.execute("select * from kept")
            assert cursor.fetchone() == (7,)


async def test_kafka_with_sasl_over_tls_restarts(authority, trust):
    module = "org.apache.kafka.common.security.scram.ScramLoginModule"
    with Kafka(
        tls=authority.server(),
        listeners={"SECURE": "SASL_SSL"},
        scram_users={"analyst": "secret"},
        settings={
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{module} required;",
        },
    ) as server:
        topic = server.create_topic()
        server.produce(topic, ["before"])
        server.restart()
        async with AIOKafkaProducer(
            bootstrap_servers=server.address("SECURE"),
            security_protocol="SASL_SSL",
            ssl_context=trust,
            sasl_mechanism="SCRAM-SHA-512",
            sasl_plain_username="analyst",
            sasl_plain_password="secret",
        ) as producer:
            assert (await producer.send_and_wait(topic, b"after")).offset == 1


@pytest.mark.usefixtures("postgres")  # skips where there is none
def test_a_killed_owner_leaves_no_server_and_no_folder():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", OWNER]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as owner:
        port, folder = owner.stdout.readline().split()
        assert is_listening(int(port))
        os.killpg(owner.pid, signal.SIGKILL)
    eventually(lambda: not is_listening(int(port)) and not Path(folder).exists())


@pytest.mark.parametrize(("ci", "summary"), [("", "1 skipped"), ("true", "1 error")])
def test_a_missing_server_skips_except_in_ci(tmp_path, ci, summary):
    (tmp_path / "test_missing.py").write_text(
        "import pytest\n"
        "from tests.support.servers.programs import find_program\n"
        "@pytest.fixture(scope='session')\n"
        "def server(): find_program('no-such-server')\n"
        "def test_it(server): pass\n"
    )
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra", "-p", "tests.support.skips"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert summary in result.stdout
    assert "no-such-server is not on PATH" in result.stdout
    assert result.returncode == (1 if ci else 0)
