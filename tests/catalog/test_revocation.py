"""A large apply neither holds up a revocation nor outlives one."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name


class Apply:
    """A request that the gateway has let in. Its body lacks the last byte until `finish`."""

    def __init__(self, suite, api, definitions, **options):
        self._body = json.dumps({"definitions": definitions, **options}).encode()
        self._connection = http.client.HTTPConnection(suite.host, suite.port)
        headers = {"Authorization": f"Bearer {api.token}", "Content-Length": len(self._body)}
        self._connection.request("POST", "/v1/definitions", self._body[:-1], headers)
        api.read("me")

    def finish(self):
        self._connection.send(self._body[-1:])
        return self

    def status(self):
        with closing(self._connection):
            return self._connection.getresponse().status


def sources(connection, count, prefix=None, query="select 1"):
    prefix, body = prefix or unique_name(), {"connection": connection, "query": query}
    return {"library/sources": {f"{prefix}-{n}": body for n in range(count)}}


def revoke_token(admin, user, _connection):
    (token,) = admin.read(f"users/{user.name}/tokens")["items"]
    succeeded(admin.delete(f"/v1/users/{user.name}/tokens/{token['id']}"))


def delete_user(admin, user, _connection):
    succeeded(admin.delete(f"/v1/users/{user.name}"))


def take_group(admin, user, _connection):
    admin.save(f"users/{user.name}", {})


def take_group_by_apply(admin, user, _connection):
    succeeded(admin.post("/v1/definitions", json={"definitions": {"users": {user.name: {}}}}))


def take_grant(admin, _user, connection):
    admin.save(f"connections/{connection}", {"type": "postgres", "host": "127.0.0.1"})


REVOCATIONS = {
    revoke_token: 401,
    delete_user: 401,
    take_group: 422,
    take_group_by_apply: 422,
    take_grant: 422,
}


@pytest.mark.parametrize("revoke", REVOCATIONS)
def test_an_apply_that_was_let_in_does_not_commit_on_revoked_rights(
    suite, admin, connect, name, revoke
):
    connection, user = connect({name: "query"}), suite.user([name])
    apply = Apply(suite, user, sources(connection, 1))
    revoke(admin, user, connection)
    assert apply.finish().status() == REVOCATIONS[revoke]
    assert admin.read(f"connections/{connection}/uses")["items"] == []


@pytest.mark.slow
def test_every_revocation_overtakes_large_applies_that_are_under_way(suite, admin, connect):
    """An apply that had ended before its user's revocation would have succeeded."""
    users = {}
    for revoke in REVOCATIONS:
        group = unique_name()
        users[revoke] = suite.user([group]), connect({group: "query"})
    applies = [
        (Apply(suite, user, sources(connection, 10_000), dry_run=revoke is revoke_token), revoke)
        for revoke, (user, connection) in users.items()
    ]
    for apply, _ in applies:
        apply.finish()
    for revoke, (user, connection) in users.items():
        revoke(admin, user, connection)
    assert {revoke: apply.status() for apply, revoke in applies} == REVOCATIONS
    for _, connection in users.values():
        assert admin.read(f"connections/{connection}/uses")["items"] == []


def test_an_admin_who_is_demoted_meanwhile_does_not_prune(suite, admin, name):
    demoted = suite.user(admin=True)
    admin.save(f"locations/{name}", {"properties": {}})
    apply = Apply(suite, demoted, {"locations": {}}, prune=True)
    admin.save(f"users/{demoted.name}", {})
    assert apply.finish().status() == 403
    succeeded(admin.delete(f"/v1/locations/{name}"))


@pytest.mark.slow
def test_applies_and_saves_at_once_end_as_if_one_after_another(suite, admin, connect, name):
    connection, path = connect(), f"library/sources/{name}-0"
    applies = [Apply(suite, admin, sources(connection, 300, name, f"select {n}")) for n in range(4)]
    with ThreadPoolExecutor(20) as threads:
        bodies = [{"connection": connection, "query": f"select -{n}"} for n in range(20)]
        saves = threads.map(lambda body: admin.save(path, body), bodies)
        assert [each.status() for each in [each.finish() for each in applies]] == [200] * 4
        assert len(list(saves)) == 20

    assert admin.get(f"/v1/{path}").headers["ETag"].endswith('-24"')
    entries = admin.read("audit", kind="library/sources", name=f"{name}-0")["items"]
    assert [entry["action"] for entry in entries] == ["update"] * 23 + ["create"]
    stored = admin.read("library/sources", cursor=f"{name}-0", limit=299)["items"]
    assert len({source["query"] for source in stored}) == 1


def test_nothing_is_saved_that_uses_what_was_deleted_meanwhile(suite, admin, connect):
    connection = connect()
    apply = Apply(suite, admin, sources(connection, 1000)).finish()
    admin.read("me")
    deletion = admin.delete(f"/v1/connections/{connection}")
    assert (deletion.status_code, apply.status()) in [(204, 422), (409, 200)]


def test_a_change_with_too_many_references_to_store_quickly_is_refused(admin, connect):
    query = "select " + ", ".join(f"{{{{ vars.v{n} }}}}" for n in range(1000))
    reply = admin.post(
        "/v1/definitions", json={"definitions": sources(connect(), 100, query=query)}
    )
    assert "100,100 times" in refused(reply, 422)["detail"]


def test_a_small_request_whose_copies_are_too_large_to_store_quickly_is_refused(
    admin, connect, name
):
    large = {"connection": connect(), "query": f"select '{'x' * 900_000}'"}
    admin.save(f"library/sources/{name}", large)
    check = {"sources": {f"s{n}": {"copy_of": f"library/{name}"} for n in range(20)}}
    checks = {f"{name}-{n}": check for n in range(3)}
    reply = admin.post("/v1/definitions", json={"definitions": {"checks": checks}})
    assert "32 MB" in refused(reply, 413)["detail"]
    refused(admin.get(f"/v1/checks/{name}-0"), 404)
    succeeded(admin.delete(f"/v1/library/sources/{name}"))
