"""What the services hold: when idle, with a result, with a full window, and under overload."""

import time
from collections.abc import Iterator
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import sales
from benchmarks.asking import arrow_rows
from benchmarks.bench import Bench
from benchmarks.contest import WrongAnswer, compete
from benchmarks.feeding import Feed
from benchmarks.figures import Figure, ratio
from benchmarks.jobs import fetch, streams
from benchmarks.usage import MB, Peak, family, proportional_bytes, resident_bytes
from headrace_stream_window.window.sizing import SHORTEST_SECONDS
from tests.stream_window.streams import Stream
from tests.support.api import Api
from tests.support.headrace import Headrace

SETTLE_SECONDS = 3
READY_POLLS, READY_POLL_SECONDS = 400, 0.05
OVERLOAD = 10
FLAT_SAMPLES = 120
FLAT_TOLERANCE = 1.05
SMALL_TOPIC = {"retention.bytes": str(512 * MB), "segment.bytes": str(64 * MB)}


class _CloselyWatched(Headrace):
    """The tests' own pauses would add up to a quarter of a second to a start."""

    def is_ready(self) -> bool:
        for _ in range(READY_POLLS):
            if super().is_ready():
                return True
            time.sleep(READY_POLL_SECONDS)
        return False


def idle(bench: Bench) -> Iterator[Figure]:
    """The five idle services, from a first start in an empty folder."""
    starts = []
    for _ in range(bench.rounds + 1):
        started = time.perf_counter()
        with _CloselyWatched() as headrace:
            seconds = time.perf_counter() - started
            time.sleep(SETTLE_SECONDS)
            process = headrace.process
            starts.append((seconds, resident_bytes(family(process)), proportional_bytes(process)))
    seconds, resident, proportional = map(median, zip(*starts[1:], strict=True))
    yield Figure("time until /readyz answers 200", seconds, "s", at_most=5)
    yield Figure("resident, with the supervisor and all workers", resident / MB, "MB", at_most=700)
    yield Figure("the same, with shared pages counted once", proportional / MB, "MB")


def result_memory(bench: Bench) -> Iterator[Figure]:
    """A result of 1,000,000 rows against its Arrow bytes, once it has been downloaded."""
    table, headrace = fetch.Sales(bench, bench.scaled(fetch.ROWS)), bench.headrace()
    source, runner = table.save(headrace), headrace.child("query-runner")
    before, resident_before = _settled(headrace, "query-runner"), resident_bytes(family(runner))
    with Peak(runner) as peak:
        rows = arrow_rows(headrace.admin, source=source)
    if sales.digest(rows) != sales.digest(sales.table(table.rows)):
        raise WrongAnswer("Headrace gave other rows than the table has")
    arrow = Figure("Arrow bytes", rows.nbytes / MB, "MB")
    held = Figure("held above idle", (_settled(headrace, "query-runner") - before) / MB, "MB")
    highest = Figure("peak above idle", (peak.nbytes() - resident_before) / MB, "MB")
    yield from (arrow, held, highest, *(ratio(each, arrow, at_most=2) for each in (held, highest)))


def window_memory(bench: Bench) -> Iterator[Figure]:
    """A window of 5,000,000 rows against its Arrow bytes, once it has been queried."""
    rows, headrace = bench.scaled(streams.WINDOW_ROWS), bench.headrace(**streams.ROOMY)
    before = _settled(headrace, "stream-window")
    compete(0, streams.group_by(headrace, streams.filled(bench, headrace, rows), rows))
    arrow = Figure("Arrow bytes", _window_bytes(headrace) / MB, "MB")
    held = Figure("held above idle", (_settled(headrace, "stream-window") - before) / MB, "MB")
    yield from (arrow, held, ratio(held, arrow, at_most=2))


def flat(bench: Bench) -> Iterator[Figure]:
    """Resident memory over --flat-minutes at ten times the ceiling of a default stream.

    It rises until the window is full, which takes up to ten minutes.
    """
    headrace, budget = bench.headrace(), bench.scaled(streams.WINDOW_ROWS)
    topic = bench.kafka.create_topic(settings=SMALL_TOPIC)
    fields = {"topic": topic, "pinned": True, "row_budget": budget, "rollups": streams.ROLLUPS}
    live = Stream(headrace.admin, bench.kafka, **fields).wake()
    service, feed = headrace.child("stream-window"), Feed(bench.kafka, topic)
    per_second, seconds = OVERLOAD * budget / SHORTEST_SECONDS, 60 * bench.flat_minutes
    sizes_mb, started = [], time.monotonic()
    for _ in range(FLAT_SAMPLES):
        feed.send(max(round(per_second * seconds / FLAT_SAMPLES), 1), per_second)
        sizes_mb.append(resident_bytes(family(service)) / MB)
    overload = OVERLOAD * feed.sent / (time.monotonic() - started) / per_second
    window, each = streams.caught_up(live, feed.sent)["window"], FLAT_SAMPLES // 4
    yield Figure("rate fed / the ceiling", overload, "times", at_least=0.95 * OVERLOAD)
    yield Figure("sampled 1 in", window["sample_one_in"], "", window["caption"])
    quarters = [
        Figure(f"highest in quarter {n + 1}", max(sizes_mb[n * each : (n + 1) * each]), "MB")
        for n in range(4)
    ]
    yield from quarters
    if window["seconds"] <= 0.75 * seconds:
        yield ratio(quarters[3], quarters[2], at_most=FLAT_TOLERANCE)
    else:
        note = "too short to judge: it must be full for the last quarter"
        yield Figure("the window is full after", window["seconds"] / 60, "minutes", note)


def _settled(headrace: Headrace, service: str) -> int:
    time.sleep(SETTLE_SECONDS)
    return proportional_bytes(headrace.child(service))


def _window_bytes(headrace: Headrace) -> float:
    with Api(headrace.url_of("stream-window")) as service:
        families = text_string_to_metric_families(service.get("/metrics").text)
    (held,) = (each for each in families if each.name == "headrace_stream_window_bytes")
    return held.samples[0].value
