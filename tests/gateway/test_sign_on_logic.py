"""Single sign-on's attempts, claims, settings and limit, with no provider."""

import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, strategies
from pydantic import ValidationError

from headrace_gateway.app import build
from headrace_gateway.auth.oidc.attempts import LIFETIME_SECONDS, Attempt, Recipient
from headrace_gateway.auth.oidc.claims import person_of
from headrace_gateway.settings import GatewaySettings
from headrace_shared.core.errors import Forbidden
from tests.support.headrace import SERVICE_KEY, clean_environment

ON = {"oidc_issuer": "https://127.0.0.1", "oidc_client_id": "id", "oidc_client_secret": "secret"}
RECIPIENTS = strategies.just(Recipient("console")) | strategies.builds(
    Recipient, strategies.just("terminal"), strategies.none() | strategies.integers(1, 65535)
)
JSON = strategies.recursive(
    strategies.none() | strategies.booleans() | strategies.integers() | strategies.text(),
    lambda inner: strategies.lists(inner) | strategies.dictionaries(strategies.text(), inner),
    max_leaves=4,
)


def person(claim="groups", admin_group=None, **claims):
    return person_of({"iss": "https://127.0.0.1", "sub": "s"} | claims, claim, admin_group)


@given(RECIPIENTS)
def test_a_state_names_its_recipient_and_resumes_only_its_own_attempt(recipient):
    mine, other = (Attempt.begin(recipient, 0) for _ in range(2))
    assert Recipient.of_state(mine.state) == recipient
    assert Attempt.resume(mine.secret, mine.state, 1).client == recipient.client
    assert len({mine.state[-64:], mine.nonce, mine.code_verifier}) == 3
    with pytest.raises(Forbidden, match="not for the sign-in that began here"):
        Attempt.resume(mine.secret, other.state, 1)


def test_an_attempt_expires_and_cannot_be_prolonged():
    attempt = Attempt.begin(Recipient("console"), 0)
    prolonged = attempt.secret.replace(f".{LIFETIME_SECONDS}.", ".99999.")
    for secret, code in ((attempt.secret, "sign_in_expired"), (prolonged, "wrong_state")):
        with pytest.raises(Forbidden) as refusal:
            Attempt.resume(secret, attempt.state, LIFETIME_SECONDS)
        assert refusal.value.code == code


@given(groups=JSON, name=JSON, admin=JSON)
def test_no_claim_makes_an_admin_without_the_setting(groups, name, admin):
    if groups is None or isinstance(groups, str) or is_list_of_text(groups):
        assert not person(groups=groups, name=name, admin=admin).admin
    else:
        with pytest.raises(Forbidden, match="not a list of names"):
            person(groups=groups)


def is_list_of_text(value):
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def test_a_string_is_one_whole_group():
    assert person("groups", "admins", groups="admins").admin
    assert not person("groups", "admins", groups="not-admins, admins").admin


@pytest.mark.parametrize("text", ["営業\u3000部", "Data\xa0Analysts", "تحلیل\u200cگران"])
def test_names_may_have_any_languages_spaces_and_joiners(text):
    found = person("groups", text, groups=[text, "a\x00", "\ud800", "\x1b[2J"], name=text)
    assert (found.groups, found.admin, found.description) == ([text], True, text)


def test_an_email_address_stands_for_a_group_only_if_it_is_verified():
    address = "ana@example.com"
    assert person("email", address, email=address, email_verified=True).admin
    for unverified in ({}, {"email_verified": False}, {"email_verified": "false"}):
        assert person("email", address, email=address, **unverified).groups == []


def test_the_groups_claim_is_a_name_or_else_a_path():
    assert person("realm_access.roles", realm_access={"roles": ["a"]}).groups == ["a"]
    assert person("realm_access.roles", realm_access="roles").groups == []
    url = "https://example.com/groups"
    assert person(url, **{url: ["a"]}).groups == ["a"]


def test_an_overage_matters_only_for_the_claim_that_was_left_out():
    for overage in ({"_claim_names": {"groups": "src1"}}, {"hasgroups": True}):
        assert person("roles", **overage).groups == []
        with pytest.raises(Forbidden, match="left out"):
            person(**overage)


@pytest.mark.parametrize(
    "subject", ["", "a\x00", "a" * 256, 7], ids=["empty", "NUL", "long", "number"]
)
def test_an_unusable_subject_is_refused(subject):
    with pytest.raises(Forbidden, match="`sub`"):
        person(sub=subject)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"oidc_issuer": "http://id.example.com"}, "oidc_issuer"),
        ({"oidc_issuer": "id.example.com"}, "oidc_issuer"),
        ({"oidc_issuer": None}, "oidc_client_id"),
        ({"oidc_client_secret": None}, "oidc_client_secret"),
    ],
)
def test_wrong_settings_are_named(change, named):
    given = {name: value for name, value in (ON | change).items() if value}
    with pytest.raises(ValidationError) as error:
        GatewaySettings(service_key=SERVICE_KEY, **given)
    assert error.value.errors()[0]["loc"] == (named,)


def test_the_open_routes_are_limited(monkeypatch):
    for name, value in (ON | {"service_key": SERVICE_KEY, "sign_ins_per_minute": "1"}).items():
        monkeypatch.setenv(f"HEADRACE_{name.upper()}", value)
    with TestClient(build()) as client:
        # Three, since a new minute may begin between two. An empty body reaches no provider.
        for method, step in (("POST", "start"), ("GET", "callback"), ("POST", "finish")):
            replies = [client.request(method, f"/auth/{step}").json() for _ in range(3)]
            assert any("HEADRACE_SIGN_INS_PER_MINUTE" in each["detail"] for each in replies)


@pytest.mark.slow
def test_authlib_is_not_imported_while_single_sign_on_is_off():
    code = "import sys, headrace_gateway.app as a; a.build(); sys.exit('authlib' in sys.modules)"
    environment = clean_environment(SERVICE_KEY=SERVICE_KEY)
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
