"""The shipped alerts, on invented series: each fires when it should, and no other with it."""

import json
import re

import pytest

from headrace_shared.core.services import SERVICES
from tests.monitoring.pages import ROOT, RULES
from tests.support.servers.promtool import promtool

pytestmark = pytest.mark.slow

ALERTS = re.findall(r"- alert: Headrace(\w+)", RULES.read_text())
MINUTES = 34  # there is a sample each minute, and alerts are read at the last
NOW = MINUTES * 60
LONG_AGO = -100_000


def always(value):
    return [value] * (MINUTES + 1)


def lately(minutes, value, before=0):
    return always(before)[:-minutes] + [value] * minutes


def rising(per_minute, start=0):
    return [start + per_minute * minute for minute in range(MINUTES + 1)]


GONE = always(None)


def series(name, instance, **labels):
    labels = {"job": "headrace", "instance": instance} | labels
    prefix = "" if name == "up" or name.startswith("process_") else "headrace_"
    return prefix + name + "{" + ",".join(f'{k}="{v}"' for k, v in sorted(labels.items())) + "}"


def of_replicas(service, name, values, **labels):
    return {series(name, f"{service}-{n}", **labels): values for n in (1, 2)}


def process(name, values, **labels):
    return {series(name, "query-runner-1", **labels): values}


def pipeline(name, values, **labels):
    return of_replicas("ingest-writer", f"pipeline_{name}", values, pipeline="orders", **labels)


def state(name, minutes=MINUTES):
    running = pipeline("state", lately(minutes, None, 1), state="running")
    return running | pipeline("state", lately(minutes, 1, None), state=name)


def stream(name, values, replica=1, **labels):
    return {series(f"stream_{name}", f"stream-window-{replica}", stream="clicks", **labels): values}


def check(name, values, **labels):
    return of_replicas("query-runner", f"check_{name}", values, check="ledger", **labels)


def verdict(name, values, trigger="schedule"):
    return check("verdict", values, trigger=trigger, verdict=name)


def down(service, minutes, replicas=(1, 2)):
    lost = {}
    for instance in (f"{service}-{n}" for n in replicas):
        lost[series("up", instance)] = lately(minutes, 0, 1)
        started = series("start_time_seconds", instance, component=service)
        lost[started] = lately(minutes, None, LONG_AGO)
    return lost


def started(values):
    return process("start_time_seconds", values, component="query-runner")


def healthy():
    found = {}
    for service in SERVICES:
        found |= of_replicas(service, "up", always(1))
        found |= of_replicas(service, "start_time_seconds", always(LONG_AGO), component=service)
    return found | {
        **process("database_writable", always(1)),
        **process("disk_bytes", always(80), kind="used"),
        **process("disk_bytes", always(20), kind="free"),
        **process("definitions_age_seconds", always(1)),
        **process("replies_total", rising(100), status="2xx"),
        **process("replies_total", rising(50), status="4xx"),
        **process("replies_total", rising(1), status="5xx"),
        **process("unexpected_errors_total", always(0)),
        **process("result_memory_bytes", always(100), kind="cap"),
        **process("result_memory_bytes", always(100), kind="held"),
        **process("result_memory_bytes", always(10), kind="busy"),
        **process("process_open_fds", always(100)),
        **process("process_max_fds", always(1024)),
        **pipeline("state", always(1), state="running"),
        **pipeline("lag", always(20_000)),
        **pipeline("batch_max_messages", always(5000)),
        **pipeline("rows_written_total", rising(10_000)),
        **pipeline("rows_filtered_total", always(0)),
        **pipeline("rows_skipped_total", always(0)),
        **pipeline("gaps_skipped_total", always(0)),
        **pipeline("outbox_used_ratio", always(0.5)),
        **pipeline("dead_letter_rows", always(0)),
        **pipeline("dead_letters_used_ratio", always(0)),
        **pipeline("needs_attention", always(0), reason="run_incomplete"),
        **stream("pinned", always(1)),
        **stream("pinned", always(1), replica=2),
        **stream("failing", always(0)),
        **stream("messages_total", rising(1000), fate="kept"),
        **stream("messages_total", rising(100_000), fate="sampled_away"),
        **stream("messages_total", rising(1), fate="malformed"),
        **verdict("mismatch", always(0)),
        **verdict("inconclusive", always(0)),
        **check("scheduled_run_failed", always(0)),
        **check("next_run_timestamp_seconds", rising(60, start=30)),
        **check("webhook_calls_pending", always(0)),
        **check("webhook_failing", always(0)),
    }


