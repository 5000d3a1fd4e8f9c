"""`headrace probe`."""

from typing import Annotated

import typer

from headrace_cli.client import connected
from headrace_cli.commands import options
from headrace_cli.terminal import Exit, messages, plain, print_lines


def probe(
    connection: Annotated[str, typer.Argument(help="The name of a saved connection.")],
    hosts: options.Hosts = None,
) -> None:
    """Test a connection, on its own host or on several. Exits with 3 if only some answer."""
    with connected() as client:
        request = {"connection": connection, "collection": options.collection(hosts)}
        result = client.post("/v1/probes", request)
    print_lines(
        ("host", "outcome", "error"),
        [
            (host["host"], host["outcome"], host["error"]["detail"] if host["error"] else "")
            for host in result["hosts"]
        ],
    )
    messages().print(plain(result["message"], "bold"))
    answered = [host["outcome"] == "answered" for host in result["hosts"]]
    if not any(answered):
        raise typer.Exit(Exit.FAILURE)
    raise typer.Exit(Exit.SUCCESS if all(answered) else Exit.INCOMPLETE)
