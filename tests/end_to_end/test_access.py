"""Every route, tried by every kind of caller."""

from functools import cache
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts

from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from headrace_gateway.app import build
from tests.support.api import succeeded
from tests.support.furnishing import CSV, furnish
from tests.support.headrace import SERVICE_KEY, unique_name
from tests.support.ports import free_port
from tests.support.sessions import signed_in
from tests.support.waiting import eventually

OK = "2xx"
NOT_LISTED = "a list without it"


class Expected(NamedTuple):
    """An admin always succeeds, and an anonymous caller always gets 401.

    A session gets what a token with the same rights gets. Outside its scopes, a token gets 403.
    """

    query: object
    view: object
    outsider: object


ANYONE = Expected(OK, OK, OK)
ADMINS = Expected(403, 403, 403)
HIDDEN = Expected(404, 404, 404)
HIDDEN_LIST = Expected(NOT_LISTED, NOT_LISTED, NOT_LISTED)
MEMBERS = Expected(OK, OK, 404)
MEMBERS_LIST = Expected(OK, OK, NOT_LISTED)
MEMBERS_ONLY_LOOK = Expected(403, 403, 404)
QUERY = Expected(OK, 403, 404)


def document_routes(kind, listing, reading, deleting):
    """A PUT of what only admins write is a 403 whether or not the name is taken."""
    return {
        f"GET /v1/{kind}": listing,
        f"GET /v1/{kind}/{{name}}": reading,
        f"PUT /v1/{kind}/{{name}}": QUERY if deleting == QUERY else ADMINS,
        f"DELETE /v1/{kind}/{{name}}": deleting,
    }


