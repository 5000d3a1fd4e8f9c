"""A topic's window and rollups. A stream reads only what is new, so it is fed at a steady rate.

The peers read the same events as a backlog, in full fetches, which is their best case. Topics have
one partition, which spares Quix Streams a second topic for its `group_by`.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks import avro_events, events
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, WrongAnswer, compete
from benchmarks.feeding import Feed, Value, filled_topic
from benchmarks.figures import Figure, duration, rate, ratio
from benchmarks.watch import Watch
from tests.stream_window.streams import Stream, records
from tests.support.headrace import Headrace
from tests.support.waiting import eventually

EVENTS_PER_SECOND = 100_000
BACKLOG = 2_000_000
AVRO_PER_SECOND = 50_000  # keeping twice as many would take all of a core
AVRO_BACKLOG = 1_000_000
QUIX_EVENTS = 100_000
WINDOW_ROWS = 5_000_000
GROUP_BY = "select country, count(*), sum(amount) from events group by country"
MEASURES = {
    "events": {"op": "count"},
    "revenue": {"op": "sum", "column": "amount"},
    "users": {"op": "distinct", "column": "user"},
}
ROLLUPS = {"by_country": {"group_by": ["country"], "measures": MEASURES}}
# A stream samples when five minutes at its rate would not fit, so these lift every ceiling.
ROOMY = {"STREAM_WINDOW_MB": 10**6, "STREAM_MEMORY_MB": 10**6}
KEEP_ALL = {"row_budget": 10**10, "max_events_per_second": 10**9}
ESTIMATE_TOLERANCE = 0.15
SKETCH_TOLERANCE = 0.05


@dataclass(frozen=True)
class Traffic:
    """A minute of events, as a rollup does its work by the minute."""

    per_second: int
    value: Value = events.value
    connection: dict[str, Any] | None = None

    @property
    def count(self) -> int:
        return 60 * self.per_second


def stream(bench: Bench) -> Iterator[Figure]:
    """A stream with all events kept, and a count, sum and distinct rollup."""
    traffic = Traffic(bench.scaled(EVENTS_PER_SECOND))
    count, backlog, quix_count = traffic.count, bench.scaled(BACKLOG), bench.scaled(QUIX_EVENTS)
    topic, ours = filled_topic(bench.kafka, backlog), _keeping_all(bench, traffic)
    loops = _bare_loops(bench, topic, backlog)
    where = {"brokers": bench.kafka.bootstrap_servers, "topic": topic, "count": quix_count}
    quix = bench.peer(
        "Quix Streams", "quix.roll_up", events.totals(quix_count), extra=True, **where
    )
    compete(bench.rounds, ours, *loops, quix)
    ours, quix = rate(ours, count), rate(quix, quix_count)
    loop, tuned = (rate(each, backlog) for each in loops)
    yield from (ours, loop, tuned, quix, ratio(ours, loop, at_least=0.45), ratio(ours, tuned))
    yield ratio(ours, quix, at_least=10)


def sampled(bench: Bench) -> Iterator[Figure]:
    """The same, sampled 1 in 16."""
    traffic, backlog = Traffic(bench.scaled(EVENTS_PER_SECOND)), bench.scaled(BACKLOG)
    topic, ours = filled_topic(bench.kafka, backlog), _sampling(bench, traffic)
    compete(bench.rounds, ours, *(loops := _bare_loops(bench, topic, backlog)))
    ours, loop, tuned = rate(ours, traffic.count), *(rate(each, backlog) for each in loops)
    yield from (ours, loop, tuned, ratio(ours, loop, at_least=0.8), ratio(ours, tuned))


def avro(bench: Bench) -> Iterator[Figure]:
    """The job `stream` on Avro messages, with a schema registry."""
    return _avro(bench, _keeping_all, AVRO_PER_SECOND, 0.6)


def avro_sampled(bench: Bench) -> Iterator[Figure]:
    """The job `sampled` on the same messages."""
    return _avro(bench, _sampling, EVENTS_PER_SECOND, 3)


def window(bench: Bench) -> Iterator[Figure]:
    """A group-by over a window of 5,000,000 rows."""
    rows, headrace = bench.scaled(WINDOW_ROWS), bench.headrace(**ROOMY)
    arguments = {"count": rows, "sql": GROUP_BY}
    table = bench.peer("a DuckDB table", "duck.query", events.totals(rows), **arguments)
    table.play()  # it loads its rows now, and not while the window ages
    ours = group_by(headrace, filled(bench, headrace, rows), rows)
    compete(bench.rounds * 4, ours, table)
    ours, table = duration(ours), duration(table)
    yield from (ours, table, ratio(ours, table, at_most=2.5))


def filled(bench: Bench, headrace: Headrace, rows: int) -> Stream:
    live = Stream(headrace.admin, bench.kafka, pinned=True, **KEEP_ALL).wake()
    Feed(bench.kafka, live.topic).send(rows, bench.scaled(EVENTS_PER_SECOND))
    caught_up(live, rows)
    return live


def group_by(headrace: Headrace, live: Stream, rows: int) -> Contender:
    def work(watch: Watch) -> dict[str, list[float]]:
        with watch:
            run = live.run(GROUP_BY)
        # The window is younger than its length, but it has every event of the topic.
        if run["error"] or set(run["incomplete_reasons"]) - {"unwatched"}:
            raise WrongAnswer(f"The run lacks events: {run['error'] or run['incomplete_reasons']}")
        return events.added_up(run["rows"])

    return contender(headrace, work, events.totals(rows))


def _avro(
    bench: Bench, ours_on: Callable[[Bench, Traffic], Contender], per_second: int, target: float
) -> Iterator[Figure]:
    url, backlog = bench.registry.registry_url, bench.scaled(AVRO_BACKLOG)
    traffic = Traffic(bench.scaled(per_second))
    # Encoding them as they are sent would not keep up.
    messages = list(map(avro_events.registered(url), range(traffic.count)))
    value = messages.__getitem__
    traffic = replace(traffic, value=value, connection={"schema_registry": {"url": url}})
    where = {
        "brokers": bench.kafka.bootstrap_servers,
        "topic": filled_topic(bench.kafka, backlog, value),
    }
    loop = bench.peer("getmany and fastavro", "kafka.avro_loop", backlog, count=backlog, **where)
    compete(bench.rounds, ours := ours_on(bench, traffic), loop)
    ours, loop = rate(ours, traffic.count), rate(loop, backlog)
    yield from (ours, loop, ratio(ours, loop, at_least=target))


def _keeping_all(bench: Bench, traffic: Traffic) -> Contender:
    headrace = bench.headrace(**ROOMY)

    def work(watch: Watch) -> dict[str, list[float]]:
        _, rows = _consumed(bench, headrace, watch, traffic, KEEP_ALL)
        _check_users(rows, traffic.count)
        return _totals(rows)

    return contender(headrace, work, events.totals(traffic.count))


def _sampling(bench: Bench, traffic: Traffic) -> Contender:
    headrace = bench.headrace(**ROOMY)
    ceiling = KEEP_ALL | {"max_events_per_second": math.ceil(traffic.per_second / 12)}

    def work(watch: Watch) -> dict[str, int]:
        status, rows = _consumed(bench, headrace, watch, traffic, ceiling)
        estimates = _totals(rows)
        for country, truth in events.totals(traffic.count).items():
            if not np.allclose(estimates[country], truth, rtol=ESTIMATE_TOLERANCE):
                raise WrongAnswer(f"Headrace estimated {truth} as {estimates[country]}")
        window = status["window"]
        return {"events": window["events"], "sample_one_in": window["sample_one_in"]}

    return contender(headrace, work, {"events": traffic.count, "sample_one_in": 16})


def _consumed(
    bench: Bench, headrace: Headrace, watch: Watch, traffic: Traffic, fields: dict[str, int]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The status and the rollup of a new stream, once it has received all the events."""
    live = Stream(
        headrace.admin,
        bench.kafka,
        connection=traffic.connection,
        pinned=True,
        rollups=ROLLUPS,
        **fields,
    ).wake()
    with watch:
        Feed(bench.kafka, live.topic, traffic.value).send(traffic.count, traffic.per_second)
        status = caught_up(live, traffic.count)
        rows = records(live.rollup("by_country", step_minutes=60))
    live.delete()
    bench.kafka.delete_topic(live.topic)
    return status, rows


