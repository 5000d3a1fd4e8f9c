"""Tidepool remembers a token's last 100,000 keys, whichever pipelines used them."""

import sqlite3
from contextlib import closing

import pytest

from headrace_cli.demo.tidepool_stand_in import DropReply
from tests.ingest_writer.pipelines import TABLE, Pipeline, numbered
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def count_as_having_used(headrace, key_count):
    """Stands in for that many batches of the pipeline that wrote last."""
    with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", timeout=60)) as own, own:
        own.execute(
            "update ingest_writer_key_counts set keys_used = keys_used + ? "
            "where rowid = (select max(rowid) from ingest_writer_key_counts)",
            [key_count],
        )


@pytest.mark.parametrize("fate", ["deleted", "given another token"])
def test_the_keys_of_another_pipeline_count_whatever_becomes_of_it(
    headrace, pipeline, tidepool, name, fate
):
    tidepool.drop_table(TABLE)
    with Pipeline(headrace.admin, tidepool, f"{name}-busy") as busy:
        tidepool.misbehave(DropReply(), times=1000)
        pipeline.save().post(numbered(3))
        eventually(lambda: pipeline.numbers() == [0, 1, 2])
        pipeline.save(paused=True).reaches(state="paused", outbox_rows=3)
        # Its last request may still be under way.
        headrace.kill("ingest-writer")
        tidepool.behave()
        busy.save().post(numbered(3, 4))
        busy.reaches(rows_written=1)
        count_as_having_used(headrace, 100_000)
        tidepool.forget_keys()
        if fate == "deleted":
            assert busy.delete().is_success
        else:
            busy.connect(token="another")
            busy.post(numbered(4, 5))
            busy.reaches(rows_written=2)

        status = pipeline.save(paused=False).reaches(code="in_doubt", rows_dead_lettered=3)

    assert "100,000 keys" in status["error"]["detail"]
    assert pipeline.numbers().count(0) == 1
