"""A real Prometheus, set up as the how-to says, runs the shipped alerts on a real Headrace."""

import re
import shutil
import socket
from collections import defaultdict
from contextlib import ExitStack
from typing import get_args

import pytest

from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from headrace_ingest_writer.models import State
from headrace_ingest_writer.pipelines.status import CODES_ANYONE_MAY_READ
from tests.ingest_writer.pipelines import N, Pipeline
from tests.monitoring.pages import RULES, assert_shows, blocks_of, path_with, typed
from tests.monitoring.test_rules import healthy
from tests.query_runner.checks.receiver import SECRET, Receiver
from tests.query_runner.fleets import sqlite_fleet
from tests.stream_window.streams import Stream
from tests.support.headrace import unique_name
from tests.support.ports import free_port
from tests.support.servers.prometheus import Prometheus
from tests.support.servers.promtool import find_promtool
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SELECTOR = re.compile(r"\b(?:headrace_\w+|process_\w+|up)\b(?:\{.*?\})?")
# Only a restore gives these. They are compared with the writer's own lists instead.
AFTER_A_RESTORE = {
    'headrace_pipeline_state{state="held"}',
    'headrace_pipeline_error{code="restored"}',
}


class ScrapingPrometheus(Prometheus):
    def __init__(self, headrace):
        super().__init__()
        self._headrace = headrace

    def blocks(self, language, replacements=None):
        here = {"127.0.0.1:9090": f"{self.host}:{self.port}", **(replacements or {})}
        return blocks_of("get-alerts.md", language, here)

    def type_in(self, commands):
        return typed(commands, self._headrace.admin, self.folder, [find_promtool()])

    def prepare(self):
        copy = shutil.copytree(
            RULES.parent,
            self.folder / "deploy" / "prometheus",
            ignore=shutil.ignore_patterns("data", "headrace-token"),
        )
        config = (copy / "prometheus.yml").read_text().replace("15s", "3s")
        gateway = self._headrace.url.removeprefix("http://")
        (copy / "prometheus.yml").write_text(config.replace("127.0.0.1:8080", gateway))
        self.type_in(self.blocks("sh")[0])

    def command(self):
        return ["bash", "-c", f"cd {self.folder}/deploy/prometheus; exec {self.blocks('sh')[1]}"]

    def environment(self):
        return {"PATH": path_with(self._program)}

    def series(self, selector):
        found = self.ask("GET", "/api/v1/series", params={"match[]": selector})
        return found.json()["data"]

    def rules(self):
        groups = self.ask("GET", "/api/v1/rules").json()["data"]["groups"]
        return [rule for group in groups for rule in group["rules"]]


@pytest.fixture(scope="module")
def prometheus(headrace):
    with ScrapingPrometheus(headrace) as started:
        yield started


@pytest.fixture(scope="module")
def troubles(headrace, embedded_broker):
    """Things that need an operator, each under a name of its own."""
    admin = headrace.admin
    names = defaultdict(unique_name)
    with ExitStack() as stack:

        def pipeline(trouble):
            tidepool = stack.enter_context(TidepoolStandIn(free_port()))
            return stack.enter_context(Pipeline(admin, tidepool, names[trouble]))

        def check(trouble, query, expect, **schedule):
            sources = {"s": {"connection": connection, "query": query}}
            body = {"sources": sources, "schedule": {"cron": "*/2 * * * * *", **schedule}}
            admin.save(f"checks/{names[trouble]}", body | expect)
            stack.callback(admin.delete, f"/v1/checks/{names[trouble]}")

        pipeline("stopped").save({"columns": [N | {"name": "absent"}]})
        pipeline("paused").save(paused=True).post([{"n": 1}])
        (waiting := pipeline("waiting")).connect(paused="Upgrading")
        waiting.save()
        pipeline("letters").save({"columns": [N]}).post([{"n": 1}, {"n": "one"}])

        connection = sqlite_fleet(headrace, {"a": ""})["connection"]
        receiver = stack.enter_context(Receiver())
        receiver.status = 503
        webhook = {"webhook": receiver.url, "webhook_secret": SECRET}
        check("differs", "select 1 as n", {"expect": "n = 2"}, **webhook)
        check("fails", "select absent", {"expect": "absent = 2"})

        (refusing := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
        closed = {"bootstrap_servers": f"127.0.0.1:{refusing.getsockname()[1]}"}
        stream = Stream(admin, embedded_broker, connection=closed, pinned=True)
        stack.callback(stream.delete)
        yield names | {"unread": stream.name}


def test_the_how_to_prints_what_it_shows(troubles, prometheus):
    here = {'"orders"': f'"{troubles["stopped"]}"'}
    steps = zip(prometheus.blocks("sh", here)[2:], prometheus.blocks("text", here), strict=True)
    for commands, shown in steps:
        shown = shown.replace("pending", "…")  # it fires after two minutes
        eventually(lambda: assert_shows(prometheus.type_in(commands), shown))  # noqa: B023


def test_each_trouble_raises_its_alerts(troubles, prometheus):
    trouble_of = {name: trouble for trouble, name in troubles.items()}

    def raised():
        found = set()
        for rule in prometheus.rules():
            assert rule["health"] == "ok", rule
            for alert in rule["alerts"]:
                summary = alert["annotations"]["summary"]
                assert not re.search(r"<no value>|<error|\{\{", summary)
                found |= {(trouble_of[n], rule["name"]) for n in trouble_of if n in summary}
        assert found == {
            ("stopped", "HeadracePipelineStopped"),
            ("letters", "HeadracePipelineDeadLetters"),
            ("differs", "HeadraceCheckMismatch"),
            ("differs", "HeadraceWebhookFailing"),
            ("fails", "HeadraceCheckFailing"),
            ("unread", "HeadraceStreamFailing"),
        } | (found & {("stopped", "HeadracePipelineNotRunning")})  # pending until the first fires
        return True

    eventually(raised)


def test_every_series_that_the_rules_select_exists(troubles, prometheus):
    selectors = {each for rule in prometheus.rules() for each in SELECTOR.findall(rule["query"])}
    assert selectors > AFTER_A_RESTORE
    assert "held" in get_args(State)
    assert "restored" in CODES_ANYONE_MAY_READ

    def all_exist():
        assert [each for each in selectors - AFTER_A_RESTORE if not prometheus.series(each)] == []
        return True

    eventually(all_exist)
    error = f'headrace_pipeline_error{{pipeline="{troubles["stopped"]}", code="mapping_misfit"}}'
    eventually(lambda: prometheus.series(error))


def test_the_rules_own_cases_use_the_real_labels(troubles, prometheus):
    for invented in healthy():
        metric, _, labels = invented.partition("{")
        real = eventually(lambda: prometheus.series(metric))  # noqa: B023
        assert real[0].keys() == {"__name__", *re.findall(r"(\w+)=", labels)}, metric


def test_a_waiting_message_counts_towards_the_outboxs_cap(troubles, prometheus):
    query = {
        "query": f'0 < headrace_pipeline_outbox_used_ratio{{pipeline="{troubles["paused"]}"}} < 1'
    }
    eventually(
        lambda: prometheus.ask("GET", "/api/v1/query", params=query).json()["data"]["result"]
    )