IDLE = pipeline("rows_written_total", always(0))
NEW_REPLICA = {"instance": "ingest-writer-3", "pipeline": "orders"}

# What differs from a healthy Headrace, and then every alert that fires.
CASES = {
    "all is well": ({}, []),
    "a service restarts": (down("catalog", 1), []),
    "a service is down": (down("catalog", 4), ["ServiceDown"]),
    "a replica is down": (down("catalog", 7, replicas=[2]), ["ScrapeFailing"]),
    "another job is down": ({'up{job="node"}': always(0)}, []),
    "nothing is scraped": (dict.fromkeys(healthy(), GONE), ["ServiceDown"] * 5),
    "one restart": (started(lately(5, NOW - 300, LONG_AGO)), []),
    "a crash loop": (started(rising(60)), ["Restarting"]),
    "a database fails over": (process("database_writable", lately(1, 0, 1)), []),
    "a read-only database": (process("database_writable", always(0)), ["DatabaseUnwritable"]),
    "a full disk": (process("disk_bytes", always(5), kind="free"), ["DiskFilling"]),
    "no catalog": (process("definitions_age_seconds", rising(60)), ["DefinitionsStale"]),
    "many errors": (process("replies_total", rising(20), status="5xx"), ["ServerErrors"]),
    "one error and no other request": (
        process("replies_total", always(0), status="2xx")
        | process("replies_total", always(0), status="4xx")
        | process("replies_total", [n // 5 for n in rising(1)], status="5xx"),
        [],
    ),
    "a fault": (process("unexpected_errors_total", lately(5, 1)), ["UnexpectedError"]),
    "a fault long ago": (process("unexpected_errors_total", always(3)), []),
    "a fault before the first scrape": (
        process("unexpected_errors_total", lately(5, 1, None))
        | started(lately(5, NOW - 300, None)),
        ["UnexpectedError"],
    ),
    "a large run": (process("result_memory_bytes", lately(2, 95), kind="busy"), []),
    "busy memory": (process("result_memory_bytes", always(95), kind="busy"), ["ResultMemoryFull"]),
    "many sockets": (process("process_open_fds", always(1000)), ["OpenFilesHigh"]),
    "another program's sockets": (
        {'process_open_fds{job="node"}': always(9), 'process_max_fds{job="node"}': always(10)},
        [],
    ),
    "a failed pipeline": (state("failed") | IDLE, ["PipelineStopped"]),
    "a paused pipeline": (
        state("paused") | IDLE | pipeline("needs_attention", always(1), reason="run_incomplete"),
        [],
    ),
    "a paused connection": (
        state("failed") | pipeline("error", always(1), code="connection_paused"),
        [],
    ),
    "a held pipeline": (state("held") | IDLE, ["PipelineHeld"]),
    "a pipeline that noticed a restore": (
        state("failed") | pipeline("error", always(1), code="restored"),
        ["PipelineHeld"],
    ),
    "a short outage": (state("retrying", 5), []),
    "a pipeline that never starts": (state("starting"), ["PipelineNotRunning"]),
    "a pipeline that fails on and off": (
        state("failed")
        | pipeline("state", [None if n % 2 else 1 for n in rising(1)], state="failed")
        | pipeline("state", [1 if n % 2 else None for n in rising(1)], state="retrying"),
        ["PipelineNotRunning"],
    ),
    "a growing lag": (pipeline("lag", rising(5000)), ["PipelineBehind"]),
    "a stuck lag": (IDLE, ["PipelineBehind"]),
    "a batch that is filling": (IDLE | pipeline("lag", always(4000)), []),
    "a pipeline that filters most": (IDLE | pipeline("rows_filtered_total", rising(10_000)), []),
    "a full outbox": (pipeline("outbox_used_ratio", always(0.8)), ["PipelineOutboxFilling"]),
    "dead letters from the first scrape": (
        pipeline("dead_letter_rows", lately(7, 1, None)),
        ["PipelineDeadLetters"],
    ),
    "replayed dead letters": (pipeline("dead_letter_rows", lately(1, 0, 50)), []),
    "dead letters near their cap": (
        pipeline("dead_letters_used_ratio", always(0.8)),
        ["PipelineDeadLettersFilling"],
    ),
    "one incomplete run": (pipeline("needs_attention", lately(9, 1), reason="run_incomplete"), []),
    "incomplete runs": (
        pipeline("needs_attention", always(1), reason="run_incomplete"),
        ["PipelineRunIncomplete"],
    ),
    "another gap": (pipeline("gaps_skipped_total", lately(5, 3, 2)), ["PipelineSkippedGap"]),
    "a gap before the first scrape": (
        pipeline("gaps_skipped_total", lately(5, 1, None)),
        ["PipelineSkippedGap"],
    ),
    "a new replica reports an old gap": (
        pipeline("gaps_skipped_total", lately(5, None, 2))
        | {series("pipeline_gaps_skipped_total", **NEW_REPLICA): lately(5, 2, None)},
        [],
    ),
    "a failing stream": (stream("failing", always(1)), ["StreamFailing"]),
    "a stream moves": (
        stream("failing", lately(9, None)) | stream("failing", lately(8, 0, None), replica=2),
        [],
    ),
    "a pinned stream without a replica": (stream("failing", GONE), ["PinnedStreamAsleep"]),
    "an idle stream": (
        stream("failing", GONE) | stream("pinned", GONE) | stream("pinned", GONE, replica=2),
        [],
    ),
    "malformed messages in a sample": (
        stream("messages_total", rising(100), fate="malformed"),
        ["StreamLosingMessages"],
    ),
    "one jump ahead": (stream("messages_total", lately(3, 5000), fate="skipped"), []),
    "a mismatch": (verdict("mismatch", lately(1, 1)), ["CheckMismatch"]),
    "a manual run's mismatch": (verdict("mismatch", always(1), trigger="manual"), []),
    "one inconclusive run": (verdict("inconclusive", lately(5, 1)), []),
    "inconclusive runs": (verdict("inconclusive", always(1)), ["CheckFailing"]),
    "failed runs": (check("scheduled_run_failed", always(1)), ["CheckFailing"]),
    "a weekly check": (check("next_run_timestamp_seconds", always(NOW + 500_000)), []),
    "a slow check": (check("next_run_timestamp_seconds", always(NOW - 600)), []),
    "a check that does not run": (
        check("next_run_timestamp_seconds", always(LONG_AGO)),
        ["CheckOverdue"],
    ),
    "a call on its way": (check("webhook_calls_pending", lately(2, 1)), []),
    "a webhook that is down": (check("webhook_calls_pending", always(1)), ["WebhookFailing"]),
    "a call that was given up": (check("webhook_failing", always(1)), ["WebhookFailing"]),
}


def as_promtool_test(name, changes, firing):
    def written(values):
        """Prometheus marks a series as stale when a scrape no longer has it."""
        return " ".join("stale" if value is None else str(value) for value in values)

    inputs = (healthy() | changes).items()
    counts = [
        {"labels": f'{{alertname="Headrace{alert}"}}', "value": firing.count(alert)}
        for alert in set(firing)
    ]
    query = f'count by (alertname) (ALERTS{{alertstate="firing"}}) # {name}'
    return {
        "interval": "1m",
        "input_series": [{"series": key, "values": written(values)} for key, values in inputs],
        "promql_expr_test": [{"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": counts}],
    }


def test_the_rules_are_valid():
    assert f"SUCCESS: {len(ALERTS)} rules found" in promtool("check", "rules", RULES)


def test_each_case_fires_its_alerts_and_no_others(tmp_path):
    tests = [as_promtool_test(name, *case) for name, case in CASES.items()]
    suite = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": tests}
    (tmp_path / "cases.json").write_text(json.dumps(suite))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "cases.json")


def test_every_alert_has_a_case_and_a_row_in_the_manual():
    assert {alert for _, firing in CASES.values() for alert in firing} == set(ALERTS)
    page = (ROOT / "docs" / "operating" / "monitoring.md").read_text()
    table = page.partition("## Alerts")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE) == ALERTS
