"""The how-to's commands on a busy Headrace: from SQLite to PostgreSQL, and back."""

import itertools
import json
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES, after_another_run
from tests.ingest_writer.warehouse import warehouse_in
from tests.support.api import Api, refused, succeeded
from tests.support.command import environment_for, in_process
from tests.support.headrace import COMMAND, SHORT_LEASE_SECONDS, Headrace
from tests.support.ports import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "back-up-and-restore.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
BACK_UP, SAVE_KEYS, RESTORE, SERVE, STATUS, RESUME, MOVE, RESUME_THE_REST = BLOCKS[:8]
ROLLUPS = {"by_kind": {"group_by": ["kind"], "measures": {"events": {"op": "count"}}}}


class Served(Headrace):
    data_dir = None

    def __init__(self, data_dir, database=None):
        url = database and database.url
        short = dict.fromkeys(["LEASE_SECONDS", "PIPELINE_SESSION_SECONDS"], SHORT_LEASE_SECONDS)
        super().__init__(SERVICE_KEY=None, DATABASE_URL=url, **short)
        self.data_dir, self.database_url = data_dir, url


def in_a_shell(commands, folder, **variables):
    environment = environment_for(None, **variables)
    environment["PATH"] = f"{COMMAND.parent}:{environment['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def as_client(commands, api):
    return [in_process(api, *line.split()[1:]) for line in commands.splitlines()]


class Company:
    """What is around Headrace, and a record of all that it has acknowledged."""

    def __init__(self, admin, kafka, postgres, stack):
        self.kafka, self.admin = kafka, admin
        self.numbers = itertools.count(1)
        self.sent = {"orders": set(), "clicks": set(), "new-sales": set(), "stranded": set()}
        self.saved, self.events = [], 0
        self.shop = postgres.create_database("create table sales (n bigint, note text)")
        self.topic, self.event_topic = kafka.create_topic(), kafka.create_topic()
        admin.save("connections/shop", self.shop.connection())
        admin.save("connections/bus", kafka.connection())
        stream = {"connection": "bus", "topic": self.event_topic, "pinned": True}
        self.started_at, self.seconds_lost = time.time(), 0
        admin.save("streams/events", stream | {"rollups": ROLLUPS})

        def pipeline(name, destination):
            return Pipeline(admin, stack.enter_context(destination), name)

        sales = {"connection": "shop", "query": NEW_SALES, "parameters": AFTER}
        self.pipelines = {
            each.name: each.save()
            for each in (
                pipeline("orders", TidepoolStandIn(free_port())).from_topic(kafka, self.topic),
                pipeline("clicks", warehouse_in(postgres)),
                pipeline("new-sales", TidepoolStandIn(free_port())).from_source(
                    sales, "incremental", cursor=CURSOR, every_seconds=0.5
                ),
                pipeline("stranded", warehouse_in(postgres)),
            )
        }
        eventually(lambda: admin.read("streams/events/status")["state"] == "consuming")

    def use(self, admin):
        self.admin = admin
        for pipeline in self.pipelines.values():
            pipeline.api = admin

    def work(self):
        n = next(self.numbers)
        self.kafka.produce(self.topic, numbered(n, n + 1))
        self.sent["orders"].add(n)
        self.kafka.produce(self.event_topic, [{"kind": "load"}])
        self.events += 1
        self.shop.execute("insert into sales values ($1, 'load')", n)
        self.sent["new-sales"].add(n)
        self.post("clicks", n)
        succeeded(self.admin.put(f"/v1/files/load/{n}.csv", content=f"n\n{n}\n"))
        self.admin.save(f"connections/load-{n}", {"type": "csv", "path": f"load/{n}.csv"})
        self.saved.append(f"load-{n}")

    def post(self, pipeline, n):
        self.pipelines[pipeline].post(numbered(n, n + 1))
        self.sent[pipeline].add(n)

    @contextmanager
    def busy(self):
        """With a run in progress throughout."""
        stopping = threading.Event()

        def keep_working():
            while not stopping.wait(0.05):
                self.work()

        def run_for_long(url=self.admin.base_url, token=self.admin.token):
            with Api(url, token) as api, suppress(httpx.TransportError):
                api.run({"connection": "shop", "query": "select pg_sleep(100)"})

        threading.Thread(target=run_for_long, daemon=True).start()
        eventually(lambda: self.running_sleeps())
        with ThreadPoolExecutor(1) as thread:
            working = thread.submit(keep_working)
            try:
                yield
            finally:
                stopping.set()
            working.result()

    def running_sleeps(self):
        return [run for run in self.admin.read("runs", status="running")["items"] if is_sleep(run)]

    def rollup(self):
        rollup = self.admin.read("streams/events/rollups/by_kind", step_minutes=60)
        counts = {}
        for _, kind, _, events in rollup["rows"]:
            counts[kind] = counts.get(kind, 0) + events
        return counts, sum(step["seconds"] for step in rollup["coverage"])

    def accounted_for(self, name):
        """Every row is in the table once, or is a dead letter in doubt."""
        pipeline = self.pipelines[name]
        letters = pipeline.api.read(f"{pipeline.path}/dead-letters", limit=1000)["items"]
        in_doubt = {json.loads(m)["n"] for e in letters if e["in_doubt"] for m in e["messages"]}
        written = pipeline.numbers()
        assert len(written) == len(set(written))
        assert {*written, *in_doubt} == self.sent[name]
        return True


