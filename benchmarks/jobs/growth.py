"""Time and memory should grow no faster than the job."""

from collections.abc import Callable, Iterator

import pyarrow.csv

from benchmarks import sales
from benchmarks.asking import arrow_rows
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, compete
from benchmarks.figures import Figure
from benchmarks.jobs import compare, delivery, fetch, fleet, streams
from benchmarks.usage import MB, family, resident_bytes
from benchmarks.watch import Watch
from tests.support.headrace import Headrace

FACTOR = 10

Setup = Callable[[Bench, Headrace, int], Contender]


def _rows(bench: Bench, headrace: Headrace, size: int) -> Contender:
    table = fetch.Sales(bench, size)
    return table.as_arrow(headrace, source=table.save(headrace))


def _json_rows(bench: Bench, headrace: Headrace, size: int) -> Contender:
    table = fetch.Sales(bench, size)
    return table.as_json(headrace, source=table.save(headrace))


def _csv_file(_: Bench, headrace: Headrace, size: int) -> Contender:
    rows = sales.table(size)
    headrace.admin.save("connections/file", {"type": "csv", "path": "sales.csv"})
    source = {"connection": "file", "query": "from data", "max_rows": size + 1}

    def work(watch: Watch) -> str:
        pyarrow.csv.write_csv(rows, headrace.files_dir / "sales.csv")  # so it is parsed anew
        with watch:
            read = arrow_rows(headrace.admin, source=source)
        return sales.digest(read)

    return contender(headrace, work, sales.digest(rows))


def _window(bench: Bench, headrace: Headrace, size: int) -> Contender:
    return streams.group_by(headrace, streams.filled(bench, headrace, size), size)


USUAL: dict[str, tuple[int, Setup]] = {
    "rows as Arrow": (100_000, _rows),
    "rows as JSON": (100_000, _json_rows),
    "rows of a CSV file": (100_000, _csv_file),
    "hosts": (20, lambda bench, ours, size: fleet.Fleet(bench, size).through(ours)),
    "rows compared": (100_000, lambda bench, ours, size: compare.Sides(bench, size).through(ours)),
    "rows in a window": (500_000, _window),
    "messages": (50_000, lambda bench, ours, size: delivery.ToTidepool(bench, size).through(ours)),
}


def growth(bench: Bench) -> Iterator[Figure]:
    """Time, and peak memory above idle, at a usual size and at ten times that."""
    for what, (usual, setup) in USUAL.items():
        size = bench.scaled(usual)
        small, large = (_cost(bench, setup, each) for each in (size, FACTOR * size))
        for measure, unit in (("time", "ms"), ("memory", "MB")):
            label = f"{size:,} to {FACTOR * size:,} {what}: {measure}"
            note = f"{small[unit]:,.0f} to {large[unit]:,.0f} {unit}"
            yield Figure(label, large[unit] / small[unit], "times", note, at_most=FACTOR)


def _cost(bench: Bench, setup: Setup, size: int) -> dict[str, float]:
    with Headrace(**streams.ROOMY) as headrace:
        idle_bytes = resident_bytes(family(headrace.process))
        compete(bench.rounds, ours := setup(bench, headrace, size))
    return {"ms": 1000 * ours.seconds, "MB": (ours.peak_bytes - idle_bytes) / MB}
