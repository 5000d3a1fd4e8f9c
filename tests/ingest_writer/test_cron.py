"""A source input that runs at the times of a cron expression. Each `poll` is also a restart."""

from datetime import UTC, datetime, timedelta

import pytest

from headrace_ingest_writer.errors import PipelineError
from headrace_shared.models.cron import longest_interval
from headrace_shared.models.pipelines import SourceInput
from tests.support.api import refused

MINUTE, HOUR = 60, 3600


async def runs_after(source, *waits):
    """Whether the source ran, after each wait. The clock starts at noon in UTC."""
    ran = []
    for seconds in waits:
        before = source.runner.runs
        await source.poll(seconds)
        ran.append(source.runner.runs > before)
    return ran


async def test_it_waits_for_its_first_time_and_runs_each_time_once(source):
    source.configure(schedule={"cron": "0 14 * * *", "time_zone": "Europe/Oslo"})

    ran = await runs_after(source, 0, HOUR - 1, 1, 0, 24 * HOUR - 1, 1)

    assert ran == [False, False, True, False, False, True]


async def test_times_missed_during_downtime_run_once_even_if_one_was_the_first(source):
    source.configure(schedule={"cron": "@hourly"})

    assert await runs_after(source, 1, 5 * HOUR, 1, HOUR) == [False, True, False, True]


async def test_an_edit_waits_for_the_next_time(source):
    source.configure()
    assert await runs_after(source, 1) == [True]

    source.configure(schedule={"cron": "30 * * * *"})

    assert await runs_after(source, HOUR, 30 * MINUTE) == [False, True]


async def test_a_failed_run_is_retried_before_the_next_time(source):
    source.configure(schedule={"cron": "@daily"})
    await source.poll()
    source.runner.away = {"db"}
    with pytest.raises(PipelineError) as failed:
        await source.poll(12 * HOUR)
    source.runner.away = set()

    assert failed.value.wait_seconds == MINUTE
    assert await runs_after(source, MINUTE, MINUTE) == [True, False]


async def test_an_edit_that_repairs_a_failed_run_does_not_lose_it(source):
    source.configure(schedule={"cron": "@daily"})
    await source.poll()
    source.runner.away = {"db"}
    with pytest.raises(PipelineError):
        await source.poll(12 * HOUR)
    source.runner.away = set()

    source.configure(schedule={"cron": "@daily", "time_zone": "Europe/Oslo"})

    assert await runs_after(source, MINUTE, MINUTE) == [True, False]


def test_it_is_saved_with_one_schedule_and_shows_its_next_run(pipeline, shops):
    given = {"type": "source", "source": shops.source(), "mode": "snapshot"}
    yearly = given | {"cron": "@yearly", "time_zone": "Asia/Tokyo"}
    for wrong, hint in [({"every_seconds": 60}, "not both"), ({"cron": "daily"}, "Give minute")]:
        reply = pipeline.api.put(
            f"/v1/{pipeline.path}", json=pipeline.body | {"input": yearly | wrong}
        )
        assert hint in refused(reply, 422)["detail"]

    status = pipeline.save(input=yearly).reaches(state="running", last_run=None)

    assert status["next_run_at"].endswith("-12-31T15:00:00Z")
    stored = pipeline.api.read(pipeline.path)
    assert pipeline.api.save(pipeline.path, stored) == stored
    assert pipeline.save(paused=True).status()["next_run_at"] is None

    shops.sell("oslo", 1)
    status = pipeline.save(input=given, paused=False).reaches(rows_written=1)
    assert datetime.fromisoformat(status["next_run_at"]) <= datetime.now(UTC) + timedelta(minutes=1)
    assert pipeline.api.read(pipeline.path)["input"]["every_seconds"] == 60


def test_an_input_without_cron_is_written_as_before_so_an_upgrade_does_not_run_it():
    given = SourceInput(type="source", source={"connection": "a", "query": "q"}, mode="snapshot")

    assert given.model_dump_json(exclude={"source"}) == (
        '{"type":"source","values":{},"time_zone":null,"every_seconds":60.0,"mode":"snapshot",'
        '"cursor":null}'
    )


@pytest.mark.parametrize(
    ("cron", "hours"),
    [("@hourly", 1), ("0 6,8 * * *", 22), ("* 9-16 * * 1-5", 64 + 1 / 60), ("@yearly", 366 * 24)],
)
def test_the_longest_interval_which_a_streams_period_must_cover(cron, hours):
    assert longest_interval(cron) == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("cron", "time_zone", "hours"),
    [("@daily", "Europe/Oslo", 25), ("@daily", "Asia/Tokyo", 24), ("@hourly", "Europe/Oslo", 1)],
)
def test_it_includes_the_hour_that_daylight_saving_repeats(cron, time_zone, hours):
    source = {"connection": "a", "query": "q"}
    given = SourceInput(
        type="source", source=source, mode="snapshot", cron=cron, time_zone=time_zone
    )

    assert given.longest_interval_seconds == hours * HOUR