def is_sleep(run):
    return run["author"] == "admin"


def leave_rows_undelivered(company):
    """One batch whose write has failed, and messages that wait behind it."""
    stranded = company.pipelines["stranded"]
    stranded.reaches(state="running")
    stranded.destination.stop()
    for _ in range(3):
        company.post("stranded", next(company.numbers))
    stranded.reaches(outbox_rows=3)


def back_up_and_go_on(original, company, folder, kind):
    """Returns the definitions that were saved before the backup began, and all there were."""
    company.kafka.produce(company.event_topic, [{"kind": kind}] * 7)
    eventually(lambda: company.rollup()[0].get(kind) == 7)
    leave_rows_undelivered(company)
    arguments = BACK_UP.replace("headrace-data", original.data_dir.name)
    with company.busy():
        eventually(lambda: len(company.saved) > 2)
        before = list(company.saved)
        in_a_shell(arguments, folder, HEADRACE_DATABASE_URL=original.database_url or "")
        company.backed_up_at, during = time.time(), len(company.saved)
        eventually(lambda: len(company.saved) > during + 2)
    for name in "orders", "clicks", "new-sales":  # the original delivers rows after the backup
        eventually(lambda name=name: company.accounted_for(name))
        company.pipelines[name].reaches(lag=0)
    return before, original.admin.read("definitions")["definitions"]


def check_the_original_is_left_alone(company, copy):
    for position in "consumer_group", "set_aside", "saved":
        reply = copy.admin.post("/v1/pipelines/orders/resolve-restore", json={"position": position})
        assert refused(reply, 409)["code"] == "original_running"
    company.work()
    for name in "orders", "clicks", "new-sales":
        eventually(lambda name=name: company.accounted_for(name))
        company.pipelines[name].reaches(state="running", lag=0)


def check_definitions(admin, before, original):
    restored = admin.read("definitions")["definitions"]
    loaded = [name for name in restored["connections"] if name.startswith("load-")]
    late = {name for name in original["connections"] if name.startswith("load-")} - set(loaded)
    assert late
    assert late.isdisjoint(before)
    connections = {k: v for k, v in original["connections"].items() if k not in late}
    assert restored == original | {"connections": connections}
    files = {each["path"] for each in admin.read("files", limit=1000)["items"]}
    assert files >= {connections[name]["path"] for name in loaded}
    newest = max(int(name.removeprefix("load-")) for name in loaded)
    source = {"connection": f"load-{newest}", "query": "select n from data"}
    assert admin.run(source)["rows"] == [[newest]]
    assert admin.run({"connection": "shop", "query": "select 1"})["rows"] == [[1]]  # its password
    return loaded


