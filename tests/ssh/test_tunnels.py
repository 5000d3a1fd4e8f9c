"""Runs, probes and pipelines through OpenSSH's own server."""

import subprocess

import psutil
import pytest

from tests.ingest_writer.pipelines import numbered
from tests.query_runner.drivers.asking import Asker, error_codes, probe
from tests.query_runner.drivers.local_api import LocalApi
from tests.query_runner.fleets import Gate, ended, start
from tests.support.api import refused, succeeded
from tests.support.certificates import CertificateAuthority
from tests.support.headrace import unique_name
from tests.support.ports import free_port
from tests.support.servers.clickhouse import ClickHouse
from tests.support.servers.mariadb import MariaDB
from tests.support.servers.postgres import Postgres
from tests.support.servers.redis import Redis
from tests.support.servers.sshd import HOST_KEY_TYPES, Sshd
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

FLEET_SIZE = 150  # more than a run asks at once


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def identity(authority):
    """It does not name 127.0.0.1, which is the bastion's address."""
    return authority.server("localhost")


@pytest.fixture(scope="module")
def postgres(identity):
    with Postgres(tls=identity) as server:
        yield server


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.create_database()


@pytest.fixture
def verified(authority):
    certificate = authority.certificate.read_text()
    return {"host": "localhost", "tls": "verify-full", "ca_certificate": certificate}


def own_key(sshd, options=""):
    """With a key of its own, a connection shares no earlier test's login."""
    name = unique_name()
    key = sshd.new_key(name)
    sshd.authorize(f"{options} {sshd.public_key(name)}")
    return sshd.tunnel(private_key=key)


def test_postgres_with_tls_and_a_cancel(headrace, sshd, postgres, database, verified):
    ssh = own_key(sshd, f'restrict,port-forwarding,permitopen="localhost:{postgres.port}"')
    is_encrypted = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
    assert Asker(headrace, database.connection(ssh=ssh, **verified)).rows(is_encrypted) == [[True]]
    other_name = database.connection(ssh=sshd.tunnel(), **verified | {"host": "127.0.0.1"})
    assert "another host name" in probe(headrace.admin, other_name)["message"]

    for tls in verified, {"host": "localhost", "tls": "disable"}:
        with Gate(headrace, postgres, ssh=ssh, **tls) as gate:
            run_id = start(headrace.admin, gate.source)
            gate.await_queries(1)
            channels = sshd.channel_count()
            succeeded(headrace.admin.post(f"/v1/runs/{run_id}/cancel"))
            assert ended(headrace.admin, run_id)["status"] == "cancelled"
            gate.await_queries(0)
            assert sshd.channel_count() > channels


def test_mysql_with_tls_and_a_kill(headrace, sshd, identity, verified):
    with MariaDB(tls=identity) as server:
        database = server.create_database()
        connection = database.connection(ssh=sshd.tunnel(), **verified)
        for changes, code in [
            ({"tls": "disable", "ca_certificate": None}, None),
            ({"host": "127.0.0.1"}, "tls_failed"),
            ({"password": "wrong"}, "authentication_failed"),
            ({"port": free_port()}, "connection_refused"),
        ]:
            assert error_codes(probe(headrace.admin, connection | changes)) == [code]

        channels = sshd.channel_count()
        endless = "select seq from seq_1_to_1000000000000 limit 1000000000000"
        run = Asker(headrace, connection).run(endless, max_rows=1000)
        assert (run["row_count"], run["incomplete_reasons"]) == (1000, ["truncated"])
        kills = "show global status like 'Com_kill'"
        eventually(lambda: database.execute(kills) == [("Com_kill", "1")])
        assert sshd.channel_count() == channels + 2


def test_redis(headrace, sshd, identity, verified):
    port = free_port()
    files = {"tls-cert-file": identity.certificate, "tls-key-file": identity.key}
    with Redis(settings={"tls-port": port, "tls-auth-clients": "no", **files}) as server:
        plain = {"type": "redis", "host": "localhost", "port": server.port, "ssh": sshd.tunnel()}
        channels = sshd.channel_count()
        for connection in plain, plain | verified | {"port": port}:
            assert Asker(headrace, connection).rows({"command": ["DBSIZE"]}) == [[0]]
        assert sshd.channel_count() == channels + 2
        down = plain | {"ssh": sshd.tunnel(port=free_port())}
        assert error_codes(probe(headrace.admin, down)) == ["ssh_unreachable"]


