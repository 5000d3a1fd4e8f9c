import pytest

from tests.query_runner.drivers.asking import Asker, error_codes, probe
from tests.support.certificates import CertificateAuthority
from tests.support.servers.mariadb import MariaDB
from tests.support.servers.postgres import Postgres
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ADDRESSES = ["127.0.0.1", "127.0.0.2"]  # the certificate names only the first
IS_ENCRYPTED = {
    "postgres": "select count(*) from pg_stat_ssl where ssl and pid = pg_backend_pid()",
    "mysql": "select count(*) from information_schema.session_status "
    "where variable_name = 'ssl_cipher' and variable_value <> ''",
}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module", params=["postgres", "mysql"])
def database(request, authority):
    """Its user `strict` needs a client certificate."""
    options = {"addresses": ADDRESSES, "tls": authority.server("127.0.0.1")}
    if request.param == "postgres":
        hba = [
            "hostssl all strict 127.0.0.0/8 scram-sha-256 clientcert=verify-ca",
            "host all headrace 127.0.0.0/8 scram-sha-256",
        ]
        server, strict = Postgres(hba=hba, **options), "create role strict login password '{}'"
    else:
        server = MariaDB(**options)
        strict = "grant select on *.* to strict identified by '{}' require x509"
    with server:
        yield server.create_database(strict.format(server.password))


def codes(headrace, database, **changes):
    return error_codes(probe(headrace.admin, database.connection(**changes)))


def test_each_mode_encrypts_as_it_says(headrace, database):
    query = IS_ENCRYPTED[database.server.connection_type]
    for mode, encrypted in ("disable", 0), ("prefer", 1), ("require", 1):
        assert Asker(headrace, database.connection(tls=mode)).rows(query) == [[encrypted]]


def test_the_signer_and_the_name_are_checked(headrace, database, authority):
    trusted = {"ca_certificate": authority.certificate.read_text()}
    other_name = trusted | {"host": ADDRESSES[1]}
    assert codes(headrace, database, tls="verify-full", **trusted) == [None]
    assert codes(headrace, database, tls="verify-ca", **other_name) == [None]
    for connection, words in [
        (database.connection(tls="verify-full", **other_name), "another host name"),
        (database.connection(tls="verify-ca"), "not trusted"),
    ]:
        found = probe(headrace.admin, connection)
        assert error_codes(found) == ["tls_failed"]
        assert words in found["message"]


def test_a_client_certificate(headrace, database, authority):
    identity = authority.client("strict")
    strict = {"user": "strict", "client_certificate": identity.certificate.read_text()}
    assert codes(headrace, database, **strict, client_key=identity.key.read_text()) == [None]
    assert codes(headrace, database, **strict, client_key="no key") == ["tls_failed"]
    assert codes(headrace, database, user="strict") == ["authentication_failed"]


def test_a_large_result_is_stopped_on_the_server_over_tls(headrace, database):
    endless, count = {
        "postgres": (
            "select generate_series(1, 1e15::int8)",
            "select count(*) from pg_stat_activity where query like 'select gen%'",
        ),
        "mysql": (
            "select seq from seq_1_to_1000000000000 limit 1000000000000",
            "select count(*) from information_schema.processlist where info like 'select seq%'",
        ),
    }[database.server.connection_type]
    run = Asker(headrace, database.connection(tls="require")).run(endless, max_rows=400_000)
    assert (run["row_count"], run["incomplete_reasons"]) == (400_000, ["truncated"])
    eventually(lambda: database.execute(count) == [(0,)])


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_require_never_falls_back_to_plain_text(headrace, request, server):
    plain = request.getfixturevalue(server).create_database()
    assert codes(headrace, plain, tls="require") == ["tls_failed"]
