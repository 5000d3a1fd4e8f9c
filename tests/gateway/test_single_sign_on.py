"""The code flow against a real provider, through two replicas of the gateway."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest

from tests.support.api import Api, refused, succeeded
from tests.support.servers.identity_provider import (
    ADMIN_GROUP,
    CLIENT_ID,
    CLIENT_SECRET,
    IdentityProvider,
    SignOnGateway,
    new_key,
)

pytestmark = pytest.mark.slow

DISCOVERY = "/.well-known/openid-configuration"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


@dataclass
class Site:
    provider: IdentityProvider
    gateway: SignOnGateway
    api: Api
    replica: Api

    def start(self, **body):
        return succeeded(self.api.post("/auth/start", json={"client": "console"} | body))

    def response_to(self, started, **answer):
        back = self.api.get(self.provider.visit(started["url"], **answer))
        page, _, response = back.headers["location"].partition("#signed-on=")
        assert page == f"{self.gateway.url}/"
        return response

    def finish(self, started, response):
        """On another replica than the one that started it."""
        body = {"attempt": started["attempt"], "response": response}
        return self.replica.post("/auth/finish", json=body)

    def try_sign_in(self, subject):
        started = self.start()
        return self.finish(started, self.response_to(started, subject=subject))

    def sign_in(self, subject):
        return succeeded(self.try_sign_in(subject))

    def me(self, token):
        return succeeded(self.replica.get("/v1/me", headers={"Authorization": f"Bearer {token}"}))

    def rights(self, subject):
        me = self.me(self.sign_in(subject)["token"])
        return me["groups"], me["admin"]

    def try_id_token(self, *, key=None, algorithm="RS256", **changes):
        """A sign-in that is right in all but the given claims of its ID token."""
        started, subject, now = self.start(), self.provider.account(), int(time.time())
        claims = {"iss": self.provider.issuer, "sub": subject, "aud": CLIENT_ID}
        claims |= {"iat": now, "exp": now + 600, "nonce": query_of(started["url"])["nonce"]}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        key = None if algorithm == "none" else key or self.provider.key.private_key
        token = jwt.encode(claims, key, algorithm, {"kid": self.provider.key.kid})
        with self.provider.changing("/token", id_token=token):
            return self.finish(started, self.response_to(started, subject=subject))


@pytest.fixture(scope="module")
def site(headrace):
    provider = IdentityProvider()
    first = SignOnGateway(headrace, provider, LOG_LEVEL="debug")
    # People add a final slash to an issuer, or drop Auth0's.
    same = {"PUBLIC_URL": first.url, "OIDC_ISSUER": f"{provider.issuer}/"}
    second = SignOnGateway(headrace, provider, LOG_LEVEL="debug", **same)
    with ExitStack() as stack:
        for server in (first, second, provider):  # the gateways start while the provider is down
            stack.enter_context(server)
        yield Site(provider, first, *(stack.enter_context(Api(g.url)) for g in (first, second)))
        logs = first.log() + second.log()
    for secret in ("hrs_", "code=", "eyJ", CLIENT_SECRET, "unexpected_error"):
        assert secret not in logs


def test_a_first_sign_in_creates_a_user_with_no_rights(site, headrace, name):
    claims = {"preferred_username": f"Zoë.{name}@example.com", "name": "Zoë"}
    subject = site.provider.account(**claims)
    session = site.sign_in(subject)
    assert site.me(session["token"]) == {
        "name": f"zoe-{name}",
        "admin": False,
        "groups": [],
        "connections": {},
    }
    user = headrace.admin.read(f"users/zoe-{name}")
    assert user["identity"] == {"issuer": site.provider.issuer, "subject": subject}
    left = datetime.fromisoformat(session["expires_at"]) - datetime.now(UTC)
    assert round(left.total_seconds() / 3600) == 12


def test_the_request_has_pkce_and_the_configured_address(site):
    forged = {"Host": "other.example", "X-Forwarded-Host": "other.example"}
    reply = site.api.post("/auth/start", json={"client": "console"}, headers=forged)
    asked = query_of(succeeded(reply)["url"])
    assert asked["redirect_uri"] == f"{site.gateway.url}/auth/callback"
    assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
    assert asked["scope"] == "openid profile email groups"
    assert reply.headers["cache-control"] == "no-store"
    with site.provider.changing(DISCOVERY, scopes_supported=["openid", "email"]):
        assert query_of(site.start()["url"])["scope"] == "openid email"


def test_rights_follow_the_claim_at_each_sign_in(site, headrace, name):
    headrace.admin.save(f"groups/{name}", {})
    subject = site.provider.account(groups=[name, ADMIN_GROUP, "unknown"])
    first = site.sign_in(subject)["token"]
    assert (site.me(first)["groups"], site.me(first)["admin"]) == ([name], True)

    site.provider.account(subject, groups=["admin", "admins", ADMIN_GROUP.lower()])
    assert site.rights(subject) == ([], False)
    assert site.me(first)["admin"] is False

    site.provider.account(subject, groups=name)
    assert site.rights(subject) == ([name], False)
    site.provider.account(subject)
    assert site.rights(subject) == ([], False)
    site.provider.account(subject, userinfo={"groups": [name]})
    assert site.rights(subject) == ([name], False)


def test_userinfo_about_someone_else_is_refused(site):
    with site.provider.changing("/me", sub="someone-else", groups=[ADMIN_GROUP]):
        problem = refused(site.try_sign_in(site.provider.account()), 403)
    assert problem["code"] == "invalid_identity"


def test_a_forged_id_token_passes_when_nothing_is_wrong_with_it(site):
    succeeded(site.try_id_token())
    succeeded(site.try_id_token(aud=[CLIENT_ID, "other"], azp=CLIENT_ID))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"iss": "https://other.example"}, "iss"),
        ({"aud": "other"}, "aud"),
        ({"aud": [CLIENT_ID, "other"]}, "azp"),
        ({"azp": "other"}, "azp"),
        ({"nonce": "other"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"iat": 1_000_000, "exp": 1_000_600}, "expired"),
        ({"exp": None}, "exp"),
        ({"sub": None}, "sub"),
        ({"algorithm": "none"}, "none"),
        ({"algorithm": "HS256", "key": CLIENT_SECRET}, "HS256"),
        ({"key": new_key().private_key}, "signature"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_id_token_is_refused(site, changes, cause):
    offered = ["none", "HS256", "RS256"]
    with site.provider.changing(DISCOVERY, id_token_signing_alg_values_supported=offered):
        problem = refused(site.try_id_token(**changes), 403)
    assert problem["code"] == "invalid_identity"
    assert cause in problem["detail"]


@pytest.mark.parametrize("id_token", ["", "not.a.token", None, 7])
def test_a_reply_without_a_readable_id_token_is_refused(site, id_token):
    with site.provider.changing("/token", id_token=id_token):
        assert refused(site.try_sign_in(site.provider.account()), 403)["code"] == "invalid_identity"


def test_unreadable_keys_are_the_providers_failure(site):
    with site.provider.changing("/jwks", keys=None):
        problem = refused(site.try_sign_in(site.provider.account()), 503)
    assert problem["code"] == "provider_unavailable"


def test_an_overage_of_groups_is_not_taken_for_no_groups(site):
    problem = refused(site.try_id_token(_claim_names={"groups": "src1"}), 403)
    assert "above 200 groups" in problem["detail"]


def test_a_response_finishes_only_its_own_attempt_and_only_once(site):
    mine, theirs = site.start(), site.start()
    response = site.response_to(theirs, subject=site.provider.account())
    assert refused(site.finish(mine, response), 403)["code"] == "wrong_state"

    fields = dict(parse_qsl(response))
    with_my_state = urlencode(fields | {"state": query_of(mine["url"])["state"]})
    assert "invalid_grant" in refused(site.finish(mine, with_my_state), 403)["detail"]  # PKCE
    mixed_up = urlencode(fields | {"iss": "https://other.example"})
    assert refused(site.finish(theirs, mixed_up), 403)["code"] == "wrong_issuer"

    succeeded(site.finish(theirs, response))
    assert refused(site.finish(theirs, response), 403)["code"] == "provider_refused"


def test_the_providers_refusal_is_passed_on(site):
    started = site.start()
    problem = refused(site.finish(started, site.response_to(started, cancel="yes")), 403)
    assert "access_denied" in problem["detail"]


def test_the_callback_leads_only_to_the_console_or_to_loopback(site):
    state = query_of(site.start(client="terminal", port=4242)["url"])["state"]
    reply = site.api.get("/auth/callback", params={"state": state, "code": "a b\r\n", "to": "x"})
    assert reply.headers["location"] == f"http://127.0.0.1:4242/?code=a+b%0D%0A&state={state}"
    for wrong in ("", state.replace("4242", "4242@other.example"), f"//other.example/{state}"):
        refused(site.api.get("/auth/callback", params={"state": wrong}), 403)


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 422), (b"[]", 422), (b'{"attempt": 1}', 422), (b" " * 20_000, 413)],
    ids=["empty", "list", "number", "large"],
)
def test_a_bad_body_is_refused(site, body, status):
    for path in ("/auth/start", "/auth/finish"):
        refused(site.api.post(path, content=body), status)


@pytest.mark.parametrize(
    "change",
    [
        {"issuer": "https://other.example"},
        {"token_endpoint": "ftp://127.0.0.1/"},
        {"jwks_uri": None},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_provider_that_describes_itself_wrongly_is_not_used(site, change):
    with site.provider.changing(DISCOVERY, **change):
        reply = site.api.post("/auth/start", json={"client": "console"})
    assert refused(reply, 503)["code"] == "provider_misconfigured"


def test_a_provider_that_is_down_stops_only_sign_ins_and_may_return_with_new_keys(site, headrace):
    subject, old_key = site.provider.account(), site.provider.key
    session = site.sign_in(subject)
    site.provider.stop()
    try:
        reply = site.api.post("/auth/start", json={"client": "console"})
        assert refused(reply, 503)["code"] == "provider_unavailable"
        assert site.me(session["token"])["name"] == subject
        assert site.me(headrace.admin.token)["name"] == "admin"
        succeeded(site.api.get("/readyz"))
    finally:
        site.provider.key = new_key()
        site.provider.start()
    assert site.sign_in(subject)["user"] == subject
    assert refused(site.try_id_token(key=old_key.private_key), 403)["code"] == "invalid_identity"
