"""`headrace drift`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from headrace.sentences import some_of
from headrace_cli.commands import options
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, messages, plain, warn
from headrace_shared.core.wording import counted

MAX_USUAL_HOSTS_SHOWN = 10

_SENTENCES = {
    "missing_table": "lacks the table {table}",
    "extra_table": "has the extra table {table}",
    "missing_column": "lacks the column {table}.{column} ({expected})",
    "extra_column": "has the extra column {table}.{column} ({found})",
    "different_type": "has {table}.{column} as {found}, not {expected}",
}


def drift(
    connection: Annotated[
        str, typer.Argument(callback=options.named, help="The name of a saved connection.")
    ],
    collection: Annotated[
        str, typer.Option(metavar="NAME", help="The name of a saved collection.")
    ],
    format: Annotated[
        Literal["text", "json"], typer.Option(help="json is the API's whole reply.")
    ] = "text",
) -> None:
    """Compare the schemas of a fleet. Exits with 4 if they differ, else 3 if some are unknown."""
    with connected() as api:
        found = api.get(
            f"/v1/schemas/{connection}/drift", collection=collection.removeprefix("library/")
        )
    groups, unanswered = found["groups"], found["unanswered"]
    if format == "json":
        typer.echo(json.dumps(found))
    else:
        for line in _report(groups):
            typer.echo(plain(line).plain)
    for warning in found["warnings"]:
        warn(warning)
    for host in unanswered:
        warn(f"{host['host']}: {host['outcome']}: {host['error']['detail']}")
    answered = sum(len(group["hosts"]) for group in groups)
    messages().print(
        plain(
            f"{counted(len(groups), 'schema')} · "
            f"{answered:,} of {counted(answered + len(unanswered), 'host')} answered",
            "bold",
        )
    )
    if len(groups) != 1:
        raise typer.Exit(Exit.MISMATCH if groups else Exit.FAILURE)
    raise typer.Exit(Exit.SUCCESS if found["complete"] else Exit.INCOMPLETE)


def _report(groups: list[dict[str, Any]]) -> Iterator[str]:
    """Every host that differs is named, since each needs fixing."""
    for position, group in enumerate(groups):
        hosts = group["hosts"]
        if position == 0:
            kind = "The most common schema" if len(groups) > 1 else "The same schema"
            shown = some_of(hosts, MAX_USUAL_HOSTS_SHOWN)
            yield f"{kind}, on {counted(len(hosts), 'host')}: {shown}"
            continue
        yield ""
        yield f"Another schema, on {counted(len(hosts), 'host')}: {', '.join(hosts)}"
        for difference in group["differences"]:
            yield "  " + _SENTENCES[difference["kind"]].format_map(difference)
        if more := group["differences_omitted"]:
            yield f"  and {counted(more, 'more difference')}"
