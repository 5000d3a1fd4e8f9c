"""What a fill reads and claims, on seeded topics that are disordered, damaged and failing."""

import random

import pytest

from headrace_shared.kafka.batches import UnreadableBatch
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_stream_window.streams import filler
from headrace_stream_window.topic import history
from headrace_stream_window.topic.position import NOTHING_READ, TopicPosition
from tests.stream_window.past_topic import Fill, PastTopic
from tests.stream_window.simulation import MIDNIGHT, Simulation
from tests.stream_window.streams import is_in

EVENTS = "select * from events"
OUTAGE = KafkaFailure("unreachable", "No Kafka broker answered.")


@pytest.fixture
def new_topic(monkeypatch):
    monkeypatch.setattr(filler, "SLICE_OFFSETS", 20)
    monkeypatch.setattr(filler, "RETRY_SECONDS", 0)

    def make(*arguments):
        monkeypatch.setattr(history, "Fetcher", topic := PastTopic(*arguments))
        return topic

    return make


def waking(**fields):
    return Simulation(on_wake="fill", **fields)


def steady(topic, stream, ages):
    for age in ages:
        topic.append(stream.now - age)
    return topic


def stamps(stream):
    rows = stream.rows()
    stamped = {(r["_partition"], r["_offset"]): r["_received_at"].timestamp() for r in rows}
    assert len(stamped) == len(rows)
    return stamped


def total(stream):
    return sum(step.events for step in stream.rollup_of_last("totals", 7200).coverage)


@pytest.mark.parametrize("seed", range(12))
async def test_disordered_timestamps_lose_and_repeat_nothing(new_topic, seed):
    noise, stream = random.Random(seed), waking()
    topic = new_topic(noise.randint(1, 4), noise.choice([3, 50]))
    topic.failures = noise.choices([None, OUTAGE], k=10)
    for age in sorted((noise.uniform(0, 2400) for _ in range(120)), reverse=True):
        skew = noise.choices([0, noise.uniform(-300, 300), -1e6, 1e6], [20, 6, 1, seed % 2])[0]
        fate = noise.choices(["stored", "aborted"], [9, 1])[0]
        topic.append(stream.now - age + skew, noise.randrange(len(topic.logs)), fate)
    times = {
        (partition, each.record.offset): each.record.timestamp / 1000
        for partition, log in enumerate(topic.logs)
        for each in log
        if each.fate == "stored"
    }

    def has_all_that_it_claims():
        after, held = stream.snapshot.buffer.complete_after, stamps(stream)
        assert {each for each, at in times.items() if after < at <= stream.now} <= held.keys()

    fill = Fill(stream, topic, after_step=has_all_that_it_claims)
    assert (await fill.run(noise.choice([2**30, 100_000]))).state == "done"
    assert stream.reasons(EVENTS) == []
    for each, at in stamps(stream).items():
        assert stream.now - 1800 < at <= stream.now
        assert at == times[each] or times[each] > stream.now
    assert total(stream) == len(stamps(stream))


@pytest.mark.parametrize("seed", range(12))
async def test_no_time_is_claimed_from_which_a_message_is_gone(new_topic, seed):
    noise, stream = random.Random(seed), waking()
    topic, gone_at = new_topic(noise.randint(1, 3), noise.choice([3, 50])), []
    cause = ["deleted", "removed", "unstamped"][seed % 3]
    ages = sorted((noise.uniform(0, 2400) for _ in range(80)), reverse=True)
    for age in ages:
        partition, at = noise.randrange(len(topic.logs)), stream.now - age
        fate = cause if noise.random() < 0.04 else "stored"
        topic.append(
            None if fate == "unstamped" else at, partition, fate if fate == "removed" else "stored"
        )
        if fate == "deleted":
            topic.log_starts[partition] = len(topic.logs[partition])
        gone_at += [at] * (fate != "stored")

    assert (await Fill(stream, topic).run()).state == "done"
    after, last_gone = stream.snapshot.buffer.complete_after, max(gone_at, default=0)
    assert last_gone <= after < max(last_gone, stream.now - 1800) + 600
    watched = sum(step.seconds for step in stream.rollup_of_last("totals", 7200).coverage)
    assert watched == stream.now - after