def test_http_apis_and_trino(headrace, sshd, identity, verified):
    with LocalApi(identity) as api:
        api.routes["/rows"] = [{"n": n} for n in range(20_000)]
        rest = {"type": "rest", "ssh": sshd.tunnel(), "ca_certificate": verified["ca_certificate"]}
        named = rest | {"url": f"https://localhost:{api.server_port}"}
        channels = sshd.channel_count()
        asker = Asker(headrace, named)
        for _ in range(2):
            assert asker.column({"path": "rows"}) == list(range(20_000))
        assert sshd.channel_count() > channels
        assert error_codes(probe(headrace.admin, rest | {"url": api.url})) == ["tls_failed"]

    down = {"ssh": sshd.tunnel(port=free_port())}
    trino = {"type": "trino", "host": "localhost", "port": free_port()}
    for connection in named, trino:
        assert error_codes(probe(headrace.admin, connection | down)) == ["ssh_unreachable"]


def test_clickhouse(headrace, sshd):
    with ClickHouse() as server:
        connection = server.create_database().connection(ssh=sshd.tunnel())
        channels = sshd.channel_count()
        assert Asker(headrace, connection).column("select * from numbers(3)") == [0, 1, 2]
        assert sshd.channel_count() > channels
        down = connection | {"ssh": sshd.tunnel(port=free_port())}
        assert error_codes(probe(headrace.admin, down)) == ["ssh_unreachable"]


def test_a_pipeline_writes_through_it_and_outlasts_a_restart(headrace, sshd, database, name):
    admin, pipeline = headrace.admin, f"pipelines/{name}"
    database.execute("create table orders (n int)")
    admin.save(f"connections/{name}", database.connection(ssh=sshd.tunnel(), writable=True))
    output = {"type": "postgres", "connection": name, "table": "orders"}
    admin.save(pipeline, {"input": {"type": "http"}, "buffer": {"seconds": 0}, "output": output})

    def post(*bounds):
        succeeded(admin.post(f"/v1/{pipeline}/messages", json=numbered(*bounds)))

    def status():
        return admin.read(f"{pipeline}/status")

    post(2)
    eventually(lambda: status()["rows_written"] == 2)
    sshd.kill()
    try:
        post(2, 5)
        eventually(lambda: (status()["error"] or {}).get("code") == "ssh_unreachable")
    finally:
        sshd.start()
    eventually(lambda: status()["rows_written"] == 5)
    assert database.execute("select n from orders order by n") == [(n,) for n in range(5)]
    succeeded(admin.delete(f"/v1/{pipeline}"))


def test_a_probe_shows_an_unknown_host_key_and_sends_no_credential(headrace, sshd, database):
    sshd.new_key(other := unique_name())
    logged = len(sshd.log())
    for host_key, code in (None, "missing"), (sshd.public_key(other), "changed"):
        found = probe(headrace.admin, database.connection(ssh=sshd.tunnel(host_key=host_key)))
        assert error_codes(found) == [f"ssh_host_key_{code}"]
        (offered,) = found["bastions"]
        assert (offered["host_key"].split(), offered["confirmed"]) == (
            sshd.host_key.split()[:2],
            False,
        )
    assert sshd.user not in sshd.log()[logged:]


def test_only_admins_are_shown_the_bastion(headrace, sshd, database, name):
    analyst = headrace.user([name])
    asker = Asker(headrace, database.connection(ssh=sshd.tunnel(), groups={name: "query"}))
    found = probe(analyst, asker.name)
    assert (found["ok"], "bastions" in found) == (True, False)


