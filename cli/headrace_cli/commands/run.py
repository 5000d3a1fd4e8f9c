"""`headrace run` and `headrace check`."""

import json
import re
import sys
from typing import Annotated, Any

import typer

from headrace_cli.client import Client, connected
from headrace_cli.commands import options, run_report, run_rows
from headrace_cli.terminal import Exit, fail, messages, plain

_SAVED_SOURCE = re.compile(r"(?:library/|checks/(?P<check>[\w-]+)/)?(?P<name>[\w-]+)")
_EXIT_BY_VERDICT = {
    "match": Exit.SUCCESS,
    "mismatch": Exit.MISMATCH,
    "inconclusive": Exit.INCOMPLETE,
}


def run(
    source: Annotated[
        str,
        typer.Argument(
            help="A saved source or, with --connection, a query. - reads it from stdin."
        ),
    ],
    connection: Annotated[
        str | None, typer.Option("--connection", "-c", help="The connection to run a query on.")
    ] = None,
    hosts: options.Hosts = None,
    values: options.Values = None,
    time_zone: options.TimeZone = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    limit: options.Limit = None,
) -> None:
    """Run a saved source, or a query. Exits with 3 if the result is not complete."""
    chosen, given = run_rows.chosen_format(format, output), options.given_values(values)
    with connected() as client:
        if connection:
            request = _query(sys.stdin.read() if source == "-" else source, connection, given)
            request["source"]["collection"] = options.collection(hosts)
        else:
            request = _saved(client, source, given)
            request["only_hosts"] = None if hosts is None else options.host_list(hosts)
        ended = run_report.run_and_wait(client, request | _in_zone(time_zone))
        run_report.require_result(ended)
        is_complete = run_rows.write_rows(client, ended, chosen, output, limit)
    run_report.print_summary(ended)
    raise typer.Exit(Exit.SUCCESS if is_complete else Exit.INCOMPLETE)


def check(
    name: Annotated[str, typer.Argument(callback=options.named, help="The name of a saved check.")],
    values: options.Values = None,
    time_zone: options.TimeZone = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    limit: options.Limit = None,
) -> None:
    """Run a check and show the keys that differ. Exits with 4 on a mismatch, 3 if inconclusive."""
    chosen, given = run_rows.chosen_format(format, output), options.given_values(values)
    with connected() as client:
        sources = client.get(f"/v1/checks/{name}")["sources"].values()
        parameters = {key: each for source in sources for key, each in source["parameters"].items()}
        request = {"check": name, "values": options.values_for(parameters, given)}
        ended = run_report.run_and_wait(client, request | _in_zone(time_zone))
        run_report.require_result(ended)
        is_complete = run_rows.write_rows(client, ended, chosen, output, limit)
    run_report.print_summary(ended)
    code = Exit.SUCCESS if is_complete else Exit.INCOMPLETE
    if comparison := ended["comparison"]:
        code = _EXIT_BY_VERDICT[comparison["verdict"]]
        messages().print(plain(verdict_line(comparison), "bold"))
    raise typer.Exit(code)


def verdict_line(comparison: dict[str, Any]) -> str:
    counted = ("matched", "different", "missing", "unknown", "duplicate_keys")
    counts = ", ".join(f"{comparison[key]:,} {key.replace('_', ' ')}" for key in counted)
    return f"{comparison['verdict']}: {counts}"


def _in_zone(time_zone: str | None) -> dict[str, Any]:
    return {} if time_zone is None else {"time_zone": time_zone}


def _saved(client: Client, text: str, given: dict[str, list[str]]) -> dict[str, Any]:
    saved = _SAVED_SOURCE.fullmatch(text)
    if not saved:
        fail("That is not the name of a saved source. For a query, give --connection.", Exit.USAGE)
    check, name = saved["check"], saved["name"]
    if check:
        body = client.get(f"/v1/checks/{check}")["sources"].get(name, {})
    else:
        body = client.get(f"/v1/library/sources/{name}")
    values = options.values_for(body.get("parameters", {}), given)
    return {"source": text if check else f"library/{name}", "values": values}


def _query(text: str, connection: str, given: dict[str, list[str]]) -> dict[str, Any]:
    """No document declares its parameters, so each is text unless given as `NAME:TYPE=VALUE`."""
    parameters, values = {}, {}
    for key, each in given.items():
        name, _, kind = key.partition(":")
        if name in values:
            fail(f"Give '{name}' the same type each time, as in {name}:integer=1.", Exit.USAGE)
        parameters[name], values[name] = {"type": kind or "text", "list": len(each) > 1}, each
    try:
        query = json.loads(text) if re.match(r'\s*\{\s*"', text) else text
    except ValueError as error:
        fail(f"The query starts as JSON, but is not: {error}.", Exit.USAGE)
    source = {"connection": connection, "query": query, "parameters": parameters}
    return {"source": source, "values": options.values_for(parameters, values)}