SHARED_LIBRARY = (
    Expected(OK, NOT_LISTED, NOT_LISTED),
    Expected(OK, 404, 404),
    Expected(403, 404, 404),
)
ACCESS = {
    **document_routes("groups", HIDDEN_LIST, HIDDEN, HIDDEN),
    **document_routes("users", HIDDEN_LIST, HIDDEN, HIDDEN),
    **document_routes("connections", MEMBERS_LIST, MEMBERS, MEMBERS_ONLY_LOOK),
    **document_routes("locations", *SHARED_LIBRARY),
    **document_routes("library/collections", *SHARED_LIBRARY),
    **document_routes("library/variables", *SHARED_LIBRARY),
    **document_routes("library/sources", MEMBERS_LIST, MEMBERS, QUERY),
    **document_routes("checks", MEMBERS_LIST, MEMBERS, QUERY),
    **document_routes("streams", MEMBERS_LIST, MEMBERS, MEMBERS_ONLY_LOOK),
    **document_routes("pipelines", MEMBERS_LIST, MEMBERS, MEMBERS_ONLY_LOOK),
    "GET /v1/me": MEMBERS_LIST,
    "GET /v1/me/pins": ANYONE,
    "POST /v1/me/pins": Expected(409, 409, 404),  # the source has no chart
    "DELETE /v1/me/pins/{id}": HIDDEN,
    "POST /v1/users/{name}/tokens": ADMINS,
    "GET /v1/users/{name}/tokens": HIDDEN,
    "DELETE /v1/users/{name}/tokens/{id}": HIDDEN,
    "GET /v1/sessions": ANYONE,
    "DELETE /v1/sessions/{id}": HIDDEN,
    "DELETE /v1/users/{name}/sessions": HIDDEN,
    "DELETE /v1/me/session": HIDDEN,
    "GET /v1/connections/{name}/uses": MEMBERS_ONLY_LOOK,
    "GET /v1/definitions": ADMINS,
    "POST /v1/definitions": Expected(OK, 422, 422),  # it lists each document's mistake
    "POST /v1/definitions/review": Expected(OK, 422, 422),
    "GET /v1/audit": ADMINS,
    "POST /v1/keys/rotate": ADMINS,
    "GET /v1/drivers": ANYONE,
    "POST /v1/probes": QUERY,
    "GET /v1/schemas/{connection}": QUERY,
    "POST /v1/schemas/{connection}/refresh": QUERY,
    "GET /v1/schemas/{connection}/drift": Expected(422, 403, 404),  # a CSV file has no members
    "GET /v1/files": ADMINS,
    "PUT /v1/files/{path}": ADMINS,
    "DELETE /v1/files/{path}": ADMINS,
    "POST /v1/runs": MEMBERS,
    "GET /v1/library/sources/{name}/rows": MEMBERS,
    "GET /v1/runs": MEMBERS_LIST,
    "GET /v1/latest-runs": MEMBERS_LIST,
    "GET /v1/runs/{id}": MEMBERS,
    "GET /v1/runs/{id}/rows": MEMBERS,
    "GET /v1/runs/{id}/hosts": MEMBERS,
    "GET /v1/runs/{id}/events": MEMBERS,
    "GET /v1/runs/{id}/exchanges": QUERY,
    "GET /v1/runs/{id}/source": QUERY,
    "POST /v1/runs/{id}/cancel": MEMBERS_ONLY_LOOK,
    "POST /v1/runs/{id}/retry": MEMBERS,
    "GET /v1/checks/{name}/status": MEMBERS,
    "POST /v1/checks/{name}/accepted": QUERY,
    "GET /v1/checks/{name}/accepted": MEMBERS,
    "DELETE /v1/checks/{name}/accepted/{id}": QUERY,
    "POST /v1/checks/{name}/webhook/test": MEMBERS_ONLY_LOOK,
    "GET /v1/stream-statuses": MEMBERS_LIST,
    "GET /v1/streams/{name}/status": MEMBERS,
    "POST /v1/streams/{name}/watch": MEMBERS,
    "GET /v1/streams/{name}/schema": MEMBERS,
    "POST /v1/streams/{name}/schema/infer": MEMBERS_ONLY_LOOK,
    "GET /v1/streams/{name}/rollups/{rollup}": MEMBERS,
    "GET /v1/topics/{connection}/{topic}/messages": QUERY,
    "POST /v1/topics/{connection}/{topic}/preview": QUERY,
    "GET /v1/pipeline-statuses": MEMBERS_LIST,
    "GET /v1/pipelines/{name}/status": MEMBERS,
    "POST /v1/pipelines/{name}/messages": QUERY,
    "POST /v1/pipelines/{name}/preview": QUERY,
    "POST /v1/previews": ADMINS,
    "POST /v1/pipelines/{name}/skip-gap": MEMBERS_ONLY_LOOK,
    "POST /v1/pipelines/{name}/resolve-restore": MEMBERS_ONLY_LOOK,
    "POST /v1/pipelines/{name}/seek": MEMBERS_ONLY_LOOK,
    "GET /v1/pipelines/{name}/dead-letters": MEMBERS_ONLY_LOOK,
    "GET /v1/pipelines/{name}/dead-letters/{id}": MEMBERS_ONLY_LOOK,
    "POST /v1/pipelines/{name}/dead-letters/replay": MEMBERS_ONLY_LOOK,
    "DELETE /v1/pipelines/{name}/dead-letters/{id}": MEMBERS_ONLY_LOOK,
    "DELETE /v1/pipelines/{name}/dead-letters": MEMBERS_ONLY_LOOK,
}
NOTHING_TO_DO = {  # what an admin gets instead
    "POST /v1/me/pins": 409,
    "DELETE /v1/me/session": 404,
    "GET /v1/schemas/{connection}/drift": 422,
    "POST /v1/checks/{name}/webhook/test": 409,
    "POST /v1/pipelines/{name}/skip-gap": 409,
    "POST /v1/pipelines/{name}/resolve-restore": 409,
    "POST /v1/pipelines/{name}/seek": 409,
}

SIGN_OUT = "DELETE /v1/me/session"
SESSIONS = {  # what every session gets instead
    SIGN_OUT: OK,
    "POST /v1/users/{name}/tokens": 403,
    "DELETE /v1/me/pins/{id}": 404,  # the pin is the built-in admin's
}
IN_SCOPE = {  # all that an admin's token with one scope may do here
    "library/{name}": {"GET /v1/library/sources/{name}/rows"},
    "metrics": set(),
    "review": {"GET /v1/drivers", "POST /v1/definitions/review"},
}
# The gateway's own routes, which the OpenAPI document does not list. Single sign-on is off here.
OPEN = {
    "GET /": 200,
    "GET /assets/{name}": 404,
    "GET /auth": 200,
    "POST /auth/start": 404,
    "GET /auth/callback": 404,
    "POST /auth/finish": 404,
    "GET /docs": 200,
    "GET /docs/{file}": 200,
    "GET /healthz": 200,
    "GET /openapi.json": 200,
    "GET /readyz": 200,
}
METRICS = ("GET /metrics", "GET /metrics/{service}")