@pytest.mark.parametrize("seed", range(8))
async def test_rollups_count_each_event_once_across_stops_crashes_and_skewed_clocks(
    new_topic, seed
):
    noise, stream, topic = random.Random(seed), waking(), new_topic()
    counted = NOTHING_READ

    def produce():
        return [topic.append(stream.now + noise.choice([0, 0, -0.5, -90, 90])) for _ in range(3)]

    for _ in range(4):
        await Fill(stream, topic, counted).run()
        for _ in range(noise.randrange(4)):
            stream.flush([record.value for record in produce()])
        expected = len(topic.logs[0])
        assert total(stream) == expected
        assert stream.reasons("select * from totals", 900) == []
        assert max(step.seconds for step in stream.rollup_of_last("totals", 900).coverage) == 60
        for seconds in range(880, 900, 7):
            rollup = stream.rollup_of_last("totals", seconds)
            assert sum(step.events for step in rollup.coverage) == expected

        is_crash = noise.random() < 0.3
        counted = counted if is_crash else topic.position(stream.now)
        for _ in range(noise.randrange(3)):
            stream.now += noise.randint(1, 40)
            produce()
        stream.restart(noise.randint(0, 2), is_saved=not is_crash)


async def test_a_filled_event_is_in_the_rollup_minute_of_its_timestamp(new_topic):
    stream, topic, minute_at = waking(), new_topic(), MIDNIGHT - 300
    for after in (-30, -1, -0.5, -0.001, 0, 0.5):
        topic.append(minute_at + after)
    await Fill(stream, topic).run()
    for seconds, expected in ((600, [4, 2]), (320, [3, 2])):
        steps = stream.rollup_of_last("totals", seconds).coverage
        assert {step.minute.timestamp(): step.events for step in steps if step.events} == dict(
            zip((minute_at - 60, minute_at), expected, strict=True)
        )


async def test_a_trimmed_first_minute_never_repeats_an_event_of_the_next(new_topic):
    stream, topic = waking(), new_topic()
    stream.flush().next_minute()
    stream.flush([topic.append(stream.now - 5).value])  # it arrives in the minute after its stamp
    counted = topic.position(stream.now)
    await Fill(stream.restart(10), topic, counted).run()
    assert len(stream.rows()) == 1
    assert sum(step.events for step in stream.rollup_of_last("totals", 30).coverage) == 1


@pytest.mark.parametrize(
    "counted", [None, TopicPosition(1, "02", {0: 0}), TopicPosition(1, "01", {0: 9})]
)
async def test_rollups_stay_unwatched_if_offsets_prove_nothing(new_topic, counted):
    stream = waking()
    await Fill(stream, steady(new_topic(), stream, [100, 50]), counted).run()
    assert (len(stream.rows()), stream.reasons(EVENTS)) == (2, [])
    assert (total(stream), stream.reasons("select * from totals", 200)) == (0, ["unwatched"])


async def test_a_gap_is_not_closed_if_one_of_its_messages_was_too_old_to_count(new_topic):
    stream, topic = waking().flush(), new_topic()
    counted = topic.position(stream.now)
    await Fill(stream.restart(100), steady(topic, stream, [5000, 50]), counted).run()
    assert (total(stream), stream.reasons("select * from totals", 101)) == (1, ["unwatched"])


async def test_coverage_grows_backwards_while_live_events_arrive(new_topic):
    stream, covered = waking(), []
    topic = steady(new_topic(), stream, range(1790, 0, -10))

    def flush_live():
        covered.append(stream.flush([{"n": -1}]).status.window.covered_seconds)

    status = await Fill(stream, topic, after_step=flush_live).run()
    assert covered == sorted(covered) and covered[0] < 900 and covered[-1] == 1800
    assert stream.status.kept == status.events + len(covered)
    assert [second.at for second in stream.span.seconds] == sorted(
        s.at for s in stream.span.seconds
    )


async def test_a_fill_ends_at_the_budget_and_claims_only_what_it_kept(new_topic):
    stream = waking(row_budget=300)
    topic = steady(new_topic(), stream, range(1500, 30, -1))
    status = await Fill(stream, topic).run()
    assert (status.state, len(stream.rows()), stream.reasons(EVENTS)) == ("done", 300, [])
    assert stream.status.window.seconds == 331 and stream.reasons(EVENTS, 332) == ["unwatched"]


