"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from headrace_cli.terminal import Exit, fail

NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")

Format = Literal["table", "csv", "json", "ndjson", "xlsx", "arrow", "parquet"]

Values = Annotated[
    list[str] | None,
    typer.Option("--value", "-v", metavar="NAME=VALUE", help="A parameter. Repeat it for a list."),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option("--hosts", metavar="A,B,…", help="Comma-separated hosts, or library/NAME."),
]
TimeZone = Annotated[
    str | None,
    typer.Option(
        help="The time zone of the hosts' sessions and all dates. Default: the connection's."
    ),
]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="Default: table on a terminal, csv in a pipe.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="A file to write.")
]
Limit = Annotated[
    int | None, typer.Option(min=0, help="The most rows to write. Default: all, or 100 in a table.")
]


def named(text: str) -> str:
    """Checks a name that goes into a URL path."""
    if not NAME.fullmatch(text):
        raise typer.BadParameter("A name is lower-case letters, digits, '-' and '_'.")
    return text


def given_values(pairs: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            fail(f"--value takes NAME=VALUE, and '{pair}' has no '='.", Exit.USAGE)
        values.setdefault(name, []).append(value)
    return values


def values_for(parameters: dict[str, Any], given: dict[str, list[str]]) -> dict[str, Any]:
    """A single value is a list of one where the parameter is a list."""
    return {
        name: values if len(values) > 1 or parameters.get(name, {}).get("list") else values[0]
        for name, values in given.items()
    }


def host_list(hosts: list[str] | None) -> list[str]:
    return [host.strip() for each in hosts or [] for host in each.split(",") if host.strip()]


def collection(hosts: list[str] | None) -> dict[str, Any] | None:
    match host_list(hosts):
        case [] if hosts is None:
            return None
        case [only] if only.startswith("library/") and NAME.fullmatch(only.partition("/")[2]):
            return {"library": only.partition("/")[2]}
        case entries:
            return {"hosts": [_member(entry) for entry in entries]}


def _member(entry: str) -> str | dict[str, Any]:
    with_port = re.fullmatch(r"([^:/]+):(\d+)", entry)
    return {"host": with_port[1], "port": int(with_port[2])} if with_port else entry
