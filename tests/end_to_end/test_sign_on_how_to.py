"""The commands of the how-to for single sign-on, with a real provider."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.api import Api, refused
from tests.support.command import environment_for, in_process
from tests.support.headrace import COMMAND, Headrace
from tests.support.servers.identity_provider import CLIENT_SECRET, IdentityProvider

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/how-to/set-up-single-sign-on.md").read_text()
(START,), (GROUPS,), TRANSCRIPTS = (
    re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    for language in ("sh", "yaml", "console")
)
STEPS = [step.split("\n", 1) for text in TRANSCRIPTS for step in text.split("$ headrace ")[1:]]
PUBLIC_URL, ISSUER = "https://headrace.example.com", "https://id.example.com"


class AsOnThePage(Headrace):
    def __init__(self, provider):
        super().__init__(SESSIONS_CREATE_TOKENS="true")
        self.provider = provider
        provider.redirect_uris.append(f"{self.url}/auth/callback")

    def command(self):
        self.write_file("client-secret.txt", f"{CLIENT_SECRET}\n")
        script = START.replace(PUBLIC_URL, self.url).replace(ISSUER, self.provider.issuer)
        script = script.replace("headrace serve", f"exec {COMMAND} serve --port {self.port}")
        return ["bash", "-c", f"cd {self.folder}\n{script}"]


@pytest.fixture(scope="module")
def server():
    provider = IdentityProvider()
    with AsOnThePage(provider) as server, provider:
        provider.account("ana-at-the-provider", preferred_username="Ana", groups=["Data Analysts"])
        yield server


@pytest.fixture(autouse=True)
def _a_persons_terminal(server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("HEADRACE_URL", server.url)
    for variable in ("HEADRACE_TOKEN", "SSH_CONNECTION"):
        monkeypatch.delenv(variable, raising=False)


def log_in(server, subject, *, over_ssh=False):
    """What `headrace login` prints. The test follows the link, so its browser does nothing."""
    variables = {"SSH_CONNECTION": "yes"} if over_ssh else {}
    environment = environment_for(None, HEADRACE_URL=server.url, BROWSER="true", **variables)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([COMMAND, "login"], env=environment, **pipes) as login:
        try:
            said = [login.stderr.readline() for _ in range(3)]
            callback = server.provider.visit(said[-1].strip(), subject=subject)
            page = server.anonymous.get(callback)
            if over_ssh:
                (line,) = re.findall(r"^code=.*\n", page.text, re.MULTILINE)
                login.stdin.write(f" {line}")
            else:
                listener = page.headers["location"]
                assert server.anonymous.get(listener.replace("state=", "state=x")).is_client_error
                assert "go back to your terminal" in server.anonymous.get(listener).text
            login.stdin.close()
            said.append(login.stderr.read())
            assert login.wait() == 0, said
        finally:
            login.kill()
    return "".join(said)


def saved_session(server, folder):
    (file,) = (folder / "headrace/sessions").iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    return Api(server.url, file.read_text())


def test_the_commands_print_what_the_page_shows(server, tmp_path):
    (tmp_path / "groups.yaml").write_text(GROUPS)
    assert len(STEPS) == PAGE.count("\n$ ") == 5
    for command, shown in STEPS:
        if command == "login":
            printed = log_in(server, "ana-at-the-provider")
            session = saved_session(server, tmp_path)
            assert session.read("me")["groups"] == ["analysts"]
        else:
            needs_admin = command.startswith(("apply", "sessions revoke-all"))
            result = in_process(server.admin if needs_admin else None, *command.split())
            assert result.returncode == 0, result.stderr
            printed = result.stdout + result.stderr
        parts = " ".join(shown.replace(PUBLIC_URL, server.url).split()).split("…")
        assert re.fullmatch(".*".join(map(re.escape, parts)), " ".join(printed.split()))
    refused(session.get("/v1/me"), 401)
    session.close()
    assert in_process(None, "sessions", "list").returncode == 2


def test_over_ssh_a_line_is_pasted_and_the_earlier_session_ends(server, tmp_path):
    subject = server.provider.account(groups=["Headrace Admins"])
    for _ in range(2):
        assert f"as {subject}, until" in log_in(server, subject, over_ssh=True)
    with saved_session(server, tmp_path) as session:
        assert len(session.read("sessions", user=subject)["items"]) == 1
        assert session.post("/v1/users/admin/tokens").is_success  # this Headrace allows it
    assert in_process(None, "keys", "rotate").returncode == 0