@pytest.fixture(scope="module")
def home(headrace, kafka):
    with TidepoolStandIn(free_port()) as tidepool:
        furnished = furnish(headrace, kafka, tidepool, unique_name())
        yield furnished
        for kind in ("streams", "pipelines"):
            headrace.admin.delete(f"/v1/{kind}/{furnished.name}?force=true")


@pytest.fixture(scope="module")
def outsider(headrace):
    return headrace.user([unique_name()])


@pytest.fixture(scope="module")
def session_of(headrace, home):
    """A role has one session to keep, and another to sign out."""
    rights = {
        "outsider": {},
        "view": {"groups": home.viewer.read("me")["groups"]},
        "query": {"groups": home.analyst.read("me")["groups"]},
        "admin": {"admin": True},
    }
    return cache(lambda role, _signs_out: signed_in(headrace, **rights[role]))


@pytest.fixture(scope="module")
def scoped(headrace, home):
    return {scope: headrace.token_of("admin", [scope.format(name=home.name)]) for scope in IN_SCOPE}


def session_request_for(route, headrace, _home):
    """About a session of someone else's."""
    method, template = route.split()
    (session,) = signed_in(headrace).read("sessions")["items"]
    return method, template.format(name=session["user"], id=session["id"]), {}


def request_for(route, headrace, home):
    """A request that is right in all but, perhaps, who sends it. It deletes only spare things."""
    admin, (method, template) = headrace.admin, route.split()
    name, spare = home.name, unique_name()
    parts = {"name": name, "connection": name, "rollup": "totals", "path": f"{name}/{spare}.csv"}
    options = {"params": {"collection": name}} if template.endswith("/drift") else {}
    if template.startswith("/v1/topics/"):
        stream = admin.read(f"streams/{name}")
        return method, template.format(**stream), {"json": {}} if method == "POST" else {}
    if template.startswith("/v1/runs/"):
        parts["id"] = home.run_id
    elif template.endswith(("/tokens/{id}", "/pins/{id}")):
        parts["id"] = _a_token(admin, name) if "tokens" in template else _a_pin(admin, name, spare)
    elif "accepted" in template:
        parts |= {"name": spare, "id": _an_acceptance(admin, name, spare)}
    elif "dead-letters" in template:
        parts["id"] = _a_dead_letter(admin, name)
    elif template == "/v1/files/{path}":
        succeeded(admin.put(template.format(**parts), content=CSV))
        options = {"content": CSV}
    elif method in ("PUT", "DELETE"):
        body = succeeded(admin.get(template.format(**parts))) | {"name": spare}
        parts["name"] = spare
        succeeded(admin.put(template.format(**parts), json=body))
        options = {"json": body}
    elif method == "GET" and "{" not in template and template != "/v1/me":
        options = {"params": {"source": f"library/{name}"} if template == "/v1/runs" else {}}
    if method == "POST":
        options = {"json": _posted_bodies(name).get(template.rpartition("/")[2])}
    return method, template.format(**parts), options


def _posted_bodies(name):
    source = {"connection": name, "query": "select 1"}
    output = {"type": "tidepool", "connection": f"{name}-live", "table": name}
    return {
        "definitions": {"definitions": {"library/sources": {name: source}}, "dry_run": True},
        "review": {"definitions": {"library/sources": {name: source}}},
        "probes": {"connection": name},
        "runs": {"source": f"library/{name}"},
        "pins": {"source": f"library/{name}"},
        "accepted": {"key": {"n": 1}},
        "messages": [{"n": 2}],
        "preview": [{"n": 2}],
        "previews": {"input": {"type": "http"}, "output": output, "messages": [{"n": 2}]},
        "replay": {"all": True},
        "resolve-restore": {"position": "saved"},
        "seek": {"to": "start"},
    }