def caught_up(live: Stream, count: int) -> dict[str, Any]:
    """The status, once the stream has received every event."""
    status = eventually(
        lambda: (now := live.status())["received"] + now["skipped"] >= count and now
    )
    if status["skipped"]:
        raise WrongAnswer(f"Headrace fell behind, and skipped {status['skipped']} events")
    return status


def _totals(rows: list[dict[str, Any]]) -> dict[str, list[float]]:
    return events.added_up((row["country"], row["events"], row["revenue"]) for row in rows)


def _check_users(rows: list[dict[str, Any]], count: int) -> None:
    """A round may span two steps, and then the truth lies between the larger and their sum."""
    for country, truth in events.users(count).items():
        steps = [row["users"] for row in rows if row["country"] == country]
        if not max(steps) * (1 - SKETCH_TOLERANCE) <= truth <= sum(steps) * (1 + SKETCH_TOLERANCE):
            raise WrongAnswer(f"Headrace counted {steps} users in {country}, and not {truth}")


def _bare_loops(bench: Bench, topic: str, count: int) -> list[Contender]:
    where = {"brokers": bench.kafka.bootstrap_servers, "topic": topic, "count": count}
    return [
        bench.peer(name, "kafka.bare_loop", count, rare_gc=rare_gc, **where)
        for name, rare_gc in [("bare getmany", False), ("bare getmany, GC thresholds raised", True)]
    ]
