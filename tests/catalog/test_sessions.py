"""The users and sessions of single sign-on, once the gateway has verified a person."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, strategies

from headrace_catalog.auth.identities import free_name, name_stem
from headrace_shared.models.base import NAME_PATTERN
from tests.support.api import refused, succeeded
from tests.support.command import in_process
from tests.support.sessions import signed_in, start_session
from tests.support.waiting import eventually


def actions(headrace, **query):
    entries = headrace.admin.read("audit", **query)["items"]
    return [(each["action"], each["kind"], each["fields"]) for each in reversed(entries)]


@given(strategies.text(max_size=300))
def test_any_username_gives_a_valid_name(username):
    stem = name_stem(username)
    assert re.fullmatch(NAME_PATTERN, stem)
    assert re.fullmatch(NAME_PATTERN, free_name(stem, {stem}))


def test_a_matching_name_takes_over_no_user(headrace, name):
    headrace.admin.save(f"users/{name}", {"admin": True})
    first = signed_in(headrace, username=name)
    assert (first.name, first.read("me")["admin"]) == (f"{name}-2", False)
    assert signed_in(headrace, username=name.upper()).name == f"{name}-3"
    assert signed_in(headrace, username="admin").name != "admin"


def test_a_user_is_found_by_issuer_and_subject(headrace, name):
    assert signed_in(headrace, name).name == signed_in(headrace, name, username="renamed").name
    assert signed_in(headrace, name, issuer="https://other.example.com").name == f"{name}-2"


def test_first_sign_ins_at_once_make_one_user(suite, name):
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: start_session(suite, name), range(4))
    assert {succeeded(reply)["user"] for reply in replies} == {name}


def test_a_group_takes_the_providers_groups_that_it_lists_or_else_its_name(headrace, name):
    headrace.admin.save(f"groups/{name}", {})
    headrace.admin.save(f"groups/{name}-eu", {"provider_groups": [f"/Sales/{name}"]})

    def groups_for(*claimed):
        return signed_in(headrace, name, groups=claimed).read("me")["groups"]

    assert groups_for(name, f"/Sales/{name}") == [name, f"{name}-eu"]
    assert groups_for(name.upper(), f"/{name}", f"{name}-eu") == []


def test_people_leave_a_group_at_once_when_it_stops_listing_theirs(suite, name):
    path, program = f"groups/{name}", suite.user([name])
    by_name = signed_in(suite, groups=[name])
    suite.admin.save(path, {"provider_groups": ["Everyone", "Finance"]})
    clerk, moved = (signed_in(suite, groups=["Everyone", "Finance"]) for _ in range(2))
    signed_in(suite, moved.name, groups=["Everyone"])

    def members():
        return [each for each in (program, by_name, clerk, moved) if each.read("me")["groups"]]

    assert members() == [program, clerk, moved]
    suite.admin.save(path, {"provider_groups": ["Finance"]})
    assert members() == [program, clerk]
    suite.admin.save(path, {})
    assert members() == [program]


def test_a_save_can_take_rights_from_such_a_user_but_give_none(headrace, name):
    headrace.admin.save(f"groups/{name}", {})
    user, path = signed_in(headrace, name, groups=[name], admin=True), f"/v1/users/{name}"
    stored = headrace.admin.read(f"users/{name}")
    assert headrace.admin.save(f"users/{name}", stored) == stored

    assert headrace.admin.save(f"users/{name}", {})["identity"] == stored["identity"]
    assert (user.read("me")["groups"], user.read("me")["admin"]) == ([], False)
    other = {"identity": stored["identity"] | {"subject": "other"}}
    for body in ({"admin": True}, {"groups": [name]}, other):
        assert refused(headrace.admin.put(path, json=body), 422)["errors"][0]["field"] in body
    refused(headrace.admin.put(f"{path}-new", json=other), 422)


def test_export_leaves_such_users_out_and_prune_keeps_them(scratch_headrace):
    admin, user = scratch_headrace.admin, signed_in(scratch_headrace)
    assert user.name not in admin.read("definitions")["definitions"]["users"]
    succeeded(admin.post("/v1/definitions", json={"definitions": {"users": {}}, "prune": True}))
    assert user.read("me")["name"] == user.name


def test_such_users_leave_a_group_that_is_deleted(suite, name):
    groups = [name, f"{name}-kept"]
    program, person = suite.user(groups), signed_in(suite, groups=groups)
    detail = refused(suite.admin.delete(f"/v1/groups/{name}"), 409)["detail"]
    assert (program.name in detail, person.name in detail) == (True, False)
    succeeded(suite.admin.delete(f"/v1/users/{program.name}"))
    succeeded(suite.admin.delete(f"/v1/groups/{name}"))
    assert person.read("me")["groups"] == [f"{name}-kept"]
    assert actions(suite, name=person.name)[-1] == ("update", "users", ["groups"])


def test_a_disabled_user_is_refused_everywhere(headrace, name):
    person, program = signed_in(headrace, name), headrace.user()
    for user in (person, program):
        headrace.admin.save(f"users/{user.name}", {"disabled": True})
        assert "is disabled" in refused(user.get("/v1/me"), 401)["detail"]
    assert refused(start_session(headrace, name), 403)["code"] == "user_disabled"
    headrace.admin.save(f"users/{name}", {})
    assert signed_in(headrace, name).name == name
    refused(headrace.admin.put("/v1/users/admin", json={"admin": True, "disabled": True}), 422)


def test_a_deleted_user_loses_their_sessions_and_nobody_gets_their_name(headrace, name):
    user = signed_in(headrace, name)
    succeeded(headrace.admin.delete(f"/v1/users/{name}"))
    refused(user.get("/v1/me"), 401)
    assert signed_in(headrace, name).name == f"{name}-2"


def test_a_session_expires(headrace):
    user = signed_in(headrace, lifetime_seconds=0.001)
    eventually(lambda: user.get("/v1/me").status_code == 401)
    problem = refused(user.get("/v1/me"), 401)
    assert (problem["code"], "Sign in again" in problem["detail"]) == ("token_expired", True)
    assert headrace.admin.read("sessions", user=user.name)["items"] == []


def test_no_token_outlasts_a_persons_access(headrace):
    person = signed_in(headrace, admin=True)
    for user in (person.name, "admin"):
        assert refused(person.post(f"/v1/users/{user}/tokens"), 403)["code"] == "token_required"
    problem = refused(headrace.admin.post(f"/v1/users/{person.name}/tokens"), 409)
    assert problem["code"] == "uses_single_sign_on"
    assert person.read(f"users/{person.name}/tokens")["items"] == []


def test_signing_out_ends_one_session_and_all_of_it_is_audited(headrace, name):
    first, second = signed_in(headrace, name), signed_in(headrace, name, admin=True)
    succeeded(first.delete("/v1/me/session"))
    refused(first.get("/v1/me"), 401)
    assert second.read("me")["name"] == name
    assert actions(headrace, user=name) == [
        ("create", "users", []),
        ("create", "sessions", ["console"]),
        ("update", "users", ["admin"]),
        ("create", "sessions", ["console"]),
        ("delete", "sessions", []),
    ]


def test_a_user_lists_only_their_own_sessions(headrace, name):
    user, _, other = signed_in(headrace, name), signed_in(headrace, name), signed_in(headrace)
    page = user.read("sessions", limit=1)
    rest = user.read("sessions", cursor=page["next"])
    assert [each["user"] for each in page["items"] + rest["items"]] == [name, name]
    assert user.read("sessions", user=other.name)["items"] == []


@pytest.mark.parametrize("is_admin", [True, False])
def test_sessions_are_listed_and_revoked_on_the_command_line(headrace, name, is_admin):
    users = [signed_in(headrace, name) for _ in range(3)]
    lines = in_process(users[0], "sessions", "list", "--user", name).stdout.splitlines()
    _, (_, second, client, _, _), _ = sorted((x.split("\t") for x in lines), key=lambda x: x[3])
    caller = headrace.admin if is_admin else users[0]

    assert (client, in_process(caller, "sessions", "revoke", second).returncode) == ("console", 0)
    assert [user.get("/v1/me").status_code for user in users] == [200, 401, 200]
    assert in_process(caller, "sessions", "revoke-all", name).returncode == 0
    assert [user.get("/v1/me").status_code for user in users] == [401, 401, 401]
