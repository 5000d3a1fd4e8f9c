"""The limits on a request, lowered by their settings, in services whose memory is capped."""

import json
import sys

import psutil
import pytest

from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused
from tests.support.headrace import Headrace

pytestmark = pytest.mark.slow

HEADROOM_BYTES = 512 * 2**20


@pytest.fixture(scope="module")
def limited():
    limits = {"MAX_BODY_MB": 1, "MAX_JSON_DEPTH": 16, "MAX_LIST_LENGTH": 50, "MAX_HOSTS": 3}
    with Headrace(**limits) as suite:
        if sys.platform == "linux":
            for child in map(suite.child, ("gateway", "catalog")):
                cap = child.memory_info().data + HEADROOM_BYTES
                child.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        yield suite


def test_a_body_far_larger_than_memory_is_refused(limited):
    gigabyte = (b" " * 2**20 for _ in range(1024))
    problem = refused(limited.admin.put("/v1/groups/big", content=gigabyte), 413)
    assert "over 1 MB" in problem["detail"]


@pytest.mark.parametrize("depth", [20, 400_000])
def test_deep_json_is_refused(limited, depth):
    reply = limited.admin.put("/v1/groups/deep", content="[" * depth + "1" + "]" * depth)
    assert "HEADRACE_MAX_JSON_DEPTH" in refused(reply, 422)["detail"]


def test_a_long_list_is_refused_by_its_field(limited):
    def run_with(count):
        source = {
            "connection": sqlite_fleet(limited, {"a": ""})["connection"],
            "query": "select 49 in ({{ ids }})",
            "parameters": {"ids": {"type": "integer", "list": True}},
        }
        body = {"source": source, "values": {"ids": list(range(count))}}
        return limited.admin.post("/v1/runs", content=json.dumps(body))

    assert run_with(50).json()["rows"] == [[1]]
    (error,) = refused(run_with(51), 422)["errors"]
    assert (error["field"], "HEADRACE_MAX_LIST_LENGTH" in error["message"]) == ("values.ids", True)


def test_too_many_hosts_are_refused_in_a_run_and_a_probe(limited):
    three, four = (sqlite_fleet(limited, dict.fromkeys(labels, "")) for labels in ("abc", "abcd"))
    assert limited.admin.run({**three, "query": "select 1"})["row_count"] == 3
    for path, body in {"runs": {"source": {**four, "query": "select 1"}}, "probes": four}.items():
        problem = refused(limited.admin.post(f"/v1/{path}", json=body), 422)
        assert "HEADRACE_MAX_HOSTS" in problem["detail"]
