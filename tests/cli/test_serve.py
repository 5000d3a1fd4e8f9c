import re
import signal
import socket
import stat

import psutil
import pytest

from headrace_shared.core.services import SERVICES
from tests.support.api import Api, refused
from tests.support.command import headrace_command
from tests.support.headrace import SHORT_LEASE_SECONDS, Headrace
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served():
    """With no keys in its environment, as at a user's first start."""
    with Headrace(
        ADMIN_TOKEN=None,
        SERVICE_KEY=None,
        CORS_ORIGINS="https://dash.example/",
        LEASE_SECONDS=SHORT_LEASE_SECONDS,
    ) as suite:
        (token,) = eventually(lambda: re.findall(r"Admin token: (\S+)", suite.logs()))
        with Api(suite.url, token) as suite.admin:
            (suite.files_dir / "empty.db").touch()
            suite.admin.save("connections/empty", {"type": "sqlite", "path": "empty.db"})
            yield suite


SUMMARISED = {
    "connection": "empty",
    "query": "select 1 as n",
    "summarise": "select n + 1 from data",
}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_first_start_makes_keys_that_only_their_owner_reads(served):
    modes = {
        key.name: stat.S_IMODE(key.stat().st_mode) for key in (served.data_dir / "keys").iterdir()
    }
    assert modes == {"admin-token": 0o600, "secret-key": 0o600, "service-key": 0o600}
    holders = [each for each in SERVICES if "HEADRACE_SECRET_KEY" in served.child(each).environ()]
    assert holders == ["catalog"]


def test_everything_listens_on_loopback(served):
    for service in SERVICES:
        listening = [
            each for each in served.child(service).net_connections() if each.status == "LISTEN"
        ]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_only_the_listed_origins_may_call_from_a_page(served):
    def allowed(origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        return served.anonymous.options("/v1/runs", headers=headers).headers.get(
            "Access-Control-Allow-Origin"
        )

    assert allowed("https://dash.example") == "https://dash.example"
    assert allowed("https://other.example") is None
    refusal = served.anonymous.get("/v1/me", headers={"Origin": "https://dash.example"})
    assert "Headrace-Complete" in refusal.headers["Access-Control-Expose-Headers"]


def test_a_service_that_is_down_is_named_and_the_others_go_on_until_it_is_back(served):
    supervisor, victim = served.process, served.child("stream-window")
    supervisor.suspend()  # so that the child stays down
    try:
        victim.kill()
        eventually(lambda: is_gone(victim))
        assert "stream-window" in refused(served.admin.get("/v1/streams/a/status"), 503)["detail"]
        assert refused(served.anonymous.get("/readyz"), 503)["services"]["stream-window"] == "down"
        assert served.anonymous.get("/healthz").status_code == 200
        assert served.admin.run(SUMMARISED)["rows"] == [[2]]
        status = headrace_command(served.admin, "status")
        assert (status.returncode, "stream-window\tdown" in status.stdout) == (3, True)
    finally:
        supervisor.resume()
    eventually(served.is_ready)
    refused(served.admin.get("/v1/streams/a/status"), 404)


def test_a_frozen_service_does_not_hang_its_callers(served):
    frozen = served.child("ingest-writer")
    frozen.suspend()
    try:
        problem = refused(served.admin.get("/v1/pipelines/a/status"), 503)
    finally:
        frozen.resume()
    assert "ingest-writer service has stopped responding" in problem["detail"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left_behind_and_the_next_start_has_the_same_state(served, ending):
    assert served.admin.run(SUMMARISED)["rows"] == [[2]]  # starts a sandbox worker
    descendants = served.process.children(recursive=True)
    assert len(descendants) > len(SERVICES)

    served.process.send_signal(ending)
    eventually(lambda: all(map(is_gone, descendants)))

    served.restart()
    assert served.admin.read("connections/empty")["path"] == "empty.db"
    assert served.logs().count(served.admin.token) == 1


def test_a_second_server_on_the_same_folder_is_refused(served):
    result = headrace_command(None, "serve", "--port", 0, "--data-dir", served.data_dir)
    assert (result.returncode, "Another Headrace is using" in result.stderr) == (1, True)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = headrace_command(None, "serve", "--port", port, "--data-dir", tmp_path)
    assert (result.returncode, f"Cannot listen on 127.0.0.1:{port}" in result.stderr) == (1, True)


def test_one_service_refuses_to_start_without_its_keys(tmp_path):
    result = headrace_command(
        None, "serve", "catalog", "--data-dir", tmp_path, HEADRACE_SECRET_KEY="marker"
    )
    assert result.returncode == 1
    for setting in ("SERVICE_KEY", "ADMIN_TOKEN", "SECRET_KEY"):
        assert f"HEADRACE_{setting}: " in result.stderr
    assert "marker" not in result.stderr
