"""A readable password leaves loopback only over verified TLS, whatever a server asks for.

The servers are on loopback. They seem to be elsewhere by a name that this process maps there.
"""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaConsumer

from headrace_query_runner.drivers.base import HostError, Resources
from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.registry import DRIVERS
from headrace_shared.kafka.brokers import Brokers, KafkaFailure, consumer_options
from headrace_shared.models.sources.members import Member
from tests.query_runner.clients.asking import connection_from
from tests.support.certificates import CertificateAuthority
from tests.support.servers.kafka import Kafka
from tests.support.servers.postgres import Postgres
from tests.support.servers.redis import Redis

pytestmark = pytest.mark.slow

REMOTE = "remote.test"
REFUSED = "plaintext_refused"
PASSWORD = Postgres.password


@pytest.fixture(autouse=True)
def _remote_is_here(monkeypatch):
    look_up = socket.getaddrinfo

    def mapped(host, *rest, **options):
        assert host in (REMOTE, "127.0.0.1")
        return look_up("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", mapped)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("tls"))


async def outcome(body, member=None):
    """Of a probe: the code of its failure, or None."""
    pool, connection = Pool(max_connections=2, idle_seconds=600), connection_from(body)
    settings = SimpleNamespace(max_reply_mb=1)
    driver = DRIVERS[connection.type](Resources(settings, None, None, pool, None))
    try:
        await driver.probe(driver.for_member(connection, member) if member else connection, None)
    except HostError as error:
        assert PASSWORD not in error.detail
        return error.code
    finally:
        await pool.close()
    return None


@pytest.fixture(scope="module")
def postgres(authority):
    """It asks the user `clear` for the password itself, and the others for a proof."""
    hba = ["host all clear 127.0.0.0/8 password", "host all all 127.0.0.0/8 scram-sha-256"]
    with Postgres(hba=hba, tls=authority.server(REMOTE)) as server:
        yield server.create_database(f"create role clear login password '{PASSWORD}'")


async def test_postgres_gets_a_cleartext_password_only_where_it_is_safe(postgres, authority):
    async def login(member=None, **changes):
        body = postgres.connection(**{"user": "clear", "host": REMOTE} | changes)
        return await outcome(body, member)

    for mode in ("disable", "prefer", "require"):
        assert await login(tls=mode) == REFUSED
        assert await login(tls=mode, user="headrace") is None
        assert await login(tls=mode, allow_plaintext=True) is None
        assert await login(tls=mode, host="127.0.0.1") is None
    for mode in ("verify-ca", "verify-full"):
        assert await login(tls=mode, ca_certificate=authority.certificate.read_text()) is None
    assert await login(Member(host=REMOTE), host="127.0.0.1", allowed_hosts=[REMOTE]) == REFUSED
    assert await login(user="headrace", password="wrong") == "authentication_failed"


@pytest.mark.parametrize("tls", ["disable", "prefer"])
async def test_mysql_gets_a_proof_but_not_the_password_itself(mysql, name, tls):
    mysql.execute(
        f"create user {name}_cached identified with caching_sha2_password by '{PASSWORD}';"
        f"create user {name}_sha identified with sha256_password by '{PASSWORD}'"
    )
    body = {"type": "mysql", "host": REMOTE, "port": mysql.port, "password": PASSWORD, "tls": tls}
    cached, sha = (body | {"user": f"{name}_{kind}"} for kind in ("cached", "sha"))

    assert [await outcome(cached), await outcome(sha)] == [REFUSED, REFUSED]
    assert await outcome(cached | {"allow_plaintext": True}) is None
    assert await outcome(cached) is None  # the server now has what it needs to check a proof


def mysql_packet(number, payload):
    return struct.pack("<I", len(payload) | number << 24) + payload


