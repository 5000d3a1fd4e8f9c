"""What is remembered of runs on thousands of hosts, and what is listed, is bounded in bytes."""

import pytest

from headrace_shared.core.settings import MB
from tests.query_runner.fleets import Gate, connect, sqlite_fleet, start
from tests.support.api import refused
from tests.support.command import headrace_command
from tests.support.headrace import Headrace
from tests.support.memory import memory_limit

pytestmark = pytest.mark.slow

MEMORY_MB = 64
MEMBERS = 5000
QUERIES = 24
RUNS = 8
LABELS = [f"shop-{number}" for number in range(MEMBERS)]


@pytest.fixture(scope="module")
def headrace():
    with Headrace(RESULT_MEMORY_MB=MEMORY_MB) as own:
        own.admin.save("groups/viewers", {})
        yield own


@pytest.fixture(scope="module")
def fleet(headrace):
    """All members name one file. So the first answers, and the rest fail without being dialled."""
    one = sqlite_fleet(headrace, {"shop": ""}, groups={"viewers": "view"})
    hosts = [one["collection"]["hosts"][0] | {"label": label} for label in LABELS]
    headrace.admin.save("library/collections/shops", {"hosts": hosts})
    return {"connection": one["connection"], "collection": {"library": "shops"}}


@pytest.fixture(scope="module")
def runs(headrace, fleet):
    """The ids of runs of `library/all`, newest first."""
    headrace.admin.save("library/sources/all", fleet | {"query": "select 1"})
    with memory_limit(headrace.pid("query-runner"), extra_mb=2 * MEMORY_MB):
        return [headrace.admin.run("library/all")["id"] for _ in range(RUNS)][::-1]


def pages(api, path, **query):
    while True:
        reply = api.get(f"/v1/{path}", params=query).raise_for_status()
        assert len(reply.content) < 5 * MB
        page = reply.json()
        yield page["items"]
        if not page["next"]:
            return
        query["cursor"] = page["next"]


def items(api, path, **query):
    return [item for page in pages(api, path, **query) for item in page]


def test_different_queries_do_not_each_keep_the_collection(headrace, fleet):
    def ask(number):
        run = headrace.admin.run(fleet | {"query": f"select {number}"}, only_hosts=["shop-0"])
        assert run["rows"] == [["shop-0", number]]

    ask(0)
    with memory_limit(headrace.pid("query-runner"), extra_mb=MEMORY_MB):
        for number in range(QUERIES):
            ask(number)


def test_runs_under_way_are_charged_for_their_hosts(headrace, postgres):
    user = headrace.user(admin=True)
    with Gate(headrace, postgres) as gate:
        hosts = [gate.database.member(label) for label in LABELS]
        request = {"source": gate.source | {"collection": {"hosts": hosts}}}

        with memory_limit(headrace.pid("query-runner"), extra_mb=2 * MEMORY_MB):
            replies = [
                user.post("/v1/runs", json=request, headers={"Prefer": "respond-async"})
                for _ in range(6)
            ]

        assert replies[0].status_code == 202
        assert refused(replies[-1], 429)["code"] == "memory_share_used"


def test_a_page_of_runs_is_bounded_in_bytes_and_its_records_are_whole(headrace, runs):
    with memory_limit(headrace.pid("query-runner"), extra_mb=MEMORY_MB):
        listed = items(headrace.admin, "runs", source="library/all")

    assert [run["id"] for run in listed] == runs
    assert {(len(run["hosts"]), "hosts_omitted" in run) for run in listed} == {(MEMBERS, False)}


def test_a_record_with_fewer_hosts_counts_those_that_it_leaves_out(headrace, runs):
    viewer = headrace.user(["viewers"])

    with memory_limit(headrace.pid("query-runner"), extra_mb=MEMORY_MB):
        listed, *_ = pages(viewer, "runs", source="library/all", max_hosts=2)

    assert len(listed) > 5
    assert {(len(run["hosts"]), run["hosts_omitted"]) for run in listed} == {(2, MEMBERS - 2)}
    assert viewer.read(f"runs/{runs[0]}", max_hosts=2) == listed[0]
    assert "hosts_omitted" not in viewer.read(f"runs/{runs[0]}", max_hosts=MEMBERS)


def test_hosts_are_paged_in_memory_and_after_the_run_has_left_it(headrace, runs):
    refused(headrace.admin.get(f"/v1/runs/{runs[-1]}/rows"), 410)
    for run_id in (runs[0], runs[-1]):
        path, hosts = f"runs/{run_id}/hosts", headrace.admin.read(f"runs/{run_id}")["hosts"]

        assert items(headrace.admin, path, limit=1000) == hosts
        assert items(headrace.admin, path, outcome="answered", limit=1) == hosts[:1]
        assert items(headrace.admin, path, outcome="failed", limit=999) == hosts[1:]
    assert headrace.admin.read(path, cursor=10**9) == {"items": [], "next": None}
    refused(headrace.admin.get(f"/v1/{path}", params={"cursor": "-1"}), 422)
    refused(headrace.user().get(f"/v1/{path}"), 404)


def test_hosts_are_not_listed_while_more_may_come(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        refused(headrace.admin.get(f"/v1/runs/{start(headrace.admin, gate.source)}/hosts"), 409)


def test_a_page_of_hosts_hides_what_the_record_hides(headrace, postgres, name):
    connection = connect(headrace, postgres.create_database(), groups={"viewers": "view"})
    source = {"connection": connection, "query": "select current_database()::text::int"}
    headrace.admin.save(f"library/sources/{name}", source)
    viewer = headrace.user(["viewers"])
    run = viewer.run(f"library/{name}")

    path = f"runs/{run['id']}/hosts"
    assert items(viewer, path) == run["hosts"] != items(headrace.admin, path)


def test_the_command_line_lists_every_host(headrace, runs):
    every = headrace_command(headrace.admin, "hosts", runs[0])
    answered = headrace_command(headrace.admin, "hosts", runs[0], "--outcome", "answered")

    assert [line.split("\t")[0] for line in every.stdout.splitlines()] == LABELS
    assert [line.split("\t")[:3] for line in answered.stdout.splitlines()] == [
        ["shop-0", "answered", "1"]
    ]


def test_a_page_of_documents_is_bounded_in_bytes(headrace):
    names = [f"wide-{number:02}" for number in range(12)]
    properties = {f"property-{number}": "x" * 1000 for number in range(1000)}
    for name in names:
        headrace.admin.save(f"locations/{name}", {"properties": properties})

    with memory_limit(headrace.pid("catalog"), extra_mb=MEMORY_MB):
        assert [each["name"] for each in items(headrace.admin, "locations")] == names