async def test_a_second_that_does_not_fit_in_memory_is_sampled_at_its_whole_rate(new_topic):
    stream = waking(max_events_per_second=100)
    topic = steady(new_topic(), stream, [age for age in range(8, 0, -1) for _ in range(700)])
    await Fill(stream, topic).run(memory_bytes=1_000_000)
    window = stream.status.window
    assert (window.events, window.sample_one_in) == (5600, 8) and len(stream.rows()) < 1000


async def test_a_few_messages_apart_from_their_second_do_not_coarsen_the_sample(new_topic):
    stream, topic, minute_at = waking(max_events_per_second=100), new_topic(), MIDNIGHT - 60
    keys = [key for key in map(str, range(2000)) if is_in(key, 64)][:3]
    for key in keys:
        topic.append(minute_at, key=key.encode())
    for number in range(1000):
        topic.append(minute_at - 0.5, key=b"other-%d" % number)
    await Fill(stream, topic).run()
    assert (stream.status.window.events, stream.status.window.sample_one_in) == (1003, 16)


async def test_damaged_messages_count_as_skipped(new_topic):
    stream = waking()
    topic = steady(new_topic(), stream, [300, 200, 100])
    topic.failures = [UnreadableBatch(0, 0, 1, "they are damaged")]
    await Fill(stream, topic).run()
    assert (stream.reasons(EVENTS, 400), stream.reasons(EVENTS, 150)) == (["skipped"], [])


async def test_retention_that_overtakes_the_fill_limits_its_coverage(new_topic):
    stream = waking()
    topic = steady(new_topic(), stream, range(1000, 0, -10))
    fill = Fill(stream, topic, after_step=lambda: topic.log_starts.update({0: 40}))
    assert (await fill.run()).state == "done"
    assert stream.status.window.covered_seconds == 600 and "deleted" in fill.warnings[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda stream: stream.edit(on_wake="now"), "`on_wake`"),
        (lambda stream: stream.edit(columns=[{"name": "m", "type": "text"}]), "emptied"),
        (lambda stream: stream.flush(has_break=True), "recreated"),
    ],
)
async def test_a_change_stops_the_fill(new_topic, change, reason):
    stream = waking()
    topic = steady(new_topic(), stream, range(1000, 0, -10))
    fill = Fill(stream, topic, after_step=lambda: stream.snapshot.counts.kept and change(stream))
    assert (await fill.run()).state == "stopped" and reason in fill.warnings[0]
    assert "unwatched" in stream.reasons(EVENTS) and total(stream) == 0


async def test_a_fill_gives_up_on_a_long_log_behind_a_future_timestamp(new_topic, monkeypatch):
    monkeypatch.setattr(filler, "MAX_OUT_OF_PERIOD", 100)
    stream = waking()
    fill = Fill(stream, steady(new_topic(), stream, [-1e6, *range(9000, 8000, -1), 20, 10]))
    assert (await fill.run()).state == "stopped" and "out of order" in fill.warnings[0]
    assert (len(stream.rows()), stream.status.window.covered_seconds) == (2, 0)


async def test_a_partition_that_retention_emptied_long_ago_does_not_hide_a_restart(new_topic):
    stream, topic = waking().flush(), new_topic(2)
    topic.append(stream.now - 1e6, partition=1)
    topic.log_starts[1], counted = 1, topic.position(stream.now)
    await Fill(stream.restart(100), steady(topic, stream, [101, 50]), counted).run()
    assert (stream.reasons(EVENTS, 100), stream.reasons(EVENTS, 101)) == ([], ["unwatched"])
    assert (total(stream), stream.reasons("select * from totals", 100)) == (2, [])


async def test_columns_are_inferred_from_more_than_the_newest_second(new_topic):
    stream, topic = waking(), new_topic()
    topic.append(stream.now - 20, value={"price": 1.5, "coupon": "a"})
    topic.append(stream.now - 10, value={"price": 2})
    await Fill(stream, topic).run()
    assert [(row["price"], row["coupon"]) for row in stream.rows()] == [(1.5, "a"), (2, None)]


async def test_a_filled_window_stays_complete_when_the_rate_then_falls(new_topic):
    stream = waking(row_budget=400)
    await Fill(stream, steady(new_topic(), stream, [*range(900, 20, -3), *range(19, -1, -1)])).run()
    assert (stream.status.window.seconds, stream.reasons(EVENTS)) == (400, [])
    assert (stream.flush().status.window.seconds, stream.reasons(EVENTS)) == (401, [])
