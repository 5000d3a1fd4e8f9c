"""A connection's logins for the members of its fleet."""

import pytest

from headrace_catalog.store.kinds import CONNECTIONS
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.internal.resolved import ResolvedConnection
from tests.support.api import refused, succeeded

SERVER = {"type": "postgres", "host": "127.0.0.1", "user": "reader"}
AWKWARD = "Oslo. S.password"


@pytest.fixture
def admin(headrace):
    return headrace.admin


def test_one_login_is_added_changed_or_removed_without_the_rest(admin, name):
    def save(**fields):
        saved = admin.save(f"connections/{name}", SERVER | fields)
        assert "marker" not in str(saved)
        labels = [path[len("logins.") : -len(".password")] for path in saved["secrets_set"]]
        return {label: login["user"] for label, login in saved.get("logins", {}).items()}, labels

    logins = {"s07": {"user": "seven", "password": "marker"}, AWKWARD: {"password": "marker"}}
    both = {"s07": "seven", AWKWARD: None}, [AWKWARD, "s07"]
    assert save(logins=logins) == save() == save(logins={"s07": {"password": "marker2"}}) == both
    assert save(logins={"S07": {"password": "marker"}, AWKWARD: None}) == (
        {"s07": "seven", "S07": None},
        ["S07", "s07"],
    )
    assert save(logins={"s07": {"user": None}, "S07": {"user": "u", "password": None}}) == (
        {"s07": None, "S07": "u"},
        ["s07"],
    )
    assert save(logins=None) == ({}, [])


def test_logins_are_encrypted_and_survive_export_and_apply(headrace, admin, name):
    logins = {AWKWARD: {"password": f"{name}-marker"}, "s07": {"user": "u", "password": "p"}}
    admin.save(f"connections/{name}", SERVER | {"logins": logins})
    stored = b"".join(file.read_bytes() for file in headrace.data_dir.glob("*.db*"))
    assert name.encode() in stored
    assert f"{name}-marker".encode() not in stored

    exported = admin.read("definitions")["definitions"]["connections"][name]
    assert exported["logins"] == {AWKWARD: {}, "s07": {"user": "u"}}
    definitions = {"connections": {name: exported, f"{name}-copy": exported}}
    kept, copied = succeeded(admin.post("/v1/definitions", json={"definitions": definitions}))[
        "changes"
    ]
    assert (kept["action"], kept["secrets_missing"]) == ("keep", [])
    assert copied["secrets_missing"] == [f"logins.{AWKWARD}.password", "logins.s07.password"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"type": "redis", "host": "db.test"}, "allow_plaintext"),
        ({"type": "trino", "host": "127.0.0.1"}, "HTTPS"),
        ({"type": "sqlite", "path": "a.db"}, "logins: This field is unknown"),
    ],
)
def test_a_members_password_follows_the_rules_for_any_password(admin, name, fields, cause):
    body = fields | {"logins": {"s07": {"password": "marker"}}}
    problem = refused(admin.put(f"/v1/connections/{name}", json=body), 422)
    assert cause in problem["detail"]
    assert "marker" not in str(problem)


@pytest.mark.parametrize("logins", [[], {"s07": "marker"}, {"s07": {"pasword": "marker"}}])
def test_malformed_logins_are_refused_beside_stored_ones(admin, name, logins):
    admin.save(f"connections/{name}", SERVER | {"logins": {"s07": {"password": "p"}}})
    reply = admin.put(f"/v1/connections/{name}", json=SERVER | {"logins": logins})
    assert refused(reply, 422)["errors"][0]["field"].startswith("logins")
    assert "marker" not in reply.text


def test_a_probe_of_an_edit_uses_the_stored_logins_that_it_omits(admin, postgres, name):
    database = postgres.create_database()
    login = {"user": postgres.user, "password": postgres.password}
    body = database.connection(user="nobody", password="wrong", name=name)
    admin.save(f"connections/{name}", body | {"logins": {"a": login}})

    def probe(logins):
        request = {
            "connection": body | {"logins": logins},
            "collection": {"hosts": [database.member("a")]},
        }
        return succeeded(admin.post("/v1/probes", json=request))["ok"]

    assert probe({"b": {"password": "other"}})
    assert probe({"a": {"user": postgres.user}})
    assert not probe({"a": None})


def test_a_member_gets_only_its_own_login():
    logins = {"a": {"password": "first"}, "b": {"user": "bee", "password": "first-and-more"}}
    connection = CONNECTIONS.adapter.validate_python(SERVER | {"password": "own", "logins": logins})
    assert [
        (each.user, each.secrets()) for each in map(connection.with_login_of, ("a", "b", "c"))
    ] == [
        ("reader", {"password": "first"}),
        ("bee", {"password": "first-and-more"}),
        ("reader", {"password": "own"}),
    ]
    assert connection.redact("first-and-more, own") == "***, ***"


def test_a_members_password_replaces_snowflakes_key():
    body = SERVER | {"type": "snowflake", "private_key": "key", "logins": {"a": {"password": "p"}}}
    connection = CONNECTIONS.adapter.validate_python(body)
    assert connection.with_login_of("a").secrets() == {"password": "p"}
    assert connection.with_login_of("b").secrets() == {"private_key": "key"}


def test_an_unreadable_login_fails_only_its_member():
    logins = {"a": {"password": UNREADABLE}, "b": {"password": "p"}}
    connection = ResolvedConnection(id="1", name="shops", settings=SERVER | {"logins": logins})
    assert "logins.a.password of the connection 'shops'" in connection.unreadable_for("a").detail
    assert connection.unreadable_for("b") is connection.unreadable_for("c") is None
