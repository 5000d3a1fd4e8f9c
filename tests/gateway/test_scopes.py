import re

import pytest

from tests.support.api import refused, succeeded

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@pytest.fixture
def owner(headrace):
    return headrace.user(admin=True)


@pytest.mark.parametrize("kind", ["library", "metrics"])
def test_an_admins_scoped_token_is_refused_on_every_other_route(headrace, owner, name, kind):
    link = f"/v1/library/sources/{name}/rows"
    allowed = {"library": {link}, "metrics": {"/metrics", "/metrics/catalog"}}
    scoped = headrace.token_of(owner.name, ["metrics" if kind == "metrics" else f"library/{name}"])
    documented = succeeded(headrace.anonymous.get("/openapi.json"))["paths"]
    requests = {
        (method.upper(), re.sub(r"\{\w+\}", name, path))
        for path, methods in documented.items()
        for method in methods
    }
    assert len(requests) > 80
    requests |= {(method, path) for method in METHODS for path in (link, "/v1/not-yet-a-route")}
    near_misses = (f"{link}/", f"{link}/more", f"/v1/library/sources/{name}-2/rows")
    requests |= {("GET", path) for path in (*near_misses, *allowed["metrics"])}

    let_in = set()
    for method, path in requests:
        reply = scoped.request(method, path)
        if reply.status_code != 403 or reply.json()["code"] != "out_of_scope":
            let_in.add((method, path))

    assert let_in == {("GET", path) for path in allowed[kind]}


def test_the_refusal_says_what_the_token_is_for(headrace, owner):
    scoped = headrace.token_of(owner.name, ["library/total", "metrics"])
    assert refused(scoped.get("/v1/me"), 403)["detail"] == (
        "This token is limited to library/total, metrics. To sign in to the console, or "
        "to do anything else, use a token without scopes."
    )
    assert owner.read("me")["admin"]  # the cache keeps the two tokens apart


def test_a_metrics_token_works_only_while_its_user_may_and_until_it_is_revoked(headrace, owner):
    admin, scoped = headrace.admin, headrace.token_of(owner.name, ["metrics"])
    for path in ("/metrics", "/metrics/query-runner"):
        assert "headrace_request_seconds" in scoped.get(path).text

    admin.save(f"users/{owner.name}", {})
    assert refused(scoped.get("/metrics"), 403)["detail"] == "Only an admin may read metrics."

    tokens = admin.read(f"users/{owner.name}/tokens")["items"]
    (token,) = (each for each in tokens if each["scopes"])
    succeeded(admin.delete(f"/v1/users/{owner.name}/tokens/{token['id']}"))
    refused(scoped.get("/metrics"), 401)
