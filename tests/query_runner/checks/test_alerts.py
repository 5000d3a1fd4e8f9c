"""Calls for new differences, Slack messages, test calls and metrics, through the API."""

import json
from datetime import UTC, datetime

import pytest

from headrace_query_runner.schedules.slack import slack_body
from headrace_shared.models.webhooks import RunEvent
from tests.query_runner.checks.metrics import check_metrics
from tests.query_runner.checks.receiver import PATH, SECRET, Receiver, is_signed
from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused, succeeded
from tests.support.waiting import eventually

EVERY_SECOND, NEXT_LEAP_DAY = "* * * * * *", "0 0 29 2 *"


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def save(headrace, name, receiver):
    """Saves a check in which each of the given shops has too few orders."""
    connection = sqlite_fleet(headrace, {"a": ""}, groups={name: "query"})["connection"]

    def save_check(*low_shops, cron=EVERY_SECOND, **schedule):
        rows = ["select 'fine' as shop, 99 as orders", *(f"select '{s}', 7" for s in low_shops)]
        signed = {"webhook": receiver.url, "webhook_secret": SECRET}
        check = {
            "sources": {"s": {"connection": connection, "query": " union all ".join(rows)}},
            "expect": "orders >= 50",
            "schedule": {"cron": cron, **signed, **schedule},
        }
        headrace.admin.save(f"checks/{name}", check)

    yield save_check
    headrace.admin.delete(f"/v1/checks/{name}")


@pytest.fixture(autouse=True)
def member(headrace, name):
    return headrace.user([name])


def run_check(api, name):
    return succeeded(api.post("/v1/runs", json={"check": name}))


@pytest.mark.slow
def test_new_differences_call_although_a_manual_run_saw_them_first(headrace, name, save, receiver):
    save("marker-oslo")
    eventually(receiver.bodies)
    save("marker-oslo", cron=NEXT_LEAP_DAY)
    eventually(lambda: "-02-29" in headrace.admin.read(f"checks/{name}/status")["next_run_at"])
    save("marker-oslo", "moss", "voss", cron=NEXT_LEAP_DAY)
    run_check(headrace.admin, name)
    save("marker-oslo", "moss", "voss")
    eventually(lambda: receiver.bodies()[1:])
    save()
    eventually(lambda: receiver.bodies()[2:])

    fields = ("type", "previous_verdict", "verdict", "new_differences")
    assert [tuple(body[field] for field in fields) for body in receiver.bodies()] == [
        ("check.verdict_changed", None, "mismatch", 1),
        ("check.new_differences", "mismatch", "mismatch", 2),
        ("check.verdict_changed", "mismatch", "match", 0),
    ]
    assert len({headers["webhook-id"] for headers, _ in receiver.calls}) == 3
    assert all(is_signed(*call) and b"marker" not in call[1] for call in receiver.calls)


@pytest.mark.slow
def test_slack_gets_a_message_after_some_runs_in_a_row(headrace, name, save, receiver):
    save("oslo", webhook_format="slack", notify_after_runs=2)
    [message] = eventually(receiver.bodies)
    second = headrace.admin.read("runs", check=name)["items"][-2]
    assert message == {
        "text": f":red_circle: The check `{name}` has the verdict *mismatch*.\n"
        "Rows: 1 failed, 1 passed.\n"
        "Since the run before: 1 persisting.\n"
        f"<{headrace.url}/#/runs/{second['id']}|Open the run>"
    }
    assert is_signed(*receiver.calls[0])
    verdict, last_run = check_metrics(headrace, name)["schedule"]
    assert verdict == "mismatch"
    assert last_run >= datetime.fromisoformat(second["started_at"]).timestamp()


def test_a_slack_message_has_a_comparisons_counts_and_an_escaped_link():
    counts = {"matched": 12_000, "different": 3, "missing": 1, "unknown": 16, "duplicate_keys": 0}
    event = RunEvent(
        type="check.new_differences",
        check="tills_and_ledger",
        verdict="mismatch",
        previous_verdict="mismatch",
        new_differences=3,
        run_id="abc",
        started_at=datetime.now(UTC),
        comparison={"verdict": "mismatch", "new": 3, "persisting": 1, **counts},
        incomplete_reasons=["hosts_missing"],
        error_code=None,
    )

    def lines(event):
        body = slack_body(event, "https://example.com/r&d|x/", has_expect=False)
        return json.loads(body)["text"].splitlines()

    assert lines(event) == [
        ":red_circle: The check `tills_and_ledger` has *3 new differences*.",
        "Keys: 3 different, 1 missing, 16 unknown, 12,000 matched.",
        "Since the run before: 3 new, 1 persisting.",
        "The run is incomplete: `hosts_missing`.",
        "<https://example.com/r&amp;d%7Cx/#/runs/abc|Open the run>",
    ]
    [headline, *_] = lines(event.model_copy(update={"new_differences": None}))
    assert headline.endswith("may have *new differences*.")
    failed = {"type": "check.verdict_changed", "verdict": "inconclusive", "error_code": "too_large"}
    assert lines(event.model_copy(update=failed))[:2] == [
        ":warning: The check `tills_and_ledger` has the verdict *inconclusive*. It was mismatch.",
        "The run failed with `too_large`.",
    ]


def test_an_admin_sends_a_test_call(headrace, name, save, receiver, member):
    admin, path = headrace.admin, f"/v1/checks/{name}/webhook/test"
    refused(admin.post(path), 404)
    save(cron=NEXT_LEAP_DAY, webhook=None)
    assert refused(admin.post(path), 409)["code"] == "no_webhook"

    save(cron=NEXT_LEAP_DAY)
    refused(member.post(path), 403)
    assert succeeded(admin.post(path)) == {"delivered": True, "error": None}
    save(cron=NEXT_LEAP_DAY, webhook_format="slack")
    assert succeeded(admin.post(path))["delivered"]
    as_json, for_slack = receiver.bodies()
    assert as_json == {"type": "check.test", "check": name}
    assert for_slack["text"].endswith(f"<{headrace.url}/#/checks/{name}|Open the check>")

    receiver.status = 404
    assert succeeded(admin.post(path)) == {"delivered": False, "error": "The webhook answered 404."}
    assert all(is_signed(*call) for call in receiver.calls)
    assert len({headers["webhook-id"] for headers, _ in receiver.calls}) == 3
    status = admin.read(f"checks/{name}/status")
    assert (status["webhook_calls_pending"], status["webhook_error"]) == (0, None)
    entries = admin.read("audit", kind="checks", name=name)["items"]
    assert [entry["action"] for entry in entries].count("test-webhook") == 3
    assert PATH not in headrace.logs()


def test_metrics_follow_manual_runs_and_forget_a_deleted_check(headrace, name, save, member):
    save("oslo", cron=NEXT_LEAP_DAY)
    assert check_metrics(headrace, name) == {}
    fails = ["' || no_such_column || '"]
    for shops, verdict in ((["oslo"], "mismatch"), ([], "match"), (fails, "inconclusive")):
        save(*shops, cron=NEXT_LEAP_DAY)
        started_at = datetime.fromisoformat(run_check(member, name)["started_at"])
        assert check_metrics(headrace, name) == {"manual": (verdict, started_at.timestamp())}
    refused(member.get("/metrics/query-runner"), 403)

    succeeded(headrace.admin.delete(f"/v1/checks/{name}"))
    save(cron=NEXT_LEAP_DAY)
    assert check_metrics(headrace, name) == {}
