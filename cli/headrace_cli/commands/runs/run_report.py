"""Shows a run: its progress, a table of its rows, and why it is incomplete, if it is."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

import httpx
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from headrace_cli import terminal
from headrace_cli.client import ApiError, Client
from headrace_cli.terminal import fail, inform, plain, warn

Run = dict[str, Any]

MAX_HOSTS_SHOWN = 20
MAX_HOSTS_SHOWN_PER_ZONE = 3


def run_and_wait(client: Client, route: str, request: dict[str, Any] | None = None) -> Run:
    """Ctrl-C cancels the run on the server too."""
    path = "/v1/runs/" + client.post(route, request, {"Prefer": "respond-async"})["id"]
    console = terminal.messages()
    columns = (BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    try:
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task("starting", total=None)
            for event, data in client.events(f"{path}/events"):
                if event == "done":
                    return dict(data)
                if event == "progress":
                    share, doing = progress_of(data)
                    # Never all of it, which would stop the clock while later stages run.
                    bar.update(task, total=1, completed=min(share, 0.999), description=doing)
    except KeyboardInterrupt:
        with suppress(ApiError, httpx.TransportError):
            client.post(f"{path}/cancel")
        raise
    raise httpx.ReadError("the events ended before the run did")


def progress_of(progress: dict[str, Any]) -> tuple[float, str]:
    """The share of the current stage that is done, and what is going on."""
    done, total, rows = progress["hosts_done"], progress["hosts_total"], progress["rows_fetched"]
    if (share := progress.get("share_compared")) is not None:
        return share, f"{share:.0%}, {progress['keys_compared']:,} keys, {progress['stage']}"
    return done / max(total, 1), f"{done}/{total} hosts, {rows:,} rows, {progress['stage']}"


def rows_table(result: Run) -> Table:
    def cell(value: object) -> Text:
        if value is None:
            return Text("null", "dim italic")
        return plain(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    columns = result["columns"]
    numeric = [each["name"] for each in columns if each["type"] in ("integer", "float", "decimal")]
    rows = ([cell(value) for value in row] for row in result["rows"])
    return terminal.table([each["name"] for each in columns], rows, numeric)


def host_name(host: dict[str, Any]) -> str:
    """In a check or a join, with the source that asked it."""
    return "/".join(filter(None, [host.get("source"), host["host"]]))


def caveats(run: Run) -> list[str]:
    failed = [host for host in run["hosts"] if host["error"] and host["error"] != run["error"]]
    lines = [f"{host_name(host)}: {host['outcome']}: {host['error']['detail']}" for host in failed]
    if len(lines) > MAX_HOSTS_SHOWN:
        lines[MAX_HOSTS_SHOWN:] = [
            f"And {len(lines) - MAX_HOSTS_SHOWN} more hosts: see `headrace hosts {run['id']}`."
        ]
    if run["incomplete_reasons"] and run["status"] in ("succeeded", "partial"):
        lines.append(f"The result is not complete: {', '.join(run['incomplete_reasons'])}.")
    if run.get("rows_omitted"):  # a record has neither this nor `rows`
        lines.append(first_rows(len(run["rows"]), run))
    return [*run["warnings"], *lines]


def first_rows(count: int, run: Run) -> str:
    return f"These are the first {count:,} of {run['row_count']:,} rows."


def time_zones(run: Run) -> str | None:
    """Only where the hosts' zones differ."""
    hosts_by_zone = defaultdict[str, list[str]](list)
    for host in run["hosts"]:
        if zone := host["time_zone"]:
            hosts_by_zone[zone].append(host_name(host))
    if len(hosts_by_zone) < 2:
        return None
    zones = (
        f"{zone} ({some_of(hosts, MAX_HOSTS_SHOWN_PER_ZONE)})"
        for zone, hosts in hosts_by_zone.items()
    )
    return f"The hosts' time zones differ: {'; '.join(zones)}."


def some_of(hosts: list[str], most: int) -> str:
    more = len(hosts) - most
    return ", ".join(hosts[:most]) + (f" and {more:,} more" if more > 0 else "")


def summary(run: Run) -> str:
    answered = sum(host["outcome"] == "answered" for host in run["hosts"])
    parts = [
        f"{run['row_count']:,} row{'s' * (run['row_count'] != 1)}",
        f"{run['rows_excluded']:,} left out by filters" if run["rows_excluded"] else None,
        f"{answered} of {len(run['hosts'])} hosts answered" if len(run["hosts"]) > 1 else None,
        run["window"]["caption"] if run["window"] else None,
        f"{run['duration_ms']:,} ms",
    ]
    return " · ".join(filter(None, parts))


def require_result(run: Run) -> None:
    if run["status"] not in ("succeeded", "partial"):
        for caveat in caveats(run):
            warn(caveat)
        fail(run["error"]["detail"] if run["error"] else f"The run ended as {run['status']}.")


def print_summary(run: Run) -> None:
    for caveat in caveats(run):
        warn(caveat)
    if zones := time_zones(run):
        inform(zones)
    if terminal.messages().is_terminal or run["rows_excluded"] or not run["complete"]:
        inform(summary(run))
    if any(host["error"] for host in run["hosts"]):
        inform(f"To ask the missing hosts again: headrace retry {run['id']}")