def _an_acceptance(admin, connection, check):
    sources = {f"s{n}": {"connection": connection, "query": f"select {n} as n"} for n in (1, 2)}
    admin.save(f"checks/{check}", {"sources": sources, "compare": {"keys": ["n"]}})
    succeeded(admin.post("/v1/runs", json={"check": check}))
    return succeeded(admin.post(f"/v1/checks/{check}/accepted", json={"key": {"n": 1}}))["id"]


def _a_token(admin, user):
    return succeeded(admin.post(f"/v1/users/{user}/tokens"))["id"]


def _a_pin(admin, connection, source):
    chart = {"type": "figure", "y": ["n"]}
    body = {"connection": connection, "query": "select 1 as n", "chart": chart}
    admin.save(f"library/sources/{source}", body)
    return succeeded(admin.post("/v1/me/pins", json={"source": f"library/{source}"}))["id"]


def _a_dead_letter(admin, name):
    succeeded(admin.post(f"/v1/pipelines/{name}/messages", json=[{"n": "none"}]))
    return eventually(lambda: admin.read(f"pipelines/{name}/dead-letters")["items"])[0]["id"]


def outcomes(callers, route, headrace, home):
    """A request that changed nothing is sent again by the next caller, to save setting it up."""
    prepare = session_request_for if "/session" in route else request_for
    got, prepared = {}, None
    for role, caller in callers.items():
        method, path, options = prepared = prepared or prepare(route, headrace, home)
        reply = caller.request(method, path, **options)
        got[role] = OK if reply.is_success else reply.status_code
        if reply.is_success and method in ("POST", "DELETE"):
            prepared = None
        if reply.is_success and NOT_LISTED in ACCESS[route]:
            got[role] = OK if _lists(caller, path, options, reply, home.name) else NOT_LISTED
    if method == "PUT":
        headrace.admin.delete(path)
    return got


def _lists(caller, path, options, reply, name):
    while not any(mention in reply.text for mention in (f'"{name}"', f'"library/{name}"')):
        if not (cursor := reply.json().get("next")):
            return False
        reply = caller.get(path, params=options["params"] | {"cursor": cursor})
    return True


def test_the_table_has_every_route(headrace):
    paths = headrace.anonymous.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(ACCESS) == {route for route in routes if " /v1/" in route}


@pytest.mark.parametrize("route", ACCESS)
def test_who_may_use_a_route(headrace, home, outsider, session_of, scoped, route):
    tokens = {
        "outsider": outsider,
        "view": home.viewer,
        "query": home.analyst,
        "admin": headrace.admin,
    }
    by_role = ACCESS[route]._asdict() | {"admin": NOTHING_TO_DO.get(route, OK)}
    callers = {"anonymous": headrace.anonymous, **scoped}
    expected = {"anonymous": 401} | {s: OK if route in IN_SCOPE[s] else 403 for s in IN_SCOPE}
    for role, token in tokens.items():
        callers |= {role: token, f"{role} session": session_of(role, route == SIGN_OUT)}
        expected |= {role: by_role[role], f"{role} session": SESSIONS.get(route, by_role[role])}
    assert outcomes(callers, route, headrace, home) == expected


def test_the_tables_have_the_gateways_own_routes(monkeypatch):
    monkeypatch.setenv("HEADRACE_SERVICE_KEY", SERVICE_KEY)
    routes = iter_route_contexts(build().routes)
    assert {f"{method} {each.path}" for each in routes for method in each.methods or ()} == {
        *OPEN,
        *METRICS,
    }


@pytest.mark.parametrize("route", [*OPEN, *METRICS])
def test_who_may_use_the_gateways_own_routes(headrace, route):
    method, path = route.format(name="none.js", file="swagger-ui.css", service="catalog").split()
    if route in OPEN:
        assert headrace.anonymous.request(method, path).status_code == OPEN[route]
        return
    expected = [
        (headrace.anonymous, 401),
        (headrace.user(), 403),
        (signed_in(headrace), 403),
        (headrace.token_of("admin", ["library/other"]), 403),
        (headrace.token_of("admin", ["metrics"]), 200),
        (signed_in(headrace, admin=True), 200),
        (headrace.admin, 200),
    ]
    assert [(api, api.get(path).status_code) for api, _ in expected] == expected
