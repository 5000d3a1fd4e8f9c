"""Shows a stream's window, live."""

import itertools
import json
import time
from collections.abc import Iterator
from typing import Any

import typer
from rich.console import Group
from rich.live import Live

from headrace_cli.client import ApiError, Client
from headrace_cli.commands.runs import run_report
from headrace_cli.commands.runs.run_report import Run
from headrace_cli.terminal import fail, is_interactive, json_line, plain, warn

LATEST_EVENTS = "select * from events order by _received_at desc, _partition, _offset desc limit 20"
NEW_EVENTS = """
    select * from events
    where (_received_at, _partition, _offset)
        > ({{ at }}::timestamptz, {{ partition }}, {{ offset }})
    order by _received_at, _partition, _offset
"""
ROWS_PER_RUN = 100_000


def tail_stream(
    client: Client,
    stream: str,
    sql: str | None,
    last_seconds: int | None,
    *,
    every: float,
    count: int | None,
) -> None:
    try:
        connection = client.get(f"/v1/streams/{stream}")["connection"]
    except ApiError as error:
        if error.problem.get("code") != "not_found":
            raise
        fail(f"{error} For a topic with no stream, write CONNECTION:{stream}.")
    is_following = not (sql or is_interactive())
    query = sql or (NEW_EVENTS if is_following else LATEST_EVENTS)
    asked = {"stream": stream, "sql": query, "last_seconds": last_seconds}
    source = {"connection": connection, "query": asked}
    runs = _repeated_runs(client, source, is_following, every, count)
    (_show_live if is_interactive() else _write_lines)(runs)


def _repeated_runs(
    client: Client, source: dict[str, Any], is_following: bool, every: float, count: int | None
) -> Iterator[Run]:
    last = {"_received_at": "1970-01-01T00:00:00Z", "_partition": 0, "_offset": 0}
    for number in itertools.islice(itertools.count(), count):
        time.sleep(every if number else 0)
        if is_following:
            source["parameters"] = _after(last)
        run = client.post("/v1/runs", {"source": source, "limit": ROWS_PER_RUN})
        if not _is_waiting(run):
            run_report.require_result(run)
        if is_following and run["rows"]:
            last = _objects(run)[-1]
        yield run


def _after(event: dict[str, Any]) -> dict[str, Any]:
    """Offsets alone would not do, as they start again when a topic is made anew."""
    return {
        "at": {"default": event["_received_at"]},
        "partition": {"type": "integer", "default": event["_partition"]},
        "offset": {"type": "integer", "default": event["_offset"]},
    }


def _show_live(runs: Iterator[Run]) -> None:
    with Live(auto_refresh=False) as screen:
        for run in runs:
            notes = [plain(note, "yellow") for note in _notes(run)]
            footer = plain(run_report.summary(run), "dim")
            screen.update(Group(run_report.rows_table(run), *notes, footer), refresh=True)


def _write_lines(runs: Iterator[Run]) -> None:
    shown: list[str] = []
    for run in runs:
        for event in _objects(run):
            typer.echo(json_line(json.dumps(event, ensure_ascii=False)))
        for note in _notes(run):
            if note not in shown:
                warn(note)
        shown = _notes(run)


def _objects(run: Run) -> list[dict[str, Any]]:
    names = [column["name"] for column in run["columns"]]
    return [dict(zip(names, row, strict=True)) for row in run["rows"]]


def _is_waiting(run: Run) -> bool:
    return bool(run["error"]) and run["error"]["code"] == "waiting_for_events"


def _notes(run: Run) -> list[str]:
    return [run["error"]["detail"]] if _is_waiting(run) else run_report.caveats(run)
