"""The client uses the session that `headrace login` saved, for that URL only."""

import stat

import pytest

import headrace as client
from headrace import UsageError, saved_sessions
from headrace.endpoint import Endpoint
from tests.support.command import in_process
from tests.support.ports import free_port
from tests.support.sessions import signed_in

URL = "https://localhost/data"


@pytest.fixture(autouse=True)
def _own_configuration(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.delenv("HEADRACE_TOKEN", raising=False)


def test_a_session_is_private_and_goes_to_no_other_url():
    saved_sessions.save(URL, "hrs_saved")
    assert stat.S_IMODE(saved_sessions.path_for(URL).stat().st_mode) == 0o600
    assert Endpoint.of("https://LOCALHOST:443/data/", None).token == "hrs_saved"
    for other in ("http://localhost/data", "https://localhost:8443/data", "https://localhost"):
        with pytest.raises(UsageError, match="headrace login"):
            Endpoint.of(other, None)


def test_a_token_comes_first_even_if_it_is_empty(monkeypatch):
    saved_sessions.save(URL, "hrs_saved")
    monkeypatch.setenv("HEADRACE_TOKEN", "hr_set")
    assert Endpoint.of(URL, None).token == "hr_set"
    monkeypatch.setenv("HEADRACE_TOKEN", "")
    with pytest.raises(UsageError, match="no token"):
        Endpoint.of(URL, None)


def test_connect_uses_it_until_it_is_revoked(headrace):
    user = signed_in(headrace)
    saved_sessions.save(headrace.url, user.token)
    client.connect(headrace.url).close()
    user.delete("/v1/me/session")
    with pytest.raises(client.Unauthenticated, match="headrace login"):
        client.connect(headrace.url)
    assert in_process(user, "logout").stderr == "Signed out.\n"


def test_logout_says_when_it_could_not_revoke(monkeypatch):
    url = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("HEADRACE_URL", url)
    saved_sessions.save(url, "hrs_saved")
    result = in_process(None, "logout")
    assert (result.returncode, "was not revoked" in result.stderr) == (1, True)
    assert saved_sessions.load(url) is None


def test_login_says_when_there_is_no_single_sign_on(headrace):
    result = in_process(headrace.admin, "login", "--no-browser")
    assert (result.returncode, "has no single sign-on" in result.stderr) == (1, True)
