import json

import pytest

from tests.query_runner.checks.metrics import check_metrics
from tests.query_runner.checks.receiver import PATH, SECRET, Receiver, is_signed
from tests.query_runner.fleets import sqlite_fleet
from tests.support.waiting import eventually

EVERY_SECOND = "* * * * * *"


@pytest.mark.slow
def test_a_change_of_verdict_is_told_even_across_a_restart(headrace, name):
    admin, viewer = headrace.admin, headrace.user([name])
    connection = sqlite_fleet(headrace, {"a": ""}, groups={name: "query"})["connection"]
    admin.save(f"library/variables/{name}", {"type": "integer", "value": 1})
    fixed = {"connection": connection, "query": "select {{ n }} as n"}
    sources = {
        "fixed": {**fixed, "parameters": {"n": {"type": "integer"}}},
        "moving": {"connection": connection, "query": f"select {{{{ vars.{name} }}}} as n"},
    }

    def status():
        return viewer.read(f"checks/{name}/status")

    with Receiver() as receiver:
        schedule = {"cron": EVERY_SECOND, "values": {"n": 1}, "webhook": receiver.url}
        check = {"sources": sources, "compare": {"keys": ["n"]}}
        saved = admin.save(
            f"checks/{name}", {**check, "schedule": {**schedule, "webhook_secret": SECRET}}
        )
        try:
            assert status()["next_run_at"]
            admin.save(f"checks/{name}", {**saved, "description": "The secret is kept."})
            eventually(lambda: receiver.changes() == [(None, "match")])

            receiver.status = 503
            admin.save(f"library/variables/{name}", {"type": "integer", "value": 2})
            eventually(lambda: status()["webhook_error"] == "The webhook answered 503.")
            headrace.kill("query-runner")
            assert check_metrics(headrace, name)["schedule"][0] == "mismatch"
            receiver.status = 204
            eventually(lambda: receiver.changes()[1:] == [("match", "mismatch")])

            # With no variable the run cannot even start, and that must not pass in silence.
            admin.save(f"checks/{name}", json.loads(json.dumps(saved).replace("vars.", "vars.no")))
            eventually(lambda: receiver.changes()[2:] == [("mismatch", "inconclusive")])
            shown = [status(), viewer.read(f"checks/{name}"), viewer.read("runs", check=name)]
        finally:
            admin.delete(f"/v1/checks/{name}")

    assert all(is_signed(*call) for call in receiver.calls)
    _, mismatch, inconclusive = (json.loads(body) for _, body in receiver.taken)
    assert viewer.read(f"runs/{mismatch['run_id']}")["comparison"] == mismatch["comparison"]
    assert inconclusive["error_code"] == "unknown_variable"
    for text in (str(shown), headrace.logs()):
        assert PATH not in text
    stored = [path.read_bytes() for path in headrace.data_dir.glob("*.db*")]
    for content in (json.dumps(saved).encode(), headrace.logs().encode(), *stored):
        assert SECRET.encode() not in content