def check_rollup(company, kinds):
    def has_every_event():
        counts, watched_seconds = company.rollup()
        assert counts == dict.fromkeys(kinds, 7) | {"load": counts["load"]}
        assert counts["load"] <= company.events
        has_gap = watched_seconds <= time.time() - company.started_at - company.seconds_lost + 2
        return counts["load"] == company.events or has_gap

    eventually(has_every_event)


def check_and_resume_pipelines(company):
    admin, pipelines = company.admin, company.pipelines
    written = {name: each.numbers() for name, each in pipelines.items()}
    (status,) = as_client(STATUS, admin)
    assert status.returncode == 3
    assert set(re.findall(r"pipeline\t(\S+)\theld\t", status.stdout)) == pipelines.keys()
    assert pipelines["stranded"].status()["outbox_rows"] == 3
    assert refused(pipelines["orders"].ask("skip-gap"), 409)["code"] == "restored"
    to_group = {"position": "consumer_group"}
    assert refused(pipelines["clicks"].ask("resolve-restore", to_group), 409)["code"] == "not_kafka"
    company.post("clicks", while_held := next(company.numbers))
    pipelines["clicks"].save(paused=True).reaches(state="held")
    pipelines["clicks"].save(paused=False).reaches(state="held")
    assert {name: each.numbers() for name, each in pipelines.items()} == written
    letters_before = pipelines["new-sales"].status()["dead_letter_rows"]

    from_group, others = RESUME.splitlines(keepends=True)
    eventually(lambda: as_client(from_group, admin)[0].returncode == 0)  # the original has left it
    resumed = as_client(others + RESUME_THE_REST, admin)

    assert [each.returncode for each in resumed] == [0, 0], resumed
    assert resumed[-1].stdout == "stranded\tsaved\t0\n"
    assert refused(pipelines["orders"].ask("resolve-restore", to_group), 409)
    # The source's first read is in doubt, so it must be over before the next row is added.
    assert after_another_run(pipelines["new-sales"])["dead_letter_rows"] > letters_before
    for name, pipeline in pipelines.items():
        pipeline.reaches(state="running", outbox_rows=0)
        eventually(lambda name=name: company.accounted_for(name))
    assert while_held in pipelines["clicks"].numbers()
    assert pipelines["stranded"].numbers() == sorted(company.sent["stranded"])
    company.work()
    newest = max(company.sent["orders"])
    for name in "orders", "clicks", "new-sales":
        eventually(lambda name=name: newest in pipelines[name].numbers())
        company.accounted_for(name)


def test_a_backup_taken_under_load_restores_everything(kafka, postgres, tmp_path):
    moves = [(MOVE, "moved", postgres.create_database()), (RESTORE, SERVE.split()[-1], None)]
    with ExitStack() as stack:
        headrace = stack.enter_context(Served(tmp_path / "headrace-data"))
        company, kinds = Company(headrace.admin, kafka, postgres, stack), []
        analyst = headrace.user()
        in_a_shell(SAVE_KEYS, tmp_path)
        for commands, folder, database in moves:
            kinds.append(folder)
            before, definitions = back_up_and_go_on(headrace, company, tmp_path, folder)
            url = database.url if database else ""
            done = in_a_shell(commands, tmp_path, HEADRACE_DATABASE_URL=url)
            company.seconds_lost += time.time() - company.backed_up_at
            original, headrace = headrace, stack.enter_context(Served(tmp_path / folder, database))
            check_the_original_is_left_alone(company, headrace)
            original.kill()
            company.pipelines["stranded"].destination.start()
            company.use(headrace.admin)

            assert done.stdout.startswith(f"{analyst.name}\t")
            with Api(headrace.url, analyst.token) as again:
                assert again.read("me")["name"] == analyst.name
            assert headrace.admin.read("audit", kind="backups")["items"][0]["action"] == "restore"
            company.saved = check_definitions(headrace.admin, before, definitions)
            check_rollup(company, kinds)
            check_and_resume_pipelines(company)
            eventually(lambda: not company.running_sleeps())