def mysql_greeting(plugin):
    capabilities = struct.pack("<HBHHB10x", 0x8200, 45, 2, 0x0008, 21)
    salts = b"12345678\0", b"123456789012\0"
    return mysql_packet(0, b"\x0a8.4.0\0\1\0\0\0" + capabilities.join(salts) + plugin + b"\0")


_CLEAR = b"mysql_clear_password"
_ASKS_FOR_CLEARTEXT = b"R" + struct.pack("!ii", 8, 3)
# What a mock says first, and then to the client's first message.
MOCKS = {
    "mysql-greeting": (mysql_greeting(_CLEAR), mysql_packet(2, b"\xfe" + _CLEAR + b"\0")),
    "mysql-switch": (mysql_greeting(b""), mysql_packet(2, b"\xfe" + _CLEAR + b"\0")),
    "postgres": (b"", _ASKS_FOR_CLEARTEXT),
    "vertica": (b"", _ASKS_FOR_CLEARTEXT),
}


@asynccontextmanager
async def mock_server(greeting, request):
    """Gives its port, and a future of all that it was sent."""
    received = asyncio.Future()

    async def talk(reader, writer):
        writer.write(greeting)
        if not (first := await reader.read(4096)):  # only a look at whether the port is open
            return writer.close()
        for byte in request:  # a request may arrive in pieces
            writer.write(bytes([byte]))
            await asyncio.sleep(0.001)
        received.set_result(first + await reader.read(4096))
        return writer.close()

    async with await asyncio.start_server(talk, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], received


@pytest.mark.parametrize("is_allowed", [False, True])
@pytest.mark.parametrize("mock", MOCKS)
async def test_the_refusal_comes_before_the_password_is_sent(mock, is_allowed):
    async with mock_server(*MOCKS[mock]) as (port, received):
        body = {"type": mock.partition("-")[0], "host": REMOTE, "port": port, "tls": "disable"}
        body |= {"user": "reader", "password": PASSWORD}
        code = await outcome(body | {"allow_plaintext": True} if is_allowed else body)
        assert (PASSWORD.encode() in await received) == is_allowed
        assert (code == REFUSED) != is_allowed


async def test_a_redis_member_elsewhere_gets_the_password_only_when_allowed():
    with Redis(settings={"requirepass": PASSWORD}) as server:
        body = {"type": "redis", "host": server.host, "port": server.port, "password": PASSWORD}
        body["allowed_hosts"] = [REMOTE]
        assert await outcome(body, Member(host=REMOTE)) == REFUSED
        assert await outcome(body, Member(host=server.host)) is None
        assert await outcome(body | {"allow_plaintext": True}, Member(host=REMOTE)) is None


async def test_a_broker_that_the_cluster_announces_is_held_to_the_rule():
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    settings = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": f'{module} required user_u="{PASSWORD}";',
    }
    kafka = Kafka(settings=settings, listeners={"SASL": "SASL_PLAINTEXT"})
    announced = kafka.address("SASL").replace(kafka.host, REMOTE)
    kafka.settings["advertised.listeners"] = (
        f"PLAINTEXT://{kafka.bootstrap_servers},SASL://{announced}"
    )
    body = {"type": "kafka", "bootstrap_servers": kafka.address("SASL"), "sasl_mechanism": "PLAIN"}
    body |= {"user": "u", "password": PASSWORD}

    async def consumer_logs_in(connection):
        async with AIOKafkaConsumer(**consumer_options(connection)) as consumer:
            await asyncio.sleep(0)  # aiokafka cannot stop a task that has yet to start
            return await consumer._client.ready(1)

    with kafka:
        strict = connection_from(body)
        with closing(Brokers(strict)) as brokers, pytest.raises(KafkaFailure) as failure:
            await brokers.ping()
        assert failure.value.code == REFUSED
        assert not await consumer_logs_in(strict)

        allowed = connection_from(body | {"allow_plaintext": True})
        with closing(Brokers(allowed)) as brokers:
            await brokers.ping()
        assert await consumer_logs_in(allowed)
