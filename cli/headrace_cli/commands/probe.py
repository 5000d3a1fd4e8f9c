"""`headrace probe`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace import ApiError
from headrace.api import Api
from headrace_cli.commands import options
from headrace_cli.commands.runs import run_source
from headrace_cli.definitions.files import contents
from headrace_cli.definitions.reading import Definitions
from headrace_cli.session import connected
from headrace_cli.terminal import Exit, fail, inform, messages, plain, print_lines

_EXIT_BY_STATUS = {"succeeded": Exit.SUCCESS, "partial": Exit.INCOMPLETE, "failed": Exit.FAILURE}


def probe(
    connection: Annotated[str, typer.Argument(help="The connection's name.")],
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            "-f",
            exists=True,
            allow_dash=True,
            help="Test it as this YAML file or folder defines it, without saving it. For admins.",
        ),
    ] = None,
    hosts: options.Hosts = None,
    members: options.Members = None,
    hosts_from: options.HostsFrom = None,
    locations: options.Locations = None,
    where: options.Where = None,
) -> None:
    """Test a connection, on its own host or on several. Exits with 3 if only some answer."""
    collection = run_source.collection(hosts, members, hosts_from, locations)
    request = {"connection": connection, "collection": run_source.narrowed(collection, where)}
    with connected() as api:
        result = _probe_unsaved(api, request, file) if file else api.post("/v1/probes", request)
    errors = [host["error"] or {"code": "", "detail": ""} for host in result["hosts"]]
    print_lines(
        ("host", "outcome", "error", "code"),
        [
            (host["host"], host["outcome"], error["detail"], error["code"])
            for host, error in zip(result["hosts"], errors, strict=True)
        ],
    )
    if result["message"] not in (error["detail"] for error in errors):
        messages().print(plain(result["message"], "bold"))
    for bastion in result.get("bastions", ()):
        if not bastion["confirmed"]:
            inform(f"The bastion of '{bastion['connection']}' offers this key:")
            messages().print(plain(f"  fingerprint: {bastion['fingerprint']}"))
            messages().print(plain(f"  host_key: {bastion['host_key']}"))
    raise typer.Exit(_EXIT_BY_STATUS[result["status"]])


def _probe_unsaved(api: Api, request: dict[str, Any], path: Path) -> Any:
    name = request["connection"]
    types = {each["type"] for each in api.items("/v1/drivers") if each["verified"]}
    definitions = Definitions(os.environ, types, kinds=["connections"])
    for file, content in contents([path]):
        definitions.read(file, content)
    if definitions.errors:
        fail("\n".join(definitions.errors))
    body = definitions.bodies.get("connections", {}).get(name)
    if not isinstance(body, dict):
        fail(f"{path} defines no connection named '{name}'.")
    try:
        return api.post("/v1/probes", request | {"connection": body | {"name": name}})
    except ApiError as refusal:
        errors = refusal.problem.get("errors", [])
        lines = [
            definitions.explain(f"connections.{name}{field}", error["message"])
            for error in errors
            if (field := error["field"].removeprefix("connection")) != error["field"]
        ]
        fail("\n".join(lines or [str(refusal)]))
