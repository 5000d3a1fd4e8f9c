"""Has this release store one of everything, with work under way, and keeps that as SQL."""

import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from importlib.metadata import version

from headrace_cli.demo.tidepool_stand_in import DropReply, TidepoolStandIn
from headrace_shared.core.services import INNER_SERVICES
from tests.support.api import succeeded
from tests.support.furnishing import definitions, furnish
from tests.support.headrace import Headrace
from tests.support.ports import free_port
from tests.support.servers.kafka import Kafka
from tests.support.servers.postgres import Postgres
from tests.support.servers.programs import find_program
from tests.support.waiting import eventually
from tests.upgrades import stored
from tests.upgrades.stored import NAME, POLLED, TOPIC, UNANSWERED

BODIES = definitions(NAME, {}, {})
POSTING = BODIES[f"pipelines/{NAME}"]


def _reaches(admin, pipeline, **expected):
    eventually(lambda: admin.read(f"pipelines/{pipeline}/status").items() >= expected.items())


def _pause(admin, pipeline):
    admin.save(f"pipelines/{pipeline}", admin.read(f"pipelines/{pipeline}") | {"paused": True})
    _reaches(admin, pipeline, state="paused")


def _start_pipelines(admin, kafka, tidepool):
    _reaches(admin, NAME, rows_written=1)
    _pause(admin, NAME)
    key = {"Idempotency-Key": "held"}
    succeeded(admin.post(f"/v1/pipelines/{NAME}/messages", json=stored.HELD, headers=key))

    kafka.produce(kafka.create_topic(name=TOPIC), stored.DELIVERED)
    topic = {"type": "kafka", "connection": f"{NAME}-bus", "topic": TOPIC, "start": "earliest"}
    admin.save(f"pipelines/{TOPIC}", POSTING | {"input": topic})
    _reaches(admin, TOPIC, rows_written=2)

    succeeded(admin.put(f"/v1/files/{NAME}/polled.csv", content=stored.POLLED_CSV))
    admin.save(f"connections/{POLLED}", {"type": "csv", "path": f"{NAME}/polled.csv"})
    source = {
        "connection": POLLED,
        "query": "select n from data where n >= {{ after }} order by n",
        "parameters": {"after": {"type": "integer", "default": 0}},
    }
    polling = {"type": "source", "source": source, "mode": "incremental", "every_seconds": 0.2}
    polling["cursor"] = {"column": "n", "parameter": "after"}
    admin.save(f"pipelines/{POLLED}", POSTING | {"input": polling})
    _reaches(admin, POLLED, rows_written=3)
    _pause(admin, POLLED)

    tidepool.misbehave(DropReply(), times=1000)
    admin.save(f"pipelines/{UNANSWERED}", POSTING)
    succeeded(admin.post(f"/v1/pipelines/{UNANSWERED}/messages", json=stored.IN_THE_OUTBOX))
    eventually(lambda: tidepool.writes[-1].key.startswith(UNANSWERED))
    _pause(admin, UNANSWERED)


def _fill(headrace, kafka, tidepool):
    admin, home = headrace.admin, furnish(headrace, kafka, tidepool, NAME)
    _start_pipelines(admin, kafka, tidepool)
    api = {"type": "rest", "url": tidepool.url, "headers": {"X-Key": stored.HEADER_SECRET}}
    admin.save(f"connections/{NAME}-api", api | {"allow_http": True})
    schedule = {"cron": "0 6 29 2 *", "time_zone": "Europe/Oslo"}
    schedule["webhook"] = f"{tidepool.url}/{stored.WEBHOOK_SECRET}"
    admin.save(f"checks/{NAME}", BODIES[f"checks/{NAME}"] | {"schedule": schedule})
    check_run = succeeded(admin.post("/v1/runs", json={"check": NAME}))
    paths = [
        *BODIES,
        f"connections/{NAME}-api",
        *(f"pipelines/{name}" for name in (TOPIC, POLLED, UNANSWERED)),
        *(f"pipelines/{name}/status" for name in (NAME, POLLED, UNANSWERED)),
        *(f"runs/{run_id}" for run_id in (home.run_id, check_run["id"])),
        f"pipelines/{NAME}/dead-letters/{home.dead_letter_id}",
        f"streams/{NAME}/schema",
        "audit",
    ]
    return {
        "broker": kafka.bootstrap_servers,
        "topic_id": kafka.topic_id(TOPIC),
        "tidepool": tidepool.url,
        "minute": int(time.time() // 60),
        "viewer_token": home.viewer.token,
        "unanswered_key": tidepool.writes[-1].key,
        "replies": {path: admin.read(path) for path in paths},
    }


def _record(database_url):
    folder = stored.RELEASES / f"{version('headrace')}-{'postgresql' if database_url else 'sqlite'}"
    folder.mkdir(parents=True)
    with (
        Kafka() as kafka,
        TidepoolStandIn(free_port()) as tidepool,
        Headrace(**stored.SETTINGS, DATABASE_URL=database_url) as suite,
    ):
        tidepool.set_tokens(ingest=stored.TIDEPOOL_TOKEN)
        notes = _fill(suite, kafka, tidepool)
        suite.stop()
        (folder / "notes.json").write_text(json.dumps(notes, indent=1) + "\n")
        if database_url:
            (folder / stored.POSTGRES_DUMP).write_text(_dump(database_url))
            return
        for service in INNER_SERVICES:
            with closing(sqlite3.connect(suite.data_dir / f"{service}.db")) as file:
                (folder / f"{service}.sql").write_text("\n".join(file.iterdump()) + "\n")


def _dump(database_url):
    """Statements alone, which any client can run on any version."""
    command = [find_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", database_url]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^((--|\\|SET |SELECT pg_catalog\.set_config).*)?\n", "", dump)


if __name__ == "__main__":
    _record(None)
    with Postgres() as postgres:
        _record(postgres.create_database().url)
