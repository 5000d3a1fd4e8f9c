"""Which connections need `allow_plaintext`. Saving one dials nothing."""

from typing import get_args

import pytest

from headrace_cli.definitions import kayak
from headrace_shared.models.connections import Connection
from headrace_shared.models.connections.hosts import is_loopback
from headrace_shared.models.connections.plaintext import PlaintextRule
from tests.support.api import refused
from tests.support.command import headrace_command

REMOTE = "remote.test"
LOGIN = {"user": "u", "password": "marker"}
HOST = {"host": REMOTE, **LOGIN}
URL, HTTPS = {"url": f"http://{REMOTE}"}, {"url": f"https://{REMOTE}"}
VERIFIED = {"tls": "verify-full"}
KAFKA = {"bootstrap_servers": f"localhost:1,{REMOTE}:1", "sasl_mechanism": "PLAIN", **LOGIN}
ENDPOINT, HTTPS_ENDPOINT = {"endpoint": URL["url"]}, {"endpoint": HTTPS["url"]}
ATHENA = {"region": "eu-west-1", "access_key_id": "A", "secret_access_key": "marker", **ENDPOINT}
# A connection that would expose its credential, and an edit that protects it.
EXPOSED = [
    ("redis", HOST, VERIFIED),
    ("redis", HOST | {"tls": "require"}, {"password": None}),
    ("clickhouse", HOST, VERIFIED),
    ("trino", HOST | {"tls": "require"}, VERIFIED),
    ("sqlserver", HOST, VERIFIED),
    ("exasol", HOST, VERIFIED),
    ("db2", HOST | {"database": "d"}, VERIFIED),
    ("kafka", KAFKA, {"tls": True}),
    ("kafka", KAFKA, {"sasl_mechanism": "SCRAM-SHA-256"}),
    ("tidepool", URL | {"read_token": "marker"}, HTTPS),
    ("rest", URL | {"token": "marker"}, HTTPS),
    ("rest", URL | {"headers": {"X-Key": "m"}}, {"headers": {"X-Key": None, "Accept": "a/b"}}),
    ("graphql", URL | LOGIN, HTTPS),
    ("opensearch", URL | LOGIN, HTTPS),
    ("prometheus", URL | LOGIN, HTTPS),
    ("bigquery", ENDPOINT | {"project": "p", "service_account_key": "marker"}, HTTPS_ENDPOINT),
    ("athena", ATHENA | {"session_token": "marker"}, {"session_token": None}),
]


@pytest.mark.parametrize(("kind", "fields", "cure"), EXPOSED)
def test_an_exposed_credential_is_saved_only_when_allowed(headrace, name, kind, fields, cure):
    admin, path, body = headrace.admin, f"connections/{name}", {"type": kind, **fields}
    reply = admin.put(f"/v1/{path}", json=body)
    assert "`allow_plaintext`" in refused(reply, 422)["detail"]
    assert "marker" not in reply.text

    allowed = admin.save(path, body | {"allow_plaintext": True})
    assert allowed["plaintext_use"] == "allowed"
    refused(admin.put(f"/v1/{path}", json=body), 422)
    assert "plaintext_use" not in admin.save(path, allowed | cure)
    admin.save(path, body | cure)

    admin.save(f"{path}-here", {key: on_loopback(value) for key, value in body.items()})


def on_loopback(value):
    return value.replace(REMOTE, "[::1]") if isinstance(value, str) else value


def test_every_type_with_a_secret_is_under_the_rule_or_never_exposes_it():
    models = [each for each in get_args(get_args(Connection)[0]) if each.secret_fields()]
    assert {each.__name__ for each in models if not issubclass(each, PlaintextRule)} == {
        *("OracleConnection", "MongoConnection"),  # they send a proof
        *("SnowflakeConnection", "DatabricksConnection"),  # they always verify TLS
    }


def test_only_loopbacks_own_spellings_count():
    assert all(map(is_loopback, ["localhost", "LocalHost", "127.0.0.1", "127.9.9.9", "[::1]"]))
    others = ["", "localhost.test", "a.localhost", "127.0.0.1.test", "0.0.0.0", "::", "128.0.0.1"]
    assert not any(map(is_loopback, others))


def test_a_request_cannot_claim_that_plaintext_was_inherited(headrace, name):
    body = {"type": "redis", **HOST, "plaintext_use": "inherited"}
    refused(headrace.admin.put(f"/v1/connections/{name}", json=body), 422)
    saved = headrace.admin.save(f"connections/{name}", body | {"allow_plaintext": True})
    assert saved["plaintext_use"] == "allowed"


def test_status_lists_those_that_rely_on_it_and_is_no_trouble(empty_headrace):
    login = {"user": "u", "password": "p", "allow_http": True}
    bodies = {
        "kayak": kayak.translated({"type": "clickhouse", **URL, **login}),
        "old-name": {"type": "rest", **URL, **login},
        "fleet": {"type": "mysql", **HOST, "host": "::1", "allowed_hosts": [REMOTE]},
        "verified": {"type": "postgres", **HOST, **VERIFIED},
        "local": {"type": "redis", **HOST, "host": "localhost", "allowed_hosts": ["127.0.0.0/8"]},
    }
    admin = empty_headrace.admin
    for name, body in bodies.items():
        needs_it = {} if name in ("kayak", "old-name") else {"allow_plaintext": True}
        admin.save(f"connections/{name}", body | needs_it)
    admin.save("connections/strict", {"type": "postgres", **HOST})
    status = headrace_command(admin, "status")
    listed = [line.split()[1] for line in status.stdout.splitlines() if "plaintext" in line]
    assert (listed, status.returncode) == (["fleet", "kayak", "old-name"], 0)
