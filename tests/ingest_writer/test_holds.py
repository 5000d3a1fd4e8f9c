"""What each choice does to a held pipeline. tests/backups has real restores."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.inputs.source.cursors import INPUT_PARTITION
from headrace_ingest_writer.inputs.source.poller import saved_position
from headrace_ingest_writer.outbox import dead_letters
from tests.ingest_writer.pipelines import COLUMNS, numbered
from tests.support.api import refused, succeeded
from tests.support.command import in_process
from tests.support.waiting import eventually


def hold(headrace, pipeline):
    """As a restore does, but to one pipeline of a Headrace that is running."""
    pipeline.save(paused=True).reaches(state="paused")
    with closing(sqlite3.connect(headrace.data_dir / "catalog.db", 60)) as catalog:
        query = "select id from catalog_document where kind = 'pipelines' and name = ?"
        id = catalog.execute(query, [pipeline.name]).fetchone()
    with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", 60)) as state, state:
        state.execute(
            "update ingest_writer_pipelines set restored_to = '2026-03-01 12:00:00', "
            "restored_number = last_number where id = ?",
            id,
        )
    pipeline.save(paused=False).reaches(state="held", code="restored")


def resolve(pipeline, position):
    return in_process(pipeline.api, "resolve-restore", pipeline.name, "--position", position)


def leave_a_batch_unsent(pipeline):
    pipeline.destination.misbehave(Answer(503, retry_after_seconds=600))
    pipeline.post(numbered(1, 3))
    pipeline.reaches(state="retrying")
    pipeline.post(numbered(3, 4))


def test_what_the_backup_had_is_set_aside_and_later_posts_are_sent(headrace, pipeline):
    pipeline.save().post([{"n": "unmappable"}])
    pipeline.reaches(dead_letter_rows=1)
    leave_a_batch_unsent(pipeline)
    hold(headrace, pipeline)
    pipeline.post(numbered(4, 5))
    assert refused(pipeline.ask("dead-letters/replay", {"all": True}), 409)["code"] == "restored"
    metric = f'headrace_pipeline_state{{pipeline="{pipeline.name}",state="held"}} 1'
    eventually(lambda: metric in headrace.admin.get("/metrics/ingest-writer").text)

    assert resolve(pipeline, "set_aside").stdout == f"{pipeline.name}\tset_aside\t3\n"

    pipeline.reaches(state="running", outbox_rows=0, dead_letter_rows=4)
    assert pipeline.numbers() == [4]
    assert pipeline.replay(all=True) == {"replayed": 0, "left": 4}
    assert pipeline.replay(all=True, include_in_doubt=True) == {"replayed": 4, "left": 0}
    pipeline.reaches(rows_written=4, dead_letter_rows=1)
    again = resolve(pipeline, "saved")
    assert (again.returncode, "not held" in again.stderr) == (1, True)


def test_an_unsent_batch_is_sent_under_a_key_that_the_table_cannot_know(headrace, pipeline):
    leave_a_batch_unsent(pipeline.save())
    hold(headrace, pipeline)
    pipeline.save(paused=True)

    succeeded(pipeline.ask("resolve-restore", {"position": "saved"}))

    pipeline.reaches(state="paused", outbox_rows=3)
    pipeline.save(paused=False).reaches(rows_written=3)
    assert pipeline.numbers() == [1, 2, 3]
    refused_write, repeat, _ = pipeline.destination.writes
    assert (repeat.body == refused_write.body, repeat.key == refused_write.key) == (True, False)


async def set_aside(source):
    async with source.state_store.write() as transaction:
        saved = await saved_position(transaction)
        position = source._poller._schedule.after_restore(saved, source.now)
        await transaction.save_positions({INPUT_PARTITION: msgspec.to_builtins(position)})


async def ids_in_doubt(source):
    async with source.state_store.read() as transaction:
        found, _ = await dead_letters.page(transaction, after=0, limit=100)
    assert {each.letter.cause.code for each in found} <= {"in_doubt"}
    return sorted(json.loads(row)["id"] for each in found for row in each.letter.messages)


@pytest.mark.parametrize(
    ("table", "written", "in_doubt"),
    [("append", [1, 2, 5, 7, 8], [3, 4, 6]), ("upsert", [*range(1, 9)], [])],
)
async def test_a_hosts_rows_are_in_doubt_until_it_has_been_read(source, table, written, in_doubt):
    hosts = source.runner.hosts = {"db": [], "b": []}
    source.configure(table=table)

    async def poll_after_adding(first, second):
        hosts["db"].append({"id": first, "n": first})
        hosts["b"].append({"id": second, "n": second})
        await source.poll()

    await poll_after_adding(1, 2)
    await set_aside(source)
    source.runner.away = {"b"}
    await poll_after_adding(3, 4)
    source.runner.away = set()
    await poll_after_adding(5, 6)
    await poll_after_adding(7, 8)

    assert (source.ids, await ids_in_doubt(source)) == (written, in_doubt)


def test_a_snapshot_whose_time_has_passed_is_in_doubt(headrace, pipeline, shops):
    shops.sell("oslo", 1, 2)
    rarely = {"every_seconds": None, "cron": "0 0 29 2 *"}
    pipeline.from_source(shops.source(), "snapshot", **rarely).save().reaches(state="running")
    hold(headrace, pipeline)
    with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", 60)) as state, state:
        state.execute(
            "update ingest_writer_lanes set position = "
            "json_set(position, '$.due_at', '2024-02-29T00:00:00Z') where lane = 'source' and "
            "pipeline_id in (select id from ingest_writer_pipelines where restored_to is not null)"
        )

    assert resolve(pipeline, "set_aside").returncode == 0

    pipeline.reaches(dead_letter_rows=2, rows_written=0)
    pipeline.from_source(shops.source(), "snapshot", every_seconds=3600).save()
    pipeline.reaches(dead_letter_rows=2, rows_written=2)


def test_a_table_that_is_replaced_is_replaced_again_at_once(headrace, pipeline, shops):
    shops.sell("oslo", 1)
    pipeline.destination.create_table("kept", COLUMNS, primary_key=["n"])
    pipeline.from_source(shops.source(), "replace", every_seconds=3600).save({"table": "kept"})
    pipeline.reaches(rows_written=1)
    hold(headrace, pipeline)
    shops.sell("rome", 2)

    assert resolve(pipeline, "set_aside").returncode == 0

    pipeline.reaches(rows_written=3, dead_letter_rows=0)
    assert sorted(row["n"] for row in pipeline.destination.rows("kept")) == [1, 2]