def test_every_common_type_of_key(headrace, sshd, database):
    scan = [sshd.programs / "bin" / "ssh-keyscan", "-p", str(sshd.port), sshd.host]
    host_keys = [sshd.public_key(f"host_{kind}") for kind in HOST_KEY_TYPES]
    host_keys.append(subprocess.run(scan, capture_output=True, text=True, check=True).stdout)
    kinds = ["-t ed25519", "-t ecdsa", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM"]
    for host_key, options in zip(host_keys, kinds, strict=True):
        key = sshd.new_key(name := unique_name(), *options.split())
        sshd.authorize(sshd.public_key(name))
        ssh = sshd.tunnel(host_key=host_key, private_key=key.strip().replace("\n", "\r\n"))
        found = probe(headrace.admin, database.connection(ssh=ssh))
        assert (found["ok"], found["bastions"][0]["confirmed"]) == (True, True), found

    locked = sshd.tunnel(private_key=sshd.new_key(unique_name(), "-N", "passphrase", "-a", "1"))
    reply = headrace.admin.post("/v1/probes", json={"connection": database.connection(ssh=locked)})
    assert "has a passphrase" in refused(reply, 422)["detail"]


def test_errors_say_which_part_failed(headrace, sshd, database):
    with LocalApi() as not_ssh:
        for changes, outcome, code in [
            ({"ssh": sshd.tunnel(port=free_port())}, "unreachable", "ssh_unreachable"),
            ({"ssh": sshd.tunnel(port=not_ssh.server_port)}, "unreachable", "ssh_unreachable"),
            ({"ssh": sshd.tunnel(private_key=sshd.new_key("no"))}, "failed", "ssh_key_refused"),
            ({"ssh": sshd.tunnel(private_key=None)}, "failed", "ssh_key_refused"),
            ({"ssh": own_key(sshd, "restrict")}, "failed", "ssh_forwarding_refused"),
            ({"ssh": sshd.tunnel(), "port": free_port()}, "unreachable", "connection_refused"),
            ({"ssh": sshd.tunnel(), "password": "wrong"}, "failed", "authentication_failed"),
        ]:
            run = Asker(headrace, database.connection(**changes)).run("select 1")
            assert (run["hosts"][0]["outcome"], run["error"]["code"]) == (outcome, code)
            assert "PRIVATE KEY" not in str(run)


def test_a_fleet_shares_one_login_and_opens_no_port(headrace, sshd, database):
    def listening():
        held = psutil.Process(headrace.pid("query-runner")).net_connections("all")
        return {each.laddr for each in held if each.laddr and not each.raddr}

    before, logins = listening(), sshd.login_count()
    hosts = [{"host": "127.0.0.1", "schema": f"s{n}", "label": n} for n in range(8)]
    database.execute(";".join(f"create schema {host['schema']}" for host in hosts))
    asker = Asker(headrace, database.connection(ssh=own_key(sshd)))

    run = asker.run("select 1", collection={"hosts": [*hosts, "127.0.0.2"]})

    assert error_codes(run) == [None] * 8 + ["host_not_allowed"]
    assert (sshd.login_count(), listening()) == (logins + 1, before)


def test_the_same_address_behind_two_bastions_is_two_members(headrace, sshd, database):
    tunnels = sshd.tunnel(), sshd.tunnel(host="localhost"), own_key(sshd)
    askers = [Asker(headrace, database.connection(ssh=each)) for each in tunnels]
    hosts = [{"connection": each.name, "label": n} for n, each in enumerate(askers)]
    run = askers[0].run("select 1", collection={"hosts": hosts})
    assert error_codes(run) == [None, None, "duplicate_member"]


def test_the_next_run_works_after_a_restart_or_a_dropped_connection(headrace, sshd, database):
    connection = database.connection(ssh=own_key(sshd), connect_timeout_seconds=12)
    asker = Asker(headrace, connection)
    assert asker.rows("select 1") == [[1]]
    sshd.kill()
    sshd.start()
    assert asker.rows("select 2") == [[2]]

    asker.save(time_zone="Europe/Oslo")  # which needs another session, and no other login
    with sshd.frozen(sshd.sessions()):
        assert asker.rows("select 3") == [[3]]


def test_a_silent_bastion_is_tried_once_for_a_fleet(headrace, sshd, database):
    connection = database.connection(ssh=own_key(sshd), connect_timeout_seconds=0.5)
    asker, attempts = Asker(headrace, connection), sshd.connection_count()
    hosts = [{"host": "127.0.0.1", "database": f"d{n}", "label": n} for n in range(FLEET_SIZE)]
    with sshd.frozen([sshd.process]):
        run = asker.run("select 1", collection={"hosts": hosts})
    assert error_codes(run) == ["ssh_unreachable"] * FLEET_SIZE

    asker.save(connect_timeout_seconds=10)
    assert asker.rows("select 1") == [[1]]
    assert sshd.connection_count() <= attempts + 2


def test_an_edit_ends_the_earlier_login(headrace, sshd, database):
    with Sshd() as earlier:
        asker = Asker(headrace, database.connection(ssh=earlier.tunnel()))
        assert (asker.rows("select 1"), bool(earlier.sessions())) == ([[1]], True)
        asker.save(ssh={k: v for k, v in sshd.tunnel().items() if k != "private_key"})
        assert asker.error("select 1")["code"] == "ssh_key_refused"
        eventually(lambda: not earlier.sessions())
