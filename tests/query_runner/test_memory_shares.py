"""No user can fill the result memory for the rest, or go on reading once they are revoked."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from headrace_shared.core.settings import MB
from tests.query_runner.fleets import Gate, connect, start
from tests.query_runner.slow_readers import SlowReader, megabytes
from tests.support.api import refused, succeeded
from tests.support.headrace import Headrace, unique_name
from tests.support.memory import memory_limit
from tests.support.waiting import eventually

MEMORY_MB = 64
LIMIT_MB = 2 * MEMORY_MB + 64  # a driver's and an export's buffers do not shrink with the cap
CLIENTS = 20
HALF_MB = MEMORY_MB / 2 - 1
GROUPS = {"analysts": "query", "viewers": "view"}


@pytest.fixture(scope="module")
def headrace():
    with Headrace(RESULT_MEMORY_MB=MEMORY_MB) as own:
        for group in GROUPS:
            own.admin.save(f"groups/{group}", {})
        yield own


@pytest.fixture(scope="module")
def connection(headrace, postgres):
    return connect(headrace, postgres.create_database(), groups=GROUPS)


@pytest.fixture
def saved(headrace, connection):
    def save(count_mb):
        name = unique_name()
        headrace.admin.save(f"library/sources/{name}", megabytes(connection, count_mb))
        return f"library/{name}"

    return save


@pytest.fixture
def readers(headrace, connection):
    """Opens slow readers, and closes them, under the memory limit."""
    headrace.admin.run(megabytes(connection, 1))  # what is loaded at first use is not counted
    with memory_limit(headrace.pid("query-runner"), extra_mb=LIMIT_MB), ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(SlowReader(*arguments))
    eventually(lambda: busy_bytes(headrace) == 0)


def busy_bytes(headrace):
    metrics = headrace.anonymous.get(f"{headrace.url_of('query-runner')}/metrics").text
    return float(metrics.split('headrace_result_memory_bytes{kind="busy"} ')[1].split()[0])


def rows_of(run):
    return f"runs/{run['id']}/rows"


def select_1(api, connection):
    reply = api.post("/v1/runs", json={"source": {"connection": connection, "query": "select 1"}})
    return reply.json()["rows"] if reply.is_success else reply.json()["detail"]


def test_one_users_slow_downloads_leave_room_for_the_rest(headrace, connection, saved, readers):
    hog, other = headrace.user(["viewers"]), headrace.user(["analysts"])
    first, second = (hog.run(saved(HALF_MB), limit=0, require_complete=True) for _ in range(2))

    statuses = [readers(hog, rows_of(run)).reply.status for run in (first, second)]

    assert select_1(other, connection) == [[1]]
    assert statuses == [200, 429]
    assert refused(hog.get(f"/v1/{rows_of(second)}"), 429)["code"] == "memory_share_used"
    shared = {"source": second["source"], "max_age_seconds": 600}
    refused(hog.post("/v1/runs", json=shared), 429)
    assert len(hog.read(rows_of(second), limit=10)["rows"]) == 10

    third = hog.run(saved(HALF_MB), limit=0)
    assert third["incomplete_reasons"] == ["truncated"]
    assert (
        "your own runs and downloads" in headrace.admin.read(f"runs/{third['id']}")["warnings"][0]
    )
    assert readers(hog, rows_of(third)).reply.status in (200, 429)
    assert other.run(megabytes(connection, MEMORY_MB / 6), limit=0)["complete"]
    assert hog.run(saved(0.01))["complete"]


def test_many_downloads_of_one_result_count_towards_the_share(headrace, connection, readers):
    hog = headrace.user(["analysts"])
    run = hog.run(megabytes(connection, HALF_MB, "x"), limit=0)

    statuses = Counter(readers(hog, rows_of(run)).reply.status for _ in range(MEMORY_MB))

    assert statuses.keys() == {200, 429}
    assert select_1(headrace.admin, connection) == [[1]]


def test_small_queries_go_on_when_several_users_fill_the_memory(headrace, connection, readers):
    for _ in range(3):
        request = json.dumps({"source": megabytes(connection, HALF_MB)})
        readers(headrace.user(["analysts"]), "runs", request)

    assert busy_bytes(headrace) > 0.93 * MEMORY_MB * MB
    assert select_1(headrace.admin, connection) == [[1]]


def test_a_user_alone_may_check_sources_that_are_larger_than_a_share(headrace, connection, name):
    sources = {side: megabytes(connection, MEMORY_MB * 0.45, "x") for side in ("left", "right")}
    headrace.admin.save(f"checks/{name}", {"sources": sources})

    assert succeeded(headrace.user(["viewers"]).post("/v1/runs", json={"check": name}))["complete"]


def test_one_heavy_client_among_many_costs_the_others_nothing(headrace, connection, readers):
    heavy, *others = (headrace.user(["analysts"]) for _ in range(CLIENTS))
    is_over = threading.Event()

    def ask_for_much(_):
        request = {"source": megabytes(connection, MEMORY_MB, "x"), "limit": 0}
        return [heavy.post("/v1/runs", json=request).status_code for _ in range(3)]

    def ask_for_little(api):
        answers = [select_1(api, connection)]
        while not is_over.wait(0.05):
            answers.append(select_1(api, connection))
        return answers

    with ThreadPoolExecutor(CLIENTS + 8) as threads:
        little = threads.map(ask_for_little, others)
        try:
            for _ in range(2):  # it is also slow to take what it has asked for
                readers(heavy, "runs", json.dumps({"source": megabytes(connection, MEMORY_MB / 3)}))
            much = list(threads.map(ask_for_much, range(8)))
        finally:
            is_over.set()

    assert Counter(str(answer) for answers in little for answer in answers).keys() == {"[[1]]"}
    assert {status for statuses in much for status in statuses} <= {200, 429}


def revoke_the_token(admin, user, _gate):
    (token,) = admin.read(f"users/{user}/tokens")["items"]
    succeeded(admin.delete(f"/v1/users/{user}/tokens/{token['id']}"))


def delete_the_user(admin, user, _gate):
    succeeded(admin.delete(f"/v1/users/{user}"))


def leave_the_group(admin, user, _gate):
    admin.save(f"users/{user}", {"groups": []})


def close_the_connection(admin, _user, gate):
    admin.save(f"connections/{gate.connection}", gate.database.connection(groups={}))


@pytest.mark.parametrize(
    "revoke", [revoke_the_token, delete_the_user, leave_the_group, close_the_connection]
)
def test_revoking_a_user_breaks_off_all_that_they_read(headrace, postgres, saved, readers, revoke):
    user, bystander = headrace.user(["analysts"]), headrace.user(["viewers"])
    with Gate(headrace, postgres, groups=GROUPS) as gate, ThreadPoolExecutor() as threads:
        large = megabytes(gate.connection, 10)
        untouched = readers(bystander, rows_of(bystander.run(saved(10), limit=0)))
        reading = [
            readers(user, rows_of(user.run(large, limit=0)) + "?format=ndjson"),
            readers(user, "runs", json.dumps({"source": large})),
            readers(user, f"runs/{start(user, gate.source)}/events"),
        ]
        waiting = threads.submit(user.post, "/v1/runs", json={"source": gate.source})
        try:
            gate.await_queries(2)

            revoke(headrace.admin, user.name, gate)

            for reader in reading:
                reader.await_reset()
                with pytest.raises(ConnectionResetError):
                    reader.reply.read()
        finally:
            gate.open()
        assert waiting.result().status_code in (401, 404)
    assert len(json.load(untouched.reply)["rows"]) == 10 * 1024
    assert "Traceback" not in headrace.logs()


def test_an_admin_who_is_demoted_loses_what_they_were_reading_as_one(headrace, postgres, readers):
    user = headrace.user(["analysts"], admin=True)
    with Gate(headrace, postgres, groups=GROUPS) as gate:
        events = readers(user, f"runs/{start(user, gate.source)}/events")

        headrace.admin.save(f"users/{user.name}", {"groups": ["analysts"]})

        events.await_reset()
